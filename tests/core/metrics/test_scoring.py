"""Each metric against scikit-learn, and its interval and standard error against simulation."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn import metrics

from holdoutguard_core import certificates
from holdoutguard_core.bounds import divergence
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import scorer_for
from holdoutguard_core.metrics.base import standard_error
from holdoutguard_core.metrics.names import METRICS
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.summary import LabelSummary

REFERENCES = {
    "error": metrics.zero_one_loss,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": lambda *a, **k: metrics.f1_score(*a, **k, zero_division=0),
    "f1_macro": lambda *a, **k: metrics.f1_score(*a, **k, average="macro", zero_division=0),
    "roc_auc": metrics.roc_auc_score,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}
CASES = [
    (name, classes)
    for name in REFERENCES
    for classes in ([0] if METRICS[name].task == "regression" else [2, 4])
    if classes == 2 or not METRICS[name].binary_only
]


def scorer(name, labels, classes, weights=None, loss_cap=50, cap=None):
    rows = len(labels)
    effective = rows if weights is None else weights.sum() / weights.max()
    scale = scale_for(METRICS[name].loss, LabelSummary(rows, effective, classes, loss_cap), cap)
    values = labels.astype(bool) if classes == 2 else labels
    return scorer_for(scale, Labels(values, None if weights is None else weights / weights.mean()))


def checked(name, predictions, classes):
    return PredictionFormat(METRICS[name].takes, len(predictions), list(range(classes))).one(
        predictions
    )


def world(name, classes, rows, rng):
    """Fixed predictions, and a function that draws labels which they partly explain."""
    if not classes:
        predictions = rng.normal(size=rows)
        return predictions, lambda: predictions + rng.uniform(-1, 1, rows)
    chances = special.softmax(1.5 * rng.normal(size=(rows, classes)), axis=1)

    def draw():
        return (rng.random((rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)

    if METRICS[name].takes == "labels":
        return chances.argmax(axis=1), draw
    if name == "roc_auc":
        return chances[:, 1].round(1), draw  # with ties
    return chances[:, 1] if classes == 2 else chances, draw


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [60, 70_000])
@pytest.mark.parametrize(("name", "classes"), CASES)
def test_agrees_with_scikit_learn(name, classes, rows, weighted, rng):
    predictions, draw = world(name, classes, rows, rng)
    labels, weights = draw(), rng.random(rows) if weighted else None
    batch = [predictions, predictions[::-1], predictions]

    losses = scorer(name, labels, classes, weights).losses(
        np.stack([checked(name, each, classes) for each in batch])
    )

    expected = [REFERENCES[name](labels, each, sample_weight=weights) for each in batch]
    assert [METRICS[name].from_loss(loss) for loss in losses] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", ["balanced_accuracy", "f1_macro"])
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=8))
def test_absent_classes_are_treated_as_scikit_learn_does(name, pairs):
    labels, predictions = np.array(pairs).T

    with warnings.catch_warnings(action="ignore"):
        expected = REFERENCES[name](labels, predictions)

    assert 1 - scorer(name, labels, 4).loss(predictions) == pytest.approx(expected)


@pytest.mark.parametrize(
    "name",
    [name for name in METRICS if name not in ("error", "log_loss", "brier", "mse", "rmse", "mae")],
)
def test_a_scorer_name_has_scikit_learns_value_and_direction(name, rng):
    from sklearn.linear_model import LinearRegression, LogisticRegression

    from holdoutguard.estimation import predict

    metric, X = METRICS[name], rng.normal(size=(200, 3))
    classes = 0 if metric.task == "regression" else 2
    y = X[:, 0] + rng.normal(size=200)
    y = (y > 0).astype(int) if classes else y
    model = (LogisticRegression() if classes else LinearRegression()).fit(X, y)

    loss = scorer(name, y, classes).loss(checked(name, predict(model, X, metric)[0], classes))

    assert metric.greater_is_better
    assert metric.from_loss(loss) == pytest.approx(metrics.get_scorer(name)(model, X, y))


@pytest.mark.parametrize(
    ("name", "wild", "most"), [("mse", 1e300, 4), ("mae", -1e300, 2), ("rmse", 1e300, 20)]
)
def test_one_wild_prediction_counts_as_the_cap_whatever_the_label(name, wild, most, rng):
    labels = rng.normal(size=100)
    predictions = np.concatenate(([wild], labels[1:]))

    assert scorer(name, labels, 0, loss_cap=2).loss(predictions) == pytest.approx(most / 100)


def test_a_sure_and_wrong_probability_counts_as_the_cap():
    loss = scorer("log_loss", np.array([1, 1]), 2, cap=3).loss(np.array([0.0, 1.0]))

    assert loss == pytest.approx(1.5)


@pytest.mark.parametrize("name", ["roc_auc", "f1", "balanced_accuracy"])
def test_labels_of_one_class_are_scored_and_never_refused(name):
    one_class = scorer(name, np.zeros(50, int), 2)
    predictions = checked(name, np.zeros(50, int), 2)

    certified = certificates.Measurement(one_class, predictions).certify(0, 1)

    assert 0 <= certified.low <= certified.value <= certified.high <= 1
    assert np.isfinite(one_class.influence(predictions)).all()


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_the_paired_standard_error_matches_resampling(name, classes, rng):
    predictions, draw = world(name, classes, 600, rng)
    labels, first = draw(), checked(name, predictions, classes)
    second = np.concatenate((first[:300], first[:299:-1]))

    def gain(rows):
        losses = scorer(name, labels[rows], classes).losses(np.stack([first[rows], second[rows]]))
        return losses[0] - losses[1]

    whole = scorer(name, labels, classes)
    resampled = np.std([gain(rng.integers(0, 600, 600)) for _ in range(300)])
    # 300 resamples know a standard deviation to 4%; R² ignores the variance's own noise.
    paired = standard_error(whole.influence(first) - whole.influence(second))
    assert paired == pytest.approx(resampled, rel=0.25)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "classes"), CASES)
def test_fresh_intervals_cover_the_truth_and_say_something(name, classes, weighted, rng):
    predictions, draw = world(name, classes, 3000, rng)
    given, weights = checked(name, predictions, classes), 1 + rng.random(3000) if weighted else None
    scorers = [scorer(name, draw(), classes, weights, loss_cap=10) for _ in range(60)]
    truth = np.mean([each.loss(given) for each in scorers])

    issued = [certificates.Measurement(each, given).certify(0, 1) for each in scorers]

    assert np.mean([each.low <= truth <= each.high for each in issued]) >= 0.95
    assert all(0 < each.low <= each.value <= each.high < 8 * truth for each in issued)


@given(st.floats(0.001, 0.999), st.integers(100, 10**6), st.floats(0, 100))
def test_the_interval_solves_the_guarantees_equation(loss, rows, bits):
    slack = divergence.slack(bits, 3)

    def excess(true):
        return rows * (special.rel_entr(loss, true) + special.rel_entr(1 - loss, 1 - true)) - slack

    for end, edge in zip(
        divergence.interval(loss, loss, rows, slack), (1e-12, 1 - 1e-12), strict=True
    ):
        expected = optimize.brentq(excess, loss, edge) if excess(edge) > 0 else edge
        assert end == pytest.approx(expected, abs=1e-9)


@given(st.integers(2, 10**6), st.floats(0, 1), st.floats(0, 5000))
def test_no_certificate_reaches_past_the_stated_margin(rows, loss, bits):
    summary = LabelSummary(rows, rows, 2, 10)
    scale = scale_for("error", summary)
    cell = scale.grid.cell(loss)

    low, high = certificates.cell_interval(scale, cell, divergence.slack(bits, 1))

    reach = max(scale.grid.value(cell) - low, high - scale.grid.value(cell))
    assert reach <= certificates.widest_margin(summary, bits, 1) * 1.01
