import itertools
from types import SimpleNamespace

import pytest
from scipy import stats

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.metrics.metric import METRICS, Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing.codes import UNIT
from holdoutguard_core.pricing.run_history import RunHistory
from holdoutguard_service.mechanisms import Move, ThresholdOut
from holdoutguard_service.mechanisms.answering import Answering
from holdoutguard_service.mechanisms.base import system_noise

SCALE = scale_for(Metric("error"), LabelSummary(10_000, 10_000, 2, 10))
GUARD = ThresholdOut(threshold=0.1, sigma=0.01)


def scored(*losses):
    return SimpleNamespace(losses=list(losses))


def search(bits, **options):
    history = RunHistory(METRICS["error"], SCALE, {"mechanism": "thresholdout", "prior": [0, 0]})
    return Answering(GUARD, history, itertools.repeat(0.0), bits * UNIT, **options)


def test_an_estimate_within_the_threshold_stands_and_changes_nothing():
    assert GUARD.query(scored(0.29), 0, 0.2, iter([0.0])) == (None, GUARD)


@pytest.mark.parametrize("loss", [0.31, 0.09])
def test_a_reveal_adds_sigma_and_redraws_the_thresholds_noise(loss):
    revealed, after = GUARD.query(scored(loss), 0, 0.2, iter([0.0, 1.5, -0.7]))

    assert revealed == pytest.approx(loss + 0.015)
    assert after.offset == -0.7


@pytest.mark.parametrize(("offset", "draw", "bar"), [(1, 0, 0.12), (0, 1, 0.14), (-1, -1, 0.04)])
def test_the_threshold_carries_two_sigma_and_the_comparison_four(offset, draw, bar):
    guard = ThresholdOut(threshold=0.1, sigma=0.01, offset=offset)

    assert guard.query(scored(bar - 1e-6), 0, 0, iter([draw]))[0] is None
    assert guard.query(scored(bar + 1e-6), 0, 0, iter([draw, 0, 0]))[0] is not None


def test_the_operating_systems_noise_is_laplace():
    draws = list(itertools.islice(system_noise(), 20_000))

    assert stats.kstest(draws, "laplace").pvalue > 1e-7  # it cannot be seeded


def test_whether_a_query_is_answered_does_not_depend_on_its_outcome():
    for bits in range(9, 15):
        agreeing, differing = (search(bits).query(scored(loss), [0.2]) for loss in (0.2, 0.9))

        assert len(agreeing) == len(differing) == (bits >= 13)


def test_a_batch_stops_where_its_worst_case_is_no_longer_covered():
    going = search(30)

    answers = going.query(scored(0.9, 0.5, 0.7, 0.9), [0.2] * 4)

    assert len(answers) == 2
    assert going.cost <= going.needed <= 30 * UNIT < going.cost + going.unaffordable


def test_a_step_discloses_its_winner_alone_and_counts_only_that():
    going = search(100)

    winner = going.step(scored(0.9, 0.31, 0.8), [0.1, 0.3, 0.2], Move())

    assert (winner["index"], winner["rank"], winner["value"]) == (1, 3, 0.3)
    assert (going.history.code.stood, going.history.code.revealed) == (1, 0)
    assert winner["cost_bits"] == pytest.approx(1 + 3.584963)


def test_secret_state_stays_out_of_a_repr():
    assert "0.123" not in repr(ThresholdOut(offset=0.123))
