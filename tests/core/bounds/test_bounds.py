"""Each bound against SciPy, or by enumerating every sample of a small size."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from holdoutguard_core.bounds import binomial
from holdoutguard_core.bounds.base import LOWER, UPPER, Risk, first_crossing
from holdoutguard_core.bounds.betting import Ratio, quadratic_shortfall, shortfall
from holdoutguard_core.bounds.intervals import Interval, band, mean_limits
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.description import LabelSummary
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import scorer_for
from holdoutguard_core.metrics.scales import scale_for


@given(st.integers(20, 200_000), st.floats(0.05, 0.95), st.floats(3, 60))
def test_the_binomial_bound_is_clopper_and_pearsons(rows, rate, nats):
    count, risk = min(max(round(rate * rows), 3), rows - 3), math.exp(-nats)

    found = binomial.Binomial(count / rows, rows).interval(Risk(nats), None)

    low = stats.beta.ppf(risk, count, rows - count + 1)
    high = stats.beta.isf(risk, count + 1, rows - count)
    slack = 0.01 * (high - low)
    assert low - slack <= found.low <= low + 1e-12
    assert high - 1e-12 <= found.high <= high + slack


@pytest.mark.parametrize("rows", [1, 2, 7, 25])
def test_a_rounded_count_keeps_its_risk_even_where_rows_are_unequal(rows, rng):
    step, shifts = 1.5 / (2 * math.sqrt(rows)), (np.arange(200) + 0.5) / 200 - 0.5
    shown = [binomial.to_angle(count / rows) + step * shifts for count in range(rows + 1)]
    lows = np.array(
        [[binomial.rate_limit(LOWER, at, step, rows, 3) for at in row] for row in shown]
    )

    for _ in range(300):
        chances = rng.beta(*rng.uniform(0.05, 3, 2), rows) * rng.choice([1, 1 / rows])
        counts = stats.poisson_binom(chances).pmf(np.arange(rows + 1))
        # 200 shifts stand for the uniform noise, to one part in 200 of a count's chance.
        assert counts @ (lows > chances.mean()).mean(axis=1) <= math.exp(-3) + 0.0025


@pytest.mark.parametrize("half_step", [0.1, 0.5, 1, 2.25, 9])
def test_no_fair_bet_wins_more_often_than_its_risk_under_noise(half_step):
    jitters = (np.arange(20_000) + 0.5) / 10_000 - 1
    needed = [Risk(12.0, each, 2 * half_step).log_wealth_needed(LOWER, 1.0) for each in jitters]

    # All is staked on one outcome, as rare as a fair game allows.
    log_wealth = np.linspace(5, 28, 2000)
    best = max(np.exp(-log_wealth) * np.sort(needed).searchsorted(log_wealth) / len(needed))

    assert best == pytest.approx(math.exp(-12), rel=0.05)
    assert best <= math.exp(-12) * 1.005


@given(st.floats(1e-4, 0.1))
def test_the_quadratic_shortcut_never_understates_the_shortfall(largest):
    returns = np.linspace(-largest, largest, 100)

    assert (shortfall(returns) <= quadratic_shortfall(largest) * returns**2 + 1e-18).all()


@given(st.floats(0.01, 100), st.floats(0.001, 1000), st.floats(0.01, 100))
def test_a_crossing_is_found_just_past_its_place_from_any_guess(place, guess, slope):
    found = first_crossing(lambda at: math.log(at / place), guess, slope, math.inf)

    assert place <= found
    assert math.log(found / place) <= max(0.005, 0.005 * slope * found)


def test_interval_arithmetic_covers_every_result(rng):
    ends = np.sort(rng.normal(size=(2, 2, 500)), axis=1)
    a, b = Interval(*ends[0]), Interval(*ends[1])
    x, y = (rng.uniform(each.low, each.high) for each in (a, b))

    for interval, value in [
        (a + b, x + y), (1 - a - b, 1 - x - y), (a * b, x * y), (a.square(), x**2),
        (a / b.square(), x / y**2), (a.square().share_beside(b.square()), x**2 / (x**2 + y**2)),
    ]:  # fmt: skip
        assert ((interval.low <= value) & (value <= interval.high)).all()


@pytest.mark.parametrize("rows", [5, 60, 3000])
def test_limits_from_totals_hold_for_the_worst_units_which_are_coins(rows):
    counts = np.arange(rows + 1)
    limits = mean_limits(3 * counts / rows, rows, 3.0, 4.0)

    for rate in np.linspace(0.001, 0.999, 200):
        chances = stats.binom.pmf(counts, rows, rate)
        assert chances @ (limits.low > 3 * rate) <= math.exp(-4)
        assert chances @ (limits.high < 3 * rate) <= math.exp(-4)


def test_a_band_holds_at_every_threshold_at_once(rng):
    true = np.sort(rng.random((3000, 400)), axis=1)

    limits = band(np.arange(401) / 400, 400, 1.0, 1.0)

    assert (true < limits.low[1:]).any(axis=1).mean() <= math.exp(-1)
    assert (true > limits.high[:-1]).any(axis=1).mean() <= math.exp(-1)
    assert limits.high[200] - limits.low[200] < 0.2


def test_a_bets_limit_is_where_its_wealth_crosses_the_risk(rng):
    losses, weights = rng.beta(1, 6, 500), rng.uniform(0.5, 1.5, 500)
    weights /= weights.mean()
    ratio = Ratio(Sample.of(Labels(losses, weights)), losses, None, [(0, 1), (1, 1)], 0, 1)

    for side in (LOWER, UPPER):
        limit = ratio.limit_by(0.4, side, 5.0, Risk(5.0))
        assert 5 <= np.log1p(0.4 * side * weights * (limit - losses)).sum() <= 5.05


def samples(kinds, chances, rows):
    """Every multiset of `rows` of these kinds, with its probability."""
    for cuts in itertools.combinations(range(rows + len(kinds) - 1), len(kinds) - 1):
        counts = np.diff([-1, *cuts, rows + len(kinds) - 1]) - 1
        yield np.repeat(kinds, counts, axis=0), stats.multinomial.pmf(counts, rows, chances)


CONFUSION = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
AGAINST_A_BASELINE = np.array([[0, 0, 0], [0, 1, 0], [1, 0, 1], [1, 1, 0]])


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        *(
            (name, CONFUSION)
            for name in ("f1", "precision", "balanced_accuracy", "f1_macro", "mcc")
        ),
        *((name, AGAINST_A_BASELINE) for name in ("error", "f1", "recall")),
        ("mae", np.array([[0, 0.0], [0, 0.1], [0, 0.3], [0, 1.0]])),
        ("rmse", np.array([[0, 0.0, 0.2], [0, 0.1, 1.0], [0, 0.3, 0.3], [0, 1.0, 0.5]])),
    ],
)
def test_over_every_sample_of_12_rows_each_end_keeps_its_risk(name, kinds):
    classes, chances, risk = 2 * (kinds.dtype.kind == "i"), np.array([0.4, 0.3, 0.2, 0.1]), 0.3

    def bound(rows, weights=None):
        labels, *models = rows.T.astype(bool) if classes else rows.T
        labels = Labels(labels, weights)
        scorer = scorer_for(scale_for(name, LabelSummary(12, 12, classes, 1.0)), labels)
        return scorer.bound(Sample.of(labels), list(map(scorer.prepare, models)), 1.0, None)

    truth, guide = bound(kinds, 4 * chances).value, bound(np.repeat(kinds, [5, 4, 2, 1], axis=0))
    too_high = too_low = informative = 0.0
    for rows, chance in samples(kinds, chances, 12):
        found = bound(rows).interval(Risk(-math.log(risk)), guide)
        too_high += chance * (found.low > truth)
        too_low += chance * (found.high < truth)
        informative += chance * (
            found.high - found.low < (2 if len(kinds.T) > 2 or name == "mcc" else 1)
        )

    assert max(too_high, too_low) <= risk
    assert informative > 0.1


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_a_ranking_bound_keeps_even_a_large_risk(name, rng):
    """A risk of 0.3 shows an error that one of 0.025 would hide."""

    def bound(rows=1500):
        labels = Labels(rng.random(rows) < 0.3)
        scorer = scorer_for(scale_for(name, LabelSummary(rows, rows, 2, 1.0)), labels)
        scores = rng.normal(size=rows) + labels.values
        return scorer.bound(Sample.of(labels), [scores], 1.0, None)

    def precision_at(score):
        found, alarms = 0.3 * stats.norm.sf(score - 1), 0.7 * stats.norm.sf(score)
        return stats.norm.pdf(score - 1) * found / (found + alarms)

    scores = {"roc_auc": stats.norm.cdf(0.5**0.5)}
    truth = 1 - scores.get(name, integrate.quad(precision_at, -8, 9)[0])
    found = [bound().interval(Risk(-math.log(0.3)), bound()) for _ in range(200)]

    assert np.mean([each.low > truth for each in found]) <= 0.3
    assert np.mean([each.high < truth for each in found]) <= 0.3
    assert np.mean([each.high - each.low for each in found]) < (0.06 if name in scores else 0.5)
