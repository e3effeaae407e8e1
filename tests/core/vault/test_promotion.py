"""The rule of `promote`, and its prices."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.vault import promotion
from holdoutguard_core.vault.promotion import Decision, Lag
from holdoutguard_core.vault.terms import Memory
from tests.support.promotions import LocalContest
from tests.support.vault import RANKING_METRICS, NormalBound, terms_for

TERMS = terms_for("error", 900, paired=True)
SEARCH_ERROR = math.sqrt(2)  # half as many rows as the vault


def decide(search_z, vault_z, lag=None, segments=()):
    vault, search = NormalBound(-vault_z, 1.0), NormalBound(-search_z * SEARCH_ERROR, 1.0)
    in_segments = [NormalBound(-z, 1.0) for z in segments]
    return promotion.decide(TERMS, vault, search, lag or Lag(), in_segments)


@pytest.mark.parametrize(
    ("search_z", "vault_z", "promoted"),
    [
        (0.3, -1.4, True),
        (0.2, 3.9, False),
        (9.0, -1.6, False),
        (0.0, 4.1, True),
        (0.0, 0.0, False),
        (-5.0, 0.3, True),
        (-9.0, 0.2, False),
        (-4.0, 1.0, False),
        (1.0, math.nan, False),
    ],
)
def test_the_search_rows_propose_and_the_vault_objects_or_insists(search_z, vault_z, promoted):
    assert decide(search_z, vault_z)[0].promoted == promoted


def test_a_champion_that_trails_a_past_one_leaves_less_room_until_that_is_made_up():
    _, lag = decide(1, -1)

    assert not decide(1, -1, lag)[0].promoted
    assert decide(1, -0.4, lag)[0].promoted
    assert decide(1, 1.5, lag)[1] == Lag()


def test_a_gain_on_the_vault_is_never_refused_for_an_old_loss():
    assert decide(1, 0.1, Lag(loss=14, error=10))[0].promoted


def test_an_old_loss_does_not_excuse_a_clear_new_one():
    assert not decide(1, -2, Lag(loss=1, error=10))[0].promoted


def test_more_segments_need_more_evidence_against_any_one():
    assert not decide(5, 5, segments=[-2.5, 3])[0].promoted
    assert decide(5, 5, segments=[-2.5] + [3] * 19)[0].promoted
    assert not decide(0, 5, segments=[-3.5] + [3] * 19)[0].promoted


@pytest.mark.parametrize("vault", [2 / 3, 0])
@pytest.mark.parametrize(
    "memory",
    [Memory(), Memory(gates=300, passes=9, trust=0.95), Memory(gates=5, passes=5, trust=0.05)],
)
def test_the_decisions_probabilities_sum_to_one(vault, memory):
    terms = terms_for("error", 900, vault, paired=True, memory=memory)
    compared = [each for each in promotion.choices(terms) if each.ground != "identical"]

    assert sum(2 ** -to_bits(each.charge(terms).cost) for each in compared) <= 1
    for _, same_hint in itertools.groupby(compared, lambda each: each.ground):
        assert 0.999 < sum(2 ** -to_bits(each.charge(terms).vault_cost) for each in same_hint) <= 1


@pytest.mark.parametrize(
    ("paired", "decision"),
    [
        (True, ("first", True)),
        (True, ("identical", True)),
        (True, ("all rows", True)),
        (False, ("favoured", True)),
    ],
)
def test_a_decision_that_is_not_on_the_list_has_no_price(paired, decision):
    with pytest.raises(ValueError, match="not on the list"):
        Decision(*decision).charge(replace(TERMS, paired=paired))


def test_a_row_of_slightly_worse_models_cannot_wear_the_champion_down(rng):
    labels = rng.integers(0, 2, 3000)
    contest = LocalContest(labels, 2, rng)
    champion = labels.astype(bool) ^ (rng.random(3000) < np.where(contest.mask, 0.5, 0.1))
    for _ in range(60):
        is_wrong = champion != labels
        search = is_wrong & (rng.random(3000) < 0.03)
        vault = rng.random(3000) < np.where(is_wrong, 0.1, 0.016)
        challenger = champion ^ np.where(contest.mask, search, vault)
        champion = challenger if contest.promote(challenger, champion) else champion

    assert np.mean((champion != labels)[~contest.mask]) < 0.118


def test_one_disastrous_row_in_the_vault_is_an_objection(rng):
    targets = rng.normal(size=1500)
    contest = LocalContest(targets, 0, rng)
    champion, challenger = (targets + rng.normal(0, spread, 1500) for spread in (1.0, 0.7))
    broken = challenger.copy()
    broken[np.argmin(contest.mask)] = 1e4

    assert not contest.promote(broken, champion, "mse")
    assert contest.promote(challenger, champion, "mse")


@pytest.mark.parametrize("metric", RANKING_METRICS, ids=str)
def test_in_every_metric_the_better_model_wins_and_an_equal_one_does_not(metric, rng):
    is_regression = metric.task == "regression"
    labels = rng.uniform(1, 2, 1500) if is_regression else rng.integers(0, 2, 1500)
    contest = LocalContest(labels, 0 if is_regression else 2, rng)

    def model(noise):
        values = labels + rng.normal(0, noise, 1500)
        if is_regression:
            return np.abs(values)
        return values > 0.5 if metric.takes == "labels" else 1 / (1 + np.exp(2 - 4 * values))

    good, poor = model(0.3), model(0.8)

    pairs = [(poor, good), (good, good), (good, poor)]
    assert [contest.promote(*pair, metric) for pair in pairs] == [False, False, True]
