"""For integrations: a model's predictions, its estimates, its run and its certificate.

Estimates follow the service's own definitions of the metrics.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard.holdout import Holdout
from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import Predictions, listed
from holdoutguard.results.certificates import Certificate
from holdoutguard.run import Run
from holdoutguard_core.errors import Forbidden, InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import scorer_for
from holdoutguard_core.metrics.metric import Metric, MetricLike
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.wire import Label


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


@dataclass(frozen=True)
class Predictor:
    """Gets checked predictions from models. It holds no handle, so it can go to a worker."""

    metric: Metric
    classes: list[Label]

    def method(self, model: Any) -> str:
        """The model's method that gives what the metric takes, chosen as scikit-learn chooses."""
        if not self._format(0).by_class:
            return "predict"
        methods = ["predict_proba"]
        if self.metric.takes == "scores" and len(self.classes) == 2:
            # A threshold is on the probability, if there is one. Ranks are finer without it.
            methods.insert("threshold" in self.metric.parameters, "decision_function")
        for method in methods:
            if hasattr(model, method):
                return method
        raise InvalidRequest(
            f"{self.metric} needs {' or '.join(methods)}, which {type(model).__name__} lacks. "
            "Choose a metric on labels, such as error."
        )

    def raw(self, model: Any, X: Any) -> tuple[Any, Sequence[Label] | None]:
        """A fitted model's output, and the classes of its columns."""
        method = self.method(model)
        values = containers.to_values(getattr(model, method)(X))
        return values, None if method == "predict" else listed(model.classes_)

    def check(self, values: Any, classes: Sequence[Label] | None) -> NDArray[Any]:
        return self._format(count_rows(values)).one(values, classes)

    def checked(self, model: Any, X: Any) -> NDArray[Any]:
        return self._format(count_rows(X)).one(*self.raw(model, X))

    def predictions(self, model: Any, X: Any) -> Predictions:
        return self.sendable(self.checked(model, X))

    def sendable(self, checked: NDArray[Any]) -> Predictions:
        """As a run or a certificate takes them."""
        return self._format(len(checked)).sendable(checked)

    def _format(self, rows: int) -> PredictionFormat:
        return PredictionFormat(self.metric.takes, rows, self.classes, self.metric.positive)


class LocalScorer:
    """Scores checked predictions on the analyst's own `labels`, capped as a run would cap them.

    A `cap` of infinity gives the plain metric.
    """

    def __init__(
        self, holdout: Holdout, metric: Metric, labels: Any, *, weights: Any, cap: float | None
    ) -> None:
        self._predictor = Predictor(metric, holdout.classes)
        values = _checked_labels(holdout, labels)
        if weights is not None:
            weights = checked_weights(weights, len(values))
            weights = weights / weights.mean()
        summary, is_plain = holdout.description.summary, cap == math.inf
        scale = scale_for(metric, summary, None if is_plain else cap)
        scale = replace(scale, cap=math.inf) if is_plain else scale
        self._scorer = scorer_for(scale, Labels(values, weights))

    def score(self, model: Any, X: Any) -> float:
        """The metric of a fitted model, on the features that go with the labels."""
        return self.value(self._predictor.checked(model, X))

    def value(self, checked: NDArray[Any]) -> float:
        return self._predictor.metric.from_loss(self._scorer.loss(checked))


def _checked_labels(holdout: Holdout, labels: Any) -> NDArray[Any]:
    """A label has the form of a perfect prediction for the holdout's default metric."""
    if labels is None:
        raise InvalidRequest("This requires y to be passed, but the target y is None.")
    column, default = containers.to_column(labels, "labels"), holdout.metric()
    try:
        values = PredictionFormat(default.takes, len(column), holdout.classes).one(column)
    except InvalidRequest as error:
        problem = str(error).replace("predictions", "training labels", 1).partition(". ")[0]
        raise InvalidRequest(
            f"{problem}. They must be of the holdout's task ({holdout.task}) and classes."
        ) from None
    return values.astype(float) if default.takes == "values" else values


def checked_weights(given: Any, rows: int) -> NDArray[Any]:
    weights = arrays.to_floats(containers.to_values(given), "sample_weight")
    if weights.shape != (rows,):
        raise InvalidRequest(
            f"There are {rows:,} rows, and sample_weight has the shape {weights.shape}. "
            "Give one for each row."
        )
    arrays.require_finite(weights, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise InvalidRequest("sample_weight is negative somewhere, or all zero. Correct it.")
    return weights


def require_holdout(holdout: Any) -> None:
    if not isinstance(holdout, Holdout):
        raise InvalidRequest(f"`holdout` is a {type(holdout).__name__}. Pass client.holdout(name).")


def certify(
    run: Run, metric: Metric, estimator: Any, X_holdout: Any, model: str | None
) -> Certificate | None:
    """The certificate of a search's winner, or None with a warning if the token may not ask.

    It is for the plain metric, unless the user gave the run a cap on that metric.
    """
    predictions = Predictor(metric, run.holdout.classes).predictions(estimator, X_holdout)
    cap = run.chosen_cap if metric.loss == run.metric.loss else None
    try:
        return run.holdout.certify(predictions, metric, cap=cap, model=model)
    except Forbidden:
        warnings.warn(
            "The search has ended, but its token may not ask the vault, so there is no "
            "certificate. Hand the winner's predictions to an analyst, who can certify them.",
            stacklevel=3,
        )
        return None


class Guard:
    """`run` is a run, the name of one to join or start, or None for a new ThresholdOut run."""

    def __init__(
        self,
        holdout: Holdout,
        metric: MetricLike | None,
        pos_label: Label | None,
        run: Run | str | None,
    ) -> None:
        if isinstance(run, Run):
            _require_same_question(run, holdout, metric, pos_label)
        else:
            run = holdout.start_run(metric=metric, pos_label=pos_label, name=run)
        if run.takes.requests[0] != "query":
            raise InvalidRequest(f"{run!r} is for feature selection. Use thresholdout or ladder.")
        self.run, self.holdout, self.metric = run, holdout, run.metric
        self.predictor = Predictor(run.metric, holdout.classes)

    def scorer(self, labels: Any, weights: Any) -> LocalScorer:
        """For estimates. Weights that only steer the fit, such as class weights, must not bend
        them, so they count only if the holdout has weights too.
        """
        weights = weights if self.holdout.description.weighted else None
        cap = self.run.chosen_cap
        return LocalScorer(self.holdout, self.metric, labels, weights=weights, cap=cap)

    def sample_weight(self, fit_params: Mapping[str, Any]) -> Any:
        """The weights among the parameters of a fit, under a Pipeline's `STEP__` names too."""
        if "sample_weight" in fit_params or not self.holdout.description.weighted:
            return fit_params.get("sample_weight")
        names = [name for name in fit_params if name.endswith("__sample_weight")]
        first: Any = fit_params[names[0]] if names else None
        if not all(np.array_equal(first, fit_params[name]) for name in names):
            raise InvalidRequest(
                f"{' and '.join(names)} differ, and either could weight the estimates. Give every "
                "step the same weights, or route `sample_weight` with enable_metadata_routing."
            )
        return first


def _require_same_question(
    run: Run, holdout: Holdout, metric: MetricLike | None, pos_label: Label | None
) -> None:
    if run.holdout != holdout:
        raise InvalidRequest(f"{run!r} is not on {holdout.name!r}. Start a run on that holdout.")
    asked, measured = Metric.parse(metric or run.metric), run.metric
    if (asked.name, asked.parameters) != (measured.name, measured.parameters):
        raise InvalidRequest(f"{run!r} does not measure {asked!s:.80}. Leave `metric` out.")
    for label in {asked.pos_label, pos_label} - {None}:
        if holdout.metric("error", label).positive != measured.positive:
            raise InvalidRequest(f"{run!r} has another positive class. Leave `pos_label` out.")
