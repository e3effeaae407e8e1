import numpy as np
import pytest
from scipy import special, stats

from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses.multiple_testing import reject
from holdoutguard_service.analyses.tables.pairs import Side, compare
from holdoutguard_service.analyses.tables.tails import log_tail, two_sided
from holdoutguard_service.analyses.tables.variables import Variables, rows_for

SCIPY = {"pearson": stats.pearsonr, "means": stats.ttest_rel, "student": stats.ttest_ind}


def side(values, rounded=False):
    return Side(values, np.full(len(values), rounded))


@pytest.mark.parametrize("test", SCIPY)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_pairs_agree_with_scipy(test, gaps):
    rng = np.random.default_rng(0)
    values = rng.normal(100, [[1], [2], [3], [1], [9]], size=(5, 60)) + rng.normal(size=60)
    values[rng.random(values.shape) < gaps] = np.nan

    found = compare(side(values[:3]), side(values[3:]), test)

    for i, j in np.ndindex(3, 2):
        x, y = values[i], values[3 + j]
        both = ~np.isnan(x + y)
        x, y = (x[~np.isnan(x)], y[~np.isnan(y)]) if test == "student" else (x[both], y[both])
        expected = SCIPY[test](x, y)
        effect = expected.statistic if test == "pearson" else x.mean() - y.mean()
        assert found.p_value[i, j] == pytest.approx(expected.pvalue, rel=1e-8)
        assert found.effect[i, j] == pytest.approx(effect)


@pytest.mark.parametrize("test", [*SCIPY, "correlation"])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_constant_and_empty_columns_are_untestable_and_spoil_nothing(test, scale):
    values = np.random.default_rng(1).normal(size=(5, 30))
    expected = compare(side(values[2:4]), side(values[4:]), test).p_value
    values[0], values[1] = 0.1, np.nan

    found = compare(side(values[:4] * scale), side(values[4:] * scale), test)

    assert np.isnan(found.p_value[:2]).all()
    assert np.isnan(found.effect[:2]).all()
    assert found.p_value[2:] == pytest.approx(expected)


@pytest.mark.parametrize("df", [8, 98, 1e6])
def test_the_table_of_p_values_keeps_six_digits(df):
    t = np.append(np.geomspace(1e-4, 35, 40_000), [0, np.inf, np.nan])

    found = two_sided(t, np.array([df]))

    np.testing.assert_allclose(found, 2 * special.stdtr(df, -t), rtol=1e-6, atol=0)


@pytest.mark.parametrize("df", [2, 30, 1e3, 1e7])
def test_the_log_tail_is_exact_where_it_can_be_checked_and_finite_beyond(df):
    assert log_tail(31, df) == pytest.approx(stats.t.logsf(31, df), rel=1e-10)
    assert -np.inf < log_tail(1e6, df) < log_tail(1e5, df)


@pytest.mark.parametrize("kind", ["lognormal", "rare events"])
def test_the_default_test_holds_its_rate_on_skewed_noise_where_pearson_does_not(kind):
    rng = np.random.default_rng(2)
    errors = {"pearson": 0, "correlation": 0}
    for _ in range(100):
        shape = (40, 150)
        values = (
            rng.lognormal(size=shape) if kind == "lognormal" else 1.0 * (rng.random(shape) < 0.05)
        )
        for test in errors:
            p = compare(side(values[:25]), side(values[25:]), test).p_value
            errors[test] += reject(p, 0.05).any()

    assert errors["correlation"] <= 5
    assert errors["pearson"] > 30


def test_the_default_test_is_pearsons_if_either_variable_is_normal():
    rng = np.random.default_rng(3)
    normal = rng.normal(size=(1, 200))
    skewed = side(np.exp(normal + rng.normal(size=(4, 200))))

    ours, plain = (compare(skewed, side(normal), test) for test in ("correlation", "pearson"))

    assert np.array_equal(ours.p_value, plain.p_value)


@pytest.mark.parametrize("test", ["correlation", "means"])
def test_rounded_results_hide_a_small_change_in_one_row(test):
    values = np.random.default_rng(4).normal(size=(2, 400))
    changed = values[:1].copy()
    changed[0, 7] += 0.01

    found = compare(side(np.vstack([values[:1], changed]), True), side(values[1:]), test)

    assert found.exact_p[0] != found.exact_p[1]
    assert found.p_value[0] == found.p_value[1] >= found.exact_p.max()
    assert found.effect[0] == found.effect[1]


def test_a_pair_that_varies_in_one_shared_row_is_untestable():
    x = np.repeat([1.0, 0.0], [6, 94])
    y = np.random.default_rng(5).normal(size=100)
    y[:5] = np.nan

    assert np.isnan(compare(side(x[None]), side(y[None]), "correlation").p_value).all()


def test_columns_that_would_single_out_a_row_are_emptied():
    noise = np.random.default_rng(6).normal(size=50)
    columns = {
        "fine": noise,
        "dummy": np.repeat([1.0, 0.0], [4, 46]),
        "outlier": np.append(noise[1:], 1e6),
        "sparse": np.where(np.arange(50) < 9, noise, np.nan),
        "names": Categorical(np.arange(50), [f"person {i}" for i in range(50)]),
    }

    variables = Variables.from_columns(columns)

    assert [name for name in variables.names if not variables.is_empty(name)] == ["fine"]
    assert variables.names == list(columns)


def test_rare_levels_are_neither_named_nor_left_as_a_remainder():
    column = Categorical(np.repeat([0, 1, 2, 3], [20, 15, 10, 1]), ["a", "b", "c", "secret"])

    variables = Variables.from_columns({"city": column})

    assert variables.names == ["city=a", "city=b", "city=c"]
    assert np.isnan(variables.values[:, -1]).all()


def test_an_outcome_with_one_gap_is_not_modelled_on_all_rows_but_one():
    outcome = np.append(np.arange(40.0), np.nan)

    assert len(rows_for(outcome, np.random.default_rng(7))) == 35
    assert len(rows_for(outcome[:-1], np.random.default_rng(7))) == 40
