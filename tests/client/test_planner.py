import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from holdoutguard import Client, InvalidRequest, LimitExceeded, Metric, plan
from tests.support.helpers import with_error
from tests.support.vault import RANKING_METRICS, LocalHoldout


def margin_of(certificate):
    return max(certificate.value - certificate.low, certificate.high - certificate.value)


def pair(labels, gain, rng):
    """A challenger and a champion that err on about 14% of the rows, and disagree on 8%."""
    luck, worse = rng.random(len(labels)), (0.08 - gain) / 2
    return labels ^ (luck < 0.1 + worse), labels ^ ((luck < 0.1) | (luck > 1 - worse - gain))


@pytest.mark.parametrize(("rows", "vault"), [(250, None), (3000, None), (3000, 0), (50_000, 0.5)])
def test_it_foretells_a_first_certificate_of_error(seal, rng, rows, vault):
    labels = rng.integers(0, 2, rows)
    certificate = seal(labels, vault=vault).certify(with_error(labels, 0.2))

    planned = plan(rows=rows, value=certificate.value, vault=vault)

    assert (planned.low, planned.high) == pytest.approx(
        (certificate.low, certificate.high), abs=0.06 * planned.margin
    )


@pytest.mark.parametrize("metric", RANKING_METRICS[1:], ids=str)
def test_it_foretells_a_first_certificate_of_any_other_metric(rng, metric):
    takes, noise = metric.takes, rng.normal(size=20_000)
    labels = rng.normal(50, 4, 20_000) if takes == "values" else rng.random(20_000) < 0.2
    scores = 2 * (2 * labels - 1 + noise) + special.logit(0.2)
    predictions = {"values": labels + 2 * noise, "labels": scores > -0.6}.get(
        takes, special.expit(scores)
    )
    classes = 0 if takes == "values" else 2
    issued = [LocalHoldout(labels, classes, rng).certify(predictions, metric) for _ in range(6)]

    planned = plan(
        rows=20_000, metric=metric, value=issued[0].value, positives=0.2 if classes else None
    )

    assert planned.margin == pytest.approx(np.mean(list(map(margin_of, issued))), rel=0.15)


def test_it_foretells_the_wear_and_the_cost_of_nightly_certificates(rng):
    margins, costs = [], []
    for _ in range(20):
        labels, luck = rng.random((2, 10_000))
        labels = labels < 0.5
        holdout = LocalHoldout(labels, 2, rng)
        for _ in range(20):  # each retrain changes its mind about a few rows
            last = holdout.certify(labels ^ (luck + rng.normal(0, 0.02, 10_000) < 0.15))
        margins.append(margin_of(last))
        costs.append(holdout.spent / 1e6)

    planned = plan(rows=10_000, value=0.15, certificates=20)

    assert planned.margin == pytest.approx(np.mean(margins), rel=0.15)
    assert np.mean(costs) < planned.needed_bits < 2 * np.mean(costs)


@pytest.mark.parametrize("gates", [1, 10])
def test_the_last_gate_passes_the_planned_gain_about_four_times_in_five(rng, gates):
    gain, passes = plan(rows=4000, value=0.14, gates=gates, disagreement=0.08).gain, []
    for _ in range(150):
        labels = rng.random(4000) < 0.5
        holdout = LocalHoldout(labels, 2, rng)
        for night in reversed(range(gates)):
            challenger, champion = pair(labels, gain * (night % 3 == 0), rng)
            answer = holdout.gate(challenger, baseline=champion)
        passes.append(answer.passed)

    assert 0.7 < np.mean(passes) < 0.92


def test_the_service_passes_twice_the_planned_gain(seal, rng):
    labels = rng.integers(0, 2, 10_000)
    holdout = seal(labels)
    gain = plan(rows=10_000, value=0.14, gates=1, disagreement=0.08).gain
    challenger, champion = pair(labels, 2 * gain, rng)

    assert holdout.gate(challenger, baseline=champion).passed
    assert not holdout.gate(challenger, baseline=champion, limit=3 * gain).passed


@pytest.mark.parametrize("certificates", [1, 10])
def test_the_locked_split_has_the_exact_interval_of_its_share_of_half_the_rows(certificates):
    rows = 5000 // certificates
    exact = stats.binomtest(rows // 5, rows).proportion_ci(1 - 0.05 / certificates)

    planned = plan(rows=10_000, value=0.2, certificates=certificates)

    assert planned.locked_margin == pytest.approx(exact.high - 0.2, rel=0.01)
    assert (planned.locked_margin < planned.margin) is (certificates == 1)


def test_the_other_alternatives_have_exact_intervals_too():
    def margin(rows, risk):
        return stats.binomtest(round(rows / 5), rows).proportion_ci(1 - risk).high - 0.2

    planned = plan(rows=10_000, value=0.2, certificates=10)

    assert planned.once_margin == pytest.approx(margin(10_000, 0.05), rel=0.01)
    assert planned.reused_margin == pytest.approx(margin(5000, 0.005), rel=0.01)
    assert margin(planned.fresh_rows, 0.005) == pytest.approx(planned.margin, rel=0.02)


def test_it_foretells_a_bias(rng):
    targets = rng.normal(50, 4, 20_000)
    issued = LocalHoldout(targets, 0, rng).certify(targets + rng.normal(0, 2.5, 20_000), "bias")

    planned = plan(rows=20_000, metric="bias", loss_cap=24)

    assert planned.margin == pytest.approx(margin_of(issued), rel=0.15)


def test_the_locked_splits_gain_is_what_an_exact_sign_test_detects():
    gain, differing = plan(rows=20_000, gates=9, disagreement=0.1).locked_gain, np.arange(1001)

    needed = stats.binom.isf(0.05 / 10, differing, 0.5)
    passes = stats.binom.sf(needed, differing, (1 + gain / 0.1) / 2)

    assert stats.binom.pmf(differing, 1000, 0.1) @ passes == pytest.approx(0.8, abs=0.05)


@settings(max_examples=10)
@given(st.floats(0.005, 0.04), st.floats(0.1, 0.5), st.integers(1, 20))
def test_the_rows_found_reach_the_margin_and_a_tenth_fewer_do_not(margin, value, certificates):
    planned = plan(margin=margin, value=value, certificates=certificates)

    assert planned.margin <= margin
    fewer = plan(rows=planned.rows * 9 // 10, value=value, certificates=certificates)
    assert fewer.margin > margin or fewer.rows < 700  # where the vault's share steps down


def test_a_search_widens_certificates_only_where_there_is_no_vault():
    def margin(**options):
        return plan(rows=5000, **options).margin

    assert margin(queries=500, bits=100) == margin()
    assert margin(queries=500, vault=0) > 2 * margin(vault=0)


@pytest.mark.parametrize("vault", [None, 0])
def test_the_planned_budget_covers_the_planned_search(seal, labels, vault):
    planned = plan(rows=2000, value=0.2, queries=300, corrections=6, vault=vault)
    holdout = seal(labels, budget_bits=planned.needed_bits, vault=vault)
    estimates = [0.2] * 294 + [0.99, 0.4, 0.8, 0.5, 0.9, 0.7]

    run = holdout.start_run(noise=0, threshold=0.1)
    run.query_many([with_error(labels, 0.2)] * 300, estimates)

    assert holdout.certify(with_error(labels, 0.2)).disclosed_bits <= planned.disclosed_bits
    assert holdout.budget().spent > 0.4 * planned.needed_bits


@pytest.mark.parametrize("positives", [0.5, 0.02])
def test_it_knows_the_default_budget(seal, rng, positives):
    holdout = seal(rng.permutation(np.arange(2000) < positives * 2000), vault=0)
    assert plan(rows=2000, positives=positives, vault=0).budget_bits == holdout.budget().total


@pytest.mark.parametrize("metric", RANKING_METRICS, ids=str)
@pytest.mark.parametrize("rows", [2, 1000, 5_000_000])
def test_every_metric_has_a_plan_at_any_size(metric, rows):
    planned = plan(rows=rows, metric=metric, loss_cap=20, certificates=5, gates=1000)

    assert planned.low < planned.value < planned.high
    assert min(planned.gain, planned.locked_gain, planned.locked_margin) > 0


@pytest.mark.parametrize(
    "metric", ["error", "f1_macro", "mcc", "roc_auc", "log_loss", "top_k_accuracy:k=2"]
)
def test_it_foretells_a_certificate_on_several_classes(rng, metric):
    labels = rng.integers(0, 4, 12_000)
    odds = special.softmax(2 * (2 * np.eye(4)[labels] + rng.normal(size=(12_000, 4))), axis=1)
    predictions = odds.argmax(axis=1) if Metric.parse(metric).takes == "labels" else odds
    issued = [LocalHoldout(labels, 4, rng).certify(predictions, metric) for _ in range(4)]

    planned = plan(rows=12_000, metric=metric, value=issued[0].value, classes=4)

    assert planned.margin == pytest.approx(np.mean(list(map(margin_of, issued))), rel=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": None}, "either `margin`"),
        ({"margin": 0.1}, "either `margin`"),
        ({"margin": math.nan, "rows": None}, "`margin` is nan"),
        ({"rows": 10.5}, "a whole number"),
        ({"value": 15}, "from 0 to 1"),
        ({"vault": 1}, "from 0 to 0.99"),
        ({"certificates": 0}, "`certificates` is 0"),
        ({"queries": 3, "corrections": 4}, "`corrections` is 4"),
        ({"disagreement": 0.1}, "Give `gates` too"),
        ({"gates": 1, "disagreement": 0.5, "value": 0.1}, "at most 0.2 of the rows"),
        ({"gates": 1, "value": 0}, "at most 0 of the rows"),
        ({"metric": "f1", "positives": 1e-6}, "rarer than 0.0001"),
        ({"metric": "mse"}, "give the `value`"),
        ({"metric": "mae", "value": 3, "loss_cap": 2}, "more than 2,"),
        ({"metric": "f1", "classes": 3}, "two classes"),
        ({"metric": "f1", "positives": 0.9, "value": 0.3}, "Guessing beats"),
        ({"metric": "lift"}, "Choose from"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InvalidRequest, match=message):
        plan(**{"rows": 100} | arguments)


def test_a_margin_out_of_reach_says_what_is_in_reach():
    with pytest.raises(LimitExceeded, match=r"reach only ±0\.000"):
        plan(margin=1e-5)


def test_the_command_plans_with_and_without_a_holdout(cli, holdout):
    alone = cli("plan", "--margin", 0.05, "--value", 0.1, "--gates", 3, "--vault", 0.5)
    sealed = cli("plan", holdout.name, "--bits", 5000, "--format", "json")

    assert alone.output == f"{plan(margin=0.05, value=0.1, gates=3, vault=0.5)}\n"
    assert json.loads(sealed.output)["margin"] == holdout.plan().margin
    assert json.loads(sealed.output)["fits_budget"] is False
    assert cli("plan").exit_code == cli("plan", holdout.name, "--vault", 0).exit_code == 2


@pytest.mark.parametrize("metric", ["accuracy", "rmse"])
def test_a_holdouts_plan_is_free_and_follows_its_wear(seal, rng, service, metric):
    labels = rng.normal(size=9000) if metric == "rmse" else rng.integers(0, 2, 9000)
    sealed, noise = seal(labels), rng.normal(size=9000)
    holdout = Client(service.url, sealed.issue_token("analyst")).holdout(sealed.name)
    ratios = []
    for _ in range(5):
        errors = noise + rng.normal(0, 0.05, 9000)
        before = holdout.budget()
        planned = holdout.plan(metric=metric, value=1.0 if metric == "rmse" else 0.84)
        assert holdout.budget() == before

        issued = holdout.certify(
            labels + errors if metric == "rmse" else labels ^ (errors > 1), metric
        )
        assert planned.disclosed_bits == issued.disclosed_bits
        ratios.append(planned.margin / margin_of(issued))

    assert np.median(ratios) == pytest.approx(1, abs=0.4 if metric == "rmse" else 0.12)


def test_gates_wear_a_holdouts_plan_less_than_certificates_do(holdout):
    unused, gated = holdout.plan(), holdout.plan(gates=10)

    assert unused.margin < gated.margin < holdout.plan(certificates=11).margin
    assert unused.gain is None
    assert holdout.plan(gates=1).gain < gated.gain


def test_a_holdout_of_groups_is_planned_by_its_groups(seal, rng):
    labels, groups = rng.integers(0, 2, 9000), np.arange(9000) // 10
    holdout = seal(labels, groups=groups)
    planned = holdout.plan(value=0.3)

    issued = holdout.certify(labels ^ (rng.random(900) < 0.3)[groups])

    assert planned.margin == pytest.approx(margin_of(issued), rel=0.15)
