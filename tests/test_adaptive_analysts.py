"""Small, seeded versions of the benchmark.

The service's own noise is not seeded, so each bound is either the guarantee, once spending has
left it room to spare, or several standard errors from its mean.
"""

import math

import numpy as np
import pytest
from sklearn import metrics

from holdoutguard import BudgetExhausted, Client, IdempotencyKeyReused
from tests.support.adversaries.analysts import ANALYSTS
from tests.support.adversaries.desks import DESKS, to_predictions
from tests.support.adversaries.trials import (
    CERTIFIED,
    TASKS,
    certify_all,
    honest_answers,
    learned_bits,
    run_trial,
    true_value,
)

SMALL = {"rows": 200, "patience": 100}
LUCK_BITS = 10  # chance alone is worth this much once in 1,024 times


@pytest.mark.parametrize("mechanism", DESKS)
@pytest.mark.parametrize("analyst", ANALYSTS)
def test_no_analyst_outruns_its_charges_or_its_certificates(client, rng, analyst, mechanism):
    turn = list(ANALYSTS).index(analyst) + list(DESKS).index(mechanism)

    trial = run_trial(client, analyst, mechanism, rng, task=TASKS[turn % 2], **SMALL)

    budget = trial.holdout.budget()
    assert trial.learned_bits <= trial.charged_bits + LUCK_BITS
    assert trial.charged_bits <= budget.total - budget.reserve
    assert trial.changed_replays == 0
    # With no vault, each bit halves the chance of a miss. Before any are spent, it is 1 in 20.
    reach = 1 if trial.charged_bits > 15 else 2.5
    assert max(certify_all(trial, turn, most=2).values()) <= reach


@pytest.mark.parametrize("task", TASKS)
def test_overfitting_the_search_rows_leaves_a_vault_untouched(client, rng, task):
    trial = run_trial(
        client, "row probes", "veto", rng, rows=900, patience=300, task=task, vault=2 / 3
    )

    assert trial.false_gain > 0.3
    assert trial.holdout.budget().vault_bits == 0


@pytest.mark.parametrize("analyst", ANALYSTS)
def test_every_analyst_overfits_an_unguarded_holdout(rng, analyst):
    trial = run_trial(None, analyst, None, rng, rows=1000, patience=500)

    assert trial.false_gain > 4 * 0.5 / math.sqrt(1000)


@pytest.mark.parametrize("mechanism", ["thresholdout", "veto"])
def test_row_probes_read_labels_at_close_to_their_price(client, rng, mechanism):
    trial = run_trial(client, "row probes", mechanism, rng, **SMALL)

    assert 0.6 * trial.charged_bits < trial.learned_bits < trial.charged_bits


@pytest.mark.parametrize(
    ("mechanism", "least", "most"),
    [(None, 0.06, 0.085), ("ladder", -0.01, 0.028), ("thresholdout", -0.015, 0.016)],
)
def test_boosting_gains_what_was_published(client, rng, mechanism, least, most):
    trials = [
        run_trial(client, "boosting", mechanism, rng, rows=4000, patience=400) for _ in range(6)
    ]

    # One trial's standard error is 0.008, and that of the mean 0.003.
    assert least < np.mean([trial.false_gain for trial in trials]) < most


def test_an_honest_search_gets_20_000_answers(client, rng):
    answered, _ = honest_answers(client, rng, error=0.15, training_rows=30_000, most=20_000)

    assert answered == 20_000


def test_a_spent_budget_stays_spent_under_new_tokens_runs_and_old_keys(service, seal, labels):
    holdout, batch = seal(labels, budget_bits=60), [1 - labels] * 20
    run = holdout.start_run()
    with pytest.raises(BudgetExhausted) as cut:
        run.query_many(batch, [0.0] * 20, idempotency_key="cut")
    spent = holdout.budget().spent

    with pytest.raises(BudgetExhausted) as replayed:
        run.query_many(batch, [0.0] * 20, idempotency_key="cut")
    with pytest.raises(IdempotencyKeyReused):
        run.query_many(batch, [0.4] * 20, idempotency_key="cut")
    newcomer = Client(service.url, holdout.issue_token("new")).holdout(holdout.name)
    with pytest.raises(BudgetExhausted) as refused:
        newcomer.start_run().query_many(batch, [0.0] * 20)

    assert replayed.value.answers == cut.value.answers
    assert spent == pytest.approx(sum(each.cost_bits for each in cut.value.answers))
    assert holdout.budget().spent == pytest.approx(
        spent + sum(each.cost_bits for each in refused.value.answers)
    )
    assert len(refused.value.answers) <= 1


@pytest.mark.parametrize("metric", [name for task in TASKS for name in CERTIFIED[task]])
def test_the_true_values_agree_with_scikit_learn(rng, metric):
    reference = {
        "error": metrics.zero_one_loss,
        "f1_macro": lambda *pair: metrics.f1_score(*pair, average="macro"),
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "mape": metrics.mean_absolute_percentage_error,
        "mcc": metrics.matthews_corrcoef,
    }.get(metric) or getattr(metrics, f"{metric}_score")
    guess, both_labels = rng.uniform(-0.5, 0.9, 50), np.repeat([-1.0, 1.0], 50)
    labels = both_labels if metric in CERTIFIED["regression"] else both_labels > 0

    expected = reference(labels, np.tile(to_predictions(metric, guess), 2))

    assert true_value(metric, guess) == pytest.approx(expected)


def test_learned_bits_count_only_what_is_stated_and_better_than_chance():
    labels = np.tile([-1, 1], 50)

    assert learned_bits(np.where(np.arange(100) < 30, labels, 0), labels) == pytest.approx(30)
    assert learned_bits(np.ones(100), labels) == pytest.approx(0)
