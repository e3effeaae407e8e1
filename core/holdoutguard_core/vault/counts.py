"""The bound for a plain count of errors: the exact binomial tail, under a window's rounding.

It also holds for rows with unequal chances of an error (claim 12).
"""

import math
from functools import lru_cache

import numpy as np

from holdoutguard_core.metrics.grids import RIGHT_ANGLE, from_angle

_TOLERANCE = 0.002


def farthest_reach(step: float, rows: int, nats: float) -> float:
    """No end is farther than this angle from the value shown, by Chernoff's bound."""
    return step / 2 + math.sqrt(nats / rows)


@lru_cache(maxsize=64)
def rate_limit(side: int, shown: float, step: float, rows: int, nats: float) -> float:
    """One end of the interval, given the count's angle plus noise that is uniform over `step`."""
    if side > 0:
        return 1 - rate_limit(-1, RIGHT_ANGLE - shown, step, rows, nats)
    fewest = math.ceil(rows * from_angle(shown - step / 2) - 1e-7)
    if fewest <= 0:
        return 0.0
    most = min(rows, math.ceil(rows * from_angle(shown + step / 2)) + 30 + 5 * math.isqrt(rows))
    counts = np.arange(fewest, most + 1)
    # For each count: the log of its binomial coefficient, and of its chance to reach `shown`.
    logs = np.log((rows + 1 - counts) / counts).cumsum()
    logs += math.lgamma(rows + 1) - math.lgamma(fewest) - math.lgamma(rows - fewest + 2)
    if step:
        reached = (np.arcsin(np.sqrt(counts / rows)) - shown) / step + 0.5
        logs += np.log(np.clip(reached, 1e-300, 1))

    # The tail's log is concave in the log-odds, so Newton's steps from outside never overshoot.
    rate = max(
        from_angle(shown - farthest_reach(step, rows, nats)), math.exp(-min(nats, 600)) / rows
    )
    # Nearer than one row to the count, unequal chances need Markov's bound.
    nearest = max(fewest - 1, fewest * math.exp(-nats)) / rows
    for _ in range(40):
        if rate >= nearest:
            return nearest
        log_odds = math.log(rate) - math.log1p(-rate)
        terms = logs + counts * log_odds
        top = float(terms.max())
        weights = np.exp(terms - top)
        total = float(weights.sum())
        spare = -(top + math.log(total) + rows * math.log1p(-rate)) - nats
        move = max(spare, 0.0) / (float(weights @ counts) / total - rows * rate)
        rate = 1 / (1 + math.exp(-log_odds - move))
        if spare < _TOLERANCE * nats:
            break
    return min(rate, nearest)
