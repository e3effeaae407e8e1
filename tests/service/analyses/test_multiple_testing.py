import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from holdoutguard_service.analyses.multiple_testing import invest_at_once, reject

STATSMODELS = {
    "bonferroni": "bonferroni",
    "holm": "holm",
    "hochberg": "simes-hochberg",
    "bh": "fdr_bh",
    "by": "fdr_by",
}
EVERY = [*STATSMODELS, "group_bh", "alpha_investing"]


@pytest.mark.parametrize("method", STATSMODELS)
def test_corrections_agree_with_statsmodels(method):
    rng = np.random.default_rng(0)
    for size in (1, 2, 7, 40, 500):
        p = rng.choice(rng.random(size) ** 6, size)  # with ties
        rejected, *_ = multipletests(p, 0.05, STATSMODELS[method])

        assert np.array_equal(reject(p, 0.05, method), rejected)


@pytest.mark.parametrize("method", EVERY)
def test_untestable_hypotheses_change_nothing_for_the_others(method):
    p = np.random.default_rng(1).random(60) ** 8
    groups = np.arange(60) // 10
    padded = np.insert(p, [0, 30], np.nan)

    rejected = reject(padded, 0.05, method, groups=np.insert(groups, [0, 30], [9, 2]))

    assert rejected.any()
    assert not rejected[np.isnan(padded)].any()
    assert np.array_equal(rejected[~np.isnan(padded)], reject(p, 0.05, method, groups=groups))


@pytest.mark.parametrize("method", EVERY)
@pytest.mark.parametrize("p", [[], [np.nan, np.nan]])
def test_a_family_with_nothing_to_test_rejects_nothing(method, p):
    assert reject(p, 0.05, method, groups=[0] * len(p)).tolist() == [False] * len(p)


def test_group_bh_holds_its_rate_on_many_small_groups_of_nulls():
    rng = np.random.default_rng(2)
    groups = np.arange(200) // 5

    errors = [reject(rng.random(200), 0.05, "group_bh", groups=groups).any() for _ in range(2000)]

    assert np.mean(errors) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 2000)


def test_group_bh_finds_more_than_bh_when_discoveries_share_a_group():
    p = np.random.default_rng(3).random(2000)
    p[:200] = p[:200] ** 3 / 10

    grouped = reject(p, 0.05, "group_bh", groups=np.arange(2000) // 200)

    assert grouped[:200].sum() > 1.3 * reject(p, 0.05, "bh")[:200].sum()


def test_investing_stakes_less_after_each_miss_and_more_after_a_rejection():
    # The stakes are 0.025, 0.025 / 3, 0.0167 / 4, and then (0.0167 + 0.05) / 2.
    rejected = reject([0.03, 0.009, 0.004, 0.03], 0.05, "alpha_investing")

    assert rejected.tolist() == [False, False, True, True]


def test_a_batch_pays_for_each_miss_and_earns_for_each_rejection():
    p = np.array([0.001, 0.02, np.nan, 0.5, 0.9])

    rejected, wealth = invest_at_once(p, stakes=0.005, wealth=0.05, alpha=0.05)

    assert rejected.tolist() == [True, False, False, False, False]
    assert wealth == pytest.approx(0.05 - 3 * 0.005 + 0.05)


def test_alpha_investing_holds_the_marginal_rate():
    rng = np.random.default_rng(5)
    null = rng.random((1500, 60)) < 0.8
    p = np.where(null, rng.random(null.shape), rng.random(null.shape) ** 20)

    rejected = np.array([reject(row, 0.05, "alpha_investing") for row in p])

    assert (rejected & null).sum(1).mean() <= 0.05 * (rejected.sum(1).mean() + 1)
