"""What a metric supplies to the bound: its value, each row's pull on it, and the worst pull."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.labels import Floats

LOWER, UPPER = -1, 1

Counts = Floats | float
"""How many rows of the sample each row stands for."""

Models = Sequence[NDArray[Any]]
"""A model's checked predictions, and then its baseline's if it has one."""

_TAIL_REACH = 1.5
_SURE_ROWS = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Influence:
    """If rows were weighted anew, `value` would move by the `curve` of sum(rows) / sum(sizes).

    `sizes` have a mean of 1, and are all 1 unless the metric is a ratio. Each pair is for the
    lower side and then the upper.
    """

    value: float
    rows: Floats
    possible: tuple[Floats, Floats]
    """The most extreme pull that a row can have: one number, or one for each true class."""
    sizes: Floats | None = None
    worst_sizes: tuple[float, float] = (1.0, 1.0)
    slack: tuple[float, float] = (0.0, 0.0)
    """What the rows cannot show, such as the score of a class that is absent."""
    curve: Callable[[float], float] = float
    scale: float = 1.0
    """How much of one row's own loss makes a pull of 1."""
    if_wrong: Floats | None = None
    """How some of these rows would pull if the model's best guess were wrong there."""
    parts: tuple["Influence", ...] = ()
    """The model's and the baseline's, if this is their difference."""

    @classmethod
    def unknown(cls, value: float, rows: int) -> "Influence":
        """For rows that say nothing of the true value."""
        return cls(value, np.zeros(rows), pair(0, 0), slack=(math.inf, math.inf))

    def without(self, absent: float, bias: float = 0.0) -> "Influence":
        """For a mean over classes, of which this share is `absent` and may have any loss."""
        return replace(self, slack=(absent * self.value + bias, absent * (1 - self.value)))

    def less(self, baseline: "Influence", *, same_sizes: bool) -> "Influence":
        own, other = self.if_wrong, baseline.if_wrong
        return Influence(
            self.value - baseline.value,
            self.rows - baseline.rows,
            (self.possible[0] - baseline.possible[1], self.possible[1] - baseline.possible[0]),
            self.sizes if same_sizes else None,
            self.worst_sizes if same_sizes else (1.0, 1.0),
            (self.slack[0] + baseline.slack[1], self.slack[1] + baseline.slack[0]),
            if_wrong=None if own is None or other is None else own - other,
            parts=(self, baseline),
        )

    def blamed(self, side: int) -> "Influence":
        """Whose wild row pulls to that side: the model's up, and the baseline's down."""
        return self.parts[side < 0] if self.parts else self

    def worst_possible(self, side: int) -> float:
        return max(float((side * self.possible[side > 0]).max()), 0.0)

    def worst_in_tail(self, side: int) -> float:
        """The largest pull that a row is taken to have, where the metric sets none (claim 7)."""
        possible = self.worst_possible(side)
        if side == LOWER and not self.parts and possible < math.inf:
            return possible
        pulls = side * self.rows
        worst, tail_index = extrapolated(pulls)
        if tail_index >= 1:
            worst = math.inf
        if self.if_wrong is not None:
            place = int(len(self.if_wrong) * (1 - _SURE_ROWS))
            worst = max(worst, float(np.partition(side * self.if_wrong, place)[place]))
        if self.parts:
            own = self.parts[0].worst_in_tail(side), self.parts[1].worst_in_tail(-side)
            # A model that gained much on some row may lose as much on another.
            worst, possible = max(worst, -float(pulls.min()), min(own)), sum(own)
        return min(worst, possible)


def pair(least: Any, most: Any) -> tuple[Floats, Floats]:
    return np.asarray(least, np.float64), np.asarray(most, np.float64)


def spaced(values: NDArray[Any]) -> NDArray[Any]:
    """A few thousand rows at most, which is enough for a quantile."""
    return values[:: len(values) // 2048 | 1]


def extrapolated(values: Floats) -> tuple[float, float]:
    """A value somewhat beyond the largest, and Hill's estimate of the tail index that sets it."""
    wanted = min(max(math.isqrt(len(values)) // 2, 5), 40, len(values) - 1) + 1
    largest, some = np.sort(np.partition(values, -wanted)[-wanted:]), spaced(values)
    median = float(np.partition(some, len(some) // 2)[len(some) // 2])
    # Differences that come from rounding are no tail.
    excesses = largest[largest - median > 1e-9 * (largest[-1] - median)] - median
    if len(excesses) < 2:
        return max(float(largest[-1]), 0.0), 0.0
    tail_index = float(np.log(excesses[1:] / excesses[0]).mean())
    return median + float(excesses[-1]) * math.exp(_TAIL_REACH * tail_index), tail_index
