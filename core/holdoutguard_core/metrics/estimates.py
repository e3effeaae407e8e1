"""Checks the estimates that go with a batch of candidates."""

from typing import Any

import numpy as np

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.mechanisms import RunInputs
from holdoutguard_core.metrics.metric import Metric

_LARGEST_LOSS = 1e120
_ROUNDING = 1e-9


def check_estimates(
    estimates: Any, candidates: int, metric: Metric, takes: RunInputs, *, for_query: bool
) -> list[float] | None:
    """One possible value of `metric` for each candidate, or None if the run can do without."""
    if takes.estimates == "none":
        if estimates is not None:
            raise InvalidRequest("This run takes no estimate. Leave it out.")
        return None
    if estimates is None:
        if for_query and takes.estimates == "optional":
            return None
        raise InvalidRequest(
            f"This needs an estimate of each candidate's {metric.name}, such as its "
            "cross-validated value. If you have none, send queries to a thresholdout run."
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
