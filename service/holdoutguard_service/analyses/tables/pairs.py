"""Tests every factor against every outcome, with a few matrix products."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables import robust
from holdoutguard_service.analyses.tables.variables import (
    MIN_EFFECTIVE_ROWS,
    MIN_ROWS,
    RowGroups,
    Standardized,
    standardize,
)

Test = Literal["correlation", "means", "pearson", "student"]

SMALL = 0.2  # a p-value above this is no finding, and is left as Student's t gives it
SKEWED = 0.3
NOT_NORMAL = 12.0  # the most that Jarque and Bera's statistic may be in a column taken as normal

# Of the table from which a large grid's p-values are read.
KNOTS = 1 << 15
LAST_KNOT = 40.0  # as a normal score; a float's p-value is zero well before it
BLOCK = 1 << 14  # values at a time, so that the steps between stay in cache


class Comparison(NamedTuple):
    """Factors by outcomes; NaN where a pair is untestable.

    `support` counts the independent rows that a pair's variances rest on, and `adjusted` marks
    the p-values that depend on more than means and covariances.
    """

    effect: Floats
    p_value: Floats
    support: Floats
    adjusted: NDArray[np.bool_]


class Moments(NamedTuple):
    """Of one side's z-scores, on the rows that each pair shares. Broadcasts to the grid."""

    rows: Floats
    mean: Floats
    variance: Floats
    skew: Floats
    kurtosis: Floats

    def transposed(self) -> "Moments":
        """The same, for the side that runs along the grid's columns."""
        return Moments(*(moment.T for moment in self))


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def compare(factors: Floats, outcomes: Floats, test: Test, groups: RowGroups = None) -> Comparison:
    """Runs `test` on each pair of variables, which are the rows of the two arrays.

    With `groups`, or as "correlation", the p-value is the larger of two: one that takes the
    variables for independent, and one that trusts only each unit's own residual.
    """
    x, y = standardize(factors), standardize(outcomes)
    in_x, in_y = _present(factors), _present(outcomes)
    every_row = np.ones((1, x.scores.shape[1]))
    of_x = _moments(x.scores, in_x, every_row if test == "student" else in_y)
    of_y = _moments(y.scores, in_y, every_row if test == "student" else in_x).transposed()
    if test in ("means", "student"):
        effect, error, df = _difference(x, y, of_x, of_y, paired=test == "means")
        p = two_sided(effect / error, df)
        adjusted = ~np.isnan(p) & (groups is not None)
        if adjusted.any():
            pairs = np.nonzero(adjusted)
            by_group = robust.differences(factors, outcomes, pairs, groups, paired=test == "means")
            p[pairs] = np.maximum(p[pairs], by_group.p_value())
    else:
        effect = _pearson(x, y, of_x, of_y)
        if groups is not None:
            rows = np.maximum(of_x.rows / robust.design_effects(x.scores, y.scores, groups), 3)
            of_x, of_y = of_x._replace(rows=rows), of_y._replace(rows=rows)
        df = of_x.rows - 2
        p = two_sided(effect / np.sqrt((1 - effect * effect) / df), df)
        adjusted = p <= (1 if groups is not None else SMALL if test == "correlation" else -1)
        if adjusted.any():
            _allow_for_heavy_tails(p, effect, of_x, of_y)
            complete = in_x.all() and in_y.all()
            scores = (
                (x.scores, y.scores)
                if complete
                else (x.scores + 0 * factors, y.scores + 0 * outcomes)
            )
            _allow_for_unequal_variances(p, effect, adjusted, scores, of_x, of_y, groups)
    effect[np.isnan(p)] = np.nan
    support = np.minimum(_support(of_x), _support(of_y))
    return Comparison(effect, p, support, adjusted)


def _support(of: Moments) -> Floats:
    return np.maximum(of.rows / (of.kurtosis + 3), 1)


def _present(values: Floats) -> Floats:
    """1 where there is a value; a single row of ones if the only gaps are empty variables."""
    present = ~np.isnan(values)
    if np.array_equal(present.any(axis=1), present.all(axis=1)):
        return np.ones((1, values.shape[1]))
    return present.astype(np.float64)


def _moments(scores: Floats, present: Floats, shared: Floats) -> Moments:
    """The variance is NaN where the rows are too few, constant, or ruled by one of them."""
    count = present @ shared.T
    squares = scores * scores
    mean, second = scores @ shared.T / count, squares @ shared.T / count
    third, fourth = (squares * scores) @ shared.T / count, (squares * squares) @ shared.T / count
    shift = mean * mean
    variance = second - shift
    skew = (third - mean * (3 * second - 2 * shift)) / (variance * np.sqrt(variance))
    kurtosis = (fourth - 4 * mean * third + shift * (6 * second - 3 * shift)) / variance**2
    testable = (count >= MIN_ROWS) & (variance > 1e-6 * second)
    testable &= count > MIN_EFFECTIVE_ROWS * kurtosis
    return Moments(count, mean, np.where(testable, variance, np.nan), skew, kurtosis - 3)


def _pearson(x: Standardized, y: Standardized, of_x: Moments, of_y: Moments) -> Floats:
    r = x.scores @ y.scores.T
    r /= of_x.rows
    r -= of_x.mean * of_y.mean
    r /= np.sqrt(of_x.variance)
    r /= np.sqrt(of_y.variance)
    return np.clip(r, -1, 1, out=r)


def _difference(
    x: Standardized, y: Standardized, of_x: Moments, of_y: Moments, *, paired: bool
) -> tuple[Floats, Floats, Floats]:
    scale_x, scale_y = x.scale[:, None], y.scale[None, :]
    difference = (x.center[:, None] + scale_x * of_x.mean) - (y.center + scale_y * of_y.mean)
    unit = max(x.scale.max(), y.scale.max())  # keeps the squares finite
    sd_x, sd_y = scale_x / unit * np.sqrt(of_x.variance), scale_y / unit * np.sqrt(of_y.variance)
    if paired:
        df, apart = of_x.rows - 1, sd_x**2 + sd_y**2
        variance = apart - 2 * sd_x * sd_y * _pearson(x, y, of_x, of_y)
        variance[variance < 1e-12 * apart] = np.nan  # the difference is a constant
    else:
        df = of_x.rows + of_y.rows - 2
        variance = (of_x.rows * sd_x**2 + of_y.rows * sd_y**2) * (1 / of_x.rows + 1 / of_y.rows)
    return difference, unit * np.sqrt(variance / df), df


def _allow_for_heavy_tails(p: Floats, r: Floats, of_x: Moments, of_y: Moments) -> None:
    """Raises the small p-values of pairs in which neither variable is close to normal.

    Student's t is exact if either is normal. If neither is, one shared extreme row gives a tiny
    p-value by chance. Over all permutations of the rows, r has the product of the two skews and
    of the two kurtoses, so a gamma tail as heavy as that approximates it.
    """
    odd_x, odd_y = _is_far_from_normal(of_x), _is_far_from_normal(of_y)
    if not (odd_x.any() and odd_y.any()):
        return
    suspect = np.nonzero(odd_x & odd_y & (p < SMALL))
    x, y = (
        Moments(*(np.broadcast_to(moment, p.shape)[suspect] for moment in side))
        for side in (of_x, of_y)
    )
    r = r[suspect]
    skew = np.maximum(np.sign(r) * x.skew * y.skew, 0)
    kurtosis = np.maximum(x.kurtosis, 0) * np.maximum(y.kurtosis, 0)
    heaviness = np.maximum(skew, np.sqrt(kurtosis)) / np.sqrt(x.rows)
    # The gamma only approximates that tail, so it gets a margin.
    shape = 4 / np.maximum(1.05 * heaviness, 0.01) ** 2
    # Between two-valued variables r moves in steps; Yates's correction takes off half of one.
    step = np.sqrt((x.skew**2 + 4) * (y.skew**2 + 4)) / x.rows
    r = np.abs(r) - np.where(_is_two_valued(x) & _is_two_valued(y), step / 2, 0)
    tail = 2 * scipy.special.gammaincc(
        shape, shape + np.maximum(r, 0) * np.sqrt((x.rows - 1) * shape)
    )
    p[suspect] = np.clip(tail, p[suspect], 1)


def _allow_for_unequal_variances(
    p: Floats,
    r: Floats,
    wanted: NDArray[np.bool_],
    scores: tuple[Floats, Floats],
    of_x: Moments,
    of_y: Moments,
    groups: RowGroups,
) -> None:
    """Raises the `wanted` p-values to those of the robust test. `scores` have NaN for a gap."""
    flag_x, flag_y = _is_two_valued(of_x), _is_two_valued(of_y)
    # Two flags with no correlation are independent, so they need this only for their groups.
    pairs = np.nonzero(wanted & ~(flag_x & flag_y & (groups is None)))
    if not len(pairs[0]):
        return
    # A 0/1 outcome splits the rows in two, whose variances may differ.
    reverse = np.broadcast_to(flag_y & ~flag_x, p.shape)[pairs]
    skew = np.broadcast_to(of_y.skew * (np.abs(of_y.skew) > SKEWED), p.shape)[pairs]
    if groups is None and not any(np.isnan(side.sum()) for side in scores):
        slopes = robust.complete_slopes(
            *scores, r[pairs], pairs, reverse=bool(reverse.any()), trend=bool(skew.any())
        )
    else:
        slopes = robust.slopes(*scores, pairs, groups)
    p[pairs] = np.maximum(p[pairs], slopes.p_value(reverse, skew))


def _is_far_from_normal(of: Moments) -> NDArray[np.bool_]:
    """By Jarque and Bera's statistic, with a lower threshold for small tables."""
    statistic = of.rows / 6 * (of.skew**2 + of.kurtosis**2 / 4)
    return (statistic > np.minimum(of.rows / 12, NOT_NORMAL)) | _is_two_valued(of)


def _is_two_valued(of: Moments) -> NDArray[np.bool_]:
    """It is approximate, so that a flag still counts when a few gaps hold its mean."""
    return of.kurtosis + 2 - of.skew**2 < 0.06 * (of.kurtosis + 3)


def two_sided(t: Floats, df: Floats) -> Floats:
    """P(|T| > |t|) to seven digits, NaN where `t` is. `df` broadcasts against `t`."""
    if t.size < KNOTS or df.min() != df.max():
        return np.asarray(2 * scipy.special.stdtr(df, -np.abs(t)))
    flat, p = t.ravel(), np.empty(t.size)
    for start in range(0, t.size, BLOCK):
        p[start : start + BLOCK] = _interpolate(flat[start : start + BLOCK], float(df.flat[0]))
    return p.reshape(t.shape)


def _interpolate(t: Floats, df: float) -> Floats:
    """On the scale sqrt(df log(1 + t² / df)), log p is nearly a parabola, so a table serves."""
    heights, slopes = _table(df)
    position = np.sqrt(np.log1p(t * t / df)) * (np.sqrt(df) * KNOTS / LAST_KNOT)
    knot = np.fmin(position, KNOTS - 1).astype(np.intp)  # fmin maps NaN to the last knot
    return np.asarray(np.exp(heights[knot] + slopes[knot] * (position - knot)))


@lru_cache(maxsize=16)
def _table(df: float) -> tuple[Floats, Floats]:
    scores = np.linspace(0, LAST_KNOT, KNOTS + 1)
    t = np.sqrt(df * np.expm1(scores**2 / df))
    # Where p underflows, go on falling, so that an infinite t gives 0.
    with np.errstate(divide="ignore"):
        heights = np.maximum(np.log(2 * scipy.special.stdtr(df, -t)), -750 - scores)
    return heights, np.diff(heights)
