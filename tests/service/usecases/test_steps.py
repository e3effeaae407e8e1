"""AAT and veto over plain JSON, and what their replies keep hidden."""

import math
from functools import partial

import numpy as np
import pytest

from tests.support.helpers import with_error


@pytest.fixture
def seal(seal):
    """With no vault, runs read every row, and so find exactly the errors that a test makes."""
    return partial(seal, vault=0)


class JsonRun:
    def __init__(self, http, holdout, **settings):
        self._http, self.holdout_path = http, f"/v1/holdouts/{holdout.name}"
        self.started = http("POST", f"{self.holdout_path}/runs", {"name": "job", **settings}).json()

    def get(self):
        return self._http("GET", f"{self.holdout_path}/runs/job").json()

    def post(self, route, candidates, estimates, **fields):
        body = {"candidates": candidates, "estimates": estimates, **fields}
        return self._http("POST", f"{self.holdout_path}/runs/job/{route}", body).json()


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_a_whole_aat_selection_needs_only_json(http, seal, rng, direction):
    y = rng.integers(0, 2, 3000)
    X = rng.normal(size=(3000, 7)) + np.outer(y, [1.5, 0, 1.5, 0, 0, 1.5, 0])
    holdout, everything = seal(y[1500:]), frozenset(range(7))

    def tried(subsets):
        """A model that sums its features, with its training error."""
        sums = [X[:, sorted(subset)].sum(axis=1) for subset in subsets]
        guesses = np.array([total > total[:1500].mean() for total in sums], int)
        return guesses[:, 1500:], (guesses[:, :1500] != y[:1500]).mean(axis=1)

    run = JsonRun(http, holdout, mechanism="aat", features=7, direction=direction)
    state, wanted = (
        run.started,
        {
            "single_feature": [{j} for j in everything],
            "all_but_one": [everything - {j} for j in everything],
            "all_features": [everything],
        },
    )
    while state["next"] == "calibration":
        models = state["calibration"]
        state = run.post("calibrations", *tried(wanted.pop(models)), models=models)
    assert (wanted, state["next"], holdout.budget().spent) == ({}, "step", 0)

    chosen, best, spent = frozenset() if direction == "forward" else everything, math.inf, 0
    while True:
        options = everything - chosen if direction == "forward" else chosen
        subsets = [chosen ^ {j} for j in options]
        winner = run.post("steps", *tried(subsets))
        spent += winner["cost_bits"]
        if winner["value"] >= best:
            break
        chosen, best = subsets[winner["index"]], winner["value"]
    body = {"predictions": tried([chosen])[0][0]}
    certificate = http("POST", f"{run.holdout_path}/certificates", body).json()

    assert chosen == {0, 2, 5}
    assert certificate["value"] == pytest.approx(0.097, abs=0.04)  # Φ(-1.5 √3 / 2)
    assert certificate["disclosed_bits"] == pytest.approx(spent)


def transcript(http, seal, labels, mechanism, *, calibration_error, loser_error):
    """All that an analyst and an auditor see of a short search, less names and times."""
    holdout = seal(labels)
    run = JsonRun(
        http, holdout, mechanism=mechanism, **({"features": 9} if mechanism == "aat" else {})
    )
    seen = [run.started]
    while seen[-1]["next"] == "calibration":
        candidates = [with_error(labels, calibration_error)]
        seen.append(run.post("calibrations", candidates, [0.3], models=seen[-1]["calibration"]))
    for estimate in (0.2, 0.15):
        candidates = [with_error(labels, loser_error), with_error(labels, estimate)]
        seen += [run.post("steps", candidates, [0.29, estimate]), run.get()]
    entries = [entry for entry in holdout.audit() if entry.run]
    return seen, [(entry.kind, entry.cost, entry.details) for entry in entries]


@pytest.mark.parametrize("mechanism", ["autoset", "aat", "veto"])
def test_thresholds_the_curve_and_the_losers_leave_no_trace(http, seal, labels, mechanism):
    def both_worlds():
        return [
            transcript(http, seal, labels, mechanism, calibration_error=0.35, loser_error=0.4),
            transcript(http, seal, labels, mechanism, calibration_error=0.6, loser_error=0.9),
        ]

    # The comparison's noise reveals an exact winner once in 60 times, so equal transcripts
    # come within a few tries. A trace would set every pair apart.
    assert any(one == other for one, other in (both_worlds() for _ in range(8)))


def test_a_step_costs_the_winners_rank_and_its_value(http, holdout, labels):
    run = JsonRun(http, holdout, mechanism="thresholdout", threshold=0.05, noise=0)
    candidates = [with_error(labels, rate) for rate in (0.2, 0.4, 0.4)]

    winner = run.post("steps", candidates, [0.21, 0.1, 0.15])

    assert (winner["index"], winner["rank"], winner["value"]) == (0, 3, 0.21)
    assert winner["cost_bits"] == pytest.approx(math.log2(3 * 4) + 1, abs=1e-5)
    assert run.get()["reveals"] == 0


@pytest.mark.parametrize(
    ("errors", "index", "vetoed", "bits"),
    [
        ((0.1, 0.2, 0.0), 0, [], 1),
        ((0.5, 0.2, 0.0), 1, [0], math.log2(6)),
        ((0.5, 0.5, 0.0), None, [0, 1], math.log2(3)),
    ],
)
def test_veto_discloses_only_a_rank(http, holdout, labels, errors, index, vetoed, bits):
    run = JsonRun(http, holdout, mechanism="veto", metric="accuracy")
    assert run.started["calibration"] == "starting_model"
    run.post("calibrations", [with_error(labels, 0.3)], [0.7], models="starting_model")
    estimates = [0.91, 0.81, 0.7]

    winner = run.post("steps", [with_error(labels, rate) for rate in errors], estimates)

    assert (winner["index"], winner["vetoed"], winner["contenders"]) == (index, vetoed, 2)
    assert winner["value"] == (None if index is None else estimates[index])
    assert winner["cost_bits"] == holdout.budget().spent == pytest.approx(bits, abs=1e-5)


def test_a_veto_step_in_which_nothing_claims_a_gain_is_free(http, holdout, labels):
    run = JsonRun(http, holdout, mechanism="veto")
    run.post("calibrations", [with_error(labels, 0.3)], [0.3], models="starting_model")

    winner = run.post("steps", [labels], [0.3])

    assert (winner["index"], winner["cost_bits"]) == (None, 0)


@pytest.mark.parametrize(
    ("settings", "route", "fields", "status", "words"),
    [
        ({"mechanism": "aat", "features": 3}, "steps", {}, 409, "single_feature"),
        (
            {"mechanism": "aat", "features": 3},
            "calibrations",
            {"models": "starting_model"},
            422,
            "takes no",
        ),
        ({"mechanism": "autoset"}, "queries", {}, 409, "a step"),
        ({"mechanism": "veto"}, "queries", {}, 422, "Send a step"),
        ({"mechanism": "veto"}, "calibrations", {"models": "starting_model"}, 422, "single"),
        ({"mechanism": "veto", "allowance_bits": 2}, "steps", {}, 402, "larger allowance"),
    ],
)
def test_a_refusal_names_its_remedy_and_is_free(
    http, holdout, labels, settings, route, fields, status, words
):
    problem = JsonRun(http, holdout, **settings).post(route, [labels] * 2, [0.0, 0.1], **fields)

    assert problem["status"] == status
    assert words in problem["detail"]
    assert holdout.budget().spent == 0
