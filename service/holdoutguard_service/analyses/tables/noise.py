"""The secret noise in results that say more than means and covariances do.

A minimum of flags is their AND, and a gap is a filter, so either can pick out one row. Results
of that kind are computed with decoys: made-up rows of independent noise, among which it hides.
"""

import math

import numpy as np
import scipy

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables.variables import is_binary, standardize

FEWEST_DECOYS = 10
# Spending this much α on one row, in however many analyses, is like asking once with one decoy.
ALPHA_OF_ONE_DECOY = 0.5


def decoy_count(alpha: float) -> int:
    """A cheap analysis has more decoys, since it can be repeated more often."""
    return max(FEWEST_DECOYS, math.ceil(ALPHA_OF_ONE_DECOY / alpha))


def row_influence(values: Floats) -> float:
    """How far from the mean the rows lie that carry the variance: 1 for a flag, σ if normal."""
    if is_binary(values):
        return float(np.nanmax(values) - np.nanmin(values))
    standardized = standardize(values[None])
    squares = standardized.scores[0] ** 2
    kurtosis = squares @ squares / max(squares.sum(), 1)
    return float(standardized.scale[0]) * math.sqrt(max(kurtosis - 2, 1))


def jitter(support: Floats | float, normal: Floats | float) -> Floats:
    """A random factor, mostly just above 1, for a standard error that rests on `support` rows.

    Robust errors use third and fourth moments, and those of a sum of flags hold their products.
    This hides one row's part in them. Half of `normal`'s variance should be fixed by the
    variables, so that asking again does not average it away, and half by the question, so that
    two questions do not cancel it.
    """
    return np.asarray(np.exp((1 + normal) / (4 * np.sqrt(support))))


def weakened(p_value: Floats, factor: Floats) -> Floats:
    """The two-sided p-value, had the standard error been larger by `factor`."""
    return np.asarray(2 * scipy.special.ndtr(scipy.special.ndtri(p_value / 2) / factor))
