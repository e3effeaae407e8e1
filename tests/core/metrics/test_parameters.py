"""Metrics with parameters: what is accepted, what is refused, and where scores are cut."""

import json

import numpy as np
import pytest
from sklearn import metrics

from holdoutguard_core.description import Description, LabelSummary
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics.measuring import Measurement
from holdoutguard_core.metrics.metric import Metric, choose_metric, metric_for
from holdoutguard_core.metrics.parameters import highest_share
from holdoutguard_core.metrics.scales import scale_for


@pytest.mark.parametrize(
    "metric",
    [
        Metric("cost", matrix=np.array([[0, 1], [8.5, 0]], np.float32), threshold=np.float64(0.2)),
        Metric("cost", matrix=((0, 1), (8, 0))),
        Metric("top_k_accuracy", k=np.int8(3)),
        Metric("precision", top=0.05, threshold=None, pos_label="churn"),
    ],
)
def test_a_metric_survives_json_text_and_the_log(metric):
    assert Metric.parse(json.loads(json.dumps(metric.to_json()))) == metric
    assert Metric.parse(str(metric)) == Metric.from_log(metric.to_log()) == metric


def test_one_metric_has_one_spelling():
    first = Metric("cost", threshold=1.0, matrix=np.array([[0.0, 1], [8, 0]]))

    assert str(first) == str(Metric("cost", matrix=[[0, 1], [8, 0]], threshold=1))


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("pinball", {"quantile": 90}, "between 0 and 1"),
        ("pinball", {"quantile": "0.9"}, "quantile=0.9"),
        ("pinball", {"quantile": float("nan")}, "Got nan"),
        ("pinball", {"alpha": 0.9}, "has no `alpha`. It takes quantile"),
        ("top_k_accuracy", {"k": 1.5}, "whole number"),
        ("top_k_accuracy", {"k": True}, "whole number"),
        ("top_k_accuracy", {"k": 10**400}, "whole number"),
        ("cost", {"matrix": [[0, 1], [8]]}, "square"),
        ("cost", {"matrix": [[0, 1, 2], [8, 0, 1]]}, "square"),
        ("cost", {"matrix": [[0, -0.5], [8, 0]]}, "No cost is negative"),
        ("cost", {"matrix": [[0, 0], [0, 0]]}, "some are above 0"),
        ("cost", {"matrix": [[0, float("inf")], [1, 0]]}, "square"),
        ("cost", {"matrix": []}, "square"),
        ("f1", {"top": 5}, "share of rows"),
        ("f1", {"top": [0.1]}, "share of rows"),
        ("f1", {"top": 0.1, "threshold": 0.5}, "Give only one"),
        ("roc_auc", {"threshold": 0.5}, "has no `threshold`"),
    ],
)
def test_a_bad_parameter_is_refused_with_an_example(name, parameters, message):
    with pytest.raises(InvalidRequest, match=message):
        Metric(name, **parameters)


@pytest.mark.parametrize(
    ("text", "task", "classes", "message"),
    [
        ("pinball", "regression", 0, "needs `quantile`.*pinball:quantile=0.9"),
        ("cost:matrix=[[0,1],[8,0]]", "classification", 3, "for 2 classes, and this holdout has 3"),
        ("top_k_accuracy:k=3", "classification", 3, "more than k classes"),
        ("accuracy:threshold=0.5", "classification", 3, "needs two classes"),
        ("accuracy:threshold=0.5", "text", 0, "not a text metric"),
        ("bias", "classification", 3, "needs two classes"),
    ],
)
def test_parameters_must_suit_the_holdout(text, task, classes, message):
    with pytest.raises(InvalidRequest, match=message):
        metric_for(text, task, classes)


def test_scales_differ_with_the_parameters():
    summary = LabelSummary(1000, 1000, 2, 10)
    small, large = (scale_for(Metric("cost", matrix=[[0, 1], [c, 0]]), summary) for c in (1, 9))

    assert small != large
    assert (small.grid.top, large.grid.top) == (1, 9)
    assert small.threshold == scale_for(Metric("error"), summary).threshold == large.threshold / 3


def value(text, labels, scores, rows=None):
    described = Description("h", "h", "classification", classes=["churn", "stay"])
    metric = choose_metric(text, described)
    expected = PredictionFormat(metric.takes, len(labels), described.classes, metric.positive)
    measured = Measurement(metric, Labels(labels), 2, [expected.one(scores)])
    return metric.from_loss(measured.bound(rows).value)


@pytest.mark.parametrize("positive", ["churn", "stay"])
def test_scores_are_those_of_the_positive_class(positive, rng):
    scores = rng.random(1000)
    member = rng.random(1000) < scores
    labels, segment = member == (positive == "stay"), rng.random(1000) < scores
    flagged = scores >= np.sort(scores)[-50]

    def found(text, rows=None):
        return value(f"{text}pos_label={positive}", labels, scores, rows)

    assert found("f1:threshold=0.2,") == pytest.approx(metrics.f1_score(member, scores >= 0.2))
    assert found("precision:top=0.05,") == pytest.approx(member[flagged].mean())
    assert found("recall:top=0.05,", segment) == pytest.approx(flagged[member & segment].mean())
    assert found("bias:") == pytest.approx(scores.mean() - member.mean())


def test_ties_at_the_cut_are_broken_without_regard_to_the_order_of_rows():
    chosen = highest_share(np.zeros(10_000), 0.1, None)

    assert chosen.sum() == 1000
    assert chosen[:5000].sum() == pytest.approx(500, abs=60)


def test_top_is_a_share_of_the_weight():
    weights = np.array([2, 1, 0.5, 0.5])

    assert highest_share(np.arange(4.0), 0.25, weights).tolist() == [False, False, True, True]


def test_top_k_breaks_ties_as_scikit_learn_does(rng):
    scores, labels = rng.integers(1, 3, (300, 5)).astype(np.float32), rng.integers(0, 5, 300)
    scores /= scores.sum(axis=1, keepdims=True)

    loss = Measurement(Metric("top_k_accuracy", k=2), Labels(labels), 5, [scores]).bound().value

    assert 1 - loss == pytest.approx(metrics.top_k_accuracy_score(labels, scores, k=2))


def test_bias_ranks_no_models():
    Metric("mae").require_loss()
    with pytest.raises(InvalidRequest, match="cannot rank models"):
        Metric("bias").require_loss()
