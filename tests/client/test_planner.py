import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from holdoutguard import Client, InvalidRequest, LimitExceeded, plan
from tests.support.helpers import with_error


@pytest.mark.parametrize(("rows", "bits"), [(1000, 0), (10_000, 30), (1_000_000, 800)])
def test_the_interval_solves_the_guarantees_equation(rows, bits):
    def excess(true):
        divergence = special.rel_entr(0.15, true) + special.rel_entr(0.85, 1 - true)
        return rows * divergence - bits * math.log(2) - math.log(4 / 0.05)

    planned, one_cell = plan(rows=rows, value=0.15, bits=bits), 0.25 / math.sqrt(rows)

    assert 0 <= planned.high - optimize.brentq(excess, 0.15, 0.99) <= one_cell
    assert 0 <= optimize.brentq(excess, 0.001, 0.15) - planned.low <= one_cell


@given(st.floats(0.02, 0.2), st.floats(0.01, 0.5), st.integers(0, 5000))
def test_the_rows_found_reach_the_margin_and_a_quarter_fewer_do_not(margin, value, queries):
    planned = plan(margin=margin, value=value, queries=queries)

    assert planned.margin <= margin
    assert plan(rows=planned.rows * 3 // 4, value=value, queries=queries).margin > margin


def test_the_planned_budget_covers_the_planned_search(seal, labels):
    planned = plan(rows=2000, value=0.2, queries=300, corrections=6)
    holdout, predictions = seal(labels, budget_bits=planned.needed_bits), with_error(labels, 0.2)

    holdout.start_run(noise=0).query_many([predictions] * 300, [0.9] * 6 + [0.2] * 294)
    certificate = holdout.certify(predictions)

    assert certificate.disclosed_bits == pytest.approx(planned.disclosed_bits, abs=1e-3)
    assert certificate.disclosed_bits <= planned.disclosed_bits
    assert (certificate.low, certificate.high) == pytest.approx((planned.low, planned.high), 1e-4)


@pytest.mark.parametrize("positives", [0.5, 0.02])
def test_it_knows_the_default_budget(seal, rng, positives):
    holdout = seal(rng.permutation(np.arange(2000) < positives * 2000))

    assert plan(rows=2000, positives=positives).budget_bits == holdout.budget().total


@pytest.mark.parametrize("metric", ["accuracy", "neg_log_loss", "brier", "rmse", "mae"])
def test_a_holdouts_plan_is_free_and_foretells_its_certificate(seal, rng, service, metric):
    labels = rng.integers(0, 2, 2000)
    sealed = seal(labels, task="regression" if metric in ("rmse", "mae") else None)
    holdout = Client(service.url, sealed.issue_token("analyst")).holdout(sealed.name)
    predictions = with_error(labels, 0.2) if metric == "accuracy" else 0.2 + 0.6 * labels
    first = holdout.certify(predictions, metric)

    planned = holdout.plan(metric=metric, value=first.value)

    second = holdout.certify(predictions, metric)
    assert (planned.low, planned.high) == pytest.approx((second.low, second.high))
    assert second.disclosed_bits == first.cost_bits
    assert planned.needed_bits == pytest.approx(holdout.budget().spent)


@pytest.mark.parametrize("metric", ["f1", "f1_macro", "balanced_accuracy", "roc_auc"])
def test_compound_metrics_are_foretold_to_a_step_of_their_rounding(seal, rng, metric):
    labels = rng.random(20_000) < 0.2
    scores = 2 * labels + rng.normal(size=20_000)
    predictions = scores if metric == "roc_auc" else scores > stats.norm.ppf(0.92)
    certificate = seal(labels).certify(predictions, metric)

    planned = plan(rows=20_000, metric=metric, value=certificate.value, positives=0.2)

    assert planned.high - planned.low == pytest.approx(certificate.high - certificate.low, rel=0.25)


@pytest.mark.parametrize("metric", ["error", "f1", "f1_macro", "roc_auc", "log_loss", "brier"])
@pytest.mark.parametrize("rows", [2, 1000])
def test_every_metric_has_a_plan_without_a_value(metric, rows):
    planned = plan(rows=rows, metric=metric, positives=0.01)

    assert planned.low <= planned.value <= planned.high


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either `margin`"),
        ({"margin": 0.1, "rows": 100}, "either `margin`"),
        ({"margin": math.nan}, "`margin` is nan"),
        ({"rows": 10.5}, "a whole number"),
        ({"rows": 100, "value": 15}, "from 0 to 1"),
        ({"rows": 100, "queries": 3, "corrections": 4}, "`corrections` is 4"),
        ({"rows": 100, "metric": "mse"}, "loss_cap"),
        ({"rows": 100, "metric": "r2", "loss_cap": 1}, "mse or rmse"),
        ({"rows": 100, "metric": "f1", "classes": 3}, "two classes"),
        ({"rows": 100, "metric": "f1", "positives": 0.9, "value": 0.3}, "guessing beats"),
        ({"rows": 100, "metric": "lift"}, "Choose from"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InvalidRequest, match=message):
        plan(**arguments)


def test_a_margin_out_of_reach_says_what_is_in_reach():
    with pytest.raises(LimitExceeded, match=r"reach only ±0\.000"):
        plan(margin=1e-5)


def test_the_command_plans_with_and_without_a_holdout(cli, holdout):
    alone = cli("plan", "--margin", 0.05, "--value", 0.1, "--queries", 200)
    sealed = cli("plan", holdout.name, "--bits", 1000, "--format", "json")

    assert alone.output == f"{plan(margin=0.05, value=0.1, queries=200)}\n"
    assert json.loads(sealed.output)["margin"] == holdout.plan(bits=1000).margin
    assert json.loads(sealed.output)["fits_budget"] is False
    assert cli("plan").exit_code == cli("plan", holdout.name, "--rows", 5).exit_code == 2
