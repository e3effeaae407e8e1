import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses.multiple_testing import reject
from holdoutguard_service.analyses.tables import robust
from holdoutguard_service.analyses.tables.inference import log_tail
from holdoutguard_service.analyses.tables.pairs import compare, two_sided
from holdoutguard_service.analyses.tables.variables import Variables

SCIPY = {"pearson": stats.pearsonr, "means": stats.ttest_rel, "student": stats.ttest_ind}


@pytest.mark.parametrize("test", SCIPY)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_pairs_agree_with_scipy(test, gaps):
    rng = np.random.default_rng(0)
    values = rng.normal(100, [[1], [2], [3], [1], [9]], size=(5, 60)) + rng.normal(size=60)
    values[rng.random(values.shape) < gaps] = np.nan

    found = compare(values[:3], values[3:], test)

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
    expected = compare(values[2:4], values[4:], test).p_value
    values[0], values[1] = 0.1, np.nan

    found = compare(values[:4] * scale, values[4:] * scale, test)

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
            p = compare(values[:25], values[25:], test).p_value
            errors[test] += reject(p, 0.05).any()

    assert errors["correlation"] <= 5
    assert errors["pearson"] > 30


@pytest.mark.parametrize("kind", ["spread grows", "small noisy level", "and skewed"])
def test_the_default_test_holds_its_rate_when_the_variance_depends_on_the_factor(kind):
    rng = np.random.default_rng(3)
    x = rng.normal(size=300) if kind == "spread grows" else 2.5 * (np.arange(300) < 8)
    noise = (
        rng.exponential(size=(4_000, 300)) - 1
        if "skewed" in kind
        else rng.normal(size=(4_000, 300))
    )
    outcomes = np.exp(0.5 * x) * noise

    ours, plain = (compare(x[None], outcomes, test).p_value for test in ("correlation", "pearson"))

    # 20 are expected at most, and 35 is three standard deviations more.
    assert np.count_nonzero(ours <= 0.005) <= 35 < 150 < np.count_nonzero(plain <= 0.005)


@pytest.mark.parametrize("both", [3, 5, 8])
def test_two_rare_flags_get_about_fishers_p_value(both):
    row = np.arange(1_000)
    x, y = 1.0 * (row < 20), 1.0 * ((row >= 20 - both) & (row < 40 - both))

    found = compare(x[None], y[None], "correlation").p_value.item()

    assert 1 < found / stats.hypergeom.sf(both - 1, 1_000, 20, 20) < 10 ** (both / 2)


def test_on_normal_data_the_default_test_keeps_nearly_all_of_pearsons_power():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(1, 300))
    outcomes = 0.18 * x + rng.normal(size=(2_000, 300))

    ours, plain = (compare(x, outcomes, test).p_value for test in ("correlation", "pearson"))

    assert np.mean(ours <= 0.005) > 0.9 * np.mean(plain <= 0.005) > 0.4


@pytest.mark.parametrize("test", [*SCIPY, "correlation"])
@pytest.mark.parametrize("shape", ["normal", "rare"])
def test_groups_hold_the_rate_on_clustered_noise(test, shape):
    rng = np.random.default_rng(5)
    groups = np.repeat(np.arange(150), rng.integers(1, 12, 150))
    values = rng.normal(size=(100, 150))[:, groups] + 0.3 * rng.normal(size=(100, len(groups)))
    values = values if shape == "normal" else 1.0 * (values > 1.4)

    grouped, plain = (compare(values[:50], values[50:], test, g).p_value for g in (groups, None))

    assert np.mean(grouped <= 0.01) < 0.025
    assert np.mean(plain <= 0.01) > 0.05


@pytest.mark.parametrize("size", [1, 4])
def test_robust_slopes_agree_with_statsmodels(size):
    rng = np.random.default_rng(6)
    groups = np.arange(1_000) // size
    x = rng.normal(size=1_000)[groups] + rng.normal(size=1_000)
    y = 0.2 * x + np.exp(x / 3) * rng.normal(size=1_000)[groups]
    pair = np.zeros((2, 1), int)
    fit = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    scores, r = stats.zscore([x, y], axis=1), np.corrcoef(x, y)[0, 1:]

    found = [robust.slopes(x[None], y[None], pair, groups).forward]
    if size == 1:
        found.append(
            robust.complete_slopes(
                scores[:1], scores[1:], r, tuple(pair), reverse=False, trend=False
            ).forward
        )

    assert [each.t[0] for each in found] == pytest.approx([fit.tvalues[1]] * len(found), rel=0.01)


def test_a_pair_that_varies_in_one_shared_row_is_untestable():
    x = np.repeat([1.0, 0.0], [6, 94])
    y = np.random.default_rng(5).normal(size=100)
    y[:5] = np.nan

    assert np.isnan(compare(x[None], y[None], "correlation").p_value).all()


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
