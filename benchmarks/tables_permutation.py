"""The permutation test's p-values on noise, which should be uniform, and its power."""

import numpy as np
from scipy import stats
from tabulate import tabulate

from holdoutguard_service.analyses.tables.permutation import permutation_test

TRIALS, ROWS, FEATURES, PERMUTATIONS = 2000, 100, 6, 199
LEVELS = np.array([0.01, 0.05, 0.25, 0.5])


def p_value(rng, share):
    features, labels = rng.normal(size=(FEATURES, ROWS)), rng.random(ROWS) < share
    settings = {"folds": 5, "permutations": PERMUTATIONS, "alpha": 0.05, "rng": rng}
    return permutation_test(features, labels, **settings).p_value


def power(rng, rows):
    """For labels whose best error is about 0.3."""
    features = rng.normal(size=(FEATURES, rows))
    labels = features[0] + 1.4 * rng.normal(size=rows) > 0
    settings = {"folds": 5, "permutations": PERMUTATIONS, "alpha": 0.05, "rng": rng}
    return permutation_test(features, labels, **settings).p_value <= 0.05


def main():
    rng, rows = np.random.default_rng(0), []
    for share in (0.5, 0.15):
        p = np.array([p_value(rng, share) for _ in range(TRIALS)])
        counts = np.histogram(p - 1e-9, 20, (0, 1))[0]
        rows.append([share, *(p[:, None] <= LEVELS).mean(axis=0), stats.chisquare(counts).pvalue])
    headers = ["share of a class", *(f"p <= {level}" for level in LEVELS), "uniformity's p"]
    print(tabulate(rows, headers, floatfmt=".3f"))
    for count in (50, 100, 300):
        print(f"Power on {count} rows: {np.mean([power(rng, count) for _ in range(200)]):.2f}")


if __name__ == "__main__":
    main()
