"""Kraft's inequality for the vault's lists, and worst cases that are never exceeded."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard_core.metrics import SCORERS
from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.vault import certificate_code, choices, gates
from holdoutguard_core.vault.certificate_code import Disclosure, Layout, read
from holdoutguard_core.vault.choices import MARGINS, Caps
from holdoutguard_core.vault.terms import Memory, Terms
from tests.support.vault import LocalHoldout

FORECASTING = Memory(values=3, gaps=[0.01, 0.0, 0.02], checks=4, stands=3)


def terms_for(metric, rows, rng, **settings):
    classes = 0 if METRICS[metric].task == "regression" else 2
    holdout = LocalHoldout(np.arange(rows) % 2.0, classes, rng)
    return Terms(holdout.description, METRICS[metric], **settings)


@given(st.integers(1, 300), st.none() | st.integers(-50, 350))
def test_a_choice_near_an_expected_one_sums_to_at_most_one(count, expected):
    assert sum(choices.near(each, expected, range(count)) for each in range(count)) <= 1 + 1e-12


@pytest.mark.parametrize("start", [None, 0])
def test_the_caps_chances_sum_to_one(start, rng):
    caps = Caps(terms_for("mse", 30, rng), start)

    chances = [caps.chance(each) for each in range(caps.undefined + 1)]

    assert sum(chances) == pytest.approx(1)
    assert min(chances) == caps.least_chance


def answers(terms, hints, shift):
    """All that the vault may say after these hints."""
    layout = Layout(terms, hints)
    said = replace(hints, stands=False if layout.stand_chance else None)
    if layout.stand_chance:
        yield replace(hints, stands=True)
    if layout.has_window:
        for margin, cell in itertools.product(MARGINS, layout.cells):
            yield replace(said, shift=shift, margin=margin, cell=cell)
    if not terms.exact_rows:
        grid = terms.grid(layout.caps.cap(0))
        places = range(len(layout.distances(grid)))
        for cell, *ends in itertools.product(range(grid.cells), places, places):
            yield replace(said, cell=cell, ends=ends)


def chosen(terms, hints, said, reading):
    """A count's margin follows from its cell, so only that one can be said."""
    if not terms.exact_rows or said.stands:
        return True
    layout = Layout(terms, hints)
    centre, reach = (
        layout.centre(said.cell, said.shift),
        layout.reaches(layout.nats(0, stands=False)),
    )
    needed = (
        max(abs(layout.to_axis(end) - centre) for end in (reading.low, reading.high)) / reach[0]
    )
    return said.margin == next((each for each in MARGINS if each >= needed), None)


@pytest.mark.parametrize("memory", [Memory(), FORECASTING], ids=["first", "later"])
@pytest.mark.parametrize(("metric", "rows"), [("error", 30), ("error", 3000), ("f1", 6)])
def test_answers_sum_to_one_for_the_budget_and_those_that_hold_a_value_for_the_vault(
    metric, rows, memory, rng
):
    terms = terms_for(metric, rows, rng, memory=memory)
    hints = Disclosure(search_cell=terms.grid(1.0).cells // 3)
    if not terms.exact_rows:
        hints = replace(hints, spread=0, reach_below=2, reach_above=5)
    hinted = math.prod(
        choices.near(getattr(hints, name), *rest) for name, *rest in Layout(terms, hints).hints()
    )
    truths, shifts = np.linspace(0, 1, 101), (np.arange(6) + 0.5) / 6
    for_the_vault = np.zeros(len(truths))

    for shift in shifts:
        readings = [(said, read(terms, said)) for said in answers(terms, hints, shift)]
        assert sum(2 ** -to_bits(each.cost) for _, each in readings) <= hinted * (1 + 1e-9)
        assert max(each.cost for _, each in readings) <= certificate_code.worst_case(
            terms, guided=True
        )
        for said, each in readings:
            layout = Layout(terms, hints)
            # No value of the vault leads to a window more than half a step beyond its range.
            centre = layout.centre(said.cell, shift) if said.margin else 0.0
            possible = -layout.step / 2 <= centre <= layout.to_axis(1.0) + layout.step / 2
            if possible and chosen(terms, hints, said, each):
                holds = (each.low <= truths) & (truths <= each.high)
                for_the_vault += holds * 2 ** -to_bits(each.vault_cost) / len(shifts)

    assert 0.3 < for_the_vault.max() <= 1.02  # six shifts stand for the uniform one


@pytest.mark.parametrize("memory", [Memory(), Memory(gates=40, passes=39, trust=0.05)])
@pytest.mark.parametrize("metric", ["error", "rmse"])
def test_a_gates_answers_sum_to_one(metric, memory, rng):
    terms = terms_for(metric, 30, rng, memory=memory)
    start, undefined = 0 if terms.finds_cap else None, Caps(terms, 0).undefined
    outcomes = [*itertools.product(range(undefined), (False, True))]
    outcomes += [(undefined, False)] * terms.finds_cap

    for chance in gates.CHANCES:
        costs = [gates.read(terms, gates.GateDisclosure(start, chance, *each)) for each in outcomes]
        assert sum(2 ** -to_bits(of_vault) for _, of_vault, _ in costs) == pytest.approx(1, 1e-5)
        assert max(cost for cost, *_ in costs) <= gates.worst_case(terms, guided=True)


@given(st.integers(1, 1000), st.floats(0.001, 0.999))
def test_a_gates_risk_and_what_its_fail_inherits_add_up_to_what_was_left(number, chance):
    terms = Terms({}, METRICS["error"], number=number, vault_amount=3_000_000)
    after = replace(terms, number=number + 1, vault_amount=round((3 - math.log2(1 - chance)) * 1e6))

    total = math.exp(-gates.nats(terms, chance)) + math.exp(after.wealth)

    assert total == pytest.approx(0.05 / 8 / number, rel=1e-5)


@pytest.mark.parametrize("vault", [0, 2 / 3])
@pytest.mark.parametrize("name", SCORERS)
def test_any_labels_and_predictions_get_an_answer_within_the_worst_case(name, vault, rng):
    """LocalHoldout checks each price. No warning is raised either, since one could be logged."""
    metric = METRICS[name]
    for rows, layout in itertools.product([3, 4, 40], ["plain", "weights", "groups"]):
        classes = 0 if metric.task == "regression" else 2 if metric.binary_only or rows < 9 else 3

        def predict(rows=rows, classes=classes):
            sure = rng.integers(0, classes or 2, rows) * (rng.random() < 0.7)
            if not classes:
                return sure * rng.choice([1e-200, 1.0, 1e300])
            if metric.takes == "labels":
                return sure.astype(bool if classes == 2 else np.int8)
            return 1.0 * sure if classes == 2 else np.eye(classes)[sure]

        labels = np.concatenate(([0, 1], rng.integers(0, 2, rows - 2) * (rng.random() < 0.5)))
        extra = {
            "weights": {"weights": rng.choice([1e-9, 1.0, 50.0], rows)},
            "groups": {"groups": np.arange(rows) % max(3, rows // 3)},
        }.get(layout, {})
        holdout = LocalHoldout(
            labels if classes else 1.0 * labels, classes, rng, vault=vault, **extra
        )
        with np.errstate(all="raise", under="ignore"):
            for baseline in (None, None, None, None, None, predict()):
                found = holdout.certify(predict(), name, baseline)
                assert found.low <= found.value <= found.high or math.isnan(found.value)
                assert found.vault_cost_bits <= found.cost_bits
            assert holdout.gate(predict(), name, predict()).passed in (True, False)
