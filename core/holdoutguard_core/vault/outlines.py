"""An outline is a value and an interval in a few whole numbers, so that it can be priced."""

import math
from typing import NamedTuple, Self

from holdoutguard_core.pricing.codes import near
from holdoutguard_core.vault.terms import Terms

_STEP = 1.03
_STEPS_IN_A_SCALE = 6
_FINE_STEPS = 48  # beyond four times the usual reach, a few percent no longer matter
_SMALLEST, _LARGEST = 1e-140, 1e140
_NONE = 0.03


def factor(place: int | None) -> float:
    """Places rise in steps of 3%. None stands for no end."""
    return math.inf if place is None else math.pow(_STEP, place + 4 * max(place - _FINE_STEPS, 0))


def place_above(size: float) -> int | None:
    """The first place whose factor is at least `size`."""
    if not size < _LARGEST:
        return None
    steps = math.log(max(size, 0.1), _STEP) + 1e-9
    return math.ceil(min(steps, _FINE_STEPS + (steps - _FINE_STEPS) / 5))


def place_chance(place: int | None, expected: float, spread: float) -> float:
    return _NONE if place is None else (1 - _NONE) * near(place, expected, spread)


class Outline(NamedTuple):
    """`scale` stands for a standard error, and `cell` counts halves of it.

    `below` and `above` say how far the interval reaches, as a multiple of a normal one's reach.
    For an unbounded loss, `worst_row` is the row that it allowed for, as an exponent of 2.
    """

    cell: int
    scale: int = 0
    below: int | None = 0
    above: int | None = 0
    worst_row: int | None = None

    @classmethod
    def of(cls, value: float, error: float) -> Self:
        scale = round(_scale_of(error))
        cell = 2 * min(max(value, -_LARGEST), _LARGEST) / cls(0, scale).error
        return cls(round(cell), scale)

    @property
    def error(self) -> float:
        return math.pow(_STEP, _STEPS_IN_A_SCALE * self.scale)

    @property
    def value(self) -> float:
        return self.cell * self.error / 2

    @property
    def reaches(self) -> tuple[float, float]:
        """Below and above the value, for each unit of the critical value."""
        return self.error * factor(self.below), self.error * factor(self.above)

    def chance(self, terms: Terms) -> float:
        """It is likely to be near the series' last outline, or else near a typical one."""
        root, kind = math.sqrt(terms.rows), terms.metric.definition
        usual_cap = kind.default_cap(terms.description.summary)
        size = 0.05 * usual_cap if kind.takes_cap else 0.4
        scale = _scale_of(size / root * (0.3 if terms.paired else 1))
        is_signed = terms.extremes[0] < 0
        cell, cells = (0.0, 8.0) if is_signed else (1.3 * root, 0.7 * root)
        typical = near(self.scale, scale, 5) * near(self.cell, cell, cells) * self._ends(0, 1, 3)
        typical *= self._worst_row(terms, math.log2(usual_cap), 1.5)
        if terms.memory.outline is None:
            return typical
        last = Outline._make(terms.memory.outline)
        moved = _STEPS_IN_A_SCALE * (last.scale - self.scale)
        alike = near(self.scale, last.scale, 0.3) * near(self.cell, 2 * last.value / self.error, 2)
        alike *= self._ends((last.below or 0) + moved, (last.above or 0) - (last.below or 0), 0.6)
        return 0.9 * alike * self._worst_row(terms, last.worst_row or 0, 0.2) + 0.1 * typical

    def _worst_row(self, terms: Terms, expected: float, spread: float) -> float:
        if terms.is_unbounded:
            return place_chance(self.worst_row, expected, spread)
        return float(self.worst_row is None)

    def _ends(self, below: float, skew: float, spread: float) -> float:
        lower = place_chance(self.below, below, spread)
        return lower * place_chance(self.above, (self.below or 0) + skew, spread)


def _scale_of(error: float) -> float:
    return math.log(min(max(error, _SMALLEST), _LARGEST), _STEP) / _STEPS_IN_A_SCALE
