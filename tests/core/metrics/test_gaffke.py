"""The saddlepoint and the compression, against exact tails (docs/proofs.md, claims 1 to 5)."""

import numpy as np
import pytest
from scipy import stats

from holdoutguard_core.metrics.gaffke import Units, facing_each_side
from tests.core.metrics.references import exact_p, exact_z

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "long right tail": lambda rng, n: rng.lognormal(0, 2, n),
    "long left tail": lambda rng, n: -rng.lognormal(0, 2, n),
    "rare ones": lambda rng, n: 1.0 * (rng.random(n) < 0.05),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
}


def whole(values, sizes=None):
    ones = np.ones(len(values))
    return Units(values, ones if sizes is None else sizes, ones)


def test_the_reference_agrees_with_monte_carlo(rng):
    d = rng.normal(0.3, 1, 12)

    simulated = np.mean(rng.exponential(size=(200_000, 12)) @ d <= 0)

    assert exact_p(d) == pytest.approx(simulated, abs=4 * 0.5 / 200_000**0.5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("units", [2, 10, 100])
def test_claim_4_the_saddlepoint_errs_a_little_and_to_the_safe_side(shape, units, rng):
    for headroom in (0.1, 3, 100):
        values = SHAPES[shape](rng, units)
        worst = values.max() + headroom * (values.std() or 1)
        for z in (-3, -2, -1, -0.2, 0, 0.2, 1, 2, 3, 5):
            limit = whole(values).upper_limit(worst, 1, z)

            assert z <= exact_z(limit, [*values, worst]) < z + 0.13


@pytest.mark.parametrize("z", [-2, 0.5, 2, 5])
def test_claim_4_holds_for_a_ratio(z, rng):
    sizes = rng.lognormal(0, 1.5, 40)
    values = sizes * rng.uniform(-0.3, 0.7, 40)

    limit = whole(values, sizes).upper_limit(0.7 * 5, 5, z)

    assert z <= exact_z(limit, [*values, 0.7 * 5], np.append(sizes, 5)) < z + 0.13


@pytest.mark.parametrize(("ones", "units"), [(0, 5), (0, 10**6), (3, 50), (49, 50), (2000, 10**4)])
@pytest.mark.parametrize("z", [1, 2.5, 8, 30])
def test_claim_2_a_count_gets_the_exact_binomial_limit(ones, units, z):
    counted = Units(np.array([0.0, 1.0]), np.ones(2), np.array([units - ones, ones], float))

    limit = counted.upper_limit(1, 1, z)

    exact, wider = stats.beta.isf(stats.norm.sf([z, z + 0.1]), ones + 1, units - ones)
    assert exact - 1e-12 <= limit <= wider + 1e-12


def test_claim_1_the_limit_holds_where_a_normal_interval_fails(rng):
    samples = rng.beta(0.05, 1, (600, 20))
    truth, z = 0.05 / 1.05, stats.norm.isf(0.05)

    missed = np.mean([whole(each).upper_limit(1, 1, z) < truth for each in samples])

    assert missed <= 0.05
    assert np.mean(samples.mean(axis=1) + z * stats.sem(samples, axis=1) < truth) > 0.2


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("units", [1000, 60_000])
def test_claim_5_compression_widens_limits_and_only_a_little(shape, units, rng):
    values = SHAPES[shape](rng, units)
    values -= values.mean()

    for side, few in zip((-1, 1), facing_each_side(values, None, 2.0), strict=True):
        worst = (side * values).max()
        for z in (2, 5):
            full = whole(np.tile(side * values, 2)).upper_limit(worst, 1, z)

            assert len(few.values) < 400
            # The grid is coarsest for the short side of a sample with one huge value.
            assert 1 - 1e-4 < few.upper_limit(worst, 1, z) / full < 1.1


@pytest.mark.parametrize("units", [1000, 60_000])
def test_compression_keeps_a_huge_unit_apart_from_small_ones(units, rng):
    values, sizes = rng.normal(size=units), np.full(units, 0.5)
    values[:2], sizes[:2] = 0, units / 4
    values[2:] -= values[2:].mean()

    limit = facing_each_side(values, sizes, 1.0)[1].upper_limit(4, 1, 4)

    assert limit == pytest.approx(whole(values, sizes).upper_limit(4, 1, 4), rel=0.01)


@pytest.mark.parametrize("z", [3, 5.2, 7])
def test_claim_4_holds_for_a_ratio_that_the_worst_unit_dominates(z):
    limit = Units(np.zeros(1), np.ones(1), np.array([30.0])).upper_limit(2000, 20, z)

    share = stats.beta.isf(stats.norm.sf(z), 1, 30)
    assert 2000 * share / (1 + 19 * share) <= limit < 100
