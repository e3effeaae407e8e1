"""False discoveries and power of `explore` and `infer` when the noise is not normal.

For power, the outcome gains the first feature, scaled to 5 standard errors of independent rows or
groups. A 0/1 outcome gains that much risk, twice over. "Classical" takes the noise for normal.
"""

import argparse

import numpy as np
from tabulate import tabulate

from holdoutguard_service.analyses.multiple_testing import reject
from holdoutguard_service.analyses.tables.inference import Rule, infer
from holdoutguard_service.analyses.tables.pairs import compare
from holdoutguard_service.analyses.tables.variables import is_binary, only_testable
from tests.support.tables_data import NOISE

ANALYSES = ["explore", "lasso", "forward"]


def discoveries(x, y, groups, rng):
    """For each analysis, the features that it finds, classically and by default."""
    tests = [compare(x, y[None], "pearson"), compare(x, y[None], "correlation", groups)]
    found = [set(np.flatnonzero(reject(each.p_value, 0.05))) for each in tests]
    for method in ANALYSES[1:]:
        chosen = infer(x, y, Rule(method), rng, groups).coefficients
        found.append({each.feature for each in chosen if each.discovery or each.withheld})
        found.append({each.feature for each in chosen if each.discovery})
    return found


def with_effect(rng, x, y, groups):
    units = len(y) if groups is None else groups[-1] + 1
    effect = 5 / np.sqrt(units) * y.std() / x.std() * x
    return np.maximum(y, rng.random(len(y)) < 2 * effect) if is_binary(y) else y + effect


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="a quarter as many for power")
    trials, rng = parser.parse_args().trials, np.random.default_rng(0)
    tables = {"any discovery on noise": [], "power": []}
    for world, draw in NOISE.items():
        alarms, hits = [], []
        for trial in range(trials):
            x, y, groups = draw(rng)
            x = only_testable(x)
            alarms.append([bool(each) for each in discoveries(x, y, groups, rng)])
            if trial % 4 == 0:
                shifted = with_effect(rng, x[0], y, groups)
                hits.append([0 in each for each in discoveries(x, shifted, groups, rng)])
        for rows, outcomes in zip(tables.values(), (alarms, hits), strict=True):
            rates = np.mean(outcomes, axis=0).reshape(-1, 2)
            rows.append([world, *(f"{ours:.1%} ({plain:.1%})" for plain, ours in rates)])
    for title, rows in tables.items():
        print(tabulate(rows, [f"{title} (classical)", *ANALYSES], tablefmt="github"), end="\n\n")


if __name__ == "__main__":
    main()
