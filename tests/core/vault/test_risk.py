"""Claims 10 to 12, against slow and literal references."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from holdoutguard_core.metrics.grids import to_angle
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import answers, certifying, counts, gates, tuning
from holdoutguard_core.vault.risk import Wear, critical_value
from holdoutguard_core.vault.terms import Memory
from tests.support.vault import NormalBound, terms_for

WORN = Wear(certificates=3, amount=2_000_000)
LEFT = 0.05 / 4 / 4
FORECASTING = Memory(windows=1, checks=4, stands=3)


@pytest.mark.parametrize("noise", [0, 0.25, 0.75, 1.5, 6])
@pytest.mark.parametrize("nats", [3, 4.4, 14, 60, 440, 460, 5000])
def test_the_critical_value_is_that_of_a_normal_value_plus_the_rounding(nats, noise):
    z = critical_value(nats, noise)

    def over_the_risk(rounding):
        return math.exp(special.log_ndtr(-z + rounding * noise) + nats) / 2

    assert 0.99 < integrate.quad(over_the_risk, -1, 1, points=[0.99])[0] <= 1 + 1e-6


@given(st.integers(0, 1000), st.integers(0, 10**8), st.floats(0.001, 0.999))
def test_an_answers_risk_and_what_it_leaves_add_up_to_what_was_left(issued, amount, chance):
    wear, left = Wear(issued, amount), 0.05 * 2 ** (-amount / 1e6) / (issued + 1)
    certified, failed = Wear(issued + 1, amount), Wear(issued, amount + codes.price(1 - chance))

    totals = [
        2 * math.exp(-wear.certificate_nats(1)) + math.exp(-certified.nats_left),
        math.exp(-wear.gate_nats(chance)) + math.exp(-failed.nats_left),
        2 * math.exp(-wear.certificate_nats(1, is_final=True)),
    ]

    assert totals == pytest.approx([left] * 3, rel=1e-5, abs=0)


def risk_of_all_tests(terms):
    """The chance that a normal value misleads any test that the certificate may make."""
    search, shifts = NormalBound(0.3, 0.01), (np.arange(400) + 0.5) / 400
    far, near = NormalBound(0.4, 0.01), NormalBound(0.3, 0.01)
    for shift in shifts:
        certifying.certify(terms, far, search if terms.has_vault else None, shift)
    risk = stats.norm.sf(far.asked).sum() / len(shifts)
    if terms.memory.windows:
        assert isinstance(certifying.certify(terms, near, search, 0.5), answers.Forecast)
        risk += stats.norm.sf(near.asked).sum()
    return risk


@pytest.mark.parametrize(
    ("settings", "allowed"),
    [
        ({}, LEFT / 5),
        ({"memory": FORECASTING}, LEFT / 5),
        ({"memory": FORECASTING, "margin": 0.07}, LEFT / 5),
        ({"questions": 7}, LEFT / 5 / 7),
        ({"vault": 0}, LEFT / 5),
        ({"questions": 2, "is_final": True}, LEFT / 2),
    ],
    ids=str,
)
def test_a_certificates_tests_take_its_whole_risk_and_no_more(settings, allowed):
    risk = risk_of_all_tests(terms_for("brier", 3000, wear=WORN, **settings))

    assert 0.98 * allowed < risk <= allowed * 1.0001


@pytest.mark.parametrize("search", [0.2, 0.3, 0.4])
def test_a_gate_risks_just_what_its_pass_would_leave(search):
    terms, vault = terms_for("brier", 3000, wear=WORN), NormalBound(0.1, 0.01)

    outcome = gates.gate(terms, vault, NormalBound(search, 0.01), 0.32)

    leaves = 2 ** -codes.to_bits(outcome.charge(terms.memory).vault_cost)
    assert outcome.passed
    assert stats.norm.sf(vault.asked).sum() == pytest.approx(LEFT * leaves, rel=1e-3)


@pytest.mark.parametrize("metric", ["brier", "rmse"])
@pytest.mark.parametrize("memory", [Memory(), FORECASTING], ids=["first", "later"])
def test_an_interval_holds_the_bounds_own_however_the_hints_mislead(metric, memory, rng):
    terms, kinds = terms_for(metric, 3000, wear=WORN, memory=memory), set()
    for _ in range(300):
        far = rng.choice([0.01, 0.03, 3.0, 9.0])
        vault = NormalBound(0.4, 0.004, skew=rng.uniform(0.7, 1.5), worst_row=rng.uniform(1, 9))
        search = NormalBound(
            0.4 * np.exp(far * rng.normal()) % 1, 0.004 * np.exp(far * rng.normal())
        )

        answer = certifying.certify(terms, vault, search, rng.random())

        reading, (low, high) = answer.read(terms), vault.given[-2:]
        kinds.add(answer.name)
        assert reading.low <= low < high <= reading.high
        assert reading.worst_row is None or 2**reading.worst_row <= vault.worst_row
    assert kinds == {"window", "direct", *["forecast"] * memory.windows}


def test_a_forecast_names_no_worse_a_row_than_was_allowed_for():
    terms = terms_for("rmse", 3000, memory=FORECASTING)

    def answer(worst_row):
        vault = NormalBound(0.4, 0.004, worst_row=worst_row)
        return certifying.certify(terms, vault, NormalBound(0.4, 0.004, worst_row=16), 0.5).name

    assert (answer(8.1), answer(7.9)) == ("forecast", "window")


@pytest.mark.parametrize("rows", [1, 7, 300, 20_000])
@pytest.mark.parametrize("nats", [3.7, 14, 200])
def test_a_count_without_rounding_has_clopper_and_pearsons_limits(rows, nats):
    for errors in {0, 1, rows // 7, rows // 2, rows}:
        angle = to_angle(errors / rows)
        exact = stats.beta.ppf(math.exp(-nats), errors, rows - errors + 1) if errors else 0

        low = counts.rate_limit(-1, angle, 0.0, rows, nats)

        assert low <= exact * (1 + 1e-9)
        assert to_angle(exact) - to_angle(low) <= 0.002 * (angle - to_angle(exact)) + 1e-12


def miss_rates(terms, chances_of_counts, truth):
    """Below and above, summed over every count and a fine grid of shifts."""
    rows, shifts, missed = terms.counted_rows, (np.arange(40) + 0.5) / 40, np.zeros(2)
    search = NormalBound(truth, 0) if terms.has_vault else None
    for errors in np.flatnonzero(chances_of_counts > 1e-9):
        for shift in shifts:
            found = certifying.certify(terms, NormalBound(errors / rows, 0), search, shift)
            reading = found.read(terms)
            missed += chances_of_counts[errors] * np.array(
                [reading.low > truth, reading.high < truth]
            )
    return missed / len(shifts)


@pytest.mark.parametrize("truth", [0.04, 0.3])
def test_a_counts_window_misses_as_often_as_is_allowed_and_no_more(truth):
    terms = terms_for("error", 300, wear=Wear(1))

    missed = miss_rates(terms, stats.binom.pmf(np.arange(201), 200, truth), truth)

    assert missed == pytest.approx([0.05 / 2 / 3 / 2] * 2, rel=0.06)


def test_a_counts_forecast_and_window_together_miss_no_more_than_is_allowed():
    terms, truth = terms_for("error", 300, memory=replace(FORECASTING, gap=0.19)), 0.3
    layout = tuning.layout_of(terms, tuning.count_hint(terms, truth))
    assert layout.standing_interval()[0] > truth

    missed = miss_rates(terms, stats.binom.pmf(np.arange(201), 200, truth), truth)

    assert 0 < missed.max() <= 0.05 / 4


def test_a_count_is_covered_where_its_rows_have_unequal_chances():
    """Nine rows are always wrong, and one is a coin. A coarse risk shows the need for Markov."""
    for chance in (0.3, 0.6):
        low = counts.rate_limit(-1, to_angle(0.1), 0.0, 100, 0.6)

        assert low <= (9 + chance) / 100
