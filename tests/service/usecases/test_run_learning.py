"""What runs learn from their own answers: a shift, the best so far, and cheaper prices."""

import time

import numpy as np
import pytest

from holdoutguard import BudgetExhausted, Conflict, InvalidRequest, Metric, NotFound, Unavailable
from holdoutguard_core import limits
from holdoutguard_core.description import Description
from holdoutguard_core.errors import LimitExceeded
from holdoutguard_core.log.entries import KINDS
from holdoutguard_core.log.entries.base import Discrepancy, History
from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_service.store.redis.keys import Part, key
from holdoutguard_service.usecases.upgrade.migration import carry_on
from tests.support.helpers import with_error


@pytest.fixture
def large(seal, rng):
    """A holdout of 10,000 rows, and the labels of its search rows."""
    labels = rng.integers(0, 2, 10_000)
    holdout = seal(labels, vault=2 / 3)
    return holdout, labels[holdout.search_mask()]


@pytest.fixture
def verifies(cli):
    def check(holdout):
        result = cli("verify", holdout.name)
        assert result.exit_code == 0, result.output

    return check


@pytest.mark.parametrize(("metric", "sign"), [("error", 1), ("accuracy", -1)])
def test_a_thousand_estimates_off_by_the_same_cost_under_100_bits(
    large, rng, verifies, metric, sign
):
    holdout, labels = large
    run, errors = holdout.start_run(metric=metric, noise=0), rng.uniform(0.1, 0.2, 1000)
    batch = labels ^ (rng.random((1000, len(labels))) < errors[:, None] + 0.07)
    estimates = run.metric.from_loss(errors)

    answers = run.query_many(batch, estimates)

    assert holdout.budget().spent < 100
    assert [answer.source for answer in answers[:4]] == ["holdout"] * 3 + ["estimate"]
    assert answers[-1].shift == pytest.approx(0.07 * sign, abs=0.015)
    assert answers[-1].value == estimates[-1] + answers[-1].shift
    assert float(str(run.shift())) == pytest.approx(answers[-1].shift, abs=0.001)
    verifies(holdout)


@pytest.mark.parametrize(
    "estimates",
    [
        [0.01, *[0.3] * 9],
        [0.01, 0.6, 0.15, 0.9, 0.3],
        [0.3, 0.3, 0.1] * 10,
        [0.0] * 6,
    ],
    ids=["one wild", "wild ones that disagree", "a minority that agrees", "perfect scores"],
)
def test_wild_estimates_shift_nothing(large, estimates):
    holdout, labels = large
    run = holdout.start_run(noise=0)

    answers = run.query_many([with_error(labels, 0.3)] * len(estimates), estimates)

    assert not run.shift()
    assert [each.source == "estimate" for each in answers] == [each == 0.3 for each in estimates]


def test_a_shift_passes_over_a_wild_estimate_and_follows_a_change(large):
    holdout, labels = large
    run, batch = holdout.start_run(noise=0), [with_error(labels, 0.3)] * 5

    first = run.query_many(batch, [0.2, 0.9, 0.2, 0.2, 0.2])[-1]
    second = run.query_many(batch, [0.3] * 5)[-1]

    assert (first.source, first.shift) == ("estimate", pytest.approx(0.1, abs=0.005))
    assert (second.source, second.shift) == ("estimate", pytest.approx(0, abs=0.005))


def test_a_gap_just_inside_the_threshold_is_learnt_too(large):
    holdout, labels = large
    run = holdout.start_run(noise=0, threshold=0.05)

    answers = run.query_many([with_error(labels, 0.3)] * 100, [0.26, 0.26, 0.26, 0.245] * 25)

    assert sum(answer.source == "holdout" for answer in answers) == 5


@pytest.mark.parametrize("metric", ["mse", "neg_root_mean_squared_error", "r2"])
def test_a_relative_shift_puts_early_and_late_answers_on_one_footing(seal, rng, verifies, metric):
    targets = rng.normal(size=6000)
    holdout = seal(targets, vault=0.5)
    run, misses = holdout.start_run(metric=metric, noise=0), np.array([0.5, 0.2, 0.3, 0.4, 0.6])
    losses = misses if "root" in metric else misses**2
    true = run.metric.from_loss(losses)
    claimed = run.metric.from_loss(losses / [1.01, 1.5, 1.5, 1.5, 1.5])

    answers = run.query_many(targets + misses[:, None], claimed)

    assert [each.source for each in answers] == ["estimate", *["holdout"] * 3, "estimate"]
    assert (answers[0].value, answers[0].shift) == (claimed[0], 0)
    assert answers[-1].value == pytest.approx(true[-1], rel=0.08)
    early, *rest = run.comparable(answers)
    assert run.metric.to_loss(early) == pytest.approx(1.5 * losses[0], rel=0.08)
    assert rest == [each.value for each in answers[1:]]
    assert str(run.shift()).endswith("% of the loss")
    verifies(holdout)


@pytest.mark.parametrize("metric", ["error", "accuracy"])
def test_with_no_estimate_the_best_value_is_the_best_candidates(large, rng, verifies, metric):
    holdout, labels = large
    holdout.set_budget(5000)  # on the default budget, the last few answers may be frugal
    wrong = rng.random((200, len(labels))) < 0.13 + rng.exponential(0.01, (200, 1))
    run, exact = holdout.start_run(metric=metric), wrong.mean(axis=1)

    answers = [run.query(labels ^ wrong[0]), *run.query_many(labels ^ wrong[1:])]

    told, best = (
        run.metric.to_loss(np.array([each.value for each in answers])),
        np.minimum.accumulate(exact),
    )
    assert all(told[:count].argmin() == exact[:count].argmin() for count in range(1, 201))
    assert [each.improved for each in answers] == [True, *(np.diff(best) < 0)]
    cell = 0.5 * (0.25 / len(labels)) ** 0.5
    own = ~np.array([each.placeholder for each in answers])
    assert (np.abs(told - exact) <= cell + 0.6 * (exact - best))[own].all()
    assert own[:10].all()
    assert own[exact < best + 3 * cell].all()
    assert told[~own].min() > told.min() + 3 * cell
    assert holdout.budget().spent < 500
    assert run.describe()["reveals"] == 200
    verifies(holdout)


def test_the_best_of_300_epochs_is_found_however_flat_the_curve(seal, rng):
    targets, epochs = rng.normal(size=3000), np.arange(300)
    holdout = seal(targets, vault=0.5)
    misses = 0.3 + np.exp(-epochs / 20) + 1e-4 * epochs

    answers = holdout.start_run(metric="mae").query_many(targets + misses[:, None])

    assert np.argmin([each.value for each in answers]) == misses.argmin()
    assert holdout.budget().spent < 2 * len(epochs)


def test_a_night_of_honest_queries_soon_costs_under_a_bit(large, verifies):
    holdout, labels = large
    batch = [with_error(labels, 0.2)] * 50

    nights = [holdout.start_run(noise=0).query_many(batch, [0.2] * 50) for _ in range(10)]

    first, *_, last = (sum(each.cost_bits for each in night) for night in nights)
    assert last < 0.3 < 3 < first
    assert holdout.start_run().describe()["prior"] == [500, 0]
    assert holdout.start_run("ladder").describe()["prior"] == [0, 0]
    verifies(holdout)


@pytest.mark.parametrize("mechanism", INPUTS)
def test_a_name_is_enough_to_join_a_run_and_to_learn_what_it_takes(holdout, mechanism):
    needed = {"features": 3} if "features" in INPUTS[mechanism].settings else {}
    holdout.start_run(mechanism, "f1", name="shared", pos_label=0, **needed)

    run = holdout.start_run(name="shared")

    assert (run.mechanism, run.takes, run.chosen_cap) == (mechanism, INPUTS[mechanism], None)
    assert (run.metric.name, run.metric.pos_label) == ("f1", 0)
    with pytest.raises(Conflict, match="pos_label=0, not 1"):
        holdout.start_run(name="shared", pos_label=1)


def test_4000_candidates_with_no_estimates_fit_the_default_budget(seal, rng, verifies):
    labels = rng.random(1000) < 0.12
    holdout, batch = seal(labels * 1), (labels ^ (rng.random((4000, 1000)) < 0.1)) * 1
    run, searched = holdout.start_run(metric="f1"), holdout.search_mask()

    answers = [each for part in np.split(batch, 50) for each in run.query_many(part)]

    hits, labels = batch[:, searched], labels[searched]
    exact = 2 * (hits @ labels) / (hits.sum(axis=1) + labels.sum())
    assert exact[np.argmax([each.value for each in answers])] > exact.max() - 0.01
    assert np.median([each.cost_bits for each in answers]) < 0.01
    assert holdout.certify(batch[0], "f1").cost_bits > 0
    verifies(holdout)


def test_steady_small_gains_are_told_ever_less_often_as_the_budget_runs_low(seal, rng, verifies):
    targets = rng.normal(size=1000)
    holdout = seal(targets, vault=0.5)
    run = holdout.start_run(metric="mae", allowance_bits=120)

    answers = [run.query(targets + miss) for miss in np.geomspace(1, 0.6, 150)]

    gaps = np.diff(np.flatnonzero([each.improved for each in answers]))
    assert gaps[0] == 1 < gaps[-1]
    assert len(answers) == 150
    verifies(holdout)


@pytest.mark.parametrize("worst", [0.4, 1.0])
def test_placeholders_put_first_the_candidate_that_is_most_like_the_best(large, rng, worst):
    holdout, labels = large
    best, rates = with_error(labels, 0.1), rng.permutation(np.linspace(0.1, 0.4, 20))
    run = holdout.start_run()
    run.query_many([with_error(labels, worst), *[best] * 9])

    answers = run.query_many(best ^ (rng.random(len(best)) < rates[:, None]))

    assert all(each.placeholder for each in answers)
    values = [each.value for each in answers]
    assert np.argsort(values).tolist() == np.argsort(rates).tolist()
    assert np.ptp(values) < 1e-6


def test_a_step_with_no_estimates_names_the_best_candidate(large, verifies):
    holdout, labels = large
    run = holdout.start_run(metric="accuracy", allowance_bits=80)
    first, second, third = (
        [with_error(labels, rate) for rate in rates]
        for rates in ([0.3, 0.2, 0.4], [0.3, 0.3, 0.1], [0.4, 0.12, 0.3])
    )

    winners = [run.step(batch) for batch in (first, second, third)]

    assert [each.index for each in winners] == [1, 2, 1]
    assert [each.value for each in winners[:2]] == pytest.approx([0.8, 0.9], abs=0.02)
    assert [each.placeholder for each in winners] == [False, False, True]
    verifies(holdout)


def test_other_mechanisms_steps_need_estimates(holdout, labels):
    with pytest.raises(InvalidRequest, match="needs an estimate"):
        holdout.start_run("veto").step([labels])


def test_a_searcher_has_runs_of_its_own(holdout, labels, join, verifies):
    ann, bob = join("ann", role="searcher"), join("bob", role="searcher")
    shared = holdout.start_run(name="tuning")
    shared.query(labels, 0.0)
    anns = ann.start_run("ladder", name="tuning")
    anns.query(labels)

    for name in ("tuning", anns.describe()["name_in_log"]):
        with pytest.raises(NotFound, match="no run"):
            bob._request("GET", f"/runs/{name}")
        with pytest.raises(NotFound, match="no run"):
            bob._request("POST", f"/runs/{name}/queries", {"predictions": labels})
    bobs = bob.start_run(metric="accuracy", name="tuning").describe()

    assert (bobs["name"], bobs["answers"], bobs["prior"]) == ("tuning", 0, [0, 0])
    assert ann.start_run(name="tuning").describe()["answers"] == 1
    assert (shared.describe()["mechanism"], shared.describe()["answers"]) == ("thresholdout", 1)
    verifies(holdout)


def test_searchers_cannot_take_all_of_a_holdouts_runs(holdout, join, store):
    ann, bob = join("ann", role="searcher"), join("bob", role="searcher")
    first = ann.start_run(name="first").describe()["name_in_log"]
    index, now_ms = key(holdout.id, Part.DOCUMENTS), time.time() * 1000
    anns = [f"run:{number}{first}" for number in range(limits.SEARCHER_RUNS - 1)]
    store.zadd(index, dict.fromkeys(anns, now_ms))

    with pytest.raises(LimitExceeded, match="runs of this token: 1,001"):
        ann.start_run()
    assert ann.start_run(name="first").name == "first"
    bob.start_run()

    store.zadd(index, {anns[0]: now_ms - (limits.RUN_IDLE_DAYS + 1) * 86_400_000})
    ann.start_run()

    room = limits.RUNS - limits.SEARCHER_RUNS - store.zcard(index)
    store.zadd(index, dict.fromkeys(range(room - 1), now_ms))
    bob.start_run()
    with pytest.raises(LimitExceeded, match="no room for more runs of searchers"):
        bob.start_run()
    join("analyst").start_run()


def test_a_raised_budget_gives_a_frugal_run_its_values_back(seal, labels, verifies):
    holdout = seal(labels, budget_bits=100)
    run, batch = holdout.start_run(), [with_error(labels, 0.2)] * 30
    assert run.query_many(batch)[-1].placeholder

    holdout.set_budget(10_000)

    assert [run.query(batch[0]).placeholder for _ in range(2)] == [True, False]
    verifies(holdout)


@pytest.mark.parametrize("kind", ["query", "step"])
def test_terms_that_are_chosen_once_the_outcome_is_known_do_not_verify(holdout, labels, kind):
    """A new best is cheaper on frugal terms, so picking them afterwards would undercharge."""
    run = holdout.start_run()
    for rate in (0.4, 0.1):
        predictions = with_error(labels, rate)
        run.query(predictions) if kind == "query" else run.step([predictions])
    start, first, second = (entry.details for entry in holdout.audit(run=run.name))

    def last_price():
        history = History(holdout.description)
        KINDS["run"](start, run.name).price(history)
        return [KINDS[kind](each, run.name).price(history) for each in (first, second)][-1]

    honest = last_price()
    second.get("answers", [second])[0]["frugal"] = True

    for claimed in (second["frugal_after_bits"], 0.0):
        second["frugal_after_bits"] = claimed
        with pytest.raises(Discrepancy, match="frugal"):
            last_price()
    first["frugal_after_bits"] = 0.0
    assert last_price() < honest


def test_none_of_a_searchers_allowance_is_kept_back_for_a_certificate(labels, join):
    run = join("agent", role="searcher", allowance_bits=20).start_run(metric="f1")

    with pytest.raises(BudgetExhausted, match="To go on, ask a custodian") as stop:
        run.query_many([labels] * 9, [0.0, 0.3, 0.6] * 3)

    assert stop.value.answers


def test_a_refresh_ends_a_run_and_frees_its_name(seal, rng, verifies):
    labels, ids = rng.integers(0, 2, 3000), [f"row-{each}" for each in range(3000)]
    old = seal(labels[:2000], ids=ids[:2000])
    run = old.start_run("ladder", name="nightly")
    run.query(labels[:2000])
    new = old.refresh(labels, ids=ids)

    with pytest.raises((Conflict, NotFound), match=r"edition|refreshed"):
        run.query(labels[:2000])
    with pytest.raises(NotFound, match="refreshed"):
        new._request("POST", "/runs/nightly/queries", {"predictions": labels})
    assert new.start_run("ladder", name="nightly").query(with_error(labels, 0.3)).improved
    verifies(new)


def test_a_run_keeps_its_metrics_parameters(holdout, labels, verifies):
    metric = Metric("cost", matrix=[[0, 1], [8, 0]])
    holdout.start_run(metric=metric, name="costs").query(labels, 3.0)

    answer = holdout.start_run(name="costs").query(np.zeros_like(labels))

    assert answer.value == pytest.approx(8 * labels[holdout.search_mask()].mean(), abs=0.1)
    with pytest.raises(Conflict, match="parameters"):
        holdout.start_run(metric="cost:matrix=[[0,1],[2,0]]", name="costs")
    with pytest.raises(InvalidRequest, match="cannot rank models"):
        holdout.start_run(metric="bias")
    verifies(holdout)


def test_a_run_remembers_a_chosen_cap_and_r2_takes_none(seal, rng):
    holdout = seal(rng.normal(size=500))

    assert holdout.start_run(metric="mae", cap=1.5).chosen_cap == 1.5
    with pytest.raises(InvalidRequest, match="cap"):
        holdout.start_run(metric="r2", cap=1.5)


@pytest.mark.parametrize(
    "error", [Unavailable("down"), BudgetExhausted("spent"), KeyboardInterrupt(), MemoryError()]
)
def test_any_error_in_a_later_part_carries_the_answers_paid_for(
    holdout, labels, monkeypatch, error
):
    run, sent = holdout.start_run(noise=0), []
    post = run._post

    def fail_the_third(*request):
        sent.append(request)
        if len(sent) == 3:
            raise error
        return post(*request)

    monkeypatch.setattr(limits, "CANDIDATES", 2)
    monkeypatch.setattr(run, "_post", fail_the_third)

    with pytest.raises(type(error)) as stop:
        run.query_many([labels] * 6, np.arange(6) / 1000)

    assert [answer.value for answer in stop.value.answers] == [0, 0.001, 0.002, 0.003]


@pytest.mark.parametrize(
    ("metric", "cap", "pos_label", "chosen_cap"),
    [
        ("f1", 1.0, 2, None),
        ("log_loss", 10.0, None, None),
        ("log_loss", 3.0, None, 3.0),
        ("r2", 3.0, None, None),
    ],
)
def test_a_run_in_format_1_keeps_its_positive_class_and_its_cap(metric, cap, pos_label, chosen_cap):
    record = Description("id", "old", "classification", classes=[1, 2], loss_cap=10.0)

    settings = carry_on(record, {"settings": {"metric": metric, "cap": cap}, "tally": {}})[
        "settings"
    ]

    assert (settings["pos_label"], settings["chosen_cap"]) == (pos_label, chosen_cap)
    assert settings["cap"] == cap
