"""Promotions through the client, against a real service. tests/core/vault has the rule's tests."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from holdoutguard import BudgetExhausted, Conflict, Forbidden, InvalidRequest, Metric
from holdoutguard.verification import verify
from tests.support.helpers import with_error


@pytest.fixture
def models(labels):
    """v1 is the worst and v4 the best."""
    return {f"v{at}": with_error(labels, rate) for at, rate in enumerate((0.4, 0.3, 0.2, 0.1), 1)}


@pytest.fixture
def challenge(holdout, models):
    def promote(model, baseline=None, **options):
        return holdout.promote(models[model], model=model, baseline=models.get(baseline), **options)

    return promote


@pytest.fixture
def scores(labels, rng):
    """Makes probabilities, which are better with more `signal`."""
    return lambda signal: 1 / (1 + np.exp(rng.normal(signal * (0.5 - labels))))


def test_the_first_champion_needs_no_baseline_and_tells_nothing_of_the_vault(holdout, challenge):
    assert holdout.champion() is None

    first = challenge("v2")

    champion = holdout.champion()
    assert (first.promoted, first.vault_cost_bits) == (True, 0)
    assert (champion.model, champion.digest, champion.since) == ("v2", first.digest, first.issued)


def test_with_no_champion_a_baseline_must_still_be_beaten(holdout, challenge):
    assert not challenge("v1", "v2")
    assert holdout.champion() is None
    assert challenge("v3", "v2")


@pytest.mark.parametrize("vault", [None, 0])
def test_only_a_better_model_replaces_the_champion(seal, labels, models, vault):
    holdout = seal(labels, vault=vault)
    holdout.promote(models["v2"], model="v2")

    worse, better = (
        holdout.promote(models[name], model=name, baseline=models["v2"]) for name in ("v1", "v3")
    )

    assert (worse.promoted, better.promoted, holdout.champion().model) == (False, True, "v3")
    assert str(better).startswith("v3 was promoted over v2, judged by error. It did better")
    assert list(holdout.promotions())[:2] == [better, worse]
    assert list(holdout.promotions(digest=worse.digest)) == [worse]
    assert holdout.certify(models["v3"]).number == 1
    assert not verify(holdout).problems


def test_the_baseline_must_be_the_champion_whatever_it_is_called(holdout, challenge):
    challenge("v3")
    spent = holdout.budget().spent

    with pytest.raises(InvalidRequest, match="Pass its predictions"):
        challenge("v4")
    with pytest.raises(Conflict, match="is 'v3', and the baseline is another model"):
        challenge("v2", "v1", baseline_model="v3")

    assert holdout.budget().spent == spent


def test_the_champion_is_recognised_when_its_last_digits_change(holdout, scores, rng):
    champion, better = scores(1), scores(3)
    holdout.promote(champion, "roc_auc", model="v1")
    similar = np.clip(champion + rng.normal(0, 0.005, len(champion)), 0, 1)

    assert holdout.promote(champion.round(4), "roc_auc", model="v1").repeated
    with pytest.raises(Conflict):
        holdout.promote(better, "roc_auc", baseline=similar)
    assert holdout.promote(better, "roc_auc", baseline=champion.round(4)).baseline_model == "v1"


def test_of_racing_jobs_one_replaces_the_champion(holdout, labels, models, challenge):
    challenge("v1")

    def race(job):
        try:
            better = with_error(labels, 0.1 + job / 100)
            return holdout.promote(better, model=f"job{job}", baseline=models["v1"]).model
        except Conflict:
            return None

    with ThreadPoolExecutor(6) as pool:
        winners = list(filter(None, pool.map(race, range(6))))

    assert winners == [holdout.champion().model]


def test_a_job_that_runs_again_gets_its_answer_free(holdout, challenge):
    challenge("v2")
    refused = challenge("v1", "v2")
    assert (challenge("v1", "v2"), challenge("v1", "v2").cost_bits) == (refused, 0)
    promoted, spent = challenge("v3", "v2"), holdout.budget().spent

    again = [challenge("v3", baseline) for baseline in ("v2", "v3", None)]

    assert again == [promoted] * 3
    assert (again[0].repeated, holdout.budget().spent) == (True, spent)


def test_an_old_job_that_runs_again_cannot_deploy_a_former_champion(challenge):
    challenge("v2"), challenge("v3", "v2"), challenge("v4", "v3")

    with pytest.raises(Conflict, match="is 'v4'"):
        challenge("v3", "v2")


def test_a_name_stays_with_its_model(holdout, models, challenge):
    challenge("v2")

    same = holdout.promote(models["v2"], model="again", baseline=models["v2"])
    assert (same.promoted, same.vault_cost_bits, "the same" in same.reason) == (False, 0, True)
    with pytest.raises(Conflict, match="its own name"):
        holdout.promote(models["v3"], model="v2", baseline=models["v2"])


def test_each_metric_has_its_champion(holdout, models, challenge, scores):
    challenge("v2", metric="accuracy")
    assert challenge("v3", "v2", metric="error")
    assert holdout.champion().model == holdout.champion("accuracy").model == "v3"

    holdout.promote(scores(1), "roc_auc", model="ranker")
    holdout.promote(scores(1), Metric("f1", threshold=0.3), model="cutter")

    asked = ("error", "roc_auc", "f1:threshold=0.3", "f1:threshold=0.3,pos_label=1")
    assert [holdout.champion(each).model for each in asked] == ["v3", "ranker", "cutter", "cutter"]
    assert holdout.champion("f1:threshold=0.3,pos_label=0") is holdout.champion("f1") is None
    with pytest.raises(InvalidRequest, match="Name the metric"):
        holdout.champion()
    with pytest.raises(InvalidRequest, match="cannot rank"):
        holdout.promote(scores(1), "bias")


def test_the_champion_has_its_own_latest_certificate(holdout, models, challenge):
    holdout.certify(models["v1"], model="v2")
    challenge("v2")
    assert holdout.champion().certificate is None

    own = holdout.certify(models["v2"], "accuracy")
    holdout.certify(models["v2"], "f1", model="v2")
    holdout.certify(models["v2"], model="v2", baseline=models["v1"])
    holdout.certify(models["v3"], model="v3")

    assert holdout.champion().certificate == own


def test_only_a_custodian_can_force_a_rollback(holdout, models, challenge, join):
    challenge("v3")

    with pytest.raises(Forbidden):
        join("ci").promote(models["v1"], force=True)
    assert "custodian" in challenge("v1", force=True).reason
    assert challenge("v2", "v1")
    assert not verify(holdout).problems


def test_a_slide_is_remembered_between_requests_and_kept_encrypted(holdout, labels, store):
    """Each step gains 9 search rows and loses 2 vault rows, net, out of 20."""
    search, vault = np.flatnonzero(holdout.search_mask()), np.flatnonzero(~holdout.search_mask())
    champion = labels.copy()
    champion[search[:90]] ^= 1
    champion[vault[:90]] ^= 1
    holdout.promote(champion)
    outcomes = []
    for step in range(5):
        challenger = champion.copy()
        challenger[search[9 * step : 9 * step + 9]] ^= 1
        challenger[vault[9 * step : 9 * step + 9]] ^= 1
        challenger[vault[100 + 11 * step : 111 + 11 * step]] ^= 1
        outcomes.append(holdout.promote(challenger, baseline=champion).promoted)
        champion = challenger if outcomes[-1] else champion

    assert outcomes == [True, True, True, False, False]
    [stored] = json.loads(
        store.hget(f"holdoutguard:{{{holdout.id}}}:account", "champions")
    ).values()
    assert len(bytes.fromhex(stored["lag"])) == 12 + 16 + 16  # a nonce, two numbers and a tag
    assert {tuple(each.details["disclosed"]) for each in holdout.audit(kind="promotion")} == {
        ("ground", "promoted")
    }


def test_it_is_refused_unless_its_dearest_outcome_is_affordable(challenge, models, join):
    challenge("v2")

    with pytest.raises(BudgetExhausted, match="vault"):
        join("ci", vault_allowance_bits=1).promote(models["v3"], baseline=models["v2"])


@pytest.mark.parametrize("sealed", [False, True])
def test_a_segment_that_is_clearly_worse_objects(seal, labels, sealed):
    rows = np.arange(len(labels))
    regions = np.where(rows >= 1800, "north", np.where(rows % 2, "east", "west"))
    holdout = seal(labels, attributes={"region": regions})
    champion, fair = with_error(labels, 0.3), with_error(labels, 0.1)
    unfair, by = fair ^ (rows >= 1940), "region" if sealed else regions
    holdout.promote(champion)

    refused = holdout.promote(unfair, baseline=champion, by=by)

    assert (refused.promoted, "segment" in refused.reason) == (False, True)
    assert "north" not in repr([each.details for each in holdout.audit(kind="promotion")])
    assert holdout.promote(unfair, baseline=champion)
    holdout.promote(champion, force=True)
    assert holdout.promote(fair, baseline=champion, by=by)
    assert not verify(holdout).problems


def test_a_report_certifies_the_champion_too(holdout, models, challenge):
    challenge("v2")

    card = holdout.report(models["v2"], ["f1", "error"], by=np.arange(holdout.rows) % 2)

    assert holdout.champion().certificate == card["error"]


@pytest.mark.parametrize("name", ["v2", None])
def test_after_a_refresh_the_champion_is_named_once(seal, labels, models, name):
    ids = np.arange(len(labels)) * 7919
    holdout = seal(labels[:1500], ids=ids[:1500])
    first = holdout.promote(models["v2"][:1500], model=name)
    holdout, name = holdout.refresh(labels, ids=ids), name or first.id

    with pytest.raises(Conflict, match=f"baseline_model='{name}'"):
        holdout.promote(models["v3"], baseline=models["v2"])
    assert not holdout.promote(models["v1"], baseline=models["v2"], baseline_model=name)
    with pytest.raises(Conflict, match="another model"):
        holdout.promote(models["v3"], baseline=models["v1"], baseline_model=name)

    assert holdout.champion().promotion == first.id
    assert holdout.promote(models["v3"], baseline=models["v2"]).edition == 2
    assert not verify(holdout).problems


def test_a_job_that_runs_again_does_not_undo_a_rollback(holdout, labels):
    old, new = with_error(labels, 0.3), with_error(labels, 0.1)
    holdout.promote(old, model="old")
    assert holdout.promote(new, baseline=old, model="new")
    holdout.promote(old, model="old", force=True)

    with pytest.raises(Conflict, match="was then rolled back"):
        holdout.promote(new, baseline=old, model="new")

    assert holdout.champion().model == "old"
    assert holdout.promote(new, model="new", force=True)


def test_predictions_keep_the_name_that_they_last_had(holdout, labels):
    predictions = with_error(labels, 0.2)
    holdout.promote(predictions, model="v2")

    answers = holdout.gate(predictions, limit=0.5), holdout.certify(predictions)

    assert [each.model for each in answers] == ["v2", "v2"]
    assert [each.kind for each in holdout.audit(model="v2")] == ["promotion", "gate", "certificate"]
