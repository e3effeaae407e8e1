"""The status and the verdict."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from holdoutguard import Client
from holdoutguard_core.description import Description
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger.log import Log
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import Part, index, key
from holdoutguard_service.usecases.standing.past import past_of
from tests.support.helpers import with_error


def margin_of(certificate):
    return max(certificate.high - certificate.value, certificate.value - certificate.low)


def search_until(holdout, labels, done):
    run, budgets = holdout.start_run(), [holdout.budget()]
    while not done(budgets[-1]):
        run.query(with_error(labels, 0.2), 0.9 if len(budgets) % 2 else 0.2)
        budgets.append(holdout.budget())
    return budgets


def test_searches_use_up_the_budget_but_never_widen_the_margin(seal, labels):
    holdout = seal(labels, budget_bits=300)

    budgets = search_until(holdout, labels, lambda budget: budget.status == "exhausted")

    assert list(dict.fromkeys(each.status for each in budgets)) == ["fresh", "worn", "exhausted"]
    assert len({each.margin for each in budgets}) == 1
    assert "only a last certificate. Certify the best model" in budgets[-1].verdict
    assert margin_of(holdout.certify(labels)) <= budgets[-1].margin


def test_without_a_vault_searches_widen_the_margin(seal, labels):
    budgets = search_until(seal(labels, vault=0), labels, lambda budget: budget.spent > 30)

    assert budgets[-1].margin > 2 * budgets[0].margin
    assert "searches' bits widen intervals too" in budgets[-1].spending


def test_raising_a_budget_makes_a_worn_holdout_look_no_better(seal, labels):
    holdout = seal(labels, budget_bits=200)
    search_until(holdout, labels, lambda budget: budget.status == "exhausted")
    before = holdout._request("GET", "/budget")

    after = holdout._request("PUT", "/budget", {"total": 100_000})

    assert after["status"] == "worn"
    assert after["wear"] == before["wear"]


@pytest.mark.parametrize("error", [0.02, 0.3, 0.5])
def test_no_first_certificate_is_wider_than_the_worst_case(holdout, labels, error):
    budget = holdout.budget()

    assert f"first certificate would be within ±{budget.margin:.2g} in error" in budget.verdict
    assert margin_of(holdout.certify(with_error(labels, error))) <= 1.01 * budget.margin


def test_a_regression_is_told_its_margin_as_a_share_of_the_loss(seal, rng):
    targets = 1000 * rng.normal(size=9000)
    holdout = seal(targets)
    budget = holdout.budget()
    percent = float(budget.verdict.partition("±")[2].partition("% of a model's mae")[0])

    certificate = holdout.certify(targets + 300 * rng.normal(size=9000), "mae")

    assert 0.5 < 100 * margin_of(certificate) / certificate.value / percent < 2
    assert margin_of(certificate) < budget.margin


def test_the_margin_is_in_the_metric_certified_and_a_wide_one_is_not_fresh(seal, rng):
    labels = rng.permutation(np.arange(3000) < 45).astype(int)
    holdout = seal(labels)
    assert "a class is rare" in holdout.budget().verdict

    first = holdout.certify(labels + 0.7 * rng.normal(size=3000), "roc_auc")
    budget = holdout.budget()

    assert (budget.status, budget.margin_metric) == ("worn", "roc_auc")
    assert margin_of(first) < budget.margin < 3 * margin_of(first)
    assert f"about ±{budget.margin:.2g} in roc_auc, too wide" in budget.verdict


def test_a_gain_and_gates_are_named(holdout, labels):
    better, worse = with_error(labels, 0.1), with_error(labels, 0.12)
    holdout.certify(better, baseline=worse)
    before = holdout.budget()
    holdout.gate(better, limit=0.1)
    after = holdout.budget()

    assert after.verdict.startswith("Its 1 certificate holds, with 95% confidence")
    assert "for a gain in error" in after.verdict
    assert after.margin > before.margin


def test_gates_are_counted_by_whether_they_passed(holdout, labels):
    model = with_error(labels, 0.2)
    for limit in (0.01, 0.02, 0.03):
        holdout.gate(model, limit=limit)
    assert "no certificate yet. Its 3 gates did not pass." in holdout.budget().verdict

    holdout.gate(model, limit=0.5)

    assert "Of its 4 gates, 1 passed and 3 did not pass." in holdout.budget().verdict
    assert (holdout.budget().gates, holdout.budget().gates_passed) == (4, 1)


def test_a_spent_or_retired_holdout_forecasts_nothing(used):
    spent = used.set_budget(used.budget().spent)
    used.retire()

    for budget, status in ((spent, "exhausted"), (used.budget(), "retired")):
        assert (budget.status, budget.margin, budget.margin_metric) == (status, None, None)
        assert budget.verdict.startswith("Its 1 certificate holds")
        assert "±" not in str(budget)


def test_an_analyst_is_told_of_its_own_allowance(used, join, labels):
    analyst = join("cleo", allowance_bits=60)
    search_until(analyst, labels, lambda budget: "Your token" in budget.verdict)

    budget = analyst.budget()
    [own] = [each.spent for each in used.totals() if each.name == "cleo"]

    assert (budget.allowance, budget.allowance_remaining) == (60, pytest.approx(60 - own))
    assert "Your token covers no new search" in budget.verdict
    assert budget.spending.startswith(f"Your token has {round(60 - own, 1):g} of its 60 bits left.")
    assert used.budget().allowance is None


def test_a_table_has_a_verdict_too(service, noise_table):
    analyst = Client(service.url, noise_table.issue_token("ana", allowance_alpha=0.05))
    analyst.sealed(noise_table.name).infer("a")

    assert "at most 5% of all its discoveries are false" in noise_table.budget().verdict
    assert "allowance is used up" in analyst.sealed(noise_table.name).budget().verdict
    assert "covers no new analysis" in noise_table.set_budget(0.05).verdict


@pytest.mark.parametrize(
    ("sealed", "later", "notice", "doubtful"),
    [
        ({"overridden": ["order"]}, None, "although the order of its rows", True),
        ({}, ("upgrade", {"doubts": ["It was sealed twice."]}), "sealed twice", True),
        ({"facts": {}}, ("restore", {"frozen": False}), "with nothing counted as lost", False),
    ],
)
def test_notices_that_only_the_log_holds_are_found(
    service, store, name, sealed, later, notice, doubtful
):
    for number, (kind, details) in enumerate(filter(None, [("seal", sealed), later]), 1):
        fields = dict.fromkeys(("kind", "token", "token_id", "run"), kind)
        fields |= dict.fromkeys(("cost", "answers", "spent", "total"), 0)
        store.xadd(key(name, Part.LOG), fields | {"details": json.dumps(details)}, id=f"1-{number}")
        store.xadd(key(name, index(f"kind:{kind}")), {"": ""}, id=f"1-{number}")

    with socket_url(service.state_dir) as url:
        stored = SimpleNamespace(backend=Backend(url), log=Log(Backend(url)))
        account = SimpleNamespace(losses=0, notices=[], retired=False)
        past = past_of(stored, Description(name, name, "classification"), account)
    store.delete(*store.keys(key(name, "*")))

    [note] = past.notices
    assert (notice in note, past.doubtful) == (True, doubtful)
