"""What a metric supplies to the bound: its value, each row's pull on it, and the worst pull."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.labels import Floats

LOWER, UPPER = -1, 1

Counts = Floats | float
"""How many rows of the sample each row stands for."""

Models = Sequence[NDArray[Any]]
"""A model's checked predictions, and then its baseline's if it has one."""

_FEWEST_IN_TAIL = 5
_ENDLESS_TAIL = 1.4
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
    _tails: dict[int, "Tail"] = field(default_factory=dict, init=False)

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

    def worst_in_tail(self, side: int, z: float) -> float:
        """The largest pull that a row is taken to have, where the metric sets none (claim 7)."""
        possible = self.worst_possible(side)
        if side == LOWER and not self.parts and possible < math.inf:
            return possible
        worst = self._tail(side).worst_row(z)
        if self.if_wrong is not None:
            place = int(len(self.if_wrong) * (1 - _SURE_ROWS))
            worst = max(worst, float(np.partition(side * self.if_wrong, place)[place]))
        if self.parts:
            own = self.parts[0].worst_in_tail(side, z), self.parts[1].worst_in_tail(-side, z)
            # A model that gained much on some row may lose as much on another.
            worst, possible = max(worst, self._tail(-side).largest, min(own)), sum(own)
        return min(worst, possible)

    def _tail(self, side: int) -> "Tail":
        if side not in self._tails:
            self._tails[side] = Tail.of(self.rows, side)
        return self._tails[side]


def pair(least: Any, most: Any) -> tuple[Floats, Floats]:
    return np.asarray(least, np.float64), np.asarray(most, np.float64)


def spaced(values: NDArray[Any]) -> NDArray[Any]:
    """A few thousand rows at most, which is enough for a quantile."""
    return values[:: len(values) // 2048 | 1]


@dataclass(frozen=True, repr=False)
class Tail:
    """`index` is Hill's estimate from the `count` largest values, less their median."""

    median: float
    largest: float
    index: float
    count: int

    @classmethod
    def of(cls, values: Floats, side: int) -> "Tail":
        wanted = min(max(math.isqrt(len(values)), _FEWEST_IN_TAIL), 60, len(values) - 1) + 1
        some = np.sort(side * spaced(values))
        # Few values lie beyond these, and finding them is faster than partitioning all.
        beyond = values > some[-wanted] if side > 0 else values < -some[-wanted]
        top = np.sort(np.append(side * values.compress(beyond), [some[-wanted]] * wanted))[-wanted:]
        median = float(some[len(some) // 2])
        # Differences that come from rounding are no tail.
        excesses = top[top - median > 1e-9 * (top[-1] - median)] - median
        index = float(np.log(excesses[1:] / excesses[0]).mean()) if len(excesses) > 1 else 0.0
        return cls(median, float(top[-1]), index, max(len(excesses) - 1, _FEWEST_IN_TAIL))

    def worst_row(self, z: float) -> float:
        if self.index >= _ENDLESS_TAIL:
            return math.inf
        # A sample that misleads at this z lacks its z² / 2 largest values, so its tail looks light.
        index = self.index * (1 + min(max(z, 2.0), 4.8) ** 2 / self.count)
        # Past an index of 1 the mean may well be infinite, and the allowance grows without limit.
        past_1 = 2 * math.log((_ENDLESS_TAIL - 1) / (_ENDLESS_TAIL - max(self.index, 1.0)))
        return self._beyond(1.3 * index * max(index, 1.0) + past_1)

    def worst_group(self) -> float:
        return self._beyond(1.5 * self.index)

    def _beyond(self, log_factor: float) -> float:
        return max(self.median + (self.largest - self.median) * math.exp(log_factor), 0.0)
