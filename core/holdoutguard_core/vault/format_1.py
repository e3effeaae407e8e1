"""Reprices the certificates that format 1 stored, which had no vault and paid for a whole grid."""

import math

from holdoutguard_core.metrics.base import Scale
from holdoutguard_core.pricing import codes

_WITH_ROUNDED_ENDS = ("balanced_accuracy", "f1", "f1_macro", "roc_auc", "r2")


def price(scale: Scale) -> int:
    distances = [1]
    while distances[-1] < scale.grid.cells:
        distances.append(math.ceil(distances[-1] * 1.2))
    ends = 2 * codes.uniform(len(distances)) * (scale.loss in _WITH_ROUNDED_ENDS)
    return codes.uniform(scale.grid.cells) + ends


def interval(scale: Scale, cell: int, bits: float, number: int) -> tuple[float, float] | None:
    """Chernoff's bound from the cell's edges, or None where the interval needed the labels."""
    if scale.loss in _WITH_ROUNDED_ENDS:
        return None
    power = 2 if scale.loss == "rmse" else 1
    nats = bits * math.log(2) + math.log(2 * number * (number + 1) / 0.05)
    low, high = (
        _farthest(min((edge / scale.cap) ** power, 1.0), end, nats / scale.summary.effective_rows)
        for edge, end in zip(scale.grid.edges(cell), (0.0, 1.0), strict=True)
    )
    return scale.cap * low ** (1 / power), scale.cap * high ** (1 / power)


def _farthest(observed: float, outside: float, divergence: float) -> float:
    inside = observed
    for _ in range(64):
        true = (inside + outside) / 2
        if true in (inside, outside):
            break
        heads = observed * math.log(observed / true) if observed > 0 else 0.0
        tails = (1 - observed) * (math.log1p(-observed) - math.log1p(-true)) if observed < 1 else 0
        inside, outside = (true, outside) if heads + tails <= divergence else (inside, true)
    return outside
