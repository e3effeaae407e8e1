"""Interval arithmetic, and intervals for means that need nothing but their totals."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

_LEVEL_SPACING = 0.2  # of a band's levels, in standard errors


@dataclass(frozen=True)
class Interval:
    """Its ends are numbers or arrays. Each operation covers every result that its inputs allow."""

    low: Any
    high: Any

    __array_ufunc__ = None

    @classmethod
    def point(cls, value: Any) -> "Interval":
        return value if isinstance(value, Interval) else cls(value, value)

    def end(self, side: int) -> Any:
        return self.high if side > 0 else self.low

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.low[index], self.high[index])

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __add__(self, other: Any) -> "Interval":
        other = Interval.point(other)
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Any) -> "Interval":
        return self + -Interval.point(other)

    def __rsub__(self, other: Any) -> "Interval":
        return Interval.point(other) - self

    def __mul__(self, other: Any) -> "Interval":
        other = Interval.point(other)
        a, b = self.low * other.low, self.low * other.high
        c, d = self.high * other.low, self.high * other.high
        return Interval(
            np.minimum(np.minimum(a, b), np.minimum(c, d)),
            np.maximum(np.maximum(a, b), np.maximum(c, d)),
        )

    def __truediv__(self, positive: "Interval") -> "Interval":
        """The divisor is taken to be positive, however slightly."""
        low, high = np.maximum(positive.low, 1e-150), np.maximum(positive.high, 1e-150)
        return self * Interval(1 / high, 1 / low)

    def clip(self, least: Any, most: Any) -> "Interval":
        low, high = (np.minimum(np.maximum(end, least), most) for end in (self.low, self.high))
        return Interval(low, high)

    def root(self) -> "Interval":
        return Interval(np.sqrt(np.maximum(self.low, 0)), np.sqrt(np.maximum(self.high, 0)))

    def square(self) -> "Interval":
        nearest = np.maximum(np.maximum(self.low, -self.high), 0)
        return Interval(nearest**2, np.maximum(self.low**2, self.high**2))

    def sum(self, axis: int | None = None) -> "Interval":
        return Interval(np.sum(self.low, axis), np.sum(self.high, axis))

    def share_beside(self, other: "Interval") -> "Interval":
        """self / (self + other), where neither is negative."""
        tiny = 1e-300
        return Interval(
            self.low / (self.low + other.high + tiny),
            (self.high + tiny) / (self.high + other.low + tiny),
        )


def mean_limits(observed: Any, units: int, largest: float, nats: float) -> Interval:
    """For the mean of `units` that lie from 0 to `largest`, by Bernstein's inequality.

    Each end fails with probability exp(-`nats`). The upper is concave in `observed`.
    """
    observed, rate = Interval.point(observed).clip(0, largest), 2 * nats / units

    def upper(mean: Any) -> Any:
        # The root d of d² = rate (q (largest - q) + q d / 3), where q = mean + d.
        a, b = 1 + 2 * rate / 3, rate * (largest - 5 * mean / 3) / 2
        distance = (b + np.sqrt(b * b + a * rate * mean * (largest - mean))) / a
        return np.minimum(mean + distance, largest)

    return Interval(largest - upper(largest - observed.low), upper(observed.high))


def band(observed: Any, units: int, largest: float, nats: float) -> Interval:
    """The same for the mass beyond every threshold on a score, all at once.

    It is enough to hold where the true mass first reaches each of some levels, which are evenly
    spaced in their square roots. The mass beyond any other threshold lies between two of those.
    """
    spacing = _LEVEL_SPACING * math.sqrt(largest / units) / 2
    levels = math.ceil(math.sqrt(largest) / spacing) + 1
    roots = mean_limits(observed, units, largest, nats + math.log(levels)).root()
    return Interval(np.maximum(roots.low - spacing, 0) ** 2, (roots.high + spacing) ** 2)
