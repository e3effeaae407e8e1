"""How few search rows a feature selection can do with, on clean and on leaking columns.

    python -m benchmarks.selection_rows

Naive Bayes chooses among 24 synthetic columns, of which 8 are useful, on 500 training rows.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.selection_data import Split, synthetic, with_leaks
from benchmarks.selection_runs import Fits, select
from holdoutguard.launch import ChildService
from holdoutguard_core import limits

SEARCH_ROWS = (25, 50, 100, 200, 400)
LEAKS = {"no leak": 0, "leak, noise 0.5": 0.5, "leak, noise 1.0": 1.0}


def searches(client, seed):
    rng = np.random.default_rng(seed)
    train, test = (synthetic(rng, rows, 24, 8) for rows in (500, 2000))
    for rows in SEARCH_ROWS:
        clean = Split(*train, *synthetic(rng, rows, 24, 8), *test)
        holdout = client.seal(
            f"rows-{rows}-{seed}",
            clean.y_holdout,
            vault=0,
            budget_bits=limits.BUDGET,
            override=("order", "duplicate"),
        )
        for title, noise in LEAKS.items():
            split = with_leaks(clean, noise, seed) if noise else clean
            path = select(Fits(split, "naive Bayes"), holdout, "forward", {})
            yield rows, title, path["test"][path["best"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--splits", type=int, default=30)
    seeds = range(parser.parse_args().splits)
    with (
        threadpool_limits(1),
        tempfile.TemporaryDirectory() as state,
        ChildService(Path(state), "--workers", "1") as service,
    ):
        found = [each for seed in seeds for each in searches(service.client(), seed)]
    errors = pd.DataFrame(found, columns=["rows", "leak", "error"]).groupby(["leak", "rows"]).error
    figures = errors.agg(lambda each: f"{each.mean():.3f} ± {each.sem():.3f}").unstack()
    print(
        tabulate(figures.loc[list(LEAKS)], ["test error, by search rows", *SEARCH_ROWS], "github")
    )


if __name__ == "__main__":
    main()
