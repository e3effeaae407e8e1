"""No search reads the vault: with every vault label changed, each reply stays the same."""

import os

import numpy as np
import pytest

from holdoutguard.demo.child_service import ChildService
from holdoutguard_core.mechanisms import INPUTS
from tests.support.adversaries.trials import CERTIFIED

ROWS = 1500
IDS = [f"row-{number}" for number in range(ROWS)]
KINDS = {"run", "calibration", "query", "step", "slices"}
SCRIPTED_NOISE = """
import itertools
import numpy as np
from holdoutguard_service.mechanisms import base
base.system_noise = lambda: itertools.cycle([0.3, -1.1, 0.7])
np.random.default_rng = lambda seed=0: np.random.Generator(np.random.PCG64(seed))
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Each of its requests draws the same noise, so replies can be compared exactly."""
    folder = tmp_path_factory.mktemp("scripted")
    (folder / "sitecustomize.py").write_text(SCRIPTED_NOISE)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    state = tmp_path_factory.mktemp("state")
    with ChildService(state, "--workers", "1", env={"PYTHONPATH": path}) as running:
        yield running


class World:
    """Labels, and five candidates that do worse on the rows whose `plan` is "pro"."""

    def __init__(self, rng, task, layout):
        self.task, plan = task, np.repeat(rng.choice(["basic", "pro"], ROWS // 3), 3)
        signal = rng.normal(size=ROWS)
        misses = rng.normal(size=(5, ROWS)) * np.linspace(2, 0.5, 5)[:, None]
        self.guesses = signal + misses * np.where(plan == "pro", 2, 0.05)
        self.labels = signal if task == "regression" else (signal > 0).astype(int)
        self.options = {"ids": IDS, "attributes": {"plan": plan}, "budget_bits": 10**5}
        if layout == "weights and groups":
            self.options |= {"weights": rng.uniform(1, 2, ROWS), "groups": np.arange(ROWS) // 3}

    def changed(self, rows):
        others = 1000 * self.labels + 7 if self.task == "regression" else 1 - self.labels
        return np.where(rows, others, self.labels)

    def candidates(self, metric):
        if metric.takes == "labels":
            return (self.guesses > 0).astype(int)
        return self.guesses if self.task == "regression" else 1 / (1 + np.exp(-self.guesses))


def search(holdout, world, mechanism, metric):
    takes, candidates = INPUTS[mechanism], world.candidates(metric)
    needed = {"features": 9} if "features" in takes.settings else {}
    run = holdout.start_run(mechanism, metric.name, name=f"{mechanism}-{metric.name}", **needed)
    estimates = metric.from_loss(np.array([0.3, 0.1, 0.15, 0.2, 0.25]))
    for models in takes.calibrations:
        run.calibrate(models, candidates[:1], estimates[:1])
    if "step" in takes.requests:
        run.step(candidates, estimates)
    if "query" in takes.requests and takes.estimates != "none":
        run.query_many(candidates, estimates)
    if takes.estimates != "required":
        run.query_many(candidates)


def all_that_searches_tell(holdout, world):
    """The log holds each reply."""
    metrics = [holdout.metric(name) for name in CERTIFIED[world.task]]
    for metric in metrics:
        search(holdout, world, "thresholdout", metric)
    for mechanism in sorted(INPUTS.keys() - {"thresholdout"}):
        search(holdout, world, mechanism, metrics[0])
    slices = holdout.find_slices(world.candidates(metrics[0])[0], metric=metrics[0].name)
    log = [(each.kind, each.cost, each.details) for each in holdout.audit() if each.kind in KINDS]
    return len(slices), log


@pytest.mark.parametrize("layout", ["plain", "weights and groups"])
@pytest.mark.parametrize("task", CERTIFIED)
def test_changing_every_vault_label_changes_no_searchs_reply(seal, rng, task, layout):
    world = World(rng, task, layout)
    original = seal(world.labels, **world.options)
    searched = original.search_mask()

    other_vault = seal(world.changed(~searched), **world.options)
    other_search_rows = seal(world.changed(searched), **world.options)

    told = all_that_searches_tell(original, world)
    assert (other_vault.search_mask() == searched).all()
    assert {kind for kind, *_ in told[1]} == KINDS
    assert told[0] > 0
    assert all_that_searches_tell(other_vault, world) == told
    assert all_that_searches_tell(other_search_rows, world) != told
    assert other_vault.budget().vault_bits == 0


def test_with_groups_a_threshold_and_a_standard_error_go_by_groups(seal, rng):
    """Ten copies of each row say no more than the rows themselves."""
    labels, told = rng.integers(0, 2, 400), []
    wrong = np.arange(400) < np.array([[100], [99], [90]])
    for copies in (1, 10):
        groups = np.repeat(np.arange(400), copies)
        holdout = seal(labels[groups], groups=groups, vault=0, override=["duplicate", "order"])
        candidates = (labels ^ wrong)[:, groups]
        threshold = holdout.start_run().query(candidates[0], 0.25).threshold
        ladder = holdout.start_run("ladder").query_many(candidates)
        told.append((threshold, [answer.improved for answer in ladder]))

    assert told == [(pytest.approx(2.5 / 20), [True, False, True])] * 2
