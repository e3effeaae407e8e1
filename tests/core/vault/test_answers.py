"""Claims 13 and 14: each list of answers sums to at most 1."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import answers, certifying, gates, outlines, tuning
from holdoutguard_core.vault.answers import CountWindow, Direct, Forecast, Undefined, Window
from holdoutguard_core.vault.outlines import Outline
from holdoutguard_core.vault.risk import Wear
from holdoutguard_core.vault.terms import Memory
from tests.support.vault import EVERY_METRIC, LocalHoldout, NormalBound, terms_for

FORECASTING = Memory(windows=1, checks=4, stands=3, outline=[60, -25, 0, 2, None])
MEMORIES = pytest.mark.parametrize("memory", [Memory(), FORECASTING], ids=["first", "later"])


def chance_of(amount):
    return 2 ** -codes.to_bits(amount)


@given(st.floats(-50, 50), st.floats(0.2, 9))
def test_whole_numbers_near_an_expected_one_sum_to_one(expected, spread):
    total = sum(codes.near(each, expected, spread) for each in range(-1000, 1000))

    assert 0.999 < total <= 1 + 1e-12


@given(st.floats(1e-3, 1e100))
def test_a_factor_is_rounded_up_to_the_nearest_place(size):
    place = outlines.place_above(size)

    assert size <= outlines.factor(place)
    assert outlines.factor(place - 1) <= max(size, 0.1) * (1 + 1e-6)


@MEMORIES
def test_outlines_sum_to_one(memory, rng):
    """By importance sampling, as there are too many to list."""
    terms, total = terms_for("brier", 300, memory=memory), []
    centres = np.array([[60, -25, 0, 2], [18, -32, 0, 1]])
    spreads = np.array([[3, 0.4, 1, 1], [10, 5, 3, 4]])
    for part in rng.integers(2, size=10_000):
        drawn = np.rint(centres[part] + spreads[part] * rng.standard_cauchy(4)).astype(int)
        edges = np.arctan((drawn - centres[:, None] + [[0.5], [-0.5]]) / spreads[:, None]) / np.pi
        proposed = (edges[:, 0] - edges[:, 1]).prod(axis=1).mean()
        if abs(drawn[1]) < 1000:
            total.append(Outline(*drawn.tolist()).chance(terms) / proposed)

    assert np.sum(total) / 10_000 == pytest.approx(0.97**2, abs=0.12)  # the rest has an open end


@MEMORIES
@pytest.mark.parametrize("metric", ["brier", "roc_auc", "rmse"])
def test_all_answers_to_one_question_sum_to_one(metric, memory):
    terms, shift = terms_for(metric, 30_000, memory=memory), 0.3
    hints = tuning.hints_from(terms, NormalBound(0.3, 0.004))
    places = [*range(-20, 21), *[None] * terms.is_unbounded]
    margins = (
        itertools.product(places, places)
        if terms.is_unbounded
        else zip(places, places, strict=True)
    )
    steps = [None, *range(-9, 9)] if terms.is_unbounded else [None]

    def full(answer):
        charge = answer.read(terms).charge
        assert charge.cost >= charge.vault_full >= charge.vault_cost
        return chance_of(charge.cost) / (hints.chance(terms) if hasattr(answer, "hints") else 1)

    # A window's chance is a product, so each part is summed with the others held still.
    usual = Window(hints, shift, 0, (0, 0))
    windows = sum(full(replace(usual, cell=each)) for each in range(-60, 61))
    windows *= sum(full(replace(usual, stretches=each)) for each in margins) / full(usual)
    windows *= sum(full(replace(usual, worst_step=each)) for each in steps) / full(usual)
    direct = full(Direct(hints)) / hints.chance(terms)
    forecast = full(Forecast(hints)) if memory.windows else 0

    assert 0.96 < forecast + windows + direct + full(Undefined()) <= 1


def test_a_segment_without_rows_shares_the_undefined_answers_chance():
    whole, segment = (terms_for("brier", 3000, is_segment=each) for each in (False, True))

    shared = [each.read(segment).charge.vault_cost for each in (Undefined(), answers.NoRows())]

    assert sum(map(chance_of, shared)) <= chance_of(Undefined().read(whole).charge.vault_cost - 1)
    with pytest.raises(ValueError, match="not on its list"):
        answers.NoRows().read(whole)


def held_at_most(terms, windows, truths):
    """The most that the vault's chances sum to, over the windows that hold any one value."""
    shifts, totals = (np.arange(24) + 0.5) / 24, np.zeros(len(truths))
    for shift in shifts:
        for reading in (each.read(terms) for each in windows(shift)):
            holds = (reading.low <= truths) & (truths <= reading.high)
            totals += holds * chance_of(reading.charge.vault_cost) / len(shifts)
    return totals.max() / (1 - tuning.usual_stand_chance(terms))


@MEMORIES
def test_the_exact_windows_that_hold_one_value_sum_to_one(memory):
    terms = terms_for("brier", 30_000, memory=memory)
    hints = tuning.hints_from(terms, NormalBound(0.3, 0.004))

    def windows(shift):
        return (
            Window(hints, shift, cell, (at, at)) for cell in range(-5, 6) for at in range(-9, 10)
        )

    assert 0.88 < held_at_most(terms, windows, np.linspace(0.29, 0.31, 21)) <= 0.94


@MEMORIES
@pytest.mark.parametrize(("rows", "rate"), [(30, 0.3), (900, 0.3), (900, 0.01)])
def test_a_counts_windows_sum_to_one(rows, rate, memory):
    terms = terms_for(
        "error", rows, memory=replace(memory, outline=memory.outline and [9, 0, 0, 0, None])
    )
    hints = tuning.count_hint(terms, rate)
    layout, worst = tuning.layout_of(terms, hints), answers.worst_case(terms)

    def windows(shift):
        cells = range(layout.cell(0, shift), layout.cell(math.pi / 2, shift) + 1)
        return [CountWindow(hints, shift, cell) for cell in cells]

    every_hint = range(tuning.count_hint(terms, 1.0).cell + 1)
    hinted = [tuning.layout_of(terms, Outline(each)).hint_chance for each in every_hint]
    charges = [each.read(terms).charge for each in windows(0.3)]
    assert 0.9 < sum(hinted) <= 1 + 1e-9
    assert sum(chance_of(each.cost) for each in charges) <= layout.hint_chance * (
        1 - layout.stand_chance
    )
    assert all(map(worst.covers, charges))
    assert 0.4 < held_at_most(terms, windows, np.linspace(0, 1, 401) ** 2) <= 1.01


@pytest.mark.parametrize(("truth", "share"), [(0.3, 0.9), (0.002, 0.1)])
def test_each_class_of_a_counts_windows_keeps_to_its_share(truth, share):
    terms = terms_for("error", 900)
    hints = tuning.count_hint(terms, 0.3)
    layout = tuning.layout_of(terms, hints)

    def windows(shift):
        cells = range(layout.cell(0, shift), layout.cell(math.pi / 2, shift))
        return [CountWindow(hints, shift, cell) for cell in cells]

    assert 0.3 * share < held_at_most(terms, windows, np.array([truth])) <= share


def test_a_refusal_and_the_answers_that_need_no_hints_sum_to_one():
    terms = terms_for("brier", 3000, margin=1e-4)
    hints = tuning.hints_from(terms, NormalBound(0.3, 0.01))

    refusal = answers.OutOfReach(hints).read(terms).charge

    assert chance_of(refusal.cost) / hints.chance(terms) == pytest.approx(0.93, 1e-4)
    assert refusal.vault_cost == 0


def test_a_gate_on_bias_tests_both_sides():
    terms = terms_for("bias", 3000, vault=0)

    passed = [gates.gate(terms, NormalBound(at, 0.001), None, 0.02).passed for at in (-1, 0, 1)]

    assert passed == [False, True, False]


def test_an_approximate_window_gets_no_discount():
    terms = terms_for("roc_auc", 3000)

    charge = (
        Window(tuning.hints_from(terms, NormalBound(0.3, 0.01)), 0.3, 9, (0, 0)).read(terms).charge
    )

    assert charge.vault_cost == charge.vault_full


def test_final_answers_sum_to_one():
    count, mean = (terms_for(metric, 300, is_final=True) for metric in ("error", "brier"))
    outline, digits = Outline(18, -32), range(Direct.digits(mean))

    counted = [answers.FinalCount(each).read(count).charge.cost for each in range(201)]
    measured = [Direct(outline, digit=each).read(mean).charge.cost for each in digits]

    assert sum(map(chance_of, counted)) == pytest.approx(1, 1e-5)
    assert sum(map(chance_of, measured)) / outline.chance(mean) == pytest.approx(0.95, 1e-5)


@pytest.mark.parametrize("memory", [Memory(), Memory(gates=40, passes=39, trust=0.05)])
def test_a_gates_answers_sum_to_one(memory):
    worst, total = gates.worst_case(terms_for("error", 30, memory=memory)), 0

    for chance in gates.CHANCES:
        charges = [gates.Outcome(chance, passed).charge(memory) for passed in (False, True)]
        total += sum(chance_of(each.cost) for each in charges)
        assert sum(chance_of(each.vault_cost) for each in charges) == pytest.approx(1, 1e-5)
        assert all(map(worst.covers, charges))
    assert total == pytest.approx(1, 1e-5)


@pytest.mark.parametrize("margin", [None, 0.2])
@pytest.mark.parametrize("vault", [0, 2 / 3])
@pytest.mark.parametrize("metric", ["error", "roc_auc", "mse"])
def test_no_answer_costs_more_than_the_worst_case_if_only_that_is_left(metric, vault, margin, rng):
    for memory in [Memory(), Memory(windows=1, checks=900, stands=900)] * 40:
        terms = terms_for(metric, 3000, vault, memory=memory, margin=margin, wear=Wear(3, 10**7))
        size = 10 ** rng.uniform(-9, 90, 2) if metric == "mse" else rng.integers(0, 2001, 2) / 2000
        bound, search = (NormalBound(each, each / 50) for each in size)
        worst = answers.worst_case(terms)

        answer = certifying.certify(terms, bound, search if vault else None, rng.random(), worst)

        assert worst.covers(answer.read(terms).charge)


@pytest.mark.parametrize("vault", [0, 2 / 3])
@pytest.mark.parametrize("metric", EVERY_METRIC, ids=str)
def test_any_labels_and_predictions_get_an_answer(metric, vault, rng):
    """No warning is raised either, since one could be logged."""
    for rows, layout in itertools.product([3, 4, 40], ["plain", "weights", "groups"]):
        has_two = "k" not in metric.parameters and (
            metric.binary_only or metric.parameters or rows < 9
        )
        classes = 0 if metric.task == "regression" else 2 if has_two else 3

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
            for baseline in (
                None,
                None,
                None,
                other := None if metric.definition.signed else predict(),
            ):
                found = holdout.certify(predict(), metric, baseline)
                assert found.low <= found.value <= found.high or math.isnan(found.value)
                assert found.vault_cost_bits <= found.cost_bits
            assert holdout.gate(predict(), metric, other, limit=0.01).passed in (True, False)
