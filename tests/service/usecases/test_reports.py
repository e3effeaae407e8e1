"""Reports and closings, against a real service."""

import copy
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as reference

from holdoutguard import (
    BudgetExhausted,
    Forbidden,
    HoldoutRetired,
    InvalidRequest,
    LimitExceeded,
    Metric,
)
from holdoutguard.verification import verify
from holdoutguard_core import limits
from holdoutguard_core.log.entries.base import Discrepancy, History
from holdoutguard_core.log.entries.vault import Closing, Report, levels_price
from holdoutguard_core.pricing.codes import to_bits

ROWS = 4000
SKLEARN = {
    "roc_auc": reference.roc_auc_score,
    "brier": reference.brier_score_loss,
    "accuracy": lambda labels, scores: reference.accuracy_score(labels, scores > 0.5),
    "f1": lambda labels, scores: reference.f1_score(labels, scores > 0.5),
}


@pytest.fixture
def scores(rng):
    return rng.beta(0.6, 0.9, ROWS)


@pytest.fixture
def regions(rng):
    return rng.choice(["north", "south", "isle"], ROWS, p=[0.6, 0.395, 0.005])


@pytest.fixture
def labels(rng, scores, regions):
    """The scores are right in the north, and say nothing elsewhere."""
    return (rng.random(ROWS) < np.where(regions == "north", scores, 0.4)).astype(int)


def assert_verifies(holdout):
    assert not verify(holdout).problems


def assert_holds(certificate, value):
    assert certificate.low < value < certificate.high
    assert abs(certificate.value - value) < (certificate.high - certificate.low) / 3


def test_one_set_of_scores_serves_mixed_metrics_in_each_segment(holdout, labels, scores, regions):
    card = holdout.report(scores, list(SKLEARN), by=regions, model="v42")

    vault = ~holdout.search_mask()
    for metric, score in SKLEARN.items():
        assert_holds(card[metric], score(labels[vault], scores[vault]))
        for region in ("north", "south"):
            rows = vault & (regions == region)
            assert_holds(card[metric, region], score(labels[rows], scores[rows]))
    assert card["roc_auc", "south"].high < card["roc_auc", "north"].low
    assert card.segments == ["isle", "north", "south"]
    with pytest.raises(KeyError, match="too few rows"):
        card["brier", "isle"]
    assert card.details["questions"] == 12
    assert {(each.number, each.disclosed_bits, each.model) for each in card} == {(1, 0, "v42")}
    assert holdout.budget().spent == pytest.approx(card.cost_bits)
    assert card["accuracy"].digest == holdout.digest(scores > 0.5)
    assert_verifies(holdout)


def test_a_repeat_is_free_and_each_certificate_can_be_looked_up(holdout, scores, regions):
    card = holdout.report(scores, ["roc_auc", "brier"], by=regions)

    again = holdout.report(scores.tolist(), ["roc_auc", "brier"], by=pd.Series(regions))

    assert (again.id, again.repeated, again.cost_bits) == (card.id, True, 0)
    assert list(again) == list(card)
    assert holdout.budget().spent == pytest.approx(card.cost_bits)
    assert all(holdout.certificate(each.id) == each for each in card)
    assert_verifies(holdout)


def test_only_what_no_report_has_answered_is_paid_for(holdout, scores, regions):
    first = holdout.report(scores, ["roc_auc", "brier"], by=regions)

    fewer = holdout.report(scores, "brier")
    more = holdout.report(scores, ["brier", "f1"], by=regions)
    otherwise = holdout.report(scores, "brier", by=regions[::-1])

    assert (fewer.cost_bits, list(fewer)) == (0, [first["brier"]])
    assert more["brier", "north"].id == first["brier", "north"].id
    assert [each.repeated for each in more] == [True] * 3 + [False] * 3
    assert more.details["questions"] == 3
    assert [each.repeated for each in otherwise] == [True, False, False]
    assert holdout.certify(scores[::-1], "roc_auc").number == 4
    assert_verifies(holdout)


def test_two_hundred_intervals_hold_together(seal, rng):
    """With a certificate's whole risk for each, about nine in ten of these would have a miss."""
    cuts, misses = np.arange(1, 9) / 9, 0
    metrics = [Metric("error", threshold=cut) for cut in cuts]
    truths = dict(zip(cuts, cuts**2 / 2 + (1 - cuts) ** 2 / 2, strict=True))
    for _ in range(4):
        scores = rng.random(24_000)
        holdout = seal(rng.random(len(scores)) < scores, budget_bits=10_000)
        card = holdout.report(scores, metrics, by=np.arange(len(scores)) % 24)
        assert len(card.certificates) == 200
        misses += any(
            not each.low <= truths[each.parameters["threshold"]] <= each.high for each in card
        )

    assert misses <= 1  # at the 2.5% that a first report may risk, more has a chance of 0.4%


def test_with_a_baseline_it_reports_gains(holdout, labels, scores, regions):
    card = holdout.report(scores, ["brier", "accuracy"], baseline=np.full(ROWS, 0.4), by=regions)

    assert card["brier", "south"].high < 0 < card["brier", "north"].low
    assert card["accuracy", "north"].low > 0
    assert "gain in brier" in repr(card)
    assert_verifies(holdout)


def test_bias_by_the_score_is_a_calibration_table(seal, rng):
    scores = rng.random(20_000)
    holdout = seal(rng.random(len(scores)) < scores**2)

    card = holdout.report(scores, "bias", by=scores)

    assert card.segments == ["< 0.2", "[0.2, 0.4)", "[0.4, 0.6)", "[0.6, 0.8)", ">= 0.8"]
    assert_holds(card["bias", "[0.4, 0.6)"], 0.5 - 0.2533)


def test_two_names_for_one_loss_agree(holdout, scores):
    card = holdout.report(scores, ["error", "accuracy", "roc_auc", "error"])

    assert card["error"].value == pytest.approx(1 - card["accuracy"].value)
    assert len(card.certificates) == 3
    assert_verifies(holdout)


@pytest.mark.parametrize("leader", ["roc_auc", "brier"])
def test_a_lone_column_is_the_positive_class_s_for_every_metric(seal, labels, scores, leader):
    holdout = seal(np.where(labels, "churn", "stay"))

    card = holdout.report(scores, [leader, "accuracy", Metric("f1", "churn"), "roc_auc"])

    vault = ~holdout.search_mask()
    for metric in (leader, "accuracy", "f1", "roc_auc"):
        assert_holds(card[metric], SKLEARN[metric](labels[vault], scores[vault]))


def test_beyond_two_classes_the_likeliest_is_predicted(seal, rng):
    chances = rng.dirichlet([0.4] * 3, ROWS)
    labels = (rng.random((ROWS, 1)) > chances.cumsum(axis=1)).sum(axis=1)

    card = seal(labels).report(chances, ["accuracy", "log_loss"])

    assert_holds(card["accuracy"], chances.max(axis=1).mean())


def test_rows_and_segments_are_matched_by_id(seal, http, labels, scores, regions, rng):
    holdout, order = seal(labels, ids=np.arange(ROWS) + 500), rng.permutation(ROWS)
    card = holdout.report(scores, ["roc_auc", "f1"], by=regions)
    table = pd.DataFrame({"score": scores, "region": regions}, np.arange(ROWS) + 500).iloc[order]
    body = {
        "predictions": table["score"].tolist(),
        "by": table["region"].tolist(),
        "ids": table.index.tolist(),
        "metrics": ["roc_auc", "f1"],
    }

    assert holdout.report(table["score"], ["roc_auc", "f1"], by=table["region"]).id == card.id
    assert http("POST", f"/v1/holdouts/{holdout.name}/reports", body).json()["id"] == card.id


def test_a_sealed_attribute_s_levels_are_the_search_rows_and_are_paid_for(
    seal, labels, scores, regions
):
    holdout = seal(labels, attributes={"region": regions})

    card = holdout.report(scores, "roc_auc", by="region")

    assert card.segments == ["north", "south"]
    assert "isle" not in str(card.details)
    assert card["roc_auc", "south"].high < card["roc_auc", "north"].low
    naming = card.cost_bits - sum(each.cost_bits for each in card)
    assert naming == pytest.approx(to_bits(levels_price(card.segments)))
    assert naming > 50
    assert holdout.budget().vault_bits == pytest.approx(sum(each.vault_cost_bits for each in card))
    assert holdout.report(scores, "roc_auc", by="region").cost_bits == 0
    later = holdout.report(scores**2, "brier", by="region")
    assert later.cost_bits == pytest.approx(sum(each.cost_bits for each in later))
    assert_verifies(holdout)


def test_levels_that_cannot_be_paid_for_are_withheld(seal, labels, scores, regions):
    holdout = seal(labels, attributes={"region": regions}, budget_bits=100)

    card = holdout.report(scores, "roc_auc", by="region")

    assert not card.is_complete
    assert "north" not in str(card.details)
    assert card.cost_bits == pytest.approx(card["roc_auc"].cost_bits + 1)
    assert "segments of 'region'" in repr(card)
    assert_verifies(holdout)


def test_an_attribute_without_a_common_level_says_so(seal, labels, scores):
    holdout = seal(labels, attributes={"name": [f"n{row}" for row in range(ROWS)]})

    assert "No value of `by` has enough rows" in repr(holdout.report(scores, "brier", by="name"))


def test_the_code_for_levels_sums_to_at_most_one():
    def chance(names):
        return 2 ** -to_bits(levels_price(names))

    name = chance([""]) / chance([])
    letters = sum(chance([chr(code)]) / chance([""]) for code in range(128))
    letters += 128 * math.sqrt(chance(["é"]) / chance([""]))

    assert chance(None) + chance([]) / (1 - name / (1 - letters)) <= 1


def test_a_small_budget_answers_what_it_can_and_says_what_it_left(seal, labels, scores, regions):
    holdout = seal(labels, budget_bits=150)

    card = holdout.report(scores, list(SKLEARN), by=regions)

    assert all(card[metric].value for metric in SKLEARN)
    assert len(card.certificates) + len(card.details["unanswered"]) == 12
    assert not card.is_complete
    assert "not answered" in repr(card)
    assert 110 < holdout.budget().spent <= 150
    assert holdout.report(scores, list(SKLEARN), by=regions).repeated
    with pytest.raises(BudgetExhausted):
        holdout.report(scores[::-1], "roc_auc")
    holdout.set_budget(1000)
    finished = holdout.report(scores, list(SKLEARN), by=regions)
    assert finished.is_complete
    assert finished.details["questions"] == len(card.details["unanswered"])
    assert_verifies(holdout)


def test_a_vault_allowance_is_never_exceeded(holdout, join, scores, regions):
    card = join("team", vault_allowance_bits=25).report(scores, list(SKLEARN), by=regions)

    assert not card.is_complete
    assert 10 < holdout.budget().vault_bits <= 25


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"by": np.arange(ROWS).astype(str)}, LimitExceeded, "Too many segments"),
        ({"by": np.arange(ROWS) % 24, "metrics": [f"f1:top=0.{k}" for k in range(1, 10)]},
         LimitExceeded, "Too many questions: 225"),
        ({"by": "region"}, InvalidRequest, "No attribute 'region'"),
        ({"by": [1, "1"] * (ROWS // 2)}, InvalidRequest, "read alike"),
        ({"by": [1, 2]}, InvalidRequest, "2 rows"),
        ({"metrics": ["f1:threshold=0.2", "accuracy"]}, InvalidRequest, "accuracy:threshold=0.5"),
        ({"metrics": ["f1:pos_label=0", "recall:pos_label=1"]}, InvalidRequest, "different pos"),
        ({"predictions": np.linspace(-3, 3, ROWS)}, InvalidRequest, "accuracy:threshold=0"),
    ],
)  # fmt: skip
def test_bad_requests_name_a_remedy_and_cost_nothing(holdout, scores, change, error, message):
    with pytest.raises(error, match=message):
        holdout.report(**{"predictions": scores, "metrics": ["roc_auc", "accuracy"]} | change)

    assert holdout.budget().spent == 0


def test_verify_counts_the_questions_and_checks_what_was_named(seal, labels, scores, regions):
    holdout = seal(labels, attributes={"region": regions})
    honest = holdout.report(scores, ["roc_auc", "brier"], by="region").details

    def price(**changes):
        return Report(copy.deepcopy(honest) | changes).price(History(holdout.description))

    assert to_bits(price()) == honest["cost_bits"]
    with pytest.raises(Discrepancy, match="lists 6 questions"):
        price(questions=2)
    with pytest.raises(Discrepancy, match="should be"):
        price(questions=8, unanswered=[{"segment": None}] * 2)
    with pytest.raises(Discrepancy, match="not paid for"):
        price(levels=["north"])


@pytest.mark.parametrize("metric", list(SKLEARN))
def test_closing_an_unused_holdout_scores_all_its_rows(holdout, labels, scores, metric):
    given = scores if metric in ("roc_auc", "brier") else scores > 0.5

    finals = holdout.close({"v42": given}, metric)

    assert finals.all_rows
    assert finals["v42"].value == pytest.approx(SKLEARN[metric](labels, scores), abs=1.5 / ROWS)
    assert_verifies(holdout)


def test_closing_scores_the_vault_of_a_used_holdout_and_ends_it(holdout, labels, scores, join):
    earlier, vault = holdout.certify(scores, "brier"), ~holdout.search_mask()
    models = {"flat": np.full(ROWS, 0.5), "soft": 0.2 + scores / 2, "raw": scores}
    with pytest.raises(Forbidden):
        join("ann").close(models, "brier")
    with pytest.raises(InvalidRequest, match="model 'short'"):
        holdout.close(models | {"short": scores[1:]}, "brier")

    finals = holdout.close(models, "brier", idempotency_key="once")

    exact = {name: np.mean((each - labels)[vault] ** 2) for name, each in models.items()}
    assert list(finals) == sorted(exact, key=exact.get)
    assert {name: each.value for name, each in finals.items()} == pytest.approx(exact, abs=3e-4)
    assert not finals.all_rows
    assert holdout.close(models, "brier", idempotency_key="once").id == finals.id
    with pytest.raises(HoldoutRetired):
        holdout.close(models, "brier")
    with pytest.raises(HoldoutRetired):
        holdout.report(scores, "brier")
    assert holdout.certificate(earlier.id) == earlier
    assert holdout.certificate(finals["raw"].id) == finals["raw"]
    assert_verifies(holdout)
    forged = Closing(finals.details | {"all_rows": True})
    with pytest.raises(Discrepancy, match="had been used"):
        forged.price(History(holdout.description, spent=1))


def test_final_error_rates_have_exact_binomial_intervals_that_share_all_the_risk(holdout, labels):
    finals = holdout.close({str(wrong): labels ^ (np.arange(ROWS) < wrong) for wrong in (90, 700)})

    for wrong, found in finals.items():
        exact = stats.binomtest(int(wrong), ROWS).proportion_ci(1 - 0.05 / 2)
        assert (found.low, found.high) == pytest.approx(exact, rel=2e-3)


def test_closing_joins_the_weights_and_groups_of_both_parts(seal, labels, scores, rng):
    weights = rng.uniform(0.5, 1.5, ROWS)
    holdout = seal(labels, weights=weights, groups=np.arange(ROWS) // 2)

    finals = holdout.close({"v42": scores}, "brier")

    assert finals.all_rows
    exact = reference.brier_score_loss(labels, scores, sample_weight=weights)
    assert finals["v42"].value == pytest.approx(exact, abs=2e-4)


def test_an_exhausted_budget_does_not_stop_a_closing(holdout, scores):
    holdout.certify(scores, "roc_auc")
    holdout.set_budget(holdout.budget().spent)

    finals = holdout.close({"a": scores, "b": scores**2}, "brier")

    assert all(math.isfinite(each.value) for each in finals.values())
    assert holdout.budget().total == holdout.budget().spent == finals.details["after"]
    assert_verifies(holdout)


def test_a_segment_without_weight_has_no_value_and_pays_for_that_once(seal, labels, scores, rng):
    halves = rng.choice(["counted", "ignored"], ROWS)
    holdout = seal(labels, weights=1.0 * (halves == "counted"))

    card, again = (holdout.report(scores, ["brier", "accuracy"], by=halves) for _ in range(2))

    for metric in ("brier", "accuracy"):
        empty = card[metric, "ignored"]
        assert math.isnan(empty.value)
        assert (empty.low, empty.high) == (0, 1)
        assert empty.vault_cost_bits > 5
        assert "no weight in the vault" in str(empty)
        assert not math.isnan(card[metric, "counted"].value)
    assert again.cost_bits == 0
    assert_verifies(holdout)


def test_the_list_of_certificates_has_each_of_a_report_once(holdout, scores, regions, monkeypatch):
    alone = holdout.certify(scores, "log_loss")
    first = holdout.report(scores, "brier", by=regions)
    second = holdout.report(scores, ["brier", "roc_auc"])
    final = holdout.close({"same": scores, "other": 1 - scores}, "brier")
    newest_first = [final["same"], final["other"], second["roc_auc"], *first, alone]

    assert list(holdout.certificates()) == newest_first
    newest_first.remove(final["other"])
    assert list(holdout.certificates(digest=alone.digest)) == newest_first
    monkeypatch.setattr(limits, "PAGE_ENTRIES", 1)
    assert list(holdout.certificates(digest=alone.digest)) == newest_first


def test_a_score_that_a_report_gave_is_certified_again_for_free(seal, rng):
    labels = rng.integers(0, 2, 4000)
    holdout, scores = seal(labels), (0.3 * labels + 0.7 * rng.random(4000))
    reported = holdout.report(scores, ["roc_auc", "brier"], by=rng.integers(0, 2, 4000))["brier"]
    spent = holdout.budget().spent

    again = holdout.certify(scores, "brier")

    assert (again.id, again.segment, again.repeated) == (reported.id, None, True)
    assert (again.low, again.high, holdout.budget().spent) == (reported.low, reported.high, spent)
    assert not holdout.certify(scores, "log_loss").repeated
    assert not holdout.certify(scores, "brier", baseline=np.full(4000, 0.5)).repeated
