"""Standard errors that trust neither equal variances nor, within a group, independent rows.

They are the sandwich estimate, with Bell and McCaffrey's degrees of freedom: as many as the units
that carry the regressor's variance. For a flag, that is Welch's test.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables.variables import (
    RowGroups,
    group_summer,
    typical_group_size,
)

Pairs = tuple[NDArray[np.intp], ...]  # the positions of their factors, and of their outcomes

_BLOCK = 1 << 16  # values at a time, so that the steps between stay in cache


class Robust(NamedTuple):
    """For each pair, the t statistic, and the number of units that its error rests on."""

    t: Floats
    support: Floats

    def p_value(self) -> Floats:
        """Two-sided, by Wallace's bound on Student's tail, which errs a little on the safe side."""
        df = np.maximum(self.support - 1, 1)
        return _two_sided(np.sqrt((df - 0.5) * np.log1p(self.t**2 / df)))


class Slopes(NamedTuple):
    """Each y on its x, and the reverse. `self_normalized` is Σ xy / √Σ (xy)², which needs no fit.

    `variance_ratio` is Σ (xy)² over what independent rows of one variance would give, and
    `variance_trend` is Σ xy².
    """

    forward: Robust
    reverse: Robust
    self_normalized: Floats
    variance_ratio: Floats
    variance_trend: Floats

    def p_value(self, reverse: NDArray[np.bool_], skew_of_y: Floats) -> Floats:
        """The smaller of two: the fit's suits large effects, the self-normalized long tails."""
        t, support = np.where(reverse, self.reverse, self.forward)
        # Rows with a wide, skewed spread often all miss its long tail, and then seem to agree.
        misled = t * self.variance_trend * skew_of_y < 0
        wider = np.sqrt(np.clip(2.5 * (self.variance_ratio - 1), 0, 2))
        skew = np.maximum(misled * wider * np.abs(skew_of_y) / np.sqrt(support), 1e-9)
        t, score = (
            1.5 / skew * np.log1p(np.abs(v) * skew / 1.5) for v in (t, self.self_normalized)
        )
        return np.minimum(Robust(t, support).p_value(), _two_sided(score))


def complete_slopes(
    factors: Floats, outcomes: Floats, r: Floats, pairs: Pairs, *, reverse: bool, trend: bool
) -> Slopes:
    """For z-scores with no gaps and no groups, by matrix products. Those for the `reverse` fit
    and the variance's `trend` are left out unless they are asked for."""
    rows, x, y = factors.shape[1], factors.astype(np.float32), outcomes.astype(np.float32)
    x2, y2 = x * x, y * y
    mixed = (x2 @ y2.T)[pairs]

    def fit(
        squares: NDArray[np.floating], at: NDArray[np.intp], cubed: NDArray[np.floating]
    ) -> Robust:
        fourth = np.einsum("ij,ij->i", squares, squares).astype(np.float64)[at]
        variance = np.maximum(mixed - 2 * r * cubed[pairs] + r * r * fourth, 1e-6 * fourth)
        return _robust(r * rows, variance, rows**2 / fourth)

    forward = fit(x2, pairs[0], (x2 * x) @ y.T)
    backward = fit(y2, pairs[1], x @ (y2 * y).T) if reverse else forward
    variance_trend = (x @ y2.T)[pairs] if trend else np.zeros(len(r))
    return Slopes(forward, backward, r * rows / np.sqrt(mixed), mixed / rows, variance_trend)


def slopes(x: Floats, y: Floats, pairs: Pairs, groups: RowGroups) -> Slopes:
    """For any values, from the rows that each pair shares. It is slower than `complete_slopes`."""
    by_group = group_summer(groups)

    def measure(x: Floats, y: Floats) -> Iterator[Floats]:
        present = ~np.isnan(x + y)
        x, y = _centred(x, present), _centred(y, present)
        products = by_group(x * y)
        total = products.sum(axis=1)
        for regressor in (x, y):
            squares = by_group(regressor * regressor)
            scores = products - squares * (total / squares.sum(axis=1))[:, None]
            support = _support(squares + by_group(regressor) ** 2)
            yield from _robust(total, np.einsum("ij,ij->i", scores, scores), support)
        spread = np.einsum("ij,ij->i", products, products)
        yield total / np.sqrt(spread)
        yield spread * present.sum(axis=1) / (x * x).sum(axis=1) / (y * y).sum(axis=1)
        yield np.einsum("ij,ij->i", x, y * y)

    found = _in_blocks(measure, x, y, pairs)
    return Slopes(Robust(*found[:2]), Robust(*found[2:4]), *found[4:])


def differences(x: Floats, y: Floats, pairs: Pairs, groups: RowGroups, *, paired: bool) -> Robust:
    """The mean of each x less that of its y, in their own units."""
    by_group = group_summer(groups)

    def difference(x: Floats, y: Floats) -> Robust:
        unit = np.fmax.reduce(np.fmax(np.abs(x), np.abs(y)), axis=1)[:, None]
        gap, scores, weights = np.zeros(len(x)), [], []
        for values in (x / unit, -y / unit):
            present = ~np.isnan(x + y if paired else values)
            count = present.sum(axis=1, keepdims=True)
            gap += values.sum(axis=1, where=present) / count[:, 0]
            scores.append(by_group(_centred(values, present)) / count)
            weights.append(by_group(1.0 * present) ** 2)
        variance = np.sum((scores[0] + scores[1]) ** 2, axis=1)
        return _robust(gap, variance, np.minimum(_support(weights[0]), _support(weights[1])))

    return Robust(*_in_blocks(difference, x, y, pairs))


def design_effects(x: Floats, y: Floats, groups: RowGroups) -> Floats:
    """How many rows are worth one independent row, for each x with each y, if they are unrelated.

    Both are z-scores with 0 for a gap.
    """
    by_group = group_summer(groups)
    excess = [np.sum(by_group(each) ** 2, axis=1) / np.sum(each**2, axis=1) - 1 for each in (x, y)]
    most = max(typical_group_size(groups) - 1, 1e-9)  # if a group's rows were all alike
    of_x, of_y = np.maximum(excess[0], 0)[:, None], np.maximum(excess[1], 0)
    return np.asarray(1 + of_x * of_y / np.maximum(most, np.minimum(of_x, of_y)))


def _two_sided(score: Floats) -> Floats:
    return np.asarray(2 * scipy.special.ndtr(-np.abs(np.nan_to_num(score))))


def _robust(estimate: Floats, variance: Floats, support: Floats) -> Robust:
    return Robust(estimate * np.sqrt(np.maximum(1 - 1 / support, 0) / variance), support)


def _support(weights: Floats) -> Floats:
    return np.asarray(weights.sum(axis=1) ** 2 / np.einsum("ij,ij->i", weights, weights))


def _centred(values: Floats, present: NDArray[np.bool_]) -> Floats:
    if present.all():
        return np.asarray(values - values.mean(axis=1, keepdims=True))
    total = values.sum(axis=1, where=present, keepdims=True)
    return np.where(present, values - total / present.sum(axis=1, keepdims=True), 0.0)


def _in_blocks(
    measure: Callable[[Floats, Floats], Iterable[Floats]], x: Floats, y: Floats, pairs: Pairs
) -> Floats:
    step = max(1, _BLOCK // x.shape[1])
    blocks = (slice(start, start + step) for start in range(0, len(pairs[0]), step))
    return np.hstack([[*measure(x[pairs[0][each]], y[pairs[1][each]])] for each in blocks])
