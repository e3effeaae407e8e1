"""What a run under each mechanism takes. Code asks these fields, and never compares names."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.metrics.metric import Metric

_LARGEST_LOSS = 1e120
_ROUNDING = 1e-9


@dataclass(frozen=True)
class RunInputs:
    """A run's description holds this as `takes`.

    `requests` are "query" and "step", the usual one first. `calibrations` are the models that the
    run asks to see, in order, and `settings` its own options at the start. A run that `vetoes`
    discloses only which candidate passed a step, if any. One that `shifts` learns by how much
    the estimates are off.
    """

    estimates: Literal["required", "optional", "none"]
    requests: tuple[str, ...]
    calibrations: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    vetoes: bool = False
    shifts: bool = False


DEFAULT_MECHANISM = "thresholdout"

INPUTS = {
    DEFAULT_MECHANISM: RunInputs(
        "optional", ("query", "step"), settings=("threshold", "noise", "max_reveals"), shifts=True
    ),
    "autoset": RunInputs("required", ("step", "query"), settings=("direction", "max_reveals")),
    "aat": RunInputs(
        "required",
        ("step", "query"),
        calibrations=("single_feature", "all_but_one", "all_features"),
        settings=("direction", "features", "max_reveals"),
    ),
    "veto": RunInputs("required", ("step",), calibrations=("starting_model",), vetoes=True),
    "ladder": RunInputs("none", ("query",), settings=("max_reveals",)),
}


def check_estimates(
    estimates: Any, candidates: int, metric: Metric, takes: RunInputs
) -> list[float] | None:
    """One possible value of `metric` for each candidate, or None if the run can do without."""
    if takes.estimates == "none":
        if estimates is not None:
            raise InvalidRequest("This run takes no estimate. Leave it out.")
        return None
    if estimates is None:
        if takes.estimates == "optional":
            return None
        raise InvalidRequest(
            f"This needs an estimate of each candidate's {metric.name}, such as its "
            "cross-validated value. If you have none, use a thresholdout run."
        )
    numbers = arrays.to_floats(estimates, "estimates")
    if numbers.shape != (candidates,):
        raise InvalidRequest(
            f"There are {candidates:,} candidates and {np.size(numbers):,} estimates. "
            "Send one for each."
        )
    worst = min(metric.worst_loss, _LARGEST_LOSS)
    low, high = sorted((metric.from_loss(-_ROUNDING), metric.from_loss(worst + _ROUNDING)))
    values: list[float] = numbers.tolist()
    for index, value in enumerate(values):
        if not low <= value <= high:
            reach = "or less" if metric.greater_is_better else "or more"
            span = f"{metric.perfect:g} {reach}"
            if worst < _LARGEST_LOSS:
                span = "from {:g} to {:g}".format(*sorted(map(metric.from_loss, (0.0, worst))))
            raise InvalidRequest(
                f"candidate {index}, estimate: {value:g} is not a value of {metric.name}, which is "
                f"finite and {span}. Check the metric and its sign.",
                candidate=index,
            )
    return values
