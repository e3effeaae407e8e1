import numpy as np
import pytest
import statsmodels.api as sm

from holdoutguard_service.analyses.slices.attributes import bin_sealed_attribute, describe
from holdoutguard_service.analyses.slices.significance import GroupTest, Losses
from tests.support.slices_data import PLANTED, clustered_noise, search_of


@pytest.mark.parametrize("rate", [0.2, 0.7])
def test_clustered_noise_rarely_yields_a_slice_where_rows_alone_always_do(rate):
    rng = np.random.default_rng(0)
    alarms = np.zeros(2)
    for _ in range(40):
        groups, columns, errors = clustered_noise(rng, rng.integers(1, 40, 100), rate)
        search = search_of(columns, min_effect=0)
        alarms += [bool(search.run(Losses(errors, groups=each))) for each in (groups, None)]

    assert alarms[0] <= 3
    assert alarms[1] >= 36


@pytest.mark.parametrize("method", ["lattice", "tree"])
def test_a_slice_of_many_groups_is_still_found(method):
    groups, columns, errors = clustered_noise(np.random.default_rng(1), np.full(2_000, 4))
    errors[(columns["a"] == 0) & (columns["b"] == 0)] = 1

    findings = search_of(columns, method=method, min_effect=1).run(Losses(errors, groups=groups))

    assert [describe(each.conditions) for each in findings] == [PLANTED]


def test_the_variance_is_statsmodels_cluster_robust_one():
    rng = np.random.default_rng(2)
    groups = rng.integers(400, size=3_000)
    losses, weights = rng.normal(size=400)[groups] + rng.normal(size=3_000), rng.random(3_000)
    inside = (groups < 200) & (rng.random(3_000) < 0.7)
    fit = sm.WLS(losses, sm.add_constant(1.0 * inside), weights)

    test = GroupTest(losses - np.average(losses, weights=weights), weights, groups)

    expected = fit.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse[1] ** 2
    assert test.spread(np.flatnonzero(inside))[0] == pytest.approx(expected, rel=0.01)


def test_a_sealed_value_that_few_groups_hold_is_not_named():
    groups = np.arange(4_000) // 40
    ward = np.select([groups < 2, groups < 50], [0.0, 1.0], 2.0)

    named = bin_sealed_attribute("ward", ward, groups).values

    assert [describe(value.conditions) for value in named] == ["ward = 1", "ward = 2"]
