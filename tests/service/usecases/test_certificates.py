"""Certificates and gates, through the client and the real service.

The service draws its own randomness, so a value may be six standard errors from that of all rows.
"""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from holdoutguard import BudgetExhausted, Client, InvalidRequest, MarginOutOfReach, verification
from tests.support.vault import RANKING_METRICS

ROWS = 9000


def wrong_on(labels, share, rng):
    return labels ^ (rng.random(len(labels)) < share)


@pytest.fixture
def labels(rng):
    return rng.integers(0, 2, ROWS)


@pytest.fixture
def targets(rng):
    return rng.uniform(0.1, 0.9, ROWS)


def half_width(certificate):
    return (certificate.high - certificate.low) / 2


def test_the_first_certificate_is_as_tight_as_a_locked_half_after_any_search(holdout, labels, rng):
    with pytest.raises(BudgetExhausted):
        holdout.start_run().query_many(rng.integers(0, 2, (3000, ROWS), bool), rng.random(3000))
    predictions = np.where(holdout.search_mask(), labels, wrong_on(labels, 0.15, rng))

    certificate = holdout.certify(predictions)

    count = round(certificate.value * ROWS / 2)
    locked = stats.binomtest(count, ROWS // 2).proportion_ci()
    assert certificate.value == pytest.approx(0.15, abs=0.025)
    assert certificate.disclosed_bits == 0
    assert 2 * half_width(certificate) <= 1.1 * (locked.high - locked.low)


def test_searches_count_against_a_holdout_with_no_vault(seal, labels, rng):
    holdout = seal(labels, vault=0)
    holdout.start_run().query(labels, 0.4)
    before = holdout.budget()

    certificate = holdout.certify(wrong_on(labels, 0.15, rng))

    assert certificate.disclosed_bits == before.vault_bits == before.spent > 5
    assert verification.verify(holdout).ok


@pytest.mark.parametrize("layout", ["plain", "weights", "groups", "no vault"])
@pytest.mark.parametrize("metric", RANKING_METRICS, ids=str)
def test_every_metric_has_a_certificate_a_gain_and_a_gate(metric, layout, seal, rng):
    signal = rng.normal(size=ROWS)
    noisy = [signal + spread * rng.normal(size=ROWS) for spread in (0.3, 4)]
    truth = signal + 9 if metric.task == "regression" else (signal > 0).astype(int)
    convert = {"labels": lambda z: (z > 0).astype(int), "values": lambda z: z + 9}
    good, poor = map(convert.get(metric.takes, special.expit), noisy)
    options = {
        "weights": {"weights": rng.uniform(1, 2, ROWS)},
        "groups": {"groups": rng.integers(0, ROWS // 2, ROWS)},
        "no vault": {"vault": 0},
    }
    holdout = seal(truth, **options.get(layout, {}))

    verdict = holdout.gate(good, metric, baseline=poor)
    gain = holdout.certify(good, metric, baseline=poor)
    certificate = holdout.certify(good, metric)
    reverse = holdout.gate(poor, metric, baseline=good)

    assert certificate.low <= certificate.value <= certificate.high
    assert gain.low <= gain.value <= gain.high
    assert gain.value > 0
    assert verdict.passed
    assert not reverse.passed
    assert [each.id for each in holdout.gates()] == [reverse.id, verdict.id]
    assert verification.verify(holdout).problems == []


def test_the_same_question_is_answered_again_free_for_anyone(service, holdout, labels, rng):
    model, champion = wrong_on(labels, 0.1, rng), wrong_on(labels, 0.2, rng)
    questions = [
        lambda of: of.certify(model),
        lambda of: of.certify(model, "f1"),
        lambda of: of.certify(model, "f1", pos_label=0),
        lambda of: of.certify(model, baseline=champion),
        lambda of: of.gate(model, baseline=champion),
        lambda of: of.gate(model, baseline=champion, limit=-0.01),
    ]
    first = [ask(holdout) for ask in questions]
    spent = holdout.budget().spent
    penniless = Client(service.url, holdout.issue_token("ci", allowance_bits=0))

    again = [ask(penniless.holdout(holdout.name)) for ask in questions]

    assert len({each.id for each in first}) == len(questions)
    assert again == first
    assert {(each.repeated, each.cost_bits) for each in again} == {(True, 0)}
    assert holdout.budget().spent == spent


def test_racing_askers_of_one_question_get_one_certificate(holdout, labels):
    with ThreadPoolExecutor(6) as pool:
        issued = list(pool.map(lambda _: holdout.certify(labels).id, range(6)))

    assert len(set(issued)) == len(list(holdout.certificates())) == 1


@pytest.mark.parametrize("metric", ["r2", "rmse"])
def test_a_few_wild_predictions_count_in_full(metric, seal, targets, rng):
    holdout, predictions = seal(targets), targets + rng.normal(0, 0.05, ROWS)
    vault = ~holdout.search_mask()
    predictions[np.flatnonzero(vault)[:3]] = predictions[np.flatnonzero(~vault)[:2]] = -999
    plain = {"r2": metrics.r2_score, "rmse": metrics.root_mean_squared_error}[metric]

    certificate = holdout.certify(predictions, metric)

    assert certificate.value == pytest.approx(plain(targets[vault], predictions[vault]), rel=0.26)
    assert certificate.chosen_cap is None
    assert not holdout.gate(predictions, metric, limit={"r2": 0.85, "rmse": 0.1}[metric])


def test_sure_and_wrong_probabilities_count_as_scikit_learn_counts_them(holdout, labels, rng):
    probabilities = 1.0 * wrong_on(labels, 0.3, rng)

    certificate = holdout.certify(probabilities, "log_loss")

    assert certificate.value == pytest.approx(metrics.log_loss(labels, probabilities), rel=0.1)


def test_a_prediction_beyond_every_cap_is_never_passed_off_as_a_score(seal, targets):
    holdout, predictions = seal(targets), targets.copy()
    predictions[np.flatnonzero(~holdout.search_mask())[0]] = 1e200

    certificate = holdout.certify(predictions, "mse")

    assert math.isnan(certificate.value)
    assert certificate.high == math.inf
    assert "undefined" in str(certificate)
    assert verification.verify(holdout).ok


def test_a_chosen_cap_is_printed_in_the_targets_units(seal, targets):
    asked = seal(targets).certify(targets + 0.5, "mse", cap=0.04)
    sealed = seal(targets, loss_cap=1).certify(targets + 5, "mae")

    assert (asked.value, sealed.value) == pytest.approx((0.04, 1), rel=0.02)
    assert "each row capped at error 0.2" in str(asked)
    assert "each row capped at error 1" in str(sealed)


def test_no_cap_flatters_r_squared(seal, targets):
    holdout, constant = seal(targets, loss_cap=0.01), np.full(ROWS, 0.5)

    with pytest.raises(InvalidRequest, match="r2 takes no cap"):
        holdout.certify(constant, "r2", cap=0.0001)
    certificate = holdout.certify(constant, "r2")

    assert certificate.value == pytest.approx(0, abs=0.01)
    assert certificate.high < 0.05


def test_a_negative_limit_asks_for_no_worse_by_more_than_that(holdout, labels, rng):
    champion = wrong_on(labels, 0.1, rng)
    challenger = np.where(rng.random(ROWS) < 0.02, 1 - labels, champion)

    assert not holdout.gate(challenger, baseline=champion)
    assert "gain in error above -0.05: passed" in str(
        holdout.gate(challenger, baseline=champion, limit=-0.05)
    )
    assert holdout.gate(champion, "accuracy", limit=0.85).passed
    assert not holdout.gate(champion, "error", limit=0.07).passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a `baseline` to beat, or a `limit`"),
        ({"limit": 5}, "tells no models apart"),
        ({"metric": "accuracy", "limit": 85}, "between 0 and 1"),
        ({"baseline": [0, 1]}, "2 rows"),
    ],
)
def test_a_gate_with_no_clear_question_is_refused_free(options, message, holdout, labels):
    with pytest.raises(InvalidRequest, match=message):
        holdout.gate(labels, **options)

    assert holdout.budget().spent == 0


def test_what_a_run_leaves_still_buys_a_certificate(seal, targets, rng):
    holdout = seal(targets, budget_bits=90)
    predictions = targets + rng.normal(0, 0.05, ROWS)
    with pytest.raises(BudgetExhausted):
        holdout.start_run(metric="r2").query_many([predictions] * 50, rng.uniform(-9, 0, 50))

    certificate = holdout.certify(predictions, "r2")

    assert certificate.value == pytest.approx(metrics.r2_score(targets, predictions), abs=0.01)
    assert verification.verify(holdout).ok


def test_a_hundred_nights_fit_the_default_budget_and_stay_tight(seal, rng):
    labels = rng.integers(0, 2, 10_000)
    holdout, hardness = seal(labels), rng.random(10_000)
    champion, widths = labels ^ (hardness < 0.2), []

    for night in range(100):
        error = 0.2 - night / 2000
        models = labels ^ (hardness + rng.normal(0, 0.02, (50, 10_000)) < error)
        holdout.start_run().query_many(models, rng.normal(error, 0.004, 50))
        widths.append(half_width(holdout.certify(models[0])))
        champion = models[0] if holdout.gate(models[0], baseline=champion) else champion

    locked = stats.binomtest(9, 50).proportion_ci(1 - 0.05 / 100)
    assert np.mean(widths) < 0.45 * (locked.high - locked.low) / 2
    assert holdout.budget().remaining > holdout.budget().total / 3
    assert verification.verify(holdout).problems == []


@pytest.mark.parametrize("metric", ["mae", "rmse", "mse"])
def test_one_wild_search_row_widens_the_interval_and_leaves_the_value(metric, seal, targets):
    holdout, predictions = seal(targets), targets + 0.1
    predictions[holdout.search_mask().argmax()] = 1e9

    certificate = holdout.certify(predictions, metric)

    assert certificate.value == pytest.approx(0.01 if metric == "mse" else 0.1, rel=0.26)
    assert certificate.high > 100


def test_rows_of_no_weight_change_nothing(seal, targets):
    counted = np.arange(ROWS) % 10 > 0
    holdout = seal(targets * counted, weights=1.0 * counted, override=["weights", "order"])

    certificate = holdout.certify(1.1 * targets, "mape")

    assert certificate.value == pytest.approx(0.1, rel=0.02)
    assert certificate.high < 0.11


def test_r_squared_on_skewed_targets_is_fit_to_report(seal, rng):
    targets = rng.lognormal(0, 1, ROWS)

    certificate = seal(targets).certify(targets + rng.normal(0, 0.4, ROWS), "r2")

    assert 0.85 < certificate.low < certificate.value < certificate.high


def test_a_narrow_interval_is_printed_with_the_digits_that_it_needs(seal, targets, rng):
    certificate = seal(targets).certify(targets + rng.normal(0, 2e-4, ROWS), "r2")

    low, high = map(float, str(certificate).partition("[")[2].partition("]")[0].split(","))

    assert low <= certificate.low < certificate.high <= high < 1


def test_a_search_that_spends_the_budget_changes_nothing_in_the_certificate(seal, rng):
    labels = (rng.random(3000) < 0.12) * 1
    scores, holdout = 1.7 * labels + rng.normal(size=3000), seal(labels, budget_bits=100)
    with pytest.raises(BudgetExhausted):
        holdout.start_run(metric="roc_auc").query_many(
            [scores, -scores] * 500, rng.uniform(0, 1, 1000)
        )

    holdout.certify(scores, "roc_auc")

    details = next(holdout.audit(kind="certificate")).details
    assert (details["disclosed"]["answer"], details["disclosed_bits"]) == ("window", 0)


def test_an_answer_says_whether_it_is_exact(holdout, labels, rng):
    scores = special.expit(labels + rng.normal(size=ROWS))

    found = {name: holdout.certify(scores, name).exact for name in ("brier", "log_loss", "roc_auc")}

    assert found == {"brier": True, "log_loss": False, "roc_auc": False}
    assert holdout.certify(scores, "log_loss", cap=5).exact


def test_a_baseline_is_known_by_the_name_that_it_was_last_sent_under(holdout, labels, rng):
    old, new = wrong_on(labels, 0.2, rng), wrong_on(labels, 0.1, rng)
    first = holdout.certify(old, model="v1")

    gate = holdout.gate(new, baseline=old, model="v2")

    assert (first.model, gate.model, gate.baseline_model) == ("v1", "v2", "v1")
    assert holdout.certify(new).number == 2  # a gate takes no number


@pytest.mark.parametrize("metric", ["error", "roc_auc"])
def test_under_a_margin_unrelated_models_hardly_wear_the_vault(metric, holdout, labels, rng):
    models = special.expit(2 * labels - 1 + rng.normal(size=(20, ROWS)))
    sent = models > 0.5 if metric == "error" else models

    issued = [holdout.certify(each, metric, margin=0.05) for each in sent]

    assert max(map(half_width, issued)) <= 0.05 + 1e-12
    assert holdout.budget().vault_bits < 10
    assert verification.verify(holdout).problems == []


def test_a_margin_that_is_out_of_reach_costs_only_its_hints(holdout, labels, rng):
    model = wrong_on(labels, 0.2, rng)

    with pytest.raises(MarginOutOfReach, match="wider margin") as refusal:
        holdout.certify(model, margin=0.005)

    budget = holdout.budget()
    assert budget.spent > 0 == budget.vault_bits
    certificate = holdout.certify(model, margin=1.1 * refusal.value.reachable)
    assert (certificate.number, certificate.disclosed_bits) == (1, 0)
    assert half_width(certificate) <= 1.1 * refusal.value.reachable
    assert verification.verify(holdout).problems == []


def test_a_coarse_certificate_is_not_replayed_for_a_finer_question(holdout, labels, rng):
    model = wrong_on(labels, 0.2, rng)
    coarse, fine = holdout.certify(model, margin=0.1), holdout.certify(model)

    assert half_width(fine) < half_width(coarse) / 2
    assert holdout.certify(model, margin=0.05) == fine


@pytest.mark.parametrize("metric", ["error", "roc_auc"])
def test_a_token_wears_the_vault_no_more_than_its_allowance(metric, join, holdout, labels, rng):
    team, issued = join("team", vault_allowance_bits=10), 0

    with pytest.raises(BudgetExhausted, match="vault_allowance_bits") as refusal:  # noqa: PT012
        while True:
            team.certify(wrong_on(labels, rng.uniform(0.1, 0.4), rng), metric)
            issued += 1

    assert refusal.value.scope == "vault"
    assert issued >= 1
    assert holdout.budget().vault_bits + math.log2(issued + 1) <= 10
    assert holdout.certify(labels, metric).id


def test_a_gate_on_bias_asks_whether_it_is_near_zero(seal, targets, rng):
    holdout, noise = seal(targets), rng.normal(0, 0.1, ROWS)

    passed = [
        holdout.gate(targets + noise + by, "bias", limit=0.02).passed for by in (-0.1, 0, 0.1)
    ]

    assert passed == [False, True, False]


def test_a_crowd_takes_turns_and_all_are_answered(holdout, labels, rng):
    models = [wrong_on(labels, 0.2, rng) for _ in range(60)]

    with ThreadPoolExecutor(60) as pool:
        issued = list(pool.map(lambda model: holdout.certify(model, margin=0.1), models))

    assert sorted(each.number for each in issued) == list(range(1, 61))
    assert verification.verify(holdout).problems == []
