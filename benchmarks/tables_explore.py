"""Power and false discoveries of exploration: section 3.8 of Koulouris (2020).

1,000 factors meet 1,000 outcomes. Each is a sample of N(0, 1) or N(5/4, 1), in a hierarchy of
10 x 10 x 10, and at most 100 rows and 100 columns are shown. The thesis gives no sample size; 10
rows put flat BH near the power that it reports. `quality` is the share of a group's members that
follow the group's own mean, and `shifted` the share of top groups whose own mean is 5/4.

Two more studies have no signal at all: in one, analysts open whatever looks most promising, and
in the other, columns are far from normal.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import stats
from tabulate import tabulate

from holdoutguard_service.analyses.tables.explore import ExplorationPlan, explore
from holdoutguard_service.analyses.tables.variables import only_testable
from tests.support.tables_data import noise_trial, table, tree


def draw_shifts(rng, shifted, quality):
    """Which of a side's 1,000 variables have the mean 5/4."""
    shifts = np.arange(10) < round(10 * shifted)
    for _ in range(2):
        strays = np.tile(np.arange(10) >= round(10 * quality), (len(shifts), 1))
        shifts = (shifts[:, None] ^ rng.permuted(strays, axis=1)).ravel()
    return shifts


def score(result, factor_shifts, outcome_shifts):
    """Extended power, and the false discovery proportion among cells and among their leaves."""
    sizes, shares = [], []
    for hierarchy, shown, shifts in (
        (result.plan.factors, result.rows, factor_shifts),
        (result.plan.outcomes, result.columns, outcome_shifts),
    ):
        sizes.append(np.array([hierarchy.size[name] for name in shown]))
        shares.append(np.add.reduceat(1.0 * shifts, np.cumsum(sizes[-1]) - sizes[-1]) / sizes[-1])
    f, o, found = shares[0][:, None], shares[1][None, :], result.discovery
    covered = np.outer(*sizes)
    real = covered * (f * (1 - o) + o * (1 - f))
    return (
        real[found].sum() / real.sum(),
        np.isclose(f, o)[found].sum() / max(found.sum(), 1),
        (covered - real)[found].sum() / max(covered[found].sum(), 1),
    )


def thesis_study(rng, trials):
    factors, outcomes = tree("f", 10, 10, 10), tree("o", 10, 10, 10)
    flat = ExplorationPlan(factors, outcomes, 1000, 1000, test="student")
    ours = ExplorationPlan(factors, outcomes, 100, 100, test="means")
    plans = {
        "flat BH": flat,
        "flat Group BH": replace(flat, correction="group_bh"),
        "Group Quality": ours,
        "Group Quality, Group BH": replace(ours, correction="group_bh"),
        "Data Overview": replace(ours, algorithm="data_overview"),
    }
    rows = []
    for shifted, quality in product([0.1, 0.5], [1.0, 0.9, 0.7]):
        scores = defaultdict(list)
        for _ in range(trials):
            shifts = [draw_shifts(rng, shifted, quality) for _ in range(2)]
            values = rng.normal(size=(2000, 10)) + 1.25 * np.concatenate(shifts)[:, None]
            variables = table(factors, outcomes, values)
            for name, plan in plans.items():
                scores[name].append(score(explore(variables, plan)[0], *shifts))
        base = [np.mean(scores[name], axis=0)[0] for name in ("flat BH", "flat Group BH")]
        for name, found in scores.items():
            power, cells, leaves = np.mean(found, axis=0)
            gains = [power / each for each in base]
            rows.append([shifted, quality, name, power, *gains, cells, stats.sem(found)[1], leaves])
    headers = ["shifted", "quality", "", "power", "× BH", "× GBH", "FDR", "s.e.", "FDR, leaves"]
    print(tabulate(rows, headers, floatfmt=".3f"))


def noise_study(rng, trials):
    plan, errors = (
        ExplorationPlan(tree("f", 40, 8), tree("o", 1), 61, 1, "pearson"),
        defaultdict(list),
    )
    for _ in range(trials):
        noise_trial(rng, plan, errors)
    rows = [[name, np.mean(found), stats.sem(found)] for name, found in errors.items()]
    print(tabulate(rows, ["on noise, 40 groups of 8", "FDR", "s.e."], floatfmt=".3f"))


def tails_study(rng, trials):
    shapes = {
        "normal": rng.standard_normal,
        "lognormal": lambda size: rng.lognormal(size=size),
        "t, 3 degrees": lambda size: rng.standard_t(3, size),
        "0/1, 10% ones": lambda size: 1.0 * (rng.random(size) < 0.1),
        "0/1, 50% ones": lambda size: 1.0 * (rng.random(size) < 0.5),
    }
    plan, rows = ExplorationPlan(tree("f", 50), tree("o", 20), 50, 20), []
    for name, draw in shapes.items():
        errors = []
        for _ in range(trials):
            variables = table(plan.factors, plan.outcomes, only_testable(draw((70, 100))))
            plans = (replace(plan, test=test) for test in ("pearson", "correlation"))
            errors.append([explore(variables, each)[0].discovery.any() for each in plans])
        rows.append([name, *np.mean(errors, axis=0)])
    print(tabulate(rows, ["FDR on noise, 50 x 20 pairs", "pearson", "correlation"], floatfmt=".3f"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50, help="100 times as many on noise")
    trials = parser.parse_args().trials
    rng = np.random.default_rng(0)
    thesis_study(rng, trials)
    noise_study(rng, 100 * trials)
    tails_study(np.random.default_rng(1), 20 * trials)


if __name__ == "__main__":
    main()
