"""Kraft's inequality for every code: without it the guarantee would not hold."""

import copy
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard_core import certificates
from holdoutguard_core.metrics.grids import ArcsineGrid, GeometricGrid
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.run_code import RunCode
from holdoutguard_core.summary import LabelSummary


def mass(prices):
    return sum(2 ** -codes.to_bits(price) for price in prices)


def assert_a_tight_code(prices):
    assert 0.999 < mass(prices) <= 1 + 1e-12


@given(st.integers(1, 5000))
def test_uniform(choices):
    assert_a_tight_code([codes.uniform(choices)] * choices)


@given(st.integers(0, 10**6), st.integers(0, 10**6))
def test_adaptive(a, b):
    assert_a_tight_code([codes.adaptive(a, a + b), codes.adaptive(b, a + b)])


@given(st.integers(0, 500))
def test_rank_with_none(candidates):
    prices = [codes.rank(position, candidates) for position in [None, *range(1, candidates + 1)]]

    assert_a_tight_code(prices)
    assert max(prices) == codes.worst_rank(candidates)


@given(st.integers(2, 1000), st.floats(0, 1))
def test_cell_near(cells, where):
    prices = [codes.cell_near(cell, round(where * (cells - 1)), cells) for cell in range(cells)]

    assert_a_tight_code(prices)
    assert max(prices) <= codes.worst_cell(cells)


@given(
    st.integers(0, 999), st.integers(0, 999), st.none() | st.floats(0, 1), st.none() | st.just(9)
)
def test_a_runs_next_answer_and_its_worst_case(stood, revealed, estimate, last_cell):
    grid, tally = ArcsineGrid.for_rows(100), RunCode(stood, revealed, last_cell)

    prices = [copy.copy(tally).reveal(grid, cell, estimate) for cell in range(grid.cells)]
    prices.append(copy.copy(tally).stand())

    assert_a_tight_code(prices)
    assert max(prices) <= tally.worst(codes.worst_cell(grid.cells))


def test_whole_transcripts():
    grid = ArcsineGrid(cells=4)

    def price(outcomes):
        tally = RunCode()
        return sum(tally.stand() if c is None else tally.reveal(grid, c, 0.3) for c in outcomes)

    assert_a_tight_code(map(price, itertools.product([None, *range(4)], repeat=4)))


def test_a_compound_certificate_pays_for_its_bounds_too():
    scale = scale_for("f1", LabelSummary(10_000, 10_000, 2, 10))
    outcomes = scale.grid.cells * len(certificates._distances(scale.grid.cells)) ** 2

    assert 0.999 < outcomes * mass([certificates.certificate_price(scale)]) <= 1


def test_prices_are_whole_millionths_rounded_up():
    assert codes.price(0.5) == 1_000_000
    assert codes.price(1 / 3) == 1_584_963  # 1.5849625...


@given(st.integers(2, 5_000_000), st.floats(0, 1), st.floats(1e-9, 1e9))
def test_a_loss_lies_within_its_cell(rows, share, top):
    for grid in (ArcsineGrid.for_rows(rows), GeometricGrid.for_rows(rows, top)):
        loss = share * grid.top
        cell = grid.cell(loss)
        low, high = grid.edges(cell)

        assert 0 <= cell < grid.cells
        assert low * (1 - 1e-9) <= loss <= high * (1 + 1e-9)
        assert low <= grid.value(cell) <= high


@pytest.mark.parametrize("rate", [0.01, 0.15, 0.5])
def test_a_cell_is_half_a_standard_error_wide(rate):
    grid = ArcsineGrid.for_rows(10_000)
    low, high = grid.edges(grid.cell(rate))

    assert (high - low) / (rate * (1 - rate) / 10_000) ** 0.5 == pytest.approx(0.5, rel=0.03)
