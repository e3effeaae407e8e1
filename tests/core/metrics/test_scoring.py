"""Each metric against scikit-learn, and its standard error against resampling."""

import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics

from holdoutguard_core.description import Description, LabelSummary
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import scorer_for
from holdoutguard_core.metrics.base import standard_error
from holdoutguard_core.metrics.metric import METRICS, Metric, choose_metric, metric_for
from holdoutguard_core.metrics.scales import scale_for

REFERENCES = {
    "error": metrics.zero_one_loss,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": lambda *a, **k: metrics.f1_score(*a, **k, zero_division=0),
    "f1_macro": lambda *a, **k: metrics.f1_score(*a, **k, average="macro", zero_division=0),
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "mcc": metrics.matthews_corrcoef,
    "roc_auc": lambda *a, **k: metrics.roc_auc_score(*a, **k, multi_class="ovr"),
    "average_precision": metrics.average_precision_score,
    "mape": metrics.mean_absolute_percentage_error,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "pinball:quantile=0.9": partial(metrics.mean_pinball_loss, alpha=0.9),
    "f1:threshold=0.3": lambda y, p, **k: metrics.f1_score(y, p >= 0.3, **k),
    "accuracy:threshold=0.3": lambda y, p, **k: metrics.accuracy_score(y, p >= 0.3, **k),
}
CASES = [
    (name, classes)
    for name in REFERENCES
    for classes in ([0] if Metric.parse(name).task == "regression" else [2, 4])
    if classes <= 2 or not Metric.parse(name).binary_only
]
COSTS = [[0, 1, 2, 3], [8, 0, 1, 1], [5, 5, 0.5, 0], [1, 2, 3, 0]]
FOR_FOUR_CLASSES = {
    "top_k_accuracy:k=2": partial(metrics.top_k_accuracy_score, k=2),
    f"cost:matrix={COSTS}": lambda y, p, **k: np.sum(
        metrics.confusion_matrix(y, p, normalize="all", labels=range(4), **k) * COSTS
    ),
}
REFERENCES |= FOR_FOUR_CLASSES
CASES += [(name, 4) for name in FOR_FOUR_CLASSES]


def scorer(name, labels, classes, weights=None, loss_cap=50, cap=None, positive=1):
    rows = len(labels)
    effective = rows if weights is None else weights.sum() / weights.max()
    metric = metric_for(name, "classification" if classes else "regression", classes)
    metric.positive = positive
    scale = scale_for(metric, LabelSummary(rows, effective, classes, loss_cap), cap)
    values = labels.astype(bool) if classes == 2 else labels
    return scorer_for(scale, Labels(values, None if weights is None else weights / weights.mean()))


def checked(name, predictions, classes):
    return PredictionFormat(Metric.parse(name).takes, len(predictions), list(range(classes))).one(
        predictions
    )


def world(name, classes, rows, rng):
    """Fixed predictions, and a function that draws labels which they partly explain."""
    if not classes:
        predictions = rng.normal(10, 1, size=rows)
        return predictions, lambda: predictions + rng.uniform(-1, 1, rows)
    chances = special.softmax(1.5 * rng.normal(size=(rows, classes)), axis=1)

    def draw():
        return (rng.random((rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)

    if Metric.parse(name).takes == "labels":
        return chances.argmax(axis=1), draw
    if Metric.parse(name).takes == "scores" and classes == 2:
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
    assert [Metric.parse(name).from_loss(loss) for loss in losses] == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize("name", ["balanced_accuracy", "f1_macro", "mcc"])
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=8))
def test_absent_classes_are_treated_as_scikit_learn_does(name, pairs):
    labels, predictions = np.array(pairs).T

    with warnings.catch_warnings(action="ignore"):
        expected = REFERENCES[name](labels, predictions)

    assert 1 - scorer(name, labels, 4).loss(predictions) == pytest.approx(expected)


@pytest.mark.parametrize(
    "name",
    sorted(set(METRICS) & set(metrics.get_scorer_names()) - {"top_k_accuracy"}),
)
def test_a_scorer_name_has_scikit_learns_value_and_direction(name, rng):
    from sklearn.linear_model import LinearRegression, LogisticRegression

    from holdoutguard.integrations.estimation import Predictor

    metric, X = METRICS[name], rng.normal(size=(200, 3))
    classes = 0 if metric.task == "regression" else 2
    y = X[:, 0] + rng.normal(size=200)
    y = (y > 0).astype(int) if classes else y + 10
    model = (LogisticRegression() if classes else LinearRegression()).fit(X, y)

    loss = scorer(name, y, classes).loss(
        checked(name, Predictor(metric, list(range(classes))).raw(model, X)[0], classes)
    )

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


def test_r_squared_counts_wild_predictions_in_full(rng):
    labels = rng.normal(size=100)
    predictions = np.concatenate(([50], labels[1:]))

    loss = scorer("r2", labels, 0, loss_cap=2).loss(predictions)

    assert 1 - loss == pytest.approx(metrics.r2_score(labels, predictions))


@pytest.mark.parametrize("name", ["precision", "recall", "f1", "average_precision"])
def test_the_first_class_may_be_the_positive_one(name, rng):
    predictions, draw = world(name, 2, 500, rng)
    labels = draw()

    loss = scorer(name, labels, 2, positive=0).loss(checked(name, predictions, 2))

    its_own = 1 - predictions if name == "average_precision" else predictions
    assert 1 - loss == pytest.approx(REFERENCES[name](labels, its_own, pos_label=0))


def described(classes, declared=False):
    return Description("h", "h", "classification", classes=classes, classes_declared=declared)


@pytest.mark.parametrize(
    ("classes", "declared"),
    [
        ([0, 1], False),
        ([-1, 1], False),
        ([False, True], False),
        (["No", "Yes"], False),
        (["ham", "spam"], True),
    ],
)
def test_the_last_class_is_positive_where_nobody_could_mean_the_first(classes, declared):
    assert choose_metric("f1", described(classes, declared)).positive == 1


@pytest.mark.parametrize(
    ("classes", "declared"), [([1, 2], False), ([1, 2], True), (["churn", "stay"], False)]
)
def test_any_other_positive_class_must_be_named(classes, declared):
    with pytest.raises(InvalidRequest, match=f"pos_label={classes[0]!r} or"):
        choose_metric("f1", described(classes, declared))

    assert choose_metric("f1", described(classes, declared), classes[0]).positive == 0
    assert choose_metric("f1", described(classes, declared), str(classes[1])).positive == 1
    assert choose_metric("roc_auc", described(classes, declared)).name == "roc_auc"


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


def test_with_groups_a_standard_error_goes_by_groups(rng):
    groups = np.repeat(np.arange(200), 10)
    labels, predictions = rng.random(200)[groups] < 0.3, np.zeros(2000, bool)
    scale = scale_for(Metric("error"), LabelSummary(2000, 200, 2, 10))

    influence = scorer_for(scale, Labels(labels, None, groups)).influence(predictions)

    assert standard_error(influence) == pytest.approx(labels[::10].std(ddof=1) / 200**0.5)
