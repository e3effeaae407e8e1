import numpy as np
import pytest
from scipy import stats

from holdoutguard_service.analyses.slices.significance import Losses


def first_rows(losses, count, weights=None):
    """The losses, and the sums of the slice made of their first `count` rows."""
    prepared = Losses(np.asarray(losses, dtype=float), weights)
    return prepared, prepared.sum_by((np.arange(len(losses)) >= count) * 1, 2)[:, :1]


def test_welch_and_the_effect_size_agree_with_scipy():
    losses = np.random.default_rng(0).exponential(size=500) + (np.arange(500) < 60) * 0.5
    inside, rest = losses[:60], losses[60:]

    prepared, sums = first_rows(losses, 60)

    reference = stats.ttest_ind(inside, rest, equal_var=False, alternative="greater")
    spread = np.sqrt((inside.var(ddof=1) + rest.var(ddof=1)) / 2)
    assert prepared.welch(sums) == pytest.approx(reference.pvalue)
    assert prepared.effect_sizes(sums) == pytest.approx((inside.mean() - rest.mean()) / spread)
    assert prepared.means(sums) == pytest.approx(inside.mean())


@pytest.mark.parametrize("size", [10, 30, 300, 1_970])
@pytest.mark.parametrize("errors", [40, 400, 1_000, 1_800])
def test_p_values_of_zero_one_losses_are_not_much_below_the_exact_ones(size, errors):
    inside = np.arange(max(0, size + errors - 2_000), min(size, errors) + 1)
    exact = stats.hypergeom.sf(inside - 1, 2_000, errors, size)
    prepared, _ = first_rows(np.arange(2_000) < errors, size)
    rate = errors / 2_000
    squares = inside * (1 - rate) ** 2 + (size - inside) * rate**2

    p = prepared.p_values(
        np.array([np.full(len(inside), size), inside - size * rate, squares, 0 * inside])
    )

    tested = (exact < 0.05) & (exact > 1e-12)
    assert (p[tested] >= 0.7 * exact[tested]).all()


def test_ten_errors_in_a_row_are_not_proof_where_errors_are_common():
    prepared, sums = first_rows(np.arange(1_000) < 700, 10)

    assert prepared.welch(sums) < 1e-50
    assert prepared.p_values(sums) == pytest.approx(0.7**10, rel=1)


@pytest.mark.parametrize("skew", [1, -1])
@pytest.mark.parametrize("size", [20, 480])
def test_p_values_of_skewed_losses_hold_their_level_in_the_tail(skew, size):
    rng = np.random.default_rng(1)
    losses = skew * rng.lognormal(size=500)
    prepared = Losses(losses)
    rows = prepared.sum_by(np.arange(500), 500)
    draws = np.array([rng.choice(500, 20, replace=False) for _ in range(20_000)])
    sums = rows[:, draws].sum(axis=2)

    p = prepared.p_values(sums if size == 20 else rows.sum(axis=1, keepdims=True) - sums)

    # 40 are expected at most, and 60 is three standard deviations more.
    assert np.count_nonzero(p <= 0.002) <= 60


def test_equal_losses_are_never_significant():
    prepared, sums = first_rows(np.full(200, 0.1), 50)

    assert prepared.p_values(sums) >= 0.5


def test_weights_move_the_mean_and_shrink_the_size():
    weights = np.ones(200)
    weights[0] = 100

    prepared, sums = first_rows(np.arange(200) == 0, 50, weights)

    assert prepared.means(sums) == pytest.approx(100 / 149)
    assert not prepared.large_enough(sums, 10)
