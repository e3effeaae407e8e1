"""python -m benchmarks.reports --data DIR [PART ...]

Reports and closings through the real service, beside a locked half and a bootstrap.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from tabulate import tabulate

from benchmarks.vault import locked, populations
from benchmarks.vault.widths import seal
from holdoutguard.demo.child_service import temporary_service
from holdoutguard_core.metrics.metric import METRICS
from tests.support.helpers import Http

CARD = ("error", "precision", "recall", "f1", "brier", "roc_auc", "average_precision")
REGIONS = np.repeat(["north", "south", "east", "west", "isles"], [8, 5, 3, 2, 2])
ROWS, BEST, RESAMPLES = 10_000, populations.MODELS - 1, 1000
_TIMED_RESAMPLES = 10  # the bootstrap's time is the same for each


def _draw(service, population, rows, rng):
    drawn = rng.choice(len(population.labels), rows, p=population.chances)
    labels = population.labels[drawn]
    task = "regression" if labels.dtype.kind == "f" else "classification"
    return drawn, seal(service, labels, task=task)


def _locked_width(population, metric, drawn, rng):
    half = drawn[: len(drawn) // 2]
    predictions = population.predictions(BEST, metric)[half]
    return locked.width(metric, population.labels[half], predictions, 0.05, rng)


def _width(certificate):
    return certificate.high - certificate.low


def widths(service, adult, trials, rng):
    found, bits = [], []
    for _ in range(trials):
        drawn, holdout = _draw(service, adult, ROWS, rng)
        scores, regions = adult.outputs[BEST][drawn], REGIONS[drawn % len(REGIONS)]
        card = holdout.report(scores, CARD)
        by_region = seal(service, adult.labels[drawn]).report(scores, CARD, by=regions)
        holdout = seal(service, adult.labels[drawn])
        singly = {
            each: holdout.certify(adult.predictions(BEST, each)[drawn], each) for each in CARD
        }
        ways = (card, by_region, singly)
        found.append(
            [
                [_locked_width(adult, metric, drawn, rng), *(_width(way[metric]) for way in ways)]
                for metric in CARD
            ]
        )
        bits.append([card.vault_cost_bits, by_region.vault_cost_bits, holdout.budget().vault_bits])
        bits[-1] += [card.cost_bits, by_region.cost_bits, holdout.budget().spent]
    means = np.mean(found, axis=0)
    table = [[metric, *(row[1:] / row[0])] for metric, row in zip(CARD, means, strict=True)]
    vault, budget = np.mean(bits, axis=0).reshape(2, 3)
    table = [[name, *(f"{each:.2f}" for each in ratios)] for name, *ratios in table]
    table += [["vault bits", *map(round, vault)], ["bits of the budget", *map(round, budget)]]
    headers = ["", "one report", "with five segments", "one by one"]
    print(tabulate(table, headers, "github", disable_numparse=True))


def closing(service, real, trials, rng):
    cases = {
        "adult": ("error", "brier", "log_loss", "roc_auc", "f1"),
        "adult, age": ("mae", "rmse"),
    }
    table = []
    for population in real:
        for metric in cases.get(population.name, ()):
            found = [_closed(service, population, metric, rng) for _ in range(trials)]
            theirs, *ours = np.mean(found, axis=0)
            table.append([population.name, metric, *(np.array(ours) / theirs)])
    headers = ["data", "metric", "unused", "after a search", "after a certificate"]
    print(tabulate(table, headers, "github", floatfmt=".2f"))


def _closed(service, population, metric, rng):
    """The locked half's width, and ours after each kind of earlier use."""
    drawn = rng.choice(len(population.labels), ROWS, p=population.chances)
    first, final = (population.predictions(each, metric)[drawn] for each in (0, BEST))
    uses = (
        lambda holdout: None,
        lambda holdout: holdout.start_run("ladder", metric).query(first),
        lambda holdout: holdout.certify(first, metric),
    )
    found = [_locked_width(population, metric, drawn, rng)]
    for use in uses:
        holdout = seal(service, population.labels[drawn], task=METRICS[metric].task)
        use(holdout)
        found.append(_width(holdout.close({"final": final}, metric)["final"]))
    return found


def competitions(service, adult, trials, rng):
    """Ten teams enter one of the last 50 nights' models each."""
    table = []
    for metric in ("error", "log_loss", "roc_auc"):
        wins = []
        for _ in range(trials):
            drawn, holdout = _draw(service, adult, ROWS, rng)
            nights, vault = rng.choice(range(50, 100), 10, False), ~holdout.search_mask()
            entries = {str(each): adult.predictions(each, metric)[drawn] for each in nights}
            labels, loss = adult.labels[drawn][vault], METRICS[metric].to_loss
            exact = {
                team: loss(locked.score(metric, labels, each[vault]))
                for team, each in entries.items()
            }
            certified = {team: holdout.certify(each, metric) for team, each in entries.items()}
            winners = (
                min(scores, key=lambda team: loss(scores[team].value))
                for scores in (certified, holdout.close(entries, metric))
            )
            wins.append([exact[team] == min(exact.values()) for team in winners])
        table.append([metric, *(f"{each} of {trials}" for each in np.sum(wins, axis=0))])
    print(tabulate(table, ["metric", "by certificates", "by closing"], "github"))


def coverage(service, adult, trials, rng):
    """Each holdout gets a report by region, one of gains, and a closing of ten models."""
    regions = REGIONS[np.arange(len(adult.labels)) % len(REGIONS)]

    @cache
    def score(night, metric, segment=None):
        rows = slice(None) if segment is None else regions == segment
        return locked.score(metric, adult.labels[rows], adult.predictions(night, metric)[rows])

    def is_false(each):
        truth = score(int(each.model), each.metric, each.segment)
        if each.baseline:
            loss = METRICS[each.metric].to_loss
            truth = loss(score(0, each.metric, each.segment)) - loss(truth)
        return not each.low <= truth <= each.high

    table = []
    for rows in (1000, ROWS):
        false = []
        for _ in range(trials):
            drawn, holdout = _draw(service, adult, rows, rng)
            outputs = adult.outputs[:, drawn]
            asked = {"metrics": CARD, "by": regions[drawn], "model": str(BEST)}
            answers = [
                holdout.report(outputs[BEST], **asked),
                holdout.report(outputs[BEST], **asked, baseline=outputs[0]),
                holdout.close({str(at): outputs[at] for at in range(9, 100, 10)}, "brier"),
            ]
            false.append([any(map(is_false, each.certificates)) for each in answers])
        counts = [*np.sum(false, axis=0), np.any(false, axis=1).sum()]
        table.append([f"{rows:,}", *(f"{each} of {trials}" for each in counts)])
    print(tabulate(table, ["rows", "first report", "its gains", "closing", "any"], "github"))


def speed(service, rng):
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in (ROWS, 100_000, 1_000_000):
            labels, regions = rng.integers(0, 2, rows), rng.choice(REGIONS, rows)
            ways = _interfaces(service, seal(service, labels), regions, Path(folder))
            times = {name: [] for name in ways}
            for _ in range(4):  # the first round warms up, and no predictions come twice
                for name, prepare in ways.items():
                    scores = 0.3 * labels + 0.7 * rng.random(rows)
                    times[name].append(_seconds(prepare(scores)))
            resamples = max(_TIMED_RESAMPLES * ROWS // rows, 1)
            theirs = _seconds(lambda: _bootstrap(labels, scores, regions, resamples, rng))  # noqa: B023
            theirs *= RESAMPLES / resamples
            ours = (median(each[1:]) for each in times.values())
            cells = (f"{1000 * each:,.0f} ms ({theirs / each:,.0f}×)" for each in ours)
            table.append([f"{rows:,}", f"{theirs:,.0f} s", *cells])
    print(tabulate(table, ["rows", "bootstrap", *ways], "github"))


def _interfaces(service, holdout, regions, folder):
    """Each takes scores, and returns the call to time."""
    http, path = Http(service.url, service.admin_token), folder / "scores.csv"

    def over_json(scores):
        body = {"predictions": scores, "by": regions, "metrics": CARD}
        return lambda: http("POST", f"/v1/holdouts/{holdout.name}/reports", body).json()["id"]

    def by_command(scores):
        pd.DataFrame({"score": scores.round(6), "region": regions}).to_csv(path, index=False)
        command = [sys.executable, "-m", "holdoutguard", "report", holdout.name, path]
        command += ["--by", "region", *(f"--metric={each}" for each in CARD)]
        environment = {"HOLDOUTGUARD_URL": service.url, "HOLDOUTGUARD_TOKEN": service.admin_token}
        return lambda: subprocess.run(
            command, env=os.environ | environment, check=True, capture_output=True
        )

    holdout.set_budget(100_000)
    return {
        "client": lambda scores: lambda: holdout.report(scores, CARD, by=regions),
        "HTTP, as JSON": lambda scores: over_json(scores.round(6)),
        "command": by_command,
    }


def _bootstrap(labels, scores, regions, resamples, rng):
    parts = [np.arange(len(labels)), *(np.flatnonzero(regions == each) for each in set(REGIONS))]
    for rows in parts * resamples:
        drawn = rng.choice(rows, len(rows))
        truth, outputs = labels[drawn], scores[drawn]
        for metric in CARD:
            given = outputs > 0.5 if METRICS[metric].takes == "labels" else outputs
            locked.score(metric, truth, given)


def _seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default all: see docs/benchmarks/reports.md")
    parser.add_argument("--data", type=Path, help="a folder with adult.csv.gz")
    parser.add_argument("--trials", type=int, default=20)
    options, rng = parser.parse_args(), np.random.default_rng()
    real = cache(lambda: populations.load(options.data or parser.error("this part needs --data")))
    with temporary_service("--workers", "1") as service:
        parts = {
            "widths": lambda: widths(service, real()[0], options.trials, rng),
            "closing": lambda: closing(service, real(), options.trials, rng),
            "competitions": lambda: competitions(service, real()[0], options.trials, rng),
            "coverage": lambda: coverage(service, real()[0], 10 * options.trials, rng),
            "speed": lambda: speed(service, rng),
        }
        for name in options.parts or parts:
            print(f"\n## {name}\n", flush=True)
            parts[name]()


if __name__ == "__main__":
    main()
