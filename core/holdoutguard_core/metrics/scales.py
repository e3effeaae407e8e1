"""A metric's cap, grid and default threshold for the searches on one holdout."""

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.metrics.base import Scale
from holdoutguard_core.metrics.metric import Metric

__all__ = ["Scale", "scale_for"]

_SMALLEST_CAP_SHARE = 1e-30


def scale_for(metric: Metric, summary: LabelSummary, cap: float | None = None) -> Scale:
    """The scale of `metric`, with a row's loss capped at `cap` if that is given."""
    kind = metric.definition
    highest = kind.default_cap(summary)
    if cap is None:
        cap = highest
    elif cap != highest and not kind.relative:
        raise InvalidRequest("This metric is a rate, which needs no cap. Leave `cap` out.")
    elif not highest * _SMALLEST_CAP_SHARE < cap <= highest:
        raise InvalidRequest(
            f"A request may only lower the cap, which is {highest:g} for this metric here. "
            f"Choose a positive cap up to that, not {cap:g}."
        )
    return Scale(metric, summary, cap, *kind.for_search(metric, summary, cap), kind.relative)
