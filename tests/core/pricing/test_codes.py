"""Kraft's inequality for every code: without it the guarantee would not hold."""

import copy
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard_core.metrics.grids import ArcsineGrid, GeometricGrid
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.run_code import RankingCode, RankingTerms, RunCode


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


@given(st.integers(2, 1000), st.floats(0, 1), st.lists(st.integers(-50, 1050), max_size=2))
def test_cell_near(cells, where, forecasts):
    expected = round(where * (cells - 1))
    prices = [codes.cell_near(cell, expected, forecasts, cells) for cell in range(cells)]

    assert (0.499 if forecasts else 0.999) < mass(prices) <= 1 + 1e-12
    assert max(prices) <= codes.worst_cell(cells)


GRID = ArcsineGrid.for_rows(100)
CELLS = st.integers(0, GRID.cells - 1)
PRIORS = st.tuples(st.integers(0, 10**6), st.integers(0, 10**6))


def answer(code, grid, cell, estimate):
    return code.stand() if cell is None else code.reveal(grid, cell, estimate)


@given(PRIORS, st.lists(st.none() | CELLS), st.none() | st.floats(0, 1))
def test_a_runs_next_answer_and_its_worst_case(prior, earlier, estimate):
    code = RunCode(prior=prior)
    for cell in earlier:
        answer(code, GRID, cell, estimate)

    prices = [answer(copy.copy(code), GRID, cell, estimate) for cell in [None, *range(GRID.cells)]]

    assert 0.499 < mass(prices) <= 1 + 1e-12
    assert max(prices) <= code.worst(codes.worst_cell(GRID.cells))


@given(st.lists(st.none() | st.integers(1, 9)), st.integers(0, 200))
def test_a_runs_next_rank_and_its_worst_case(earlier, candidates):
    code = RunCode()
    for position in earlier:
        code.rank(position, 9)

    prices = [copy.copy(code).rank(each, candidates) for each in [None, *range(1, candidates + 1)]]

    assert_a_tight_code(prices)
    assert max(prices) == code.worst_rank(candidates)


@pytest.mark.parametrize("frugal", [False, True])
@pytest.mark.parametrize("candidates", [None, 7])
@given(st.lists(st.tuples(CELLS, st.booleans()), max_size=30))
def test_the_next_value_with_no_estimate_and_its_worst_case(frugal, candidates, earlier):
    code, best, terms = RankingCode(), GRID.cells - 1, RankingTerms(GRID, frugal, candidates)
    for cell, was_frugal in earlier:
        code.record(RankingTerms(GRID, was_frugal), cell, improved=cell <= best)
        best = min(best, cell)

    behind = {
        copy.deepcopy(code).record(terms, cell, improved=False)
        for cell in range(GRID.cells * bool(earlier))
    }
    bests = [copy.deepcopy(code).record(terms, cell, improved=True) for cell in range(best + 1)]

    # A step that gives a value names any one of its candidates.
    named = [
        (each.price, 1 if each.cell is None else candidates or 1) for each in [*behind, *bests]
    ]
    prices = [price for price, count in named for _ in range(count)]
    assert 0.1 < mass(prices) <= 1 + 1e-12
    assert max(prices) <= code.worst(terms)


@pytest.mark.parametrize("prior", [(0, 0), (500, 3)])
def test_whole_transcripts(prior):
    def price(outcomes):
        code = RunCode(prior=prior)
        return sum(answer(code, ArcsineGrid(cells=4), cell, 0.3) for cell in outcomes)

    assert 0.5 < mass(map(price, itertools.product([None, *range(4)], repeat=4))) <= 1


@given(PRIORS, st.lists(st.none() | CELLS))
def test_a_misleading_prior_costs_at_most_three_bits(prior, outcomes):
    with_prior, alone = (
        codes.to_bits(sum(answer(code, GRID, cell, 0.3) for cell in outcomes))
        for code in (RunCode(prior=prior), RunCode())
    )

    assert with_prior <= alone + 3.001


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
