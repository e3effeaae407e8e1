"""Checks the estimates that go with a batch of candidates."""

from typing import Any

import numpy as np

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.metrics.names import Metric

_LARGEST_LOSS = 1e120
_ROUNDING = 1e-9


def check_estimates(
    estimates: Any, candidates: int, metric: Metric, mechanism: str
) -> list[float] | None:
    """One possible value of `metric` for each candidate, or None under the Ladder."""
    if mechanism == "ladder":
        if estimates is not None:
            raise InvalidRequest("A ladder run takes no estimate. Leave it out.")
        return None
    if estimates is None:
        raise InvalidRequest(
            f"A {mechanism} run needs an estimate of each candidate's {metric.name}, such as its "
            "cross-validated value. If you have none, start a ladder run."
        )
    numbers = arrays.to_floats(estimates, "estimates")
    if numbers.shape != (candidates,):
        raise InvalidRequest(
            f"There are {candidates:,} candidates and {np.size(numbers):,} estimates. "
            "Send one for each."
        )
    worst = 1.0 if metric.takes in ("labels", "scores") else _LARGEST_LOSS
    low, high = sorted((metric.from_loss(-_ROUNDING), metric.from_loss(worst + _ROUNDING)))
    values: list[float] = numbers.tolist()
    for index, value in enumerate(values):
        if not low <= value <= high:
            reach = "or less" if metric.greater_is_better else "or more"
            span = "from 0 to 1" if worst == 1 else f"{metric.perfect:g} {reach}"
            raise InvalidRequest(
                f"candidate {index}, estimate: {value:g} is not a value of {metric.name}, which is "
                f"finite and {span}. Check the metric and its sign.",
                candidate=index,
            )
    return values
