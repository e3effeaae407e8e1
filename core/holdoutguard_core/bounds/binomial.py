"""Exact binomial bounds on an error rate.

They hold for rows with unequal chances of an error too: beyond one of its mean, the count then
has thinner tails than the binomial (Hoeffding, 1956). Nearer than that, Markov's bound is used.
"""

import math
from typing import Any

import numpy as np

from holdoutguard_core.bounds.base import Bound, Risk, first_crossing

RIGHT_ANGLE = math.pi / 2


def to_angle(rate: float) -> float:
    """On this scale a rate's standard error is 1 / (2 sqrt n), whatever the rate."""
    return math.asin(math.sqrt(min(max(rate, 0.0), 1.0)))


def from_angle(angle: float) -> float:
    return math.sin(min(max(angle, 0.0), RIGHT_ANGLE)) ** 2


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
        logs += np.log(np.minimum(np.maximum(reached, 1e-300), 1))
    start = min(shown, RIGHT_ANGLE)

    def surplus(distance: float) -> float:
        rate = from_angle(start - distance)
        if not 0 < rate < 1:
            return math.inf if rate == 0 else -math.inf
        terms = logs + counts * (math.log(rate) - math.log1p(-rate))
        top = float(terms.max())
        return -(top + math.log(np.exp(terms - top).sum()) + rows * math.log1p(-rate)) - nats

    per_error, strength = 2 * math.sqrt(rows), math.sqrt(2 * nats)
    guess = max(strength - 0.6, 0.5) / per_error + step / 5
    rate = from_angle(start - first_crossing(surplus, guess, strength * per_error, start))
    return min(rate, max(fewest - 1, fewest * math.exp(-nats)) / rows)


class Binomial(Bound):
    def __init__(self, rate: float, rows: int) -> None:
        self.value, self._rows = rate, rows

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.value * (1 - self.value) / self._rows)

    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        return rate_limit(side, to_angle(self.value), 0.0, self._rows, risk.nats)
