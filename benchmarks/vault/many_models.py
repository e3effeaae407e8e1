"""Many certificates of error on one holdout, in process, beside what teams do without us."""

import math

import numpy as np
from statsmodels.stats.proportion import proportion_confint
from tabulate import tabulate

from tests.support.vault import LocalHoldout

ROWS, ERROR, USES = 10_000, 0.15, (1, 3, 10, 30, 100)


def _test_set_width(rows, uses, rng):
    low, high = proportion_confint(rng.binomial(rows, ERROR, 4000), rows, 0.05 / uses, "beta")
    return np.mean(high - low)


def _widths(new_share, drifts, rng):
    """Each model has that share of new errors, against a common model or against the last one."""
    labels, common = rng.random((2, ROWS)) < [[0.5], [ERROR]]
    holdout, widths = LocalHoldout(labels, 2, rng), []
    for _ in range(USES[-1]):
        redrawn = rng.random(ROWS) < new_share / (1 - ERROR)
        wrong = np.where(redrawn, rng.random(ROWS) < ERROR, common)
        common = wrong if drifts else common
        certificate = holdout.certify(labels ^ wrong)
        widths.append(certificate.high - certificate.low)
    return widths


def rivals(trials, rng):
    table, pieces = [], [_test_set_width(ROWS // 2 // k, k, rng) for k in USES]
    for name, *models in (
        ("a twentieth of each model's errors are new", 0.05, False),
        ("a third are new", 1 / 3, False),
        ("a third are new, and stay for the next model", 1 / 3, True),
    ):
        widths = np.array([_widths(*models, rng) for _ in range(trials)])
        means = [widths[:, :k].mean() for k in USES]
        table.append([f"holdoutguard: {name}", *np.divide(means, 2), means[-1] / pieces[-1]])
    table += [
        ["all the rows as a test set, once", _test_set_width(ROWS, 1, rng) / 2],
        ["a locked half, reused", *(_test_set_width(ROWS // 2, k, rng) / 2 for k in USES)],
        ["a locked half, cut into pieces", *np.divide(pieces, 2)],
        ["500 fresh rows for each use", *(_test_set_width(500, k, rng) / 2 for k in USES)],
    ]
    headers = ["mean half-width", *(f"k = {k}" for k in USES), "over the pieces' at 100"]
    print(tabulate(table, headers, "github", floatfmt=".4f"), flush=True)


def _votes(ask, rows, queries, rng):
    """Coin flips, but every square-numbered query is a vote of those before, weighted by score.

    It yields each interval. The true error of every query is a half (Rogers et al., 2020).
    """
    votes = np.zeros(rows)
    for number in range(1, queries + 1):
        is_vote = number > 1 and math.isqrt(number) ** 2 == number
        guess = votes > 0 if is_vote else rng.random(rows) < 0.5
        if (answer := ask(guess)) is None:
            return
        value, low, high = answer
        yield value, low, high
        if not is_vote:
            votes += (2 * guess - 1) * math.log((1 - value) / value)


def _ours(labels, margin, rng):
    holdout = LocalHoldout(labels, 2, rng)

    def ask(guess):
        found = holdout.certify(guess, margin=margin)
        return found and (found.value, found.low, found.high)

    return ask


def _reused_half(labels, uses):
    half = len(labels) // 2

    def ask(guess):
        errors = np.sum(guess[:half] != labels[:half])
        return errors / half, *proportion_confint(errors, half, 0.05 / uses, "beta")

    return ask


def adaptive(trials, rng):
    rows, uses = 5000, 100
    for margin in (0.1, None):
        counts = []
        for _ in range(trials):
            answers = _votes(_ours(rng.random(rows) < 0.5, margin, rng), rows, 1000, rng)
            wide = (max(value - low, high - value) > 0.1 + 1e-9 for value, low, high in answers)
            counts.append(sum(1 for _ in iter(lambda wide=wide: next(wide, True), True)))
        print(f"Answers within ±0.1 with margin={margin}: {np.mean(counts):.0f} on average.")
    for name, asker in {
        "holdoutguard": lambda labels: _ours(labels, None, rng),
        "a locked half, reused": lambda labels: _reused_half(labels, uses),
    }.items():
        holdouts = (_votes(asker(rng.random(rows) < 0.5), rows, uses, rng) for _ in range(trials))
        false = sum(any(not low <= 0.5 <= high for _, low, high in each) for each in holdouts)
        print(f"{name}: {false} of {trials} holdouts had a false interval in {uses}.", flush=True)
