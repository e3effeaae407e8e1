"""What the integrations with search libraries share: their run and its certificate."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from holdoutguard.holdout import Holdout
from holdoutguard.integrations.estimation import LocalScorer, Predictor
from holdoutguard.results.certificates import Certificate
from holdoutguard.run import Run
from holdoutguard_core.errors import Forbidden, InvalidRequest
from holdoutguard_core.metrics.metric import Metric, MetricLike
from holdoutguard_core.wire import Label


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
