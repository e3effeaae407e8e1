"""The guarded selector over HTTP, against scikit-learn's and mlxtend's unguarded ones.

    python -m benchmarks.selection_speed

All three add the same number of features, by the Brier score on the same five folds, on one core.
Ours also fits, sends and certifies what it chooses.
"""

import argparse
import time
from functools import wraps
from unittest.mock import patch

import numpy as np
import pandas as pd
from mlxtend.feature_selection import SequentialFeatureSelector as MlxtendSelector
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.selection_data import divided
from benchmarks.selection_models import ESTIMATORS
from holdoutguard.demo.child_service import temporary_service
from holdoutguard.sklearn import GuardedFeatureSelector
from holdoutguard.sklearn.selection.models import seeded


def wdbc():
    X, y = load_breast_cancer(return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(y))
    return divided(X[rows], y[rows])


def large():
    return divided(*make_classification(20_000, 100, n_informative=10, random_state=0))


class PlainGaussianNB(GaussianNB):
    """A subclass gets no shortcut, so the selector calls `fit` as often as the others do."""


MODELS = {"naive Bayes, no shortcut": PlainGaussianNB(), **ESTIMATORS}
DATA_SETS = {"wdbc": (wdbc, 4), "large": (large, 2)}


def contestants(estimator, split, holdout, size, frames):
    """For each, a function that selects and returns the columns chosen."""
    X, X_holdout = (
        pd.DataFrame(part).add_prefix("x") if frames else part
        for part in (split.X, split.X_holdout)
    )
    folds = StratifiedKFold(5)
    unguarded = {"scoring": "neg_brier_score", "cv": folds}
    ours = GuardedFeatureSelector(
        estimator, holdout, n_features_to_select=size, cv=folds, progress=False
    )
    theirs = SequentialFeatureSelector(estimator, n_features_to_select=size, **unguarded)
    mlxtend = MlxtendSelector(estimator, k_features=size, **unguarded)
    return {
        "ours": lambda: ours.fit(X, split.y, X_holdout=X_holdout).get_support(indices=True),
        "scikit-learn": lambda: theirs.fit(X, split.y).get_support(indices=True),
        "mlxtend": lambda: mlxtend.fit(X, split.y).k_feature_idx_,
    }


def share_in_estimator(estimator, select):
    """The share of its time that `select` spends in `fit` and `predict_proba`."""
    kind, inside = type(estimator), []

    def timed(method):
        def call(*arguments, **options):
            start = time.perf_counter()
            result = method(*arguments, **options)
            inside.append(time.perf_counter() - start)
            return result

        return wraps(method)(call)

    with (
        patch.object(kind, "fit", timed(kind.fit)),
        patch.object(kind, "predict_proba", timed(kind.predict_proba)),
    ):
        start = time.perf_counter()
        select()
    return sum(inside) / (time.perf_counter() - start)


def race(estimator, selectors, repeats):
    seconds, chosen = {name: [] for name in selectors}, set()
    for _ in range(repeats):
        for name, select in selectors.items():
            start = time.perf_counter()
            chosen.add(tuple(sorted(select())))
            seconds[name].append(time.perf_counter() - start)
    ours, *others = map(min, seconds.values())
    return {
        **{f"{name}, s": min(times) for name, times in seconds.items()},
        "ratio to the faster": ours / min(others),
        "ours in the estimator": f"{share_in_estimator(estimator, selectors['ours']):.0%}",
        "same columns": len(chosen) == 1,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--repeats", type=int, default=3, help="the best of these counts")
    parser.add_argument("--frames", action="store_true", help="pass DataFrames, not arrays")
    arguments, rows = parser.parse_args(), []
    with threadpool_limits(1), temporary_service("--workers", "1") as service:
        for name in arguments.sets:
            make, size = DATA_SETS[name]
            split = make()
            holdout = service.client().seal(name, split.y_holdout, budget_bits=10_000)
            for model in arguments.models:
                estimator = seeded(MODELS[model], 0)
                selectors = contestants(estimator, split, holdout, size, arguments.frames)
                rows.append(
                    {"data": name, "model": model} | race(estimator, selectors, arguments.repeats)
                )
    print(tabulate(rows, "keys", "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
