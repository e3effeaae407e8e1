"""Tests every factor against every outcome, with a few matrix products."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables.tails import two_sided
from holdoutguard_service.analyses.tables.variables import (
    MIN_EFFECTIVE_ROWS,
    MIN_ROWS,
    Standardized,
    standardize,
)

Test = Literal["correlation", "means", "pearson", "student"]

ROUNDING = 0.25  # standard errors
NOT_NORMAL = 12.0  # the most that Jarque and Bera's statistic may be in a column taken as normal


class Side(NamedTuple):
    """Variables by rows. `rounded` marks those whose results must not be shown exactly."""

    values: Floats
    rounded: NDArray[np.bool_]


@dataclass(frozen=True)
class PairTests:
    """Factors by outcomes; NaN where a pair is untestable. Only `exact_p` must stay sealed."""

    effect: Floats
    p_value: Floats
    exact_p: Floats = field(repr=False)
    rounded: NDArray[np.bool_]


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
def compare(factors: Side, outcomes: Side, test: Test) -> PairTests:
    """Runs `test` on each pair.

    Results on complete columns and their linear aggregates follow from the table's means and
    covariances alone, and are exact. Others could be made to differ by one row, so their
    statistic is shown rounded toward zero, to a quarter of a standard error.
    """
    x, y = standardize(factors.values), standardize(outcomes.values)
    in_x, in_y = _present(factors.values), _present(outcomes.values)
    every_row = np.ones((1, x.scores.shape[1]))
    of_x = _moments(x.scores, in_x, every_row if test == "student" else in_y)
    of_y = _moments(y.scores, in_y, every_row if test == "student" else in_x).transposed()
    if test in ("correlation", "pearson"):
        effect, error, df = _correlation(x, y, of_x, of_y)
    else:
        effect, error, df = _difference(x, y, of_x, of_y, paired=test == "means")

    def p_values(t: Floats) -> Floats:
        p = two_sided(t, df)
        return _allow_for_heavy_tails(p, t, of_x, of_y) if test == "correlation" else p

    t = effect / error
    effect[np.isnan(t)] = np.nan
    exact_p = p_values(t)
    rounded = factors.rounded[:, None] | outcomes.rounded
    if not rounded.any():
        return PairTests(effect, exact_p, exact_p, rounded)
    t = np.where(rounded, np.trunc(t / ROUNDING) * ROUNDING, t)
    shown = _to_correlation(t, df) if test in ("correlation", "pearson") else t * _coarse(error)
    return PairTests(np.where(rounded, shown, effect), p_values(t), exact_p, rounded)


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


def _correlation(
    x: Standardized, y: Standardized, of_x: Moments, of_y: Moments
) -> tuple[Floats, Floats, Floats]:
    r, df = _pearson(x, y, of_x, of_y), of_x.rows - 2
    return r, np.sqrt((1 - r * r) / df), df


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


def _to_correlation(t: Floats, df: Floats) -> Floats:
    return np.asarray(np.sign(t) / np.sqrt(1 + df / (t * t)))


def _coarse(positive: Floats) -> Floats:
    """Rounds up by at most a tenth, to a grid that is the same for every table."""
    return np.asarray(1.1 ** np.ceil(np.log(positive) / np.log(1.1)))


def _allow_for_heavy_tails(p: Floats, t: Floats, of_x: Moments, of_y: Moments) -> Floats:
    """Raises the small p-values of pairs in which neither variable is close to normal.

    Student's t is exact if either is normal. If neither is, one shared extreme row gives a tiny
    p-value by chance. Over all permutations of the rows, r has the product of the two skews and
    of the two kurtoses, so a gamma tail as heavy as that stands in for it.
    """
    odd_x, odd_y = _is_far_from_normal(of_x), _is_far_from_normal(of_y)
    if not (odd_x.any() and odd_y.any()):
        return p
    suspect = np.nonzero(odd_x & odd_y & (p < 0.2))
    x, y = (
        Moments(*(np.broadcast_to(moment, p.shape)[suspect] for moment in side))
        for side in (of_x, of_y)
    )
    r = _to_correlation(t[suspect], x.rows - 2)
    skew = np.maximum(np.sign(r) * x.skew * y.skew, 0)
    kurtosis = np.maximum(x.kurtosis, 0) * np.maximum(y.kurtosis, 0)
    heaviness = np.maximum(skew, np.sqrt(kurtosis)) / np.sqrt(x.rows)
    # Rounded, since exact higher moments would say more about single rows than covariances do.
    shape = 4 / _coarse(np.maximum(heaviness, 0.01)) ** 2
    # Between two-valued variables r moves in steps; Yates's correction takes off half of one.
    step = np.sqrt((x.skew**2 + 4) * (y.skew**2 + 4)) / x.rows
    r = np.abs(r) - np.where(_is_two_valued(x) & _is_two_valued(y), step / 2, 0)
    tail = 2 * scipy.special.gammaincc(
        shape, shape + np.maximum(r, 0) * np.sqrt((x.rows - 1) * shape)
    )
    p[suspect] = np.clip(tail, p[suspect], 1)
    return p


def _is_far_from_normal(of: Moments) -> NDArray[np.bool_]:
    """By Jarque and Bera's statistic. The fewer the rows, the less it takes."""
    statistic = of.rows / 6 * (of.skew**2 + of.kurtosis**2 / 4)
    return (statistic > np.minimum(of.rows / 12, NOT_NORMAL)) | _is_two_valued(of)


def _is_two_valued(of: Moments) -> NDArray[np.bool_]:
    return of.kurtosis + 2 - of.skew**2 < 1e-6
