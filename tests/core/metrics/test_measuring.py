"""Each metric's value, pulls and worst unit, and the limits that follow (docs/proofs.md)."""

import math
import warnings

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from benchmarks import miss_rates
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics.measuring import (
    LOWER,
    UPPER,
    Measurement,
    Shared,
    extremes,
    is_exact,
)
from holdoutguard_core.metrics.metric import metric_for
from tests.core.metrics.references import exact_z
from tests.core.metrics.test_scoring import CASES, REFERENCES, checked, world

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fitted(name, classes):
    return metric_for(name, "classification" if classes else "regression", classes)


def measure(name, labels, *models, classes=None, weights=None, groups=None, cap=None, shared=None):
    if classes is None:
        classes = 0 if labels.dtype.kind == "f" else max(int(labels.max()) + 1, 2)
    weights = None if weights is None else weights / weights.mean()
    labels = Labels(labels.astype(bool) if classes == 2 else labels, weights, groups)
    models = [checked(name, each, classes) for each in models]
    return Measurement(fitted(name, classes), labels, classes, models, cap, shared)


def bound(*arguments, **options):
    return measure(*arguments, **options).bound()


def ends(found, z=2.5):
    return found.limit(LOWER, z), found.limit(UPPER, z)


def assert_is_gaffkes(found, side, values, sizes=1.0, z=2.5):
    """The limit is that of these units, of which one is the worst."""
    assert z <= exact_z(side * found.limit(side, z), side * np.array(values), sizes) < z + 0.1


def loss_of(name, classes, labels, predictions, weights=None):
    return fitted(name, classes).to_loss(
        REFERENCES[name](labels, predictions, sample_weight=weights)
    )


def two_models(name, classes, rows, rng):
    first, draw = world(name, classes, rows, rng)
    return draw(), first, np.concatenate((first[: rows // 2], first[: rows // 2 - 1 : -1]))


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_claim_6_values_and_pulls_are_scikit_learns_and_their_derivatives(name, classes, rng):
    labels, *models = two_models(name, classes, 120, rng)
    weights, change = rng.uniform(0.5, 2, 120), rng.normal(size=120)

    def excess(weights):
        return np.subtract(*(loss_of(name, classes, labels, each, weights) for each in models))

    found = bound(name, labels, *models, weights=weights)

    slope = (excess(weights * (1 + 1e-6 * change)) - excess(weights * (1 - 1e-6 * change))) / 2e-6
    assert found.value == pytest.approx(excess(weights))
    assert found.pulls @ change / 120 == pytest.approx(slope, rel=1e-5, abs=1e-9)


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_shortcuts_for_plain_rows_change_nothing(name, classes, rng):
    labels, model, _ = two_models(name, classes, 300, rng)

    plain, weighted = (bound(name, labels, model, weights=each) for each in (None, np.ones(300)))

    assert plain.value == pytest.approx(loss_of(name, classes, labels, model))
    assert plain.standard_error == pytest.approx(weighted.standard_error)
    assert ends(plain) == pytest.approx(ends(weighted), abs=0.2 * plain.standard_error)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "mcc", "balanced_accuracy"])
@pytest.mark.parametrize("paired", [False, True])
def test_claim_6_the_worst_unit_is_the_worst_row_that_could_be_added(name, paired, rng):
    labels, *models = two_models(name, 2, 200, rng)
    models, extreme = models[: 1 + paired], (0, 1) if models[0].dtype.kind == "i" else (-9.0, 9.0)

    def pull(model, label, prediction):
        added = np.append(labels, label), np.append(model, prediction), [1.0] * 200 + [2e-5]
        return (loss_of(name, 2, *added) - loss_of(name, 2, labels, model)) / 1e-7

    # By model, true class and prediction.
    pulls = np.array([[[pull(m, y, p) for p in extreme] for y in (0, 1)] for m in models])
    possible = pulls[0][:, :, np.newaxis] - (pulls[1][:, np.newaxis] if paired else 0)
    found, rows = bound(name, labels, *models), bound(name, labels, *models, weights=np.ones(200))

    # No real row reaches the limit of average precision's lowest positive, but none passes it.
    for side in (LOWER, UPPER):
        values = found.value + np.append(rows.pulls, side * (side * possible).max())
        assert (
            2.5 <= exact_z(side * found.limit(side, 2.5), side * values) < (2.6, 2.8)["av" in name]
        )


@pytest.mark.parametrize(
    ("name", "classes"), [("roc_auc", 2), ("roc_auc", 3), ("f1_macro", 3), ("average_precision", 2)]
)
def test_claim_6_no_new_row_of_any_class_pulls_further_than_is_allowed_for(name, classes, rng):
    labels, model, _ = two_models(name, classes, 200, rng)
    labels[:60], metric = 0, fitted(name, classes)
    metric.positive = 0 if name == "average_precision" else 1
    new_rows = np.arange(classes)
    if metric.takes == "scores":
        new_rows = np.array([-9.0, 9.0]) if classes == 2 else np.vstack((1 - np.eye(3), np.eye(3)))

    def scorer(labels, weights):
        values = labels.astype(bool) if classes == 2 else labels
        return metric.definition(metric, Labels(values, weights / weights.mean()), classes, None)

    found = scorer(labels, np.ones(200)).measure([model], 1.0)

    for label in range(classes):
        added = scorer(np.append(labels, label), np.append(np.ones(200), 2e-5))
        pulls = [(added.loss(np.append(model, [row], 0)) - found.value) / 1e-7 for row in new_rows]
        assert found.possible[0][label] - 1e-4 <= min(pulls)
        assert max(pulls) <= found.possible[1][label] + 1e-4


@pytest.mark.parametrize(("name", "hit"), [("precision", 1), ("recall", 1), ("f1", 2)])
def test_claim_3_a_ratio_is_tested_as_a_ratio(name, hit):
    labels = np.repeat([1, 1, 0, 0], [6, 3, 2, 500])
    predictions = np.repeat([1, 0, 1, 0], [6, 3, 2, 500])
    faults = {"precision": 2, "recall": 3, "f1": 5}[name]

    found = bound(name, labels, predictions)

    assert_is_gaffkes(
        found, UPPER, [1] * (faults + 1) + [0] * 6, np.array([1] * (faults + 1) + [hit] * 6)
    )
    assert_is_gaffkes(found, LOWER, [1] * faults + [0] * 7, np.array([1] * faults + [hit] * 7))


def test_claim_3_a_gain_in_recall_is_a_mean_over_the_positives():
    labels, ones = np.repeat([1, 0], [10, 300]), np.arange(310)

    found = bound("recall", labels, 1 * (ones < 8), 1 * (ones < 5))

    assert_is_gaffkes(found, UPPER, [-1] * 3 + [0] * 7 + [1])


@pytest.mark.parametrize(
    ("name", "classes", "cap", "worst"),
    [("brier", 2, None, 1), ("brier", 4, None, 2), ("mae", 0, 7, 7), ("log_loss", 2, 9, 9)],
)
def test_claim_2_a_bounded_mean_allows_for_the_worst_possible_row(name, classes, cap, worst, rng):
    labels, *models = two_models(name, classes, 50, rng)

    for count in (1, 2):
        found = bound(name, labels, *models[:count], cap=cap)

        assert found.worst_row is None
        assert_is_gaffkes(found, UPPER, [*(found.value + found.pulls), worst])
        assert_is_gaffkes(found, LOWER, [*(found.value + found.pulls), -worst * (count - 1)])


def test_rmse_is_the_root_of_the_limits_on_mse(rng):
    labels, model, _ = two_models("rmse", 0, 50, rng)

    for caps in ((None, None), (3, 9)):
        root, square = (
            bound(n, labels, model, cap=c) for n, c in zip(("rmse", "mse"), caps, strict=True)
        )

        assert np.square(ends(root)) == pytest.approx(ends(square))
    assert bound("rmse", labels, model).worst_row ** 2 == pytest.approx(
        bound("mse", labels, model).worst_row
    )
    assert bound("rmse", labels, labels, cap=3).limit(UPPER, 2.5) > 0.9
    assert bound("rmse", labels, labels, labels, cap=3).limit(UPPER, 2.5) > 0.9


@pytest.mark.parametrize("error", [1.0, 3.0])
def test_claim_6_a_gain_in_rmse_that_rests_on_one_row_is_not_trusted(error):
    labels, baseline = np.zeros(100), np.append(100.0, np.ones(99))

    found = bound("rmse", labels, np.full(100, error), baseline)

    # If that row has a chance of 1 in 10,000, one sample in 100 has it.
    assert found.limit(UPPER, stats.norm.isf(0.01)) == pytest.approx(error - math.sqrt(2), abs=0.3)
    assert found.limit(UPPER, stats.norm.isf(0.01)) >= error - math.sqrt(2)


@pytest.mark.parametrize(
    ("text", "classes", "options", "exact"),
    [
        ("error", 2, {}, True),
        ("error", 2, {"plain": False}, False),
        ("error:threshold=0.3", 2, {"paired": True}, True),
        ("error:top=0.3", 2, {}, False),
        ("f1", 2, {}, True),
        ("f1", 2, {"paired": True}, False),
        ("recall", 2, {"paired": True}, True),
        ("roc_auc", 2, {}, False),
        ("bias", 2, {}, True),
        ("bias", 0, {}, False),
        ("log_loss", 2, {}, False),
        ("rmse", 0, {"cap": 3}, True),
        ("rmse", 0, {"cap": 3, "paired": True}, False),
    ],
)
def test_only_what_the_theorem_covers_is_called_exact(text, classes, options, exact):
    usual = {"plain": True, "paired": False, "cap": None}

    assert is_exact(fitted(text, classes), **usual | options) == exact


def with_tail(index):
    """101 losses whose median is 0, and whose 10 largest have that Hill estimate."""
    return np.concatenate((np.zeros(90), np.exp(index * np.arange(11) / 5.5)))


@pytest.mark.parametrize(
    ("index", "z", "factor"),
    [
        (0.5, 1, math.exp(1.3 * 0.5 * 1.4)),
        (0.5, 3, math.exp(1.3 * 0.5 * 1.9)),
        (0.8, 2, math.exp(1.3 * (0.8 * 1.4) ** 2)),
        (1.2, 2, math.exp(1.3 * (1.2 * 1.4) ** 2) * 4),
        (0.2, 6, math.exp(1.3 * 0.2 * 3.304)),
    ],
)
def test_claim_7_the_worst_row_is_extrapolated_from_the_tail(index, z, factor):
    losses = with_tail(index)

    found = bound("mae", np.zeros(101), losses)

    assert_is_gaffkes(found, UPPER, [*losses, factor * losses.max()], z=z)
    assert_is_gaffkes(found, LOWER, [*losses, 0], z=z)


def test_claim_7_a_tail_without_a_mean_has_no_upper_limit():
    found = bound("mae", np.zeros(101), with_tail(1.5))

    assert found.worst_row == found.limit(UPPER, 2) == math.inf
    assert 0 < found.limit(LOWER, 2) < found.value


def test_claim_7_a_model_may_lose_as_much_as_it_gained_on_a_row():
    model = np.append(np.zeros(195), [10.0] * 5)
    baseline = model + 5 * (np.arange(200) < 3)

    assert_is_gaffkes(
        bound("mae", np.zeros(200), model, baseline), UPPER, [*(model - baseline), 4.85]
    )
    assert bound("mae", np.zeros(200), model, model).limit(UPPER, 2.5) > 0.005


def test_claim_7_a_loss_that_is_never_small_may_be_so_on_a_new_row():
    losses = np.linspace(5, 5.1, 50)

    assert_is_gaffkes(bound("mae", np.zeros(50), losses), LOWER, [*losses, 0])


def test_claim_7_r_squared_is_a_ratio_of_two_noisy_sums(rng):
    labels = np.append(rng.normal(size=99), 100)

    found = bound("r2", labels, labels + rng.uniform(-1, 1, 100))

    # One row holds nearly all the variance, and such rows may be far rarer than they look.
    assert found.limit(UPPER, 2.5) > 20 * found.value


def test_claim_7_a_good_model_beats_a_baseline_with_a_wild_tail():
    found = bound("mae", np.zeros(101), np.linspace(0, 0.1, 101), 1 + with_tail(2.5))

    assert found.limit(UPPER, 2.5) < -0.9
    assert found.limit(LOWER, 2.5) == -math.inf


def test_claim_7_log_loss_allows_for_a_sure_guess_that_is_wrong():
    labels, losses = np.ones(100, int), -np.log(np.full(100, 0.999))

    found = bound("log_loss", labels, np.full(100, 0.999))
    sharper = bound("log_loss", labels, np.full(100, 0.99999), np.full(100, 0.999))

    assert_is_gaffkes(found, UPPER, [*losses, -math.log(0.001)])
    assert sharper.worst_row == pytest.approx(math.log(100))
    assert bound("log_loss", labels, np.repeat([0.9, 0.999], [90, 10])).worst_row > 6.9


def test_claim_7_log_loss_allows_for_no_more_than_any_label_would_cost():
    chances = np.exp(-0.001 * (1 + with_tail(2)))

    found = bound("log_loss", np.ones(101, int), chances)

    assert found.worst_row == pytest.approx(-math.log(1 - chances.max()))


@pytest.mark.parametrize(("name", "worst"), [("mae", 1e6), ("rmse", 1e6), ("r2", 1e12)])
def test_a_wild_search_row_widens_the_vaults_limits(name, worst, rng):
    labels, model, _ = two_models(name, 0, 500, rng)
    found, wild = bound(name, labels, model), np.append(labels[0] + 1e6, model[1:])

    found.allow_for(bound(name, labels, wild))

    assert found.worst_row == pytest.approx(worst, rel=0.03)
    assert found.limit(UPPER, 2) > 1000


def test_a_wild_group_of_search_rows_counts_against_its_own_model_in_full(rng):
    labels, *models = two_models("rmse", 0, 500, rng)
    found = bound("rmse", labels, *models, groups=GROUPS)

    found.allow_for(
        bound("rmse", labels, models[0] + 1000 * (GROUPS == 0), models[1], groups=GROUPS)
    )

    # A group like that, with a weight of 5 in 55, adds this much before the root is taken.
    assert found.limit(UPPER, 2.5) == pytest.approx(1e6 * 0.1 / (2 * 0.577), rel=0.2)


GROUPS = np.repeat(np.arange(50), 10)


def grouped_error(wrong, groups=GROUPS):
    return bound("error", np.zeros(len(wrong), int), 1 * wrong, groups=groups)


def test_claim_8_groups_that_are_all_right_allow_for_one_that_is_all_wrong():
    sizes = np.repeat([1, 7], 25)  # their root mean square is 5

    found = grouped_error(np.zeros(200, bool), np.repeat(np.arange(50), sizes))

    assert_is_gaffkes(found, UPPER, [0] * 50 + [5], np.append(sizes, 5))


def test_claim_8_a_group_that_is_all_wrong_has_the_usual_mix_of_classes():
    labels = np.tile(np.repeat([1, 0], [4, 6]), 50)

    assert_is_gaffkes(bound("recall", labels, labels, groups=GROUPS), UPPER, [0] * 50 + [1])


def test_claim_8_a_large_bad_group_allows_for_a_worse_one_up_to_the_largest():
    sizes = np.array([2] * 44 + [10, 15, 20, 30, 40, 60])
    groups = np.repeat(np.arange(50), sizes)
    wrong = (groups >= 44) & (np.arange(len(groups)) % 5 > 0)
    errors = np.bincount(groups, wrong)

    found = grouped_error(wrong, groups)

    assert_is_gaffkes(found, UPPER, [*errors, 60], np.append(sizes, 60))


def test_claim_8_a_bad_group_among_the_search_rows_counts():
    found, uneven = grouped_error(GROUPS < 0), np.maximum(GROUPS - 9, 0)
    before = found.limit(UPPER, 2.5)

    found.allow_for(grouped_error(uneven == 0, uneven))

    assert found.limit(UPPER, 2.5) > 3 * before


def test_claim_8_the_worst_group_holds_at_least_the_worst_row():
    losses = np.tile(np.arange(10.0), 50)

    found, by_row = (bound("mae", np.zeros(500), losses, groups=each) for each in (GROUPS, None))

    assert_is_gaffkes(found, UPPER, [45] * 50 + [by_row.worst_row], np.array([10] * 50 + [1]))


def test_claim_8_an_unseen_error_may_be_on_a_heavy_row():
    labels = np.repeat([1, 0], [20, 980])

    found = bound("error", labels, labels, weights=np.where(labels, 49.0, 1.0))

    # With this rate of errors among the heavy half, 1% of samples show none.
    assert found.limit(UPPER, stats.norm.isf(0.01)) > 0.9 * (1 - 0.01 ** (1 / 20)) / 2


@pytest.mark.parametrize("name", ["mae", "r2"])
def test_rows_of_no_weight_count_for_nothing(name, rng):
    labels, model, _ = two_models(name, 0, 100, rng)
    weights = np.append(0, rng.uniform(1, 2, 99))

    found = bound(name, labels, np.append(1e9, model[1:]), weights=weights)

    assert ends(found) == pytest.approx(
        ends(bound(name, labels[1:], model[1:], weights=weights[1:]))
    )


@pytest.mark.parametrize(
    ("name", "labels", "predictions"),
    [
        ("mcc", [0, 1] * 50, [0] * 100),
        ("precision", [0, 1] * 50, [0] * 100),
        ("roc_auc", [0] * 100, np.arange(100.0)),
        ("average_precision", [1] * 29 + [0] * 971, -np.arange(1000.0)),
        ("mae", [3.0] * 9, np.arange(9.0)),
        ("r2", [3.0] * 100, np.arange(100.0)),
    ],
)
def test_claim_9_what_the_rows_cannot_show_gets_the_whole_range(name, labels, predictions):
    classes = 0 if name in ("r2", "mae") else 2

    found = bound(name, np.array(labels), np.array(predictions))

    assert ends(found, 0) == extremes(fitted(name, classes), classes, False, None)


@pytest.mark.parametrize("name", ["balanced_accuracy", "f1_macro", "roc_auc"])
def test_claim_9_an_absent_class_may_have_any_score(name, rng):
    labels = rng.integers(0, 3, 30_000)
    guesses = np.where(rng.random(30_000) < 0.5, labels, rng.integers(0, 3, 30_000))
    model = np.eye(4)[guesses] if name == "roc_auc" else guesses

    alone, twice = (bound(name, labels, *[model] * count, classes=4) for count in (1, 2))

    assert ends(alone) == pytest.approx(np.add(0.75 * alone.value, (0, 0.25)), abs=0.01)
    assert ends(twice) == pytest.approx((-0.25, 0.25), abs=0.01)


def test_claim_9_macro_f1_allows_for_its_bias_on_rare_classes():
    labels = np.repeat(np.arange(500), 4)
    predictions = np.where(np.arange(2000) % 2, labels, (labels + 1) % 500)

    found = bound("f1_macro", labels, predictions)

    assert found.value - found.limit(LOWER, 0) == pytest.approx(0.25 / 6, abs=0.003)


@pytest.mark.parametrize("text", ["precision:top=0.3", "recall:top=0.3"])
@pytest.mark.parametrize("in_segment", [False, True])
def test_claim_6_a_cut_that_the_sample_chose_adds_its_own_noise(text, in_segment, rng):
    found = []
    for _ in range(150):
        scores, rows = rng.random(600), rng.random(600) < 0.7 if in_segment else None
        found.append(measure(text, 1 * (rng.random(600) < scores**4 * 1.5), scores).bound(rows))

    # 150 samples know a standard deviation to 6%.
    spread = np.std([each.value for each in found])
    assert np.mean([each.standard_error for each in found]) == pytest.approx(spread, rel=0.18)


def test_a_row_above_the_cut_may_also_push_out_a_good_one():
    scores = np.arange(200.0)
    labels = 1 * ((scores >= 100) | (scores < 20))

    found = bound("recall:top=0.2", labels, scores)
    fixed = bound("recall:threshold=160", labels, scores)

    assert found.value == fixed.value
    values = found.value + np.append(found.pulls, (1 / 3) / 0.6 + 0.8 / 0.6)
    assert_is_gaffkes(found, UPPER, values)
    assert_is_gaffkes(found, LOWER, [*values[:-1], found.value - (2 / 3) / 0.6 - 0.8 / 0.6])
    assert bound("recall:top=0.2", labels, scores, scores).standard_error == pytest.approx(0)


def test_a_segment_with_no_row_near_the_cut_is_measured_as_with_a_threshold():
    scores, labels = np.arange(400.0), np.arange(400) % 3 // 2
    rows = abs(scores - 200) > 150

    by_share, by_score = (
        measure(f"error:{cut}", labels, scores).bound(rows) for cut in ("top=0.5", "threshold=200")
    )

    assert ends(by_share) == pytest.approx(ends(by_score), abs=0.1 * by_score.standard_error)
    assert by_share.limit(UPPER, 2.5) > by_score.limit(UPPER, 2.5)


@pytest.mark.parametrize("name", ["error", "f1", "roc_auc", "brier"])
def test_units_count_a_sample_as_a_larger_one(name, rng):
    labels, model, _ = two_models(name, 2, 300, rng)

    found = measure(name, labels, model).bound(units=1200)

    larger = bound(name, np.tile(labels, 4), np.tile(model, 4))
    assert found.standard_error == pytest.approx(larger.standard_error)
    assert ends(found) == pytest.approx(ends(larger), abs=0.02 * found.standard_error)


def test_a_segment_is_measured_alone_and_its_rows_are_sorted_once(rng, monkeypatch):
    labels, scores, _ = two_models("roc_auc", 2, 500, rng)
    rows, shared, sealed = rng.random(500) < 0.5, Shared(), Labels(labels == 1)
    auc, precision = (
        Measurement(fitted(name, 2), sealed, 2, [scores], None, shared)
        for name in ("roc_auc", "average_precision")
    )
    expected = metrics.average_precision_score(labels[rows], scores[rows])

    assert ends(auc.bound(rows)) == ends(bound("roc_auc", labels[rows], scores[rows]))
    assert ends(auc.bound(rows & ~rows)) == (0, 1)
    monkeypatch.setattr(np, "sort", None)
    assert 1 - precision.bound(rows).value == pytest.approx(expected)


@pytest.mark.parametrize(("name", "classes"), [*CASES, ("f1:top=0.2", 2), ("bias", 0), ("bias", 2)])
def test_limits_are_ordered_and_within_range_on_any_sample_and_at_any_z(name, classes, rng):
    for trial in range(6):
        rows = int(rng.choice([2, 4, 40, 600]))
        labels, *models = two_models(
            {"bias": "brier" if classes else "mae"}.get(name, name), classes, rows, rng
        )
        if not classes:
            models[0][0] = rng.choice([models[0][0], 1e300, labels[0]])
        weights = rng.lognormal(0, 2, rows) if trial % 3 == 1 else None
        groups = np.arange(rows) // 2 if trial % 3 == 2 else None
        models = models[: 1 + trial % 2]
        with warnings.catch_warnings(action="error"):
            measured = measure(
                name, labels, *models, classes=classes, weights=weights, groups=groups
            )
            found = measured.bound(units=int(rng.choice([1, rows, 1000])))
            limits = np.array([ends(found, z) for z in (-60, -2, 0, 0.3, 2, 6, 60, math.inf)])

        least, most = extremes(fitted(name, classes), classes, len(models) > 1, None)
        assert math.isfinite(found.value + found.standard_error)
        assert least <= limits.min() <= limits.max() <= most
        for outward in (-limits[:, 0], limits[:, 1]):
            assert np.all(
                (outward[1:] >= outward[:-1]) | np.isclose(outward[1:], outward[:-1], 1e-3)
            )


def test_importance_sampling_finds_a_known_miss_rate(rng):
    labels = np.zeros(10_000, bool)
    labels[-1] = True
    population = miss_rates.Population(labels, [labels ^ (np.arange(10_000) < 2000)])

    rates, errors = miss_rates.miss_rates(population, "error", 300, UPPER, 600, rng)

    counts = np.arange(301)
    for risk, rate, error in zip(miss_rates.RISKS, rates, errors, strict=True):
        tails = stats.binom.cdf(counts, 300, 0.2)
        assert tails[tails <= risk][-2] - 3 * error < rate < risk + 3 * error
        assert 0 < error < risk / 4
