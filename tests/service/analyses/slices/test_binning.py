import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses.slices.attributes import (
    Condition,
    bin_attribute,
    bin_sealed_attribute,
    describe,
    roundest,
)
from tests.support.slices_data import rows_of


def names(column, bins=5, min_size=30):
    attribute = bin_attribute("x", column, bins=bins, min_size=min_size)
    return [describe(value.conditions) for value in attribute.values]


def test_numbers_are_cut_at_round_values_near_their_quantiles():
    ages = np.random.default_rng(0).uniform(20, 70, 5_000)

    assert names(ages) == ["x < 30", "x in [30, 40)", "x in [40, 50)", "x in [50, 60)", "x >= 60"]


def test_a_dominant_value_gets_its_own_bin():
    gains = np.concatenate([np.zeros(900), np.linspace(1, 5_000, 100)])

    assert names(gains) == ["x = 0", "x > 0"]


def test_a_few_distinct_numbers_are_not_merged():
    assert names(np.repeat(np.arange(8.0), 40)) == [f"x = {i}" for i in range(8)]


def test_missing_is_a_value_of_its_own():
    codes = np.repeat([0, 1, -1], 40)

    assert names(Categorical(codes, ["b", "a"])) == ["x = a", "x = b", "x is missing"]
    assert names(np.repeat([1.5, np.nan], 40)) == ["x = 1.5", "x is missing"]


@pytest.mark.parametrize(
    "column",
    [
        np.ones(100),
        np.full(100, np.nan),
        np.full(100, np.inf),
        Categorical(np.arange(100), list(range(100))),
    ],
    ids=["constant", "empty", "infinite", "identifier"],
)
def test_a_column_that_divides_nothing_has_no_values(column):
    assert names(column) == []


def test_a_rare_sealed_category_is_never_named():
    codes = np.repeat([0, 1, 2], [100, 100, 29])

    attribute = bin_sealed_attribute("x", Categorical(codes, ["common", "usual", "rare"]))

    assert [describe(v.conditions) for v in attribute.values] == ["x = common", "x = usual"]


@pytest.mark.parametrize("rows", [100, 200, 5_000])
def test_no_edge_of_a_sealed_bin_is_one_persons_value(rows):
    salaries = np.random.default_rng(rows).lognormal(10, 1, rows)

    values = bin_sealed_attribute("x", salaries).values

    edges = {condition.value for value in values for condition in value.conditions}
    assert edges
    assert not edges & set(salaries)
    assert all(float(f"{edge:.3g}") == edge for edge in edges)


@pytest.mark.parametrize(
    ("low", "high", "near", "expected"),
    [(37, 44, 38, 40), (0.26, 0.34, 0.27, 0.3), (-3, 8, 5, 0), (-48, -42, -43, -45), (7, 7, 7, 7)],
)
def test_the_roundest_number_has_the_fewest_digits(low, high, near, expected):
    assert roundest(low, high, near) == expected


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(), st.integers(1, 25)), min_size=1, max_size=40))
def test_each_value_describes_exactly_the_rows_of_its_cell(runs):
    column = np.repeat(*map(np.array, zip(*runs, strict=True)))

    attribute = bin_attribute("x", column, bins=4, min_size=10)

    for value in attribute.values:
        rows = rows_of(value.conditions, {"x": column})
        assert rows.sum() >= 10
        assert (rows == (attribute.cells == value.cell)).all()


@pytest.mark.parametrize(
    ("conditions", "text"),
    [
        ([("x", ">=", 30.0), ("x", ">=", 40.0), ("x", "<", 50.0)], "x in [40, 50)"),
        ([("x", ">", 0.0), ("x", "<=", 2.5), ("x", "is not missing")], "x in (0, 2.5]"),
        ([("y", "!=", "b"), ("x", "!=", "a"), ("y", "=", "c")], "x != a and y = c"),
        ([("x", "=", "")], 'x = ""'),
    ],
)
def test_conditions_read_without_redundancy(conditions, text):
    assert describe(Condition(*each) for each in conditions) == text
