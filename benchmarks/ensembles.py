"""Greedy ensemble selection with no estimates, through the guard and on exact scores.

    python -m benchmarks.ensembles --data DIR

Each of 50 rounds adds the best of 80 models (Caruana et al., 2004), so there are 4,000 candidates.
The holdout has 1,000 rows and the default vault and budget.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from tabulate import tabulate

from benchmarks.automl_quality import read
from holdoutguard import BudgetExhausted
from holdoutguard.demo.child_service import temporary_service

MODELS, ROUNDS = 80, 50
TRAINING_ROWS, HOLDOUT_ROWS, ROWS = 2000, 1000, 14_000


def library(X, y, rng):
    """Each model's probabilities on the rows that it did not see, and their labels."""
    rows = rng.permutation(len(y))[:ROWS]
    X, y, columns, found = scale(X[rows].astype(float)), y[rows], X.shape[1], []
    for seed in range(MODELS):
        tree = {"max_depth": rng.integers(2, 14), "min_samples_leaf": rng.integers(1, 30)}
        model = [
            DecisionTreeClassifier(**tree, max_features=0.6, random_state=seed),
            DecisionTreeClassifier(**tree, class_weight="balanced", random_state=seed),
            LogisticRegression(C=10 ** rng.uniform(-3, 1)),
            GaussianNB(),
        ][seed % 4]
        own = X[:, rng.permutation(columns)[: rng.integers(columns // 2, columns + 1)]]
        model.fit(own[:TRAINING_ROWS], y[:TRAINING_ROWS])
        found.append(model.predict_proba(own[TRAINING_ROWS:])[:, 1])
    return np.array(found, np.float32), y[TRAINING_ROWS:]


def loss(metric, chances, y):
    if metric == "brier":
        return ((chances - y) ** 2).mean(axis=-1)
    hits = chances > 0.5
    return 1 - 2 * (hits @ y) / (hits.sum(axis=-1) + y.sum())


def choose(way, run, candidates):
    """The best candidate's index and loss."""
    sent = candidates if run.metric.name == "brier" else (candidates > 0.5).view(np.int8)
    if way == "step":
        winner = run.step(sent)
        return winner.index, run.metric.to_loss(winner.value)
    answers = run.query_many(sent) if way == "query_many" else map(run.query, sent)
    losses = [run.metric.to_loss(each.value) for each in answers]
    return np.argmin(losses), min(losses)


def select(chances, best_of):
    """The members of the best round's ensemble, those of the last, and whether it finished."""
    members, losses = [], []
    try:
        for size in range(1, ROUNDS + 1):
            index, value = best_of((chances[members].sum(axis=0) + chances) / size)
            members.append(index)
            losses.append(value)
    except BudgetExhausted:
        pass
    return members[: np.argmin(losses) + 1], members, len(members) == ROUNDS


def one_holdout(client, chances, y, metric, way, seed):
    rng = np.random.default_rng(seed)
    held, test = np.split(rng.permutation(len(y)), [HOLDOUT_ROWS])
    chances, holdout = chances[rng.permutation(MODELS)], client.seal(f"h{seed}", y[held])
    run, searched = holdout.start_run(metric=metric), held[holdout.search_mask()]

    def exact(candidates):
        losses = loss(metric, candidates, y[searched])
        return losses.argmin(), losses.min()

    def test_loss(members):
        return loss(metric, chances[members].mean(axis=0)[test], y[test])

    best, last, finished = select(chances[:, searched], lambda each: choose(way, run, each))
    plain, budget = test_loss(select(chances[:, searched], exact)[0]), holdout.budget()
    holdout.retire()
    return {
        "exact": run.metric.from_loss(plain),
        "best": test_loss(best) - plain,
        "last": test_loss(last) - plain,
        "finished": finished,
        "spent": budget.spent,
        "total": budget.total,
    }


def summary(found):
    gaps = (f"{found[each].mean():+.4f} ± {found[each].sem():.4f}" for each in ("best", "last"))
    bits = f"{found['spent'].mean():.0f} of {found['total'].mean():.0f}"
    return [f"{found['exact'].mean():.3f}", *gaps, f"{found['finished'].sum()}/{len(found)}", bits]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder with adult.csv.gz")
    ways = ["query_many", "step", "query"]
    parser.add_argument("--ways", nargs="+", choices=ways, default=ways[:2])
    parser.add_argument("--repeats", type=int, default=20)
    options, rng, table = parser.parse_args(), np.random.default_rng(0), []
    rare = make_classification(ROWS, n_informative=8, weights=[0.89], flip_y=0.03, random_state=0)
    with temporary_service("--workers", "1") as service:
        for name, data in (("adult", read(options.data / "adult.csv.gz")), ("rare", rare)):
            chances, y = library(*data, rng)
            for metric in ("f1", "brier"):
                for way in options.ways:
                    found = pd.DataFrame(
                        one_holdout(service.client(), chances, y, metric, way, seed)
                        for seed in rng.integers(2**32, size=options.repeats)
                    )
                    table.append([name, metric, way, *summary(found)])
    headers = ["data", "metric", "way", "exact", "best round", "last round", "finished", "bits"]
    print(tabulate(table, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
