"""The logic of steps, AUTO-SET, AAT and veto, with scripted noise."""

from dataclasses import replace
from itertools import chain, repeat
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.errors import Conflict, InvalidRequest
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import Candidates, scorer_for
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_service.mechanisms import Choice, Move
from holdoutguard_service.mechanisms.paired import Veto
from holdoutguard_service.mechanisms.thresholdout import (
    AutoAdjustThreshold,
    AutoSet,
    ThresholdOut,
    best_size,
    fitted_threshold,
)

ROWS = 400
SCALE = scale_for(Metric("error"), LabelSummary(ROWS, ROWS, 2, 10.0))
FLOOR = SCALE.threshold / 10
QUIET = repeat(0.0)


def scored(*losses):
    return SimpleNamespace(losses=list(losses))


def step(state, losses, estimates, move=None, noise=QUIET):
    return state.step(SCALE, scored(*losses), estimates, move or Move(), noise)


def test_a_step_takes_the_lowest_guarded_value_and_not_the_lowest_loss():
    choice, _ = step(ThresholdOut(threshold=0.05), [0.3, 0.24, 0.19], [0.1, 0.21, 0.22])

    assert choice == Choice(1, None)


def test_a_corrected_candidate_can_win_a_step():
    choice, _ = step(ThresholdOut(threshold=0.05), [0.2, 0.1], [0.2, 0.3])

    assert choice == Choice(1, 0.1)


def test_a_tie_goes_to_the_better_estimate_and_then_to_the_earlier_candidate():
    guard = ThresholdOut(threshold=0.01)

    assert step(guard, [0.3, 0.3, 0.3], [0.2, 0.1, 0.1])[0] == Choice(1, 0.3)


def test_forward_the_threshold_is_the_largest_gap_that_is_no_outlier():
    gaps = np.append(np.linspace(0.01, 0.06, 30), 0.5)

    threshold = fitted_threshold(SCALE, list(0.2 + gaps), [0.2] * 31, forward=True)

    assert threshold == pytest.approx(0.06)


def test_backward_the_threshold_is_the_mean_gap_of_either_sign():
    threshold = fitted_threshold(SCALE, [0.25, 0.17], [0.2, 0.2], forward=False)

    assert threshold == pytest.approx(0.04)


@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize("count", [1, 3, 7, 50])
@pytest.mark.parametrize(("gap", "expected"), [(0.1, 0.1), (0.0, FLOOR)])
def test_equal_gaps_give_that_gap_or_the_floor(forward, count, gap, expected):
    threshold = fitted_threshold(SCALE, [0.2 + gap] * count, [0.2] * count, forward=forward)

    assert threshold == pytest.approx(expected)


def test_the_floor_is_positive_for_a_perfect_regression():
    scale = scale_for(Metric("mse"), LabelSummary(ROWS, ROWS, 0, 10.0))

    assert fitted_threshold(scale, [0.0], [0.0], forward=True) > 0


def test_autoset_fits_its_threshold_on_the_first_step_only():
    _, fitted = step(AutoSet.start(SCALE, {}, QUIET), [0.23, 0.36], [0.2, 0.3])
    choice, later = step(fitted, [0.3], [0.1])

    assert fitted.threshold == later.threshold == pytest.approx(0.06)
    assert choice == Choice(0, 0.3)


def test_autoset_adds_noise_of_a_fifteenth_of_its_threshold():
    state = AutoSet(threshold=0.06, fitted=True)

    choice, _ = step(state, [0.3], [0.1], noise=chain([0.0, 1.0], QUIET))

    assert choice.revealed == pytest.approx(0.3 + 0.06 / 15)


def test_the_vertex_is_that_of_numpys_least_squares_parabola(rng):
    sizes = np.array([1, 2, 3, 4, 39, 40])
    losses = 0.001 * (sizes - 17) ** 2 + rng.normal(0, 0.01, 6)
    a2, a1, _ = np.polyfit(sizes, losses, 2)

    assert best_size(list(zip(sizes, losses, strict=True))) == pytest.approx(-a1 / (2 * a2))


@pytest.mark.parametrize(
    "points",
    [
        [(1, 0.1), (5, 0.3), (9, 0.1)],
        [(1, 0.2), (5, 0.2), (9, 0.2)],
        [(1, 0.3), (9, 0.1)],
    ],
    ids=["downward", "flat", "two points"],
)
def test_a_curve_without_a_minimum_has_no_vertex(points):
    assert best_size(points) is None


def on_curve(size, vertex=8):
    return 0.1 + 0.001 * (size - vertex) ** 2


def calibrated(direction, vertex=8):
    """Of 20 features, with a threshold of 0.1 for simple models and of 0.04 for complex ones."""
    state = AutoAdjustThreshold.start(SCALE, {"features": 20, "direction": direction}, QUIET)
    for models, size, gap in (
        ("single_feature", 1, 0.1),
        ("all_but_one", 19, 0.04),
        ("all_features", 20, 0.0),
    ):
        assert state.calibration == models
        loss = on_curve(size, vertex)
        state = state.calibrate(SCALE, models, scored(loss), [loss - gap])
    return state


def thresholds_along(state, sizes, vertex=8):
    """The threshold that each step used."""
    used = []
    for size in sizes:
        loss = on_curve(size, vertex)
        _, state = step(state, [loss], [loss], Move(size, adds=size > state.size))
        used.append(state.threshold)
    return used


def test_forward_the_threshold_falls_evenly_to_its_bound_at_the_vertex():
    used = thresholds_along(calibrated("forward"), range(1, 12))

    assert used == pytest.approx([*np.linspace(0.1, 0.04, 8), 0.04, 0.04, 0.04])


def test_backward_the_threshold_rises_evenly_to_its_bound_at_the_vertex():
    used = thresholds_along(calibrated("backward"), range(19, 5, -1))

    assert used == pytest.approx([*np.linspace(0.04, 0.1, 12), 0.1, 0.1])


def test_in_a_mixed_search_a_drop_moves_the_threshold_back():
    *_, before, after = thresholds_along(calibrated("forward"), [1, 2, 3, 2])

    assert after == pytest.approx(before + (0.1 - before) / (8 - 3))


@pytest.mark.parametrize("vertex", [1.5, 18.5])
def test_a_vertex_in_the_outer_tenths_moves_nothing(vertex):
    used = thresholds_along(calibrated("forward", vertex), [1, 2, 3], vertex)

    assert used == pytest.approx([0.1] * 3)


@given(
    st.sampled_from(["forward", "backward"]),
    st.lists(st.tuples(st.integers(0, 20), st.booleans(), st.floats(0, 1)), max_size=30),
)
def test_no_search_takes_the_threshold_past_a_bound_or_grows_the_state(direction, moves):
    state = calibrated(direction)
    for size, adds, loss in moves:
        _, state = step(state, [loss], [0.5], Move(size, adds))

        assert 0.04 - 1e-12 <= state.threshold <= 0.1 + 1e-12
        assert len(state.points) <= 21


def test_the_far_end_of_the_curve_is_the_mean_of_the_best_five():
    state = AutoAdjustThreshold.start(SCALE, {"features": 7}, QUIET)
    losses = [0.9, 0.1, 0.2, 0.3, 0.8, 0.4, 0.5]

    state = state.calibrate(SCALE, "all_but_one", scored(*losses), losses)

    assert state.points == ((6, pytest.approx(0.3)),)


def test_a_repeated_calibration_changes_nothing():
    state = calibrated("forward")

    assert state.calibrate(SCALE, "single_feature", scored(0.9), [0.0]) is state


def test_aat_refuses_a_step_before_calibration_and_one_past_its_features():
    with pytest.raises(Conflict, match="calibration on single_feature"):
        step(AutoAdjustThreshold.start(SCALE, {"features": 3}, QUIET), [0.2], [0.2])
    with pytest.raises(InvalidRequest, match="goes to 21 features"):
        step(replace(calibrated("forward"), size=20), [0.2], [0.2])


def wrong_on(*row_ranges):
    """Candidates that err on just these rows."""
    batch = np.zeros((len(row_ranges), ROWS), bool)
    for predictions, rows in zip(batch, row_ranges, strict=True):
        predictions[rows] = True
    return Candidates(scorer_for(SCALE, Labels(np.zeros(ROWS, bool))), batch)


def veto_step(incumbent, estimate, challengers, estimates):
    state = Veto().calibrate(SCALE, "starting_model", wrong_on(incumbent), [estimate])
    return state.step(SCALE, wrong_on(*challengers), estimates, Move(), iter(()))


@pytest.mark.parametrize(("margin", "winner"), [(-1e-6, 0), (1e-6, None)])
def test_veto_allows_three_paired_standard_errors(margin, winner):
    gains = np.repeat([1, -1, 0], [20, 12, ROWS - 32])
    claim = gains.mean() + 3 * stats.sem(gains) + margin

    choice, _ = veto_step(range(100), 0.25, [range(20, 112)], [0.25 - claim])

    assert choice.index == winner


def test_veto_accepts_a_clear_gain_however_much_more_was_claimed():
    assert veto_step(range(200), 0.5, [range(150)], [0.0])[0].index == 0


def test_veto_passes_over_a_false_claim_and_ignores_a_luckier_candidate():
    choice, state = veto_step(range(100), 0.25, [range(0), range(96), range(200)], [0.245, 0.24, 0])

    assert choice == Choice(1, None)
    assert (state.estimate, state.loss) == (0.24, 0.24)


def test_veto_does_not_look_at_a_candidate_that_claims_no_gain():
    choice, state = veto_step(range(100), 0.25, [range(0)], [0.25])

    assert choice.index is None
    assert state.loss == 0.25


@pytest.mark.parametrize(
    ("incumbent", "challenger", "estimate", "winner"),
    [
        (range(100), range(100), 0.99, None),
        (range(ROWS), range(0), 0.0, 0),
        (range(0), range(ROWS), 0.5, None),
    ],
    ids=["the same rows", "better on every row", "worse on every row"],
)
def test_veto_needs_no_standard_error(incumbent, challenger, estimate, winner):
    with np.errstate(all="raise"):
        assert veto_step(incumbent, 1.0, [challenger], [estimate])[0].index == winner


def test_veto_without_a_starting_model_holds_each_candidate_to_its_own_estimate():
    candidates = wrong_on(range(200), range(100))

    choice, state = Veto().step(SCALE, candidates, [0.1, 0.22], Move(), iter(()))

    assert choice.index == 1
    assert state.calibration is None


def test_veto_seldom_refuses_an_honest_claim(rng):
    def erring(rate):
        return np.flatnonzero(rng.random(ROWS) < rate)

    choices = [veto_step(erring(0.3), 0.3, [erring(0.28)], [0.28])[0] for _ in range(1000)]

    # Three standard errors leave 1.35 in 1,000; more than 7 has a chance of 1 in 10,000.
    assert sum(choice.index is None for choice in choices) <= 7
