"""GuardedSearchCV over HTTP, against GridSearchCV, on the same 24 trees and one core.

    python -m benchmarks.automl_speed

Ours also lines up the holdout, asks about the candidates and certifies the winner.
"""

import argparse
import time

import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from holdoutguard.demo.child_service import temporary_service
from holdoutguard.sklearn import GuardedSearchCV
from holdoutguard_core import limits

GRID = {"max_depth": [2, 3, 4, 6, 8, 12], "min_samples_leaf": [1, 5, 20, 50]}


def race(client, rows, frames, repeats, clock):
    """The holdout has as many rows as the training set."""
    X, y = make_classification(2 * rows, 20, n_informative=8, random_state=rows + frames)
    X = pd.DataFrame(X).add_prefix("x") if frames else X
    holdout = client.seal(f"speed-{rows}-{frames:d}", y[rows:], budget_bits=limits.BUDGET)
    seconds = {}
    for seed in range(repeats):
        tree = DecisionTreeClassifier(random_state=seed)
        searches = {"GridSearchCV": (GridSearchCV(tree, GRID), {})} | {
            f"cv={cv}": (GuardedSearchCV(tree, holdout, GRID, cv=cv), {"X_holdout": X[rows:]})
            for cv in (5, None)
        }
        for name, (search, given) in searches.items():
            start = clock()
            search.fit(X[:rows], y[:rows], **given)
            seconds.setdefault(name, []).append(clock() - start)
    theirs = min(seconds.pop("GridSearchCV"))
    ours = {name: f"{min(each):.2f} s, {theirs / min(each):.2f}×" for name, each in seconds.items()}
    kind = "frame" if frames else "array"
    return {"training rows": f"{rows:,}, {kind}", "GridSearchCV": f"{theirs:.2f} s", **ours}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 5000])
    parser.add_argument("--repeats", type=int, default=3, help="the best of these counts")
    parser.add_argument("--cpu", action="store_true", help="time only the client's processor")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    with threadpool_limits(1), temporary_service("--workers", "1") as service:
        rows = [
            race(service.client(), count, frames, options.repeats, clock)
            for count in options.rows
            for frames in (False, True)
        ]
    print(tabulate(rows, "keys", "github"))


if __name__ == "__main__":
    main()
