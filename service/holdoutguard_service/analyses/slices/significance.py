"""How much worse a slice is than the other rows, and whether that could be chance.

Welch's test trusts a slice's own variance, so it is far too bold on a small slice whose few
rows happen to agree, and on a large one whose complement has no errors. Each p-value is
therefore the larger of Welch's and the chance that as many rows drawn at random do as badly.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # loads scipy.special on first use, which keeps the start of the service fast
from numpy.typing import NDArray

from holdoutguard_core.inputs.arrays import Floats

# The losses are summarised on this many evenly spaced points, for the tail of a random draw.
ATOMS = 256
# Exponential tilts at which that tail is tabulated, in units of 1 / (range of the losses).
_HALF = np.geomspace(1e-3, 1e5, 120)
TILTS = np.concatenate([-_HALF[::-1], [0.0], _HALF])


@dataclass(frozen=True)
class Group:
    """Summaries of several groups of rows. With weights, `size` is Kish's effective size."""

    size: Floats
    mean: Floats
    variance: Floats


class Losses:
    """Per-row losses, standardised to mean 0 and range 1, and ready to be summed by group.

    `sums` arrays have one column a group. Their rows are the count, Σ w·loss and Σ w·loss²,
    followed by Σ w and Σ w² if there are weights.
    """

    def __init__(self, losses: Floats, weights: Floats | None = None) -> None:
        self._weights = None if weights is None else weights / weights.mean()
        self.mean = float(np.average(losses, weights=self._weights))
        self._range = float(np.ptp(losses)) or 1.0
        self._scaled = (losses - self.mean) / self._range
        first = self._scaled if self._weights is None else self._scaled * self._weights
        self._terms = [first, first * self._scaled]
        if self._weights is not None:
            self._terms += [self._weights, self._weights**2]
        self._totals = np.array([len(losses), *(term.sum() for term in self._terms)])
        self.width = len(self._totals)

    def sum_by(
        self, cells: NDArray[np.integer], count: int, rows: NDArray[np.intp] | None = None
    ) -> Floats:
        """The sums of each of `count` cells, over all rows or over `rows`."""
        index = (cells if rows is None else cells.take(rows)).astype(np.intp, copy=False)
        terms = self._terms if rows is None else [term.take(rows) for term in self._terms]
        return np.array([np.bincount(index, term, count) for term in [None, *terms]], dtype=float)

    def large_enough(self, sums: Floats, min_size: int) -> NDArray[np.bool_]:
        """Which groups hold `min_size` rows, and leave as many outside."""
        smaller = np.minimum(self._size(sums), self._size(self._totals[:, None] - sums))
        return smaller >= min_size - 1e-6

    def explained(self, sums: Floats) -> Floats:
        """The squared error that each group's own mean removes, for choosing a split."""
        return np.asarray(sums[1] ** 2 / np.maximum(self._weight(sums), 1e-300))

    def means(self, sums: Floats) -> Floats:
        """Each group's mean loss, in the original units."""
        return np.asarray(self.mean + self._range * sums[1] / self._weight(sums))

    def effect_sizes(self, sums: Floats) -> Floats:
        """√2 (mean - rest's mean) / √(variance + rest's variance), for each group."""
        inside, rest = self._sides(sums)
        return (inside.mean - rest.mean) / np.sqrt((inside.variance + rest.variance) / 2)

    def welch(self, sums: Floats) -> Floats:
        """Welch's one-sided p-value that each group is no worse than its rest."""
        inside, rest = self._sides(sums)
        a, b = inside.variance / inside.size, rest.variance / rest.size
        freedom = (a + b) ** 2 / (a**2 / (inside.size - 1) + b**2 / (rest.size - 1))
        return np.asarray(scipy.special.stdtr(freedom, (rest.mean - inside.mean) / np.sqrt(a + b)))

    def p_values(self, sums: Floats) -> Floats:
        """The p-value that the search uses."""
        return np.maximum(self.welch(sums), self._random_draw(sums))

    def _random_draw(self, sums: Floats) -> Floats:
        """A permutation test's tail, from the signed root of its large-deviation exponent."""
        inside, rest = self._sides(sums)
        # Half a row's range is the continuity correction: without it, 0-1 losses look too rare.
        above = np.maximum(inside.mean - 0.5 / inside.size, 0.0)
        below = np.minimum(rest.mean + 0.5 / rest.size, 0.0)
        surprise = inside.size * self._rate(above) + rest.size * self._rate(below)
        return np.asarray(scipy.special.ndtr(-np.sqrt(2 * surprise)))

    def _rate(self, means: Floats) -> Floats:
        """Cramér's rate function of the losses, from below: the better of two tangents."""
        tilted_means, cumulants = self._tilted
        right = np.searchsorted(tilted_means, means).clip(1, len(TILTS) - 1)
        tangents = [TILTS[i] * means - cumulants[i] for i in (right - 1, right)]
        return np.asarray(np.maximum(*tangents).clip(min=0.0))

    @cached_property
    def _tilted(self) -> tuple[Floats, Floats]:
        """The mean and the cumulant generating function of the losses at each tilt."""
        atoms, masses = self._histogram()
        exponents = np.outer(TILTS, atoms)
        peak = exponents.max(axis=1)
        terms = np.exp((exponents - peak[:, None]).clip(min=-600.0)) * masses
        total = terms.sum(axis=1)
        return (terms * atoms).sum(axis=1) / total, peak + np.log(total)

    def _histogram(self) -> tuple[Floats, Floats]:
        """Shares each row between its two nearest atoms, which can only thicken the tails."""
        lowest = self._scaled.min()
        position = (self._scaled - lowest) * (ATOMS - 1)
        below = position.astype(np.intp)
        share = position - below
        moved = np.bincount(below, share if self._weights is None else share * self._weights, ATOMS)
        masses = np.bincount(below, self._weights, ATOMS) - moved
        masses[1:] += moved[:-1]
        held = np.flatnonzero(masses > 0)
        return lowest + held / (ATOMS - 1), masses[held] / masses.sum()

    def _sides(self, sums: Floats) -> tuple[Group, Group]:
        return self._group(sums), self._group(self._totals[:, None] - sums)

    def _group(self, sums: Floats) -> Group:
        size, weight = self._size(sums), self._weight(sums)
        mean = sums[1] / weight
        # The floor stands in for a variance of zero, and for rounding error below it.
        return Group(size, mean, np.maximum(sums[2] / weight - mean**2, 1e-15) * size / (size - 1))

    def _weight(self, sums: Floats) -> Floats:
        return np.asarray(sums[0 if self._weights is None else 3])

    def _size(self, sums: Floats) -> Floats:
        if self._weights is None:
            return np.asarray(sums[0])
        return np.asarray(np.minimum(sums[3] ** 2 / np.maximum(sums[4], 1e-9), sums[0]))
