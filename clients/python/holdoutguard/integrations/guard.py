"""What the integrations with search libraries share: their run, its certificate and warnings."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from holdoutguard.holdout import Holdout
from holdoutguard.integrations.estimation import LocalScorer, Predictor
from holdoutguard.results.certificates import Certificate
from holdoutguard.run import Run
from holdoutguard_core.errors import BudgetExhausted, InvalidRequest
from holdoutguard_core.pricing.shift import Shift
from holdoutguard_core.wire import Label


class BudgetWarning(UserWarning):
    """The budget ended a search early. Its winner is the best of the candidates answered."""


class ShiftWarning(UserWarning):
    """The holdout's values differ from the estimates by about the same amount for every model."""


def warn_of_stop(refusal: BudgetExhausted) -> None:
    warnings.warn(f"The search stopped early. {refusal}", BudgetWarning, stacklevel=3)


def warn_of_shift(shift: Shift) -> None:
    if shift:
        warnings.warn(
            f"On the holdout, {shift.metric.name} differs from the estimates by {shift}. The "
            "search allows for that. Usual causes: the holdout is from another period, or related "
            "training rows fall in different folds (pass `groups`).",
            ShiftWarning,
            stacklevel=3,
        )


def require_holdout(holdout: Any) -> None:
    if not isinstance(holdout, Holdout):
        raise InvalidRequest(f"`holdout` is a {type(holdout).__name__}. Pass client.holdout(name).")


class Guard:
    """`run` is a run, the name of one to join or start, or None for a new ThresholdOut run."""

    def __init__(
        self, holdout: Holdout, metric: str | None, pos_label: Label | None, run: Run | str | None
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
        return LocalScorer(
            self.holdout,
            self.metric.name,
            labels,
            weights=weights if self.holdout.description.weighted else None,
            cap=self.run.chosen_cap,
            pos_label=self.metric.pos_label,
        )

    def certify(self, model: Any, X_holdout: Any) -> Certificate:
        """The plain metric on all the holdout's rows, unless the user gave the run a cap."""
        return self.holdout.certify(
            self.predictor.sendable(model, X_holdout),
            self.metric.name,
            cap=self.run.chosen_cap,
            pos_label=self.metric.pos_label,
        )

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
    run: Run, holdout: Holdout, metric: str | None, pos_label: Label | None
) -> None:
    if run.holdout != holdout:
        raise InvalidRequest(f"{run!r} is not on {holdout.name!r}. Start a run on that holdout.")
    if metric not in (None, run.metric.name):
        raise InvalidRequest(f"{run!r} does not measure {metric!r:.80}. Leave `metric` out.")
    wanted = run.metric if pos_label is None else holdout.metric(run.metric.name, pos_label)
    if wanted.positive != run.metric.positive:
        raise InvalidRequest(f"{run!r} has another positive class. Leave `pos_label` out.")
