"""Which test and correction should the slice search use? False alarms and power, by simulation.

python -m benchmarks.slices_corrections [--trials 500]
"""

import argparse

import numpy as np
from tabulate import tabulate

from holdoutguard_service.analyses.multiple_testing import reject
from holdoutguard_service.analyses.slices.attributes import bin_attribute
from holdoutguard_service.analyses.slices.search import Options
from holdoutguard_service.analyses.slices.significance import Losses
from holdoutguard_service.analyses.slices.strategies import Lattice
from tests.support.slices_data import clustered_noise, random_columns, rows_of, search_of

ROWS = 2_000
DEFAULTS = Options()

# Each draws losses, and perhaps weights, whose mean is the same in every slice.
NOISE = {
    "0-1, rate 0.02": lambda rng, _: ((rng.random(ROWS) < 0.02) * 1.0, None),
    "0-1, rate 0.2": lambda rng, _: ((rng.random(ROWS) < 0.2) * 1.0, None),
    "0-1, rate 0.5": lambda rng, _: ((rng.random(ROWS) < 0.5) * 1.0, None),
    "0-1, rate 0.8": lambda rng, _: ((rng.random(ROWS) < 0.8) * 1.0, None),
    "log-normal": lambda rng, _: (rng.lognormal(sigma=1.5, size=ROWS), None),
    "unequal spread": lambda rng, c: (20 + rng.normal(size=ROWS) * (1 + 2 * (c["f"] == 0)), None),
    "0-1, weighted": lambda rng, _: ((rng.random(ROWS) < 0.5) * 1.0, rng.lognormal(0, 0.7, ROWS)),
}
SEARCHES = {
    "bonferroni": {},
    "bh": {"correction": "bh"},
    "alpha_investing": {"correction": "alpha_investing"},
    "tree": {"method": "tree"},
    "bonferroni, min_effect=0": {"min_effect": 0.0},
    "sealed": {"sealed": "abcdefxy"},
}


def shortcuts(columns, losses):
    """Whether each of two simpler designs reports a slice."""
    size = DEFAULTS.min_size
    attributes = [bin_attribute(*pair, bins=5, min_size=size) for pair in columns.items()]
    lattice = Lattice(attributes, size)
    sums = np.hstack([lattice.level(depth, losses).sums for depth in (1, 2)])
    large, p = losses.effect_sizes(sums) >= DEFAULTS.min_effect, losses.welch(sums)
    return {
        "Welch alone": (reject(p, DEFAULTS.alpha, "bonferroni") & large).any(),
        "filter, then test": reject(p[large], DEFAULTS.alpha, "bonferroni").any(),
    }


def false_alarms(rng, draw):
    columns = random_columns(rng, ROWS)
    losses = Losses(*draw(rng, columns), rng=rng)
    found = {name: bool(search_of(columns, **o).run(losses)) for name, o in SEARCHES.items()}
    return found | shortcuts(columns, losses)


def clustered_alarms(rng, sizes, rate):
    """With no floor under the effect, so that only the test stands in the way."""
    groups, columns, errors = clustered_noise(rng, sizes, rate)
    search = search_of(columns, min_effect=0)
    return [bool(search.run(Losses(errors, groups=each))) for each in (groups, None)]


def mixed_trial(rng, options):
    """With three weak slices planted: how many are found, and whether a false one is too."""
    columns = random_columns(rng, ROWS)
    planted = [{"a": 0, "b": 0}, {"a": 1, "e": 0}, {"d": 0, "f": 0}]
    inside = [np.all([columns[k] == v for k, v in each.items()], axis=0) for each in planted]
    rates = np.where(np.any(inside, axis=0), 0.45, 0.20)
    losses = Losses((rng.random(ROWS) < rates) * 1.0, rng=rng)
    findings = search_of(columns, **options).run(losses)
    masks = [rows_of(finding.conditions, columns) for finding in findings]
    false = any(rates[mask].mean() <= rates[~mask].mean() for mask in masks)
    return np.mean([any((mask == each).all() for mask in masks) for each in inside]), false


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = range(parser.parse_args().trials)
    rng = np.random.default_rng(0)
    table = []
    for name, draw in NOISE.items():
        results = [false_alarms(rng, draw) for _ in trials]
        table.append({"loss": name} | {k: np.mean([r[k] for r in results]) for k in results[0]})
    print("Share of trials with any slice, on noise")
    print(tabulate(table, "keys", "github", floatfmt=".1%"))
    table = []
    for name in ("bonferroni", "bh", "alpha_investing", "tree", "sealed"):
        rng = np.random.default_rng(1)
        table.append([name, *np.mean([mixed_trial(rng, SEARCHES[name]) for _ in trials], axis=0)])
    print("\nThree slices of 3 to 5% of the rows, with error 0.45 against 0.20")
    print(tabulate(table, ["search", "found", "any false slice"], "github", floatfmt=".1%"))
    table = []
    for name, sizes in {
        "400 of 5 rows": np.full(400, 5),
        "30 of 60 rows": np.full(30, 60),
        "200 of 1 to 100 rows": np.arange(200) % 100 + 1,
    }.items():
        alarms = [clustered_alarms(rng, sizes, (0.2, 0.7)[trial % 2]) for trial in trials]
        table.append([name, *np.mean(alarms, axis=0)])
    print("\nShare of trials with any slice, on clustered noise")
    print(tabulate(table, ["groups", "sealed with them", "without"], "github", floatfmt=".1%"))


if __name__ == "__main__":
    main()
