"""The metrics by name: what each takes, and which way is better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.predictions import Takes
from holdoutguard_core.wire import Label


@dataclass(frozen=True)
class Metric:
    """A metric, as a way to read a loss. The service works in losses: lower is better."""

    name: str
    loss: str
    takes: Takes
    greater_is_better: bool = False
    perfect: float = 0.0
    binary_only: bool = False
    pos_label: Label | None = None
    positive: int = 1

    @property
    def worst_loss(self) -> float:
        return 1.0 if self.takes in ("labels", "scores") else math.inf

    @property
    def task(self) -> str:
        return "regression" if self.takes == "values" else "classification"

    def to_loss(self, value: float) -> float:
        return self.perfect - value if self.greater_is_better else value

    def from_loss(self, loss: float) -> float:
        return self.perfect - loss if self.greater_is_better else loss


def _score(name: str, takes: Takes, *, binary_only: bool = False) -> Metric:
    return Metric(name, name, takes, greater_is_better=True, perfect=1.0, binary_only=binary_only)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("error", "error", "labels"),
        Metric("accuracy", "error", "labels", greater_is_better=True, perfect=1.0),
        _score("balanced_accuracy", "labels"),
        _score("f1", "labels", binary_only=True),
        _score("f1_macro", "labels"),
        _score("roc_auc", "scores", binary_only=True),
        Metric("log_loss", "log_loss", "probabilities"),
        Metric("brier", "brier", "probabilities"),
        Metric("mse", "mse", "values"),
        Metric("rmse", "rmse", "values"),
        Metric("mae", "mae", "values"),
        _score("r2", "values"),
    )
}
# scikit-learn's scorer names keep scikit-learn's sign.
METRICS |= {
    scorer: replace(METRICS[name], name=scorer, greater_is_better=True)
    for scorer, name in {
        "neg_log_loss": "log_loss",
        "neg_brier_score": "brier",
        "neg_mean_squared_error": "mse",
        "neg_root_mean_squared_error": "rmse",
        "neg_mean_absolute_error": "mae",
    }.items()
}


def metric_for(name: str | None, task: str, classes: int) -> Metric:
    """The metric called `name`, or the task's default, if it suits such a holdout."""
    if task not in ("classification", "regression"):
        raise InvalidRequest(f"This is a {task}, which takes no predictions. Seal a holdout.")
    if name is None:
        name = "error" if task == "classification" else "mse"
    metric = METRICS.get(name)
    if metric is None or metric.task != task:
        choices = ", ".join(each.name for each in METRICS.values() if each.task == task)
        raise InvalidRequest(f"{name!r:.80} is not a {task} metric. Choose from {choices}.")
    if metric.binary_only and classes != 2:
        raise InvalidRequest(
            f"{name} needs two classes, and this holdout has {classes}. "
            "Use f1_macro, balanced_accuracy or log_loss."
        )
    return metric


def choose_metric(
    name: str | None, description: Mapping[str, Any], pos_label: Label | None = None
) -> Metric:
    """The metric that a request names, on the holdout of this `description`."""
    classes = description["classes"]
    metric = metric_for(name, description["task"], len(classes))
    if pos_label is None:
        return metric
    if len(classes) != 2 or pos_label not in classes:
        raise InvalidRequest(f"pos_label {pos_label!r:.40} is not one of two classes.")
    positive = classes.index(pos_label)
    return replace(metric, pos_label=classes[positive], positive=positive)
