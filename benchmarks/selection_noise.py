"""Feature selection among useless columns, and among leaking ones on few search rows.

python -m benchmarks.selection_noise
"""

import argparse

import numpy as np
import pandas as pd
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.selection_data import Split, divided, synthetic, with_leaks
from benchmarks.selection_models import ESTIMATORS
from benchmarks.selection_runs import Fits, select
from holdoutguard.demo.child_service import temporary_service
from holdoutguard_core import limits

SEARCH_ROWS = (25, 50, 100, 200, 400)
LEAKS = {"no leak": 0, "leak, noise 0.5": 0.5, "leak, noise 1.0": 1.0}


def sealed(client, name, labels):
    checks = ("order", "duplicate")
    return client.seal(name, labels, vault=0, budget_bits=limits.BUDGET, override=checks)


def among_useless(client, seed):
    """The class is the sign of the sum of 2 among 100 normal columns, on 400 training rows."""
    X = np.random.default_rng(seed).normal(size=(800, 100))
    split = divided(X, (X[:, 0] + X[:, 1] > 0).astype(int))
    holdout = sealed(client, f"useless-{seed}", split.y_holdout)
    for model in ESTIMATORS:
        fits = Fits(split, model)
        for cv in (5, None):
            path = select(fits, holdout, "forward", {"cv": cv})
            yield model, f"cv={cv}", path["features"][path["best"]]


def among_leaks(client, seed):
    """Naive Bayes chooses among 24 synthetic columns, 8 of them useful, on 500 training rows."""
    rng = np.random.default_rng(seed)
    train, test = (synthetic(rng, rows, 24, 8) for rows in (500, 2000))
    for rows in SEARCH_ROWS:
        clean = Split(*train, *synthetic(rng, rows, 24, 8), *test)
        holdout = sealed(client, f"leaks-{rows}-{seed}", clean.y_holdout)
        for title, noise in LEAKS.items():
            split = with_leaks(clean, noise, seed) if noise else clean
            path = select(Fits(split, "naive Bayes"), holdout, "forward", {})
            yield rows, title, path["test"][path["best"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--splits", type=int, default=30)
    seeds = range(parser.parse_args().splits)
    with threadpool_limits(1), temporary_service("--workers", "1") as service:
        kept, found = (
            [each for seed in seeds for each in searches(service.client(), seed)]
            for searches in (among_useless, among_leaks)
        )
    counts = pd.DataFrame(kept, columns=["model", "cv", "kept"]).groupby(["model", "cv"]).kept
    sizes = counts.agg(lambda each: f"{each.mean():.1f}; {each.max()}; {sum(each > 5)}").unstack()
    print(
        tabulate(sizes, ["columns kept: mean; most; times over 5", *sizes.columns], "github"),
        end="\n\n",
    )
    errors = pd.DataFrame(found, columns=["rows", "leak", "error"]).groupby(["leak", "rows"]).error
    figures = errors.agg(lambda each: f"{each.mean():.3f} ± {each.sem():.3f}").unstack()
    print(
        tabulate(figures.loc[list(LEAKS)], ["test error, by search rows", *SEARCH_ROWS], "github")
    )


if __name__ == "__main__":
    main()
