"""Gaffke's test, slowly and literally."""

import numpy as np
from scipy import stats


def exact_p(d):
    """P(sum of E_i d_i <= 0), for independent standard exponentials.

    The positive terms race the negative ones. An exponential forgets its past, so at each step one
    of the two current terms runs out first, with odds in inverse proportion to their sizes.
    """
    negatives = (-d[d < 0]).tolist()
    chances = [1.0] * len(negatives) + [0.0]
    for a in d[d > 0].tolist():
        for j in reversed(range(len(negatives))):
            chances[j] = (negatives[j] * chances[j] + a * chances[j + 1]) / (a + negatives[j])
    return chances[0]


def exact_z(limit, values, sizes=1.0):
    """The z at which Gaffke's test just rules out `limit`. The worst unit is among the `values`."""
    d = limit * sizes - np.asarray(values, float)
    return stats.norm.isf(p) if (p := exact_p(d)) < 0.5 else stats.norm.ppf(exact_p(-d))
