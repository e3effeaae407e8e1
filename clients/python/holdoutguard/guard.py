"""What the integrations with search libraries share: one run, asked about fitted models."""

import warnings
from collections.abc import Collection
from typing import Any

from holdoutguard.alignment import Aligner, Predictions
from holdoutguard.certificates import Certificate
from holdoutguard.estimation import predict
from holdoutguard.holdout import Holdout
from holdoutguard.run import Run
from holdoutguard_core.errors import BudgetExhausted, InvalidRequest


class BudgetWarning(UserWarning):
    """The budget ended a search early. Its winner is the best of the candidates answered."""


def warn_of_stop(refusal: BudgetExhausted) -> None:
    warnings.warn(f"The search stopped early. {refusal}", BudgetWarning, stacklevel=3)


class HoldoutFeatures:
    """The holdout's features, and a model's predictions on them. It never calls the service.

    If the holdout has ids, a frame's rows are matched by its `id` column or its index.
    """

    def __init__(self, holdout: Holdout, metric: str, X_holdout: Any) -> None:
        aligner = holdout.aligner(metric)
        self.X, self._order = aligner.rows_of(X_holdout)
        # With the order known, it needs no ids, and so takes no handle to worker processes.
        self._metric, self._aligner = holdout.metric(metric), Aligner(aligner.form, None)
        rows = count_rows(self.X)
        if rows != holdout.rows:
            raise InvalidRequest(
                f"X_holdout has {rows:,} rows, but the holdout has {holdout.rows:,}. "
                "Pass the features of the rows that were sealed."
            )

    def predict(self, model: Any) -> Predictions:
        """Checked predictions in the holdout's order, as a run or a certificate takes them."""
        predictions, classes = predict(model, self.X, self._metric)
        return self._aligner.in_order(predictions, classes, self._order)


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


class Guard:
    """`run` is a run, the name of one to join or start, or None for a new ThresholdOut run."""

    def __init__(
        self,
        holdout: Holdout,
        X_holdout: Any,
        metric: str | None,
        run: Run | str | None,
        mechanisms: Collection[str] = ("thresholdout", "ladder"),
    ) -> None:
        if not isinstance(holdout, Holdout):
            raise InvalidRequest(
                f"`holdout` is a {type(holdout).__name__}. Pass client.holdout(name)."
            )
        if isinstance(run, Run):
            _require_suitable(run, holdout, metric, mechanisms)
            metric = run.metric.name
        self.metric = holdout.metric(metric)
        self.features = HoldoutFeatures(holdout, self.metric.name, X_holdout)
        if not isinstance(run, Run):
            run = holdout.start_run(metric=self.metric.name, name=run)
        self.run = run

    @property
    def takes_estimates(self) -> bool:
        return self.run.mechanism != "ladder"

    def certify(self, predictions: Predictions) -> Certificate:
        """A certificate in the run's metric, under the run's cap."""
        return self.run.holdout.certify(predictions, self.metric.name, cap=self.run.cap)


def _require_suitable(
    run: Run, holdout: Holdout, metric: str | None, mechanisms: Collection[str]
) -> None:
    if run.holdout != holdout:
        raise InvalidRequest(f"{run!r} is not on {holdout.name!r}. Start a run on that holdout.")
    if metric not in (None, run.metric.name):
        raise InvalidRequest(f"{run!r} does not measure {metric!r:.80}. Leave `metric` out.")
    if run.mechanism not in mechanisms:
        raise InvalidRequest(f"{run!r} does not suit this search. Use {' or '.join(mechanisms)}.")
