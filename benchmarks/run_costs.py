"""What real searches cost, through HTTP at default settings."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from benchmarks.loops_analysts import show
from holdoutguard.demo.child_service import temporary_service
from holdoutguard.sklearn import GuardedFeatureSelector
from tests.support.adversaries.trials import seal

ROWS = 10_000


def candidates(rng, labels, errors):
    return labels ^ (rng.random((len(errors), len(labels))) < errors[:, None])


def estimates(rng, errors):
    return rng.binomial(ROWS, errors) / ROWS


def shift(client, rng, options):
    table = []
    for gap in (0, 0.02, 0.03, 0.04, 0.07, 0.2):
        runs = []
        for _ in range(options.repeats):
            labels, errors = rng.random(ROWS) < 0.5, rng.uniform(0.1, 0.2, 1000)
            run = seal(client, labels).start_run()
            run.query_many(candidates(rng, labels, errors + gap), estimates(rng, errors))
            runs.append([run.describe()[name] for name in ("spent_bits", "reveals", "shift")])
        bits, reveals, learnt = np.transpose(runs)
        spent = f"{bits.mean():.0f}", f"{bits.max():.0f}"
        table.append([gap, *spent, f"{reveals.mean():.1f}", f"{learnt.mean():.3f}"])
    show("1,000 queries", ["gap", "mean bits", "most bits", "corrections", "shift"], table)


def nights(client, rng, options):
    bits = np.zeros((options.repeats, 100))
    for repeat in range(options.repeats):
        labels = rng.random(ROWS) < 0.5
        holdout = seal(client, labels)
        for night in range(100):
            errors = rng.uniform(0.1, 0.2, 50)
            batch = candidates(rng, labels[holdout.search_mask()], errors)
            answers = holdout.start_run().query_many(batch, estimates(rng, errors))
            bits[repeat, night] = sum(answer.cost_bits for answer in answers)
    row = [f"{each:.2f}" for each in (*bits.mean(axis=0)[[0, 1, 9, 99]], bits.sum(axis=1).mean())]
    show("Bits for 50 honest queries a night", ["night 1", "2", "10", "100", "in all"], [row])


def aat(client, rng, options):
    frame = pd.read_csv(options.data / "wdbc.csv")
    y, X, table = frame.pop("label").to_numpy(), scale(frame), []
    for direction in ("forward", "backward"):
        bits, finished = [], 0
        for seed in range(options.repeats):
            X_train, X_holdout, y_train, y_holdout = train_test_split(X, y, random_state=seed)
            holdout = seal(client, y_holdout)
            selector = GuardedFeatureSelector(
                LogisticRegression(), holdout, mechanism="aat", direction=direction
            )
            with warnings.catch_warnings(action="ignore"):
                selector.fit(X_train, y_train, X_holdout=X_holdout)
            bits.append(holdout.budget().spent)
            finished += not any(holdout.audit(kind="refusal"))
        spent = f"{np.mean(bits):.0f}", f"{max(bits):.0f}", f"{holdout.budget().total:.0f}"
        table.append([direction, f"{finished} of {options.repeats}", *spent])
    show("AAT on wdbc", ["direction", "finished", "mean bits", "most bits", "budget"], table)


def main():
    studies = {study.__name__: study for study in (shift, nights, aat)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--data", type=Path, help="a folder with wdbc.csv")
    parser.add_argument("--repeats", type=int, default=10)
    options = parser.parse_args()
    with temporary_service("--workers", "1") as service:
        studies[options.study](service.client(), np.random.default_rng(0), options)


if __name__ == "__main__":
    main()
