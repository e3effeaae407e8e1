"""Tail probabilities of Student's t: exact far out, and quick by the million."""

from functools import lru_cache

import numpy as np
import scipy

from holdoutguard_service.analyses.multiple_testing import Floats

KNOTS = 1 << 15
LAST_KNOT = 40.0  # as a normal score; a float's p-value is zero well before it
BLOCK = 1 << 14  # values at a time, so that the steps between stay in cache


def log_tail(t: float, df: float) -> float:
    """log P(T > t), also where the probability itself underflows. Infinite `df` is the normal."""
    if df == np.inf or t == np.inf:
        return float(scipy.special.log_ndtr(-t))
    if t < 30:
        return float(np.log(scipy.special.stdtr(df, -t)))
    # The incomplete beta function as a series whose terms fall by about 1 / t² each.
    ratio, term, series = df / t / t, 1.0, 1.0
    for k in range(8):
        term *= -ratio * (k + 0.5) / (df / 2 + 1 + k)
        series += term
    log_scale = np.log(df) + scipy.special.betaln(df / 2, 0.5)
    return float(np.log(series) + np.log1p(ratio) / 2 - df / 2 * np.log1p(t * t / df) - log_scale)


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
