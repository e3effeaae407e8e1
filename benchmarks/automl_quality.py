"""200 trials of Optuna's TPE, through the guard and on a plain validation set.

    python -m benchmarks.automl_quality --data DIR

Each split has training rows, a holdout with the default vault and budget, and test rows that no
search sees. A plain search gets exact errors, and claims the best of them.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from tabulate import tabulate

from holdoutguard.demo.child_service import temporary_service
from holdoutguard.guard import BudgetWarning
from holdoutguard.optuna import GuardedObjective

TRIALS = 200
SAME_ROWS = "plain, on the search rows"


def tree(trial):
    return DecisionTreeClassifier(
        max_depth=trial.suggest_int("depth", 1, 20),
        min_samples_leaf=trial.suggest_int("leaf", 1, 100, log=True),
        max_features=trial.suggest_float("features", 0.1, 1),
        ccp_alpha=trial.suggest_float("pruning", 1e-6, 1e-2, log=True),
        random_state=0,
    )


def any_family(trial):
    family = trial.suggest_categorical("family", ["svm", "tree", "neighbours"])
    if family == "svm":
        return SVC(
            C=trial.suggest_float("C", 1e-2, 1e3, log=True),
            gamma=trial.suggest_float("gamma", 1e-3, 1e1, log=True),
        )
    if family == "tree":
        return tree(trial)
    return KNeighborsClassifier(trial.suggest_int("k", 1, 25), p=trial.suggest_int("p", 1, 2))


# The file, the models, the training and the holdout's rows, and each guarded search's `cv`.
DATA_SETS = {
    "adult": ("adult.csv.gz", tree, 5000, 10_000, [None]),
    "ionosphere": ("ionosphere.csv", any_family, 175, 88, [None, 5]),
}


def read(path):
    frame = pd.read_csv(path)
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = pd.factorize(frame[column], sort=True)[0]
    y = frame.pop("label").to_numpy()
    return frame.to_numpy(np.float32), y


def search(objective, seed):
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, TRIALS)
    return study


def one_split(X, y, name, seed):
    """Yields a record for each search."""
    _, build, training_rows, holdout_rows, folds = DATA_SETS[name]
    shuffled = np.random.default_rng(seed).permutation(len(y))
    train, held, test = np.split(shuffled, [training_rows, training_rows + holdout_rows])

    def error(trial, rows):
        return 1 - build(trial).fit(X[train], y[train]).score(X[rows], y[rows])

    for cv in folds:
        # A service would charge these labels for what the last search spent on them.
        with temporary_service("--workers", "1") as service:
            holdout = service.client().seal(name, y[held])
            objective = GuardedObjective(
                build, holdout, X[train], y[train], X_holdout=X[held], cv=cv
            )
            study = search(objective, seed)
            budget, searched = holdout.budget(), held[holdout.search_mask()]
            model, certificate = objective.certify(study)
        yield {
            "search": f"guarded, cv={cv}",
            "claimed": certificate.value,
            "test": 1 - model.score(X[test], y[test]),
            "trials": len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE])),
            "bits": budget.spent,
            "budget": budget.total,
        }
    plain = {SAME_ROWS: searched} | ({"plain, on all rows": held} if holdout.vault_rows else {})
    for title, rows in plain.items():
        study = search(lambda trial, rows=rows: error(trial, rows), seed)
        yield {"search": title, "claimed": study.best_value, "test": error(study.best_trial, test)}


def _figure(values):
    return f"{values.mean():.4f} ± {values.sem():.4f}"


def table(found):
    plain, rows = found[found["search"] == SAME_ROWS]["test"], []
    for title, each in found.groupby("search"):
        errors = each["test"], each["test"] - plain, each["test"] - each["claimed"]
        cost = "{bits:.0f} of {budget:.0f}".format(**each[["bits", "budget"]].max())
        spending = [f"{each['trials'].min():.0f}", cost] if each["bits"].notna().all() else []
        rows.append([title, *map(_figure, errors), *spending])
    headers = ["search", "test error", "less plain's", "optimism", "fewest trials", "most bits"]
    return tabulate(rows, headers, "github", disable_numparse=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder with the CSV files")
    parser.add_argument("--sets", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--splits", type=int, default=15)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.simplefilter("ignore", BudgetWarning)  # the table counts the trials
    for name in options.sets:
        X, y = read(options.data / DATA_SETS[name][0])
        found = pd.DataFrame(
            record | {"seed": seed}
            for seed in range(options.splits)
            for record in one_split(X, y, name, seed)
        )
        print(f"\n{name}, {options.splits} splits\n{table(found.set_index('seed'))}", flush=True)


if __name__ == "__main__":
    main()
