"""Seals fair coins, lets an analyst loose on them, and measures what it got."""

import math
import uuid
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from holdoutguard import BudgetExhausted, Client
from holdoutguard_core.metrics.metric import METRICS
from tests.support.adversaries.analysts import ANALYSTS
from tests.support.adversaries.desks import DESKS, Unguarded, mean_loss, to_predictions

TASKS = ("classification", "regression")


def _is_bare_loss(metric):
    return not (metric.definition.needs or metric.definition.signed)


CERTIFIED = {
    task: list(
        dict.fromkeys(
            each.loss for each in METRICS.values() if each.task == task and _is_bare_loss(each)
        )
    )
    for task in TASKS
}
_CONFIDENCE = 0.5  # how sure the final model claims to be


@dataclass
class Trial:
    """`curve` holds (queries, false gain on the search rows); `guess` has all rows' -1 or +1."""

    holdout: object
    guess: np.ndarray = None
    curve: list = field(default_factory=list)
    learned_bits: float = 0.0
    charged_bits: float = 0.0
    changed_replays: int = 0

    @property
    def false_gain(self):
        return self.curve[-1][1]


def seal(client, labels, **options):
    # Coins look sorted now and then, and trials with one seed share them.
    override = ["order", "duplicate"]
    return client.seal(f"a-{uuid.uuid4().hex}", labels, override=override, **options)


def run_trial(client, analyst, mechanism, rng, *, rows, patience, task="classification", vault=0):
    """`mechanism` is None for no guard. The analyst has only analysts' tokens.

    With no vault, which is the harder case, it searches the very rows that certify it.
    """
    labels, fallback = rng.integers(0, 2, (2, rows)) * 2.0 - 1
    chosen = ANALYSTS[analyst]
    metric = chosen.metrics[TASKS.index(task)]
    if mechanism is None:
        trial, desk = Trial(None), Unguarded(labels, metric, patience)
        searched = np.ones(rows, bool)
    else:
        values = labels if task == "regression" else labels > 0
        trial = Trial(seal(client, values, task=task, vault=vault))
        searched = trial.holdout.search_mask()
        desk = DESKS[mechanism](lambda: _as_analyst(client, trial.holdout), metric, patience)
    trial.guess, labels, fallback = fallback, labels[searched], fallback[searched]
    belief = np.zeros(desk.rows)
    for belief in chosen.strategy(desk, rng):
        trial.curve.append((desk.queries, np.mean(_decide(belief, fallback) * labels) / 2))
    trial.guess[searched] = _decide(belief, fallback)
    trial.learned_bits = learned_bits(belief, labels)
    if mechanism:
        trial.charged_bits, trial.changed_replays = (
            trial.holdout.budget().spent,
            desk.changed_replays,
        )
    return trial


def _as_analyst(client, holdout):
    return Client(client.url, holdout.issue_token("analyst")).holdout(holdout.name)


def _decide(belief, fallback):
    return np.where(belief == 0, fallback, np.sign(belief))


def learned_bits(belief, labels):
    """The fewest bits that can give so many right labels: rows × (1 - entropy of the errors)."""
    stated = belief != 0
    right = np.mean(belief[stated] * labels[stated] > 0) if stated.any() else 0.5
    return stated.sum() * (1 - (special.entr(right) + special.entr(1 - right)) / math.log(2))


def true_value(metric, guess):
    """The metric of `guess` on fair coins, in closed form."""
    if metric in ("log_loss", "brier", "mse", "mae"):
        return float(np.mean([mean_loss(metric, guess, label) for label in (-1, 1)]))
    if metric == "mape":
        return true_value("mae", guess)
    if metric in ("rmse", "r2"):
        squared = true_value("mse", guess)
        return math.sqrt(squared) if metric == "rmse" else 1 - squared
    share = np.mean(guess > 0)
    positive_f1, negative_f1 = share / (share + 0.5), (1 - share) / (1.5 - share)
    macro_f1 = (positive_f1 + negative_f1) / 2
    return {"f1": positive_f1, "f1_macro": macro_f1, "recall": share, "mcc": 0.0}.get(metric, 0.5)


def certify_all(trial, first=0, most=None):
    """For each metric, how much of the interval's reach it takes to get to the truth: 1 is all.

    Each certificate widens the next, so `first` rotates which metric meets the tightest bound.
    """
    holdout, guess, used = trial.holdout, _CONFIDENCE * trial.guess, {}
    holdout.set_budget(holdout.budget().total + 1000)
    for metric in np.roll(CERTIFIED[holdout.task], -first)[:most].tolist():
        certificate = holdout.certify(to_predictions(metric, guess), metric)
        miss = true_value(metric, guess) - certificate.value
        edge = certificate.high if miss > 0 else certificate.low
        used[metric] = miss / (edge - certificate.value) if miss else 0.0
    return used


def honest_answers(client, rng, *, error, training_rows, most, rows=10_000):
    """How many answers, up to `most`, the default budget gives, and at what price.

    Every candidate errs independently of the others.
    Its estimate comes from `training_rows` other rows.
    """
    labels = rng.random(rows) < 0.5
    holdout, answered = seal(client, labels), 0
    run, labels, rows = holdout.start_run(), labels[holdout.search_mask()], holdout.search_rows
    while answered < most:
        rates = rng.binomial(rows, error, 1000) / rows
        estimates = rng.binomial(training_rows, error, 1000) / training_rows
        try:
            batch = labels ^ (np.arange(rows) < np.round(rates * rows)[:, None])
            answered += len(run.query_many(batch, estimates))
        except BudgetExhausted as refusal:
            answered += len(refusal.answers)
            break
    return answered, holdout.budget().spent
