"""Kraft's inequality for every code: without it the guarantee would not hold."""

import copy
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard_core.metrics.grids import ArcsineGrid, GeometricGrid
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.ranking_code import RankingCode
from holdoutguard_core.pricing.run_code import RunCode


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


@given(st.sampled_from([1, 2]), PRIORS, st.lists(st.none() | CELLS), st.none() | st.floats(0, 1))
def test_a_runs_next_answer_and_its_worst_case(version, prior, earlier, estimate):
    code = RunCode(version=version, prior=prior)
    for cell in earlier:
        answer(code, GRID, cell, estimate)

    prices = [answer(copy.copy(code), GRID, cell, estimate) for cell in [None, *range(GRID.cells)]]

    assert (0.999 if version == 1 else 0.499) < mass(prices) <= 1 + 1e-12
    assert max(prices) <= code.worst(codes.worst_cell(GRID.cells))


@given(st.lists(st.none() | st.integers(1, 9)), st.integers(0, 200))
def test_a_runs_next_rank_and_its_worst_case(earlier, candidates):
    code = RunCode()
    for position in earlier:
        code.rank(position, 9)

    prices = [copy.copy(code).rank(each, candidates) for each in [None, *range(1, candidates + 1)]]

    assert_a_tight_code(prices)
    assert max(prices) == code.worst_rank(candidates)


@given(st.lists(CELLS))
def test_the_next_value_with_no_estimate_and_its_worst_case(earlier):
    code, best = RankingCode(), GRID.cells - 1
    for cell in earlier:
        (code.new_best if cell <= best else code.behind)(GRID, cell)
        best = min(best, cell)

    bands = {copy.deepcopy(code).behind(GRID, c) for c in range(best, GRID.cells) if earlier}
    bests = [copy.deepcopy(code).new_best(GRID, cell) for cell in range(best + 1)]

    prices = [price for price, *_ in [*bands, *bests]]
    assert 0.1 < mass(prices) <= 1 + 1e-12
    assert max(prices) <= code.worst(GRID)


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


def test_version_1_prices_as_the_release_that_wrote_it_did():
    code, grid = RunCode(version=1), ArcsineGrid.for_rows(10_000)
    outcomes = [(300, 0.2), (None, None), (190, 0.2), (191, None), (400, None)]

    prices = [answer(code, grid, *outcome) for outcome in outcomes]

    assert prices == [11_299_209, 2_000_000, 7_266_592, 6_944_664, 10_813_783]
    assert [code.rank(3, 9) for _ in range(3)] == [codes.price(1 / 12)] * 3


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
