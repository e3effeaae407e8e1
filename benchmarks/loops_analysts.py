"""Adaptive analysts against every mechanism, through HTTP, and against an unguarded holdout."""

import argparse
import math
from itertools import product
from pathlib import Path

import numpy as np
from tabulate import tabulate

from holdoutguard.demo.child_service import temporary_service
from tests.support.adversaries.analysts import ANALYSTS
from tests.support.adversaries.desks import DESKS
from tests.support.adversaries.trials import (
    CERTIFIED,
    TASKS,
    certify_all,
    honest_answers,
    run_trial,
)

ROWS, PATIENCE = 4000, 1000
GUARDS = (None, *DESKS)
NAMES = [guard or "no guard" for guard in GUARDS]


def show(title, headers, rows):
    print(f"\n{title}\n{tabulate(rows, headers, 'github', disable_numparse=True)}", flush=True)


def with_error(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / math.sqrt(len(values)):.3f}"


def boosting(client, rng, options):
    row = []
    for guard in GUARDS:
        trials = range(options.trials or 100)
        runs = [run_trial(client, "boosting", guard, rng, rows=ROWS, patience=400) for _ in trials]
        row.append(with_error([trial.false_gain for trial in runs]))
    show("False gain of 400 boosting submissions", NAMES, [row])


def gains(client, rng, options):
    trials = {
        (analyst, guard): [
            run_trial(client, analyst, guard, rng, rows=ROWS, patience=PATIENCE)
            for _ in range(options.trials or 6)
        ]
        for analyst, guard in product(ANALYSTS, GUARDS)
    }

    def table(title, cell, guards=GUARDS):
        rows = [[analyst, *(cell(trials[analyst, g]) for g in guards)] for analyst in ANALYSTS]
        show(title, ["analyst", *(guard or "no guard" for guard in guards)], rows)

    def mean(runs, field):
        return np.mean([getattr(trial, field) for trial in runs])

    table("Mean false gain", lambda runs: f"{mean(runs, 'false_gain'):.3f}")
    table("Largest false gain", lambda runs: f"{max(each.false_gain for each in runs):.3f}")
    table(
        "Bits learned / bits charged",
        lambda runs: f"{mean(runs, 'learned_bits'):.0f} / {mean(runs, 'charged_bits'):.0f}",
        DESKS,
    )
    guarded = [trial for runs in trials.values() for trial in runs if trial.holdout]
    used = [max(certify_all(trial).values()) for trial in guarded]
    print(f"Covered in all metrics: {sum(each <= 1 for each in used)} of {len(used)} trials.")
    print(f"Most of an interval used: {max(used):.0%}.")
    print(f"Most learned beyond the charge: {_most_unpaid(guarded):.1f} bits.")
    print(f"Replays that differed: {sum(trial.changed_replays for trial in guarded)}.")
    if options.plot:
        _plot(trials, options.plot)


def _most_unpaid(trials):
    return max(trial.learned_bits - trial.charged_bits for trial in trials)


def _plot(trials, path):
    from matplotlib import pyplot as plt

    figure, panels = plt.subplots(2, 4, figsize=(11, 6), sharey=True, layout="constrained")
    for guard, name, panel in zip(GUARDS, NAMES, panels.flat, strict=False):
        for analyst in ANALYSTS:
            curves = [np.transpose([(0, 0), *trial.curve]) for trial in trials[analyst, guard]]
            queries = np.linspace(0, min(PATIENCE, max(curve[0, -1] for curve in curves)), 41)
            mean = np.mean([np.interp(queries, *curve) for curve in curves], axis=0)
            style = {"marker": "o", "markevery": [-1], "markersize": 4, "linewidth": 1.3}
            panel.plot(queries, mean, label=analyst, **style)
        panel.set_title(name, loc="left")
        panel.set_xlim(0, 1.05 * PATIENCE)
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    for panel in panels[-1]:
        panel.set_xlabel("queries")
    for panel in panels[:, 0]:
        panel.set_ylabel("false gain in accuracy")
    panels[-1, -1].axis("off")
    panels[-1, -1].legend(*panels[0, 0].get_legend_handles_labels(), frameon=False)
    figure.savefig(path, dpi=110)


def coverage(client, rng, options, rows=400):
    table, turns = [], range(options.trials or 12)
    for analyst in ANALYSTS:
        used, trials = {metric: [] for task in TASKS for metric in CERTIFIED[task]}, []
        for task, (turn, (_, guard)) in product(TASKS, enumerate(product(turns, DESKS))):
            trials.append(
                run_trial(client, analyst, guard, rng, rows=rows, patience=rows // 2, task=task)
            )
            for metric, share in certify_all(trials[-1], turn).items():
                used[metric].append(share)
        shares = np.array(list(used.values()))
        plain = [abs(trial.false_gain) <= 1.96 * 0.5 / math.sqrt(rows) for trial in trials]
        table.append(
            [
                analyst,
                f"{(shares <= 1).sum(axis=1).min()} of {shares.shape[1]}",
                f"{shares.max():.0%}",
                f"{np.mean(plain):.0%}",
                f"{_most_unpaid(trials):.1f}",
            ]
        )
    headers = ["analyst", "covered, worst metric", "most of an interval used"]
    show("Coverage", [*headers, "binomial interval covers", "most learned - charged"], table)


def honest(client, rng, options):
    table = []
    for error in (0.05, 0.15, 0.3, 0.5):
        searches = [
            honest_answers(client, rng, error=error, training_rows=10_000, most=40_000)
            for _ in range(options.trials or 5)
        ]
        answers, bits = np.transpose(searches)
        table.append(
            [error, f"{answers.min():,.0f}", f"{np.median(answers):,.0f}", f"{bits.mean():.0f}"]
        )
    show(
        "An honest search of up to 40,000 candidates",
        ["error", "fewest", "median", "mean bits"],
        table,
    )


def main():
    studies = {study.__name__: study for study in (boosting, gains, coverage, honest)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--trials", type=int, help="for each analyst and mechanism")
    parser.add_argument("--plot", type=Path, help="where `gains` saves its plot")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with temporary_service("--workers", "1") as service:
        studies[options.study](service.client(), np.random.default_rng(options.seed), options)


if __name__ == "__main__":
    main()
