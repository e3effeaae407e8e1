"""A 200-trial Optuna search on the ionosphere data, with and without the guard.

Each split has 50% training rows, 25% holdout rows and 25% test rows that no search sees. Without
the guard, a trial's value is its exact holdout error, and the best of them is the score claimed.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.loops_analysts import show, with_error
from holdoutguard.launch import ChildService
from holdoutguard.optuna import GuardedObjective
from tests.support.adversaries.trials import seal

TRIALS = 200


def build(trial):
    family = trial.suggest_categorical("family", ["svm", "tree", "neighbours"])
    if family == "svm":
        return SVC(
            C=trial.suggest_float("C", 1e-2, 1e3, log=True),
            gamma=trial.suggest_float("gamma", 1e-3, 1e1, log=True),
        )
    if family == "tree":
        return DecisionTreeClassifier(
            max_depth=trial.suggest_int("depth", 1, 12),
            min_samples_leaf=trial.suggest_int("leaf", 1, 20),
            max_features=trial.suggest_float("features", 0.1, 1),
            random_state=0,
        )
    return KNeighborsClassifier(trial.suggest_int("k", 1, 25), p=trial.suggest_int("p", 1, 2))


def search(objective, seed):
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, TRIALS)
    return study


def one_split(client, X, y, seed):
    X_train, X_rest, y_train, y_rest = train_test_split(X, y, test_size=0.5, random_state=seed)
    X_holdout, X_test, y_holdout, y_test = train_test_split(
        X_rest, y_rest, test_size=0.5, random_state=seed
    )

    def error(trial, X, y):
        return 1 - build(trial).fit(X_train, y_train).score(X, y)

    plain = search(lambda trial: error(trial, X_holdout, y_holdout), seed)
    objective = GuardedObjective(
        build, seal(client, y_holdout), X_train, y_train, X_holdout=X_holdout
    )
    study = search(objective, seed)
    model, certificate = objective.certify(study)
    return {
        "plain claim": plain.best_value,
        "plain test": error(plain.best_trial, X_test, y_test),
        "guarded value": study.best_value,
        "certificate": certificate.value,
        "guarded test": 1 - model.score(X_test, y_test),
        "low": certificate.low,
        "high": certificate.high,
        "bits": certificate.disclosed_bits,
        "trials": len(study.trials),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with ionosphere.csv")
    parser.add_argument("--splits", type=int, default=20)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    frame = pd.read_csv(options.data / "ionosphere.csv")
    X, y = frame.drop(columns="label").to_numpy(), (frame["label"] == "g").to_numpy()
    with (
        tempfile.TemporaryDirectory() as state,
        ChildService(Path(state), "--workers", "1") as service,
    ):
        found = pd.DataFrame(
            one_split(service.client(), X, y, seed) for seed in range(options.splits)
        )
    rows = [
        [claim, *map(with_error, (found[claim], found[test], found[test] - found[claim]))]
        for claim, test in [
            ("plain claim", "plain test"),
            ("certificate", "guarded test"),
            ("guarded value", "guarded test"),
        ]
    ]
    show("Error", ["claim", "claimed", "test", "optimism"], rows)
    print("Test error, guarded - plain:", with_error(found["guarded test"] - found["plain test"]))
    print(found[["low", "high", "bits", "trials"]].mean().round(3).to_string())
    print("Searches that the budget ended:", np.sum(found["trials"] < TRIALS))


if __name__ == "__main__":
    main()
