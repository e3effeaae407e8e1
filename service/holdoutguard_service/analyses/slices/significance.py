"""How much worse a slice is than the other rows, and whether that could be chance.

Welch's test trusts a slice's own variance, so it is far too bold on a small slice whose few
rows happen to agree, and on a large one whose complement has no errors. Each p-value is
therefore the larger of Welch's and the chance that as many rows drawn at random do as badly.

The sums of a slice with a sealed attribute get Laplace noise. Without it, an analyst could put
one row into a slice of known rows, and read its sealed value from what the search reports.
"""

from collections.abc import Iterable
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
# The scale of the noise, in units' worth: one unit changes the odds of any answer by e^(1/2).
NOISE_UNITS = 2.0


@dataclass(frozen=True)
class Summary:
    """Of several sets of rows. With weights, `size` is Kish's effective size."""

    size: Floats
    mean: Floats
    variance: Floats


class Losses:
    """Per-row losses, standardised to mean 0 and range 1, and ready to be summed by slice.

    `sums` arrays have one column a slice. Their rows are the count, Σ w·loss and Σ w·loss², then
    Σ w and Σ w² if there are weights, and last the variance of the noise that was added.
    """

    def __init__(
        self,
        losses: Floats,
        weights: Floats | None = None,
        groups: NDArray[np.integer] | None = None,
        rng: np.random.Generator | None = None,
    ) -> None:
        self._groups, self._rng = groups, rng or np.random.default_rng()
        self._weights = None if weights is None else weights / weights.mean()
        self.mean = float(np.average(losses, weights=self._weights))
        self._range = float(np.ptp(losses)) or 1.0
        self._scaled = (losses - self.mean) / self._range
        first = self._scaled if self._weights is None else self._scaled * self._weights
        self._terms = [first, first * self._scaled]
        if self._weights is not None:
            self._terms += [self._weights, self._weights**2]
        self._totals = np.array([len(losses), *(term.sum() for term in self._terms), 0.0])
        self.width = len(self._totals)
        self.by_group = None if groups is None else GroupTest(self._scaled, self._weights, groups)

    def sum_by(
        self,
        cells: NDArray[np.integer],
        count: int,
        rows: NDArray[np.intp] | None = None,
        *,
        sealed: bool = False,
    ) -> Floats:
        """The sums of each of `count` cells, over all rows or over `rows`."""
        index = (cells if rows is None else cells.take(rows)).astype(np.intp, copy=False)
        terms = self._terms if rows is None else [term.take(rows) for term in self._terms]
        sums = np.zeros((self.width, count))
        for row, term in enumerate([None, *terms]):
            sums[row] = np.bincount(index, term, count)
        if sealed:
            more_rows, more_loss = self._rng.laplace(0, self._noise_scale, (2, count))
            sums[[0] if self._weights is None else [0, 3, 4]] += more_rows
            sums[1] += more_loss
            sums[-1] = 2 * self._noise_scale**2
        return sums

    @cached_property
    def _noise_scale(self) -> float:
        """In rows: NOISE_UNITS times the weight of the unit that a typical row is in."""
        units = self._weights if self._groups is None else np.bincount(self._groups, self._weights)
        return NOISE_UNITS * (1.0 if units is None else float(np.average(units, weights=units)))

    def large_enough(self, sums: Floats, min_size: int) -> NDArray[np.bool_]:
        """Which slices hold `min_size` rows, and leave as many outside."""
        smaller = np.minimum(self._size(sums), self._size(self._totals[:, None] - sums))
        return smaller >= min_size - 1e-6

    def explained(self, sums: Floats) -> Floats:
        """The squared error that each slice's own mean removes, for choosing a split."""
        # Noise would make a nearly empty slice look best, so it counts as that many more rows.
        return np.asarray(sums[1] ** 2 / (np.maximum(self._weight(sums), 1e-9) + 4 * sums[-1]))

    def means(self, sums: Floats) -> Floats:
        """Each slice's mean loss, in the original units."""
        mean = np.clip(sums[1] / self._weight(sums), self._scaled.min(), self._scaled.max())
        return np.asarray(self.mean + self._range * mean)

    def effect_sizes(self, sums: Floats) -> Floats:
        """√2 (mean - rest's mean) / √(variance + rest's variance), for each slice."""
        inside, rest = self._sides(sums)
        return (inside.mean - rest.mean) / np.sqrt((inside.variance + rest.variance) / 2)

    def welch(self, sums: Floats) -> Floats:
        """Welch's one-sided p-value that each slice is no worse than its rest."""
        inside, rest = self._sides(sums)
        a, b = inside.variance / inside.size, rest.variance / rest.size
        freedom = (a + b) ** 2 / (a**2 / (inside.size - 1) + b**2 / (rest.size - 1))
        return np.asarray(scipy.special.stdtr(freedom, (rest.mean - inside.mean) / np.sqrt(a + b)))

    def p_values(self, sums: Floats) -> Floats:
        """The p-value that the search uses."""
        return np.maximum(self.welch(sums), self._random_draw(sums))

    def p_values_by_group(self, sums: Floats, rows: Iterable[NDArray[np.intp]]) -> Floats:
        """The same two tests with groups as the units. `rows` gives each slice's rows."""
        assert self.by_group
        inside, rest = self._sides(sums)
        variance, freedom, design_effect = np.transpose([*map(self.by_group.spread, rows)])
        variance += sums[-1] * (1 / inside.size + 1 / rest.size) ** 2
        welch = scipy.special.stdtr(freedom, (rest.mean - inside.mean) / np.sqrt(variance))
        return np.asarray(np.maximum(welch, self._random_draw(sums, design_effect)))

    def _random_draw(self, sums: Floats, design_effect: Floats | float = 1.0) -> Floats:
        """A permutation test's tail, from the signed root of its large-deviation exponent."""
        inside, rest = self._sides(sums)
        size, rest_size = inside.size / design_effect, rest.size / design_effect

        def surprise(share: float) -> Floats:
            # Half a row's range is the continuity correction, or 0-1 losses would look too rare.
            above = np.maximum(share * inside.mean - 0.5 / size, 0.0)
            below = np.minimum(share * rest.mean + 0.5 / rest_size, 0.0)
            return size * self._rate(above) + rest_size * self._rate(below)

        exact = np.asarray(scipy.special.ndtr(-np.sqrt(2 * surprise(1.0))))
        if not (noisy := sums[-1] > 0).any():
            return exact
        # The likeliest way for the rows and the noise to share the excess.
        by_noise = np.maximum(sums[1], 0) / np.sqrt(np.where(noisy, sums[-1] / 2, 1))
        least = np.min([surprise(s) + (1 - s) * by_noise for s in np.linspace(0, 1, 11)], axis=0)
        return np.where(noisy, np.exp(-least), exact)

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

    def _sides(self, sums: Floats) -> tuple[Summary, Summary]:
        return self._summary(sums, sums[-1]), self._summary(self._totals[:, None] - sums, sums[-1])

    def _summary(self, sums: Floats, noise: Floats) -> Summary:
        size, weight = self._size(sums), self._weight(sums)
        mean = sums[1] / weight
        # The floor stands in for a variance of zero, and for rounding error below it.
        variance = np.maximum(sums[2] / weight - mean**2, 1e-15) * size / (size - 1)
        return Summary(size, mean, variance + noise * size / weight**2)

    def _weight(self, sums: Floats) -> Floats:
        return np.asarray(sums[0 if self._weights is None else 3])

    def _size(self, sums: Floats) -> Floats:
        if self._weights is None:
            return np.asarray(sums[0])
        return np.asarray(np.minimum(sums[3] ** 2 / np.maximum(sums[4], 1e-9), sums[0]))


class GroupTest:
    """How much a slice's mean varies when rows come in groups. The losses' mean must be zero."""

    def __init__(self, losses: Floats, weights: Floats | None, groups: NDArray[np.integer]) -> None:
        weights = np.ones(len(losses)) if weights is None else weights
        self._groups = groups.astype(np.intp)
        self._count = int(groups.max()) + 1
        self._terms = np.array([weights, weights * losses, weights**2])
        self._totals = self._by_group(self._groups, self._terms)
        weight, loss, squared_weight = self._totals
        pairs = weight @ weight - squared_weight.sum()
        expected = pairs * np.average(losses**2, weights=weights)
        products = loss @ loss - self._terms[1] @ self._terms[1]
        # Between the losses of two rows of one group.
        self._correlation = float(np.clip(products / expected, 0, 1)) if expected > 0 else 0.0

    def spread(self, rows: NDArray[np.intp]) -> tuple[float, float, float]:
        """For the mean of `rows` less that of the rest: its cluster-robust variance, the degrees
        of freedom of that, and how many rows are worth one independent row."""
        inside = self._by_group(self._groups.take(rows), self._terms.take(rows, axis=1))
        shares, residuals, independent, inverse_freedom = [], [], 0.0, 0.0
        for weight, loss, squared_weight in (inside, self._totals - inside):
            total = max(weight.sum(), 1e-9)
            share = weight / total
            # A group pulls the mean towards itself, so its residual understates its noise.
            residual = (loss - share * loss.sum()) / total / np.sqrt(np.maximum(1 - share, 1e-9))
            inverse_groups = share @ share
            if not 0 < inverse_groups < 0.99:
                return np.inf, 1.0, 1.0
            inverse_freedom += (residual @ residual) ** 2 / (1 / inverse_groups - 1)
            independent += squared_weight.sum() / total**2
            shares.append(share)
            residuals.append(residual)
        variance = np.sum((residuals[0] - residuals[1]) ** 2)
        freedom = np.sum(np.square(residuals)) ** 2 / inverse_freedom if inverse_freedom else 1.0
        dependent = np.sum((shares[0] - shares[1]) ** 2)
        design_effect = 1 + self._correlation * max(dependent / independent - 1, 0)
        return max(variance, 1e-30), freedom, design_effect

    def _by_group(self, groups: NDArray[np.intp], terms: Floats) -> Floats:
        return np.array([np.bincount(groups, term, self._count) for term in terms])
