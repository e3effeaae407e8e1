"""A year of nightly retrains: how good a champion does `promote` keep, beside a locked half?

Each year's models are trained once. Holdouts are drawn from rows that none was trained on, so each
model's true score is known.
"""

import argparse
import itertools
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from tabulate import tabulate

from benchmarks.speed.harness import Harness
from holdoutguard.demo.child_service import temporary_service
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics.measuring import Measurement
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.vault.promotion import Lag
from tests.support.promotions import LocalContest

NIGHTS, FIRST_ROWS, LAST_ROWS = 365, 250, 2500
MEMORISING_NIGHT, NIGHTS_A_SLIDE_STEP = 60, 6
TASKS = {"roc_auc": "label", "rmse": "age"}


class Year:
    """Each night's model has more rows than the last, and random settings."""

    def __init__(self, adult, metric, rng):
        features = adult.iloc[rng.permutation(len(adult))]
        labels, features = features.pop(TASKS[metric]).to_numpy(), features.to_numpy(float)
        self.metric, self.classes, outputs = metric, 2 * (metric == "roc_auc"), []
        self.labels = labels[LAST_ROWS:].astype(bool if self.classes else float)
        for night, rows in enumerate(np.linspace(FIRST_ROWS, LAST_ROWS, NIGHTS, dtype=int)):
            model = (LGBMClassifier if self.classes else LGBMRegressor)(
                n_estimators=30,
                num_leaves=rng.integers(4, 17),
                learning_rate=rng.uniform(0.08, 0.2),
                colsample_bytree=0.7,
                subsample=0.8,
                subsample_freq=1,
                random_state=night,
                verbose=-1,
                n_jobs=1,
            ).fit(features[:rows], labels[:rows])
            outputs.append(model.booster_.predict(features[LAST_ROWS:], num_threads=1))
        self.outputs = np.array(outputs)
        score = roc_auc_score if self.classes else root_mean_squared_error
        self.scores = np.array([score(self.labels, each) for each in outputs])
        self.losses = -self.scores if self.classes else self.scores


def scenarios(year):
    """The models in their order of arrival, and how far each has memorised the search rows."""
    nights = np.arange(NIGHTS)
    worsening = np.argsort(year.losses)[::NIGHTS_A_SLIDE_STEP]
    return {
        "a plain year": (nights, np.zeros(NIGHTS)),
        "one model memorises": (nights, 0.9 * (nights == MEMORISING_NIGHT)),
        "each is slightly worse": (worsening, np.linspace(0, 0.45, len(worsening))),
    }


def play(year, order, is_promoted):
    """How far the champion trails the best so far, on average and at last; and its changes."""
    champions = [0]
    for night in range(1, len(order)):
        champions.append(night if is_promoted(night, champions[-1]) else champions[-1])
    losses = year.losses[order]
    trails = losses[champions] - np.minimum.accumulate(losses)
    return [trails.mean(), trails[-1], len(set(champions)) - 1]


def with_promote(year, drawn, order, memorised, rng, *, remembers=True):
    labels = year.labels[drawn]
    contest = LocalContest(labels, year.classes, rng)
    models = year.outputs[order][:, drawn]
    models += memorised[:, None] * contest.mask * (labels - models)

    def is_promoted(challenger, champion):
        contest.lag = contest.lag if remembers else Lag()
        return contest.promote(models[challenger], models[champion], year.metric)

    figures = play(year, order, is_promoted)
    return [*figures, to_bits(contest.wear.amount), to_bits(contest.spent)]


def with_locked_half(year, drawn, order, z):
    """Searches never see the locked half, so no model has memorised it."""
    locked = drawn[::2]
    labels, models = Labels(year.labels[locked]), year.outputs[order][:, locked]
    metric = LocalContest(year.labels[drawn], year.classes, None, vault=0).terms(year.metric).metric

    def is_promoted(challenger, champion):
        excess = Measurement(metric, labels, year.classes, models[[challenger, champion]]).bound()
        return -excess.value > z * excess.standard_error

    return play(year, order, is_promoted)


def compare(year, rows, holdouts, rng):
    found = defaultdict(list)
    for _ in range(holdouts):
        drawn = rng.integers(len(year.labels), size=rows)
        for scenario, (order, memorised) in scenarios(year).items():
            ours = partial(with_promote, year, drawn, order, memorised, rng)
            theirs = partial(with_locked_half, year, drawn, order)
            rules = {"promote": ours}
            if len(order) < NIGHTS:
                rules["promote, forgetting past champions"] = partial(ours, remembers=False)
            if scenario != "one model memorises":
                rules["locked half, test at 5%"] = partial(theirs, 1.645)
                rules["locked half, any gain"] = partial(theirs, 0)
            for rule, run in rules.items():
                found[scenario, rule].append(run())
    return [
        [*names, np.std(each, axis=0)[0] / np.sqrt(holdouts), *np.mean(each, axis=0)]
        for names, each in found.items()
    ]


def race_with_gate(harness, metric, rows, gain):
    """Milliseconds through the client. Each challenger is better by `gain` than the last."""
    labels = harness.labels(metric, rows, 2)
    holdout, noise = harness.analyst_holdout(labels), harness.rng.normal(size=rows)
    signals = itertools.count(0.3, gain)

    def fresh():
        logits = next(signals) * (2 * labels - 1) + noise
        return logits > 0 if metric == "error" else 1 / (1 + np.exp(-logits))

    champion = baseline = fresh()
    holdout.promote(champion, metric)
    outcomes = []

    def promote(model):
        nonlocal champion
        outcomes.append(
            holdout.promote(model, metric, model=f"v{len(outcomes)}", baseline=champion).promoted
        )
        champion = model if outcomes[-1] else champion

    def gate(model):
        holdout.gate(model, metric, model=f"v{len(outcomes)}", baseline=baseline)

    ours, gates = harness.race(fresh, promote, gate, in_a_row=8)
    return [metric, rows, f"{np.mean(outcomes):.0%}", 1000 * ours, 1000 * gates]


def speed():
    with temporary_service("--workers", "1") as service:
        harness = Harness(service, None, 3, None)
        cases = itertools.product(("error", "roc_auc"), (11_000, 1_000_000), (-0.02, 0.02))
        rows = [race_with_gate(harness, *each) for each in cases]
    print(tabulate(rows, ["metric", "rows", "promoted", "promote, ms", "gate, ms"], floatfmt=".1f"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with adult.csv.gz")
    parser.add_argument("--speed", action="store_true", help="time it beside a gate instead")
    parser.add_argument("--metric", choices=TASKS, default="roc_auc")
    parser.add_argument("--holdouts", type=int, nargs=2, default=(40, 14), help="small and large")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.speed:
        speed()
        return
    if options.data is None:
        parser.error("give --data or --speed")
    adult = pd.read_csv(options.data / "adult.csv.gz").apply(
        lambda each: each if each.dtype.kind in "if" else each.factorize(sort=True)[0]
    )
    rng = np.random.default_rng(options.seed)
    year = Year(adult, options.metric, rng)
    print(f"True {year.metric}: {year.scores[0]:.4g} at first, {year.scores[-1]:.4g} at last")
    headers = [
        "",
        "",
        "standard error",
        "trails",
        "at last",
        "promotions",
        "vault bits",
        "budget bits",
    ]
    for rows, holdouts in zip((1200, 11_000), options.holdouts, strict=True):
        print(f"\n{holdouts} holdouts of {rows:,} rows")
        print(tabulate(compare(year, rows, holdouts, rng), headers, floatfmt=".3g"), flush=True)


if __name__ == "__main__":
    main()
