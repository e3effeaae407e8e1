"""Metrics by the names that requests use, and which class is the positive one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.predictions import Takes
from holdoutguard_core.metrics import SCORERS, Scorer
from holdoutguard_core.wire import Label

_POSITIVE_WORDS = ("1", "true", "yes", "y", "positive")


@dataclass(frozen=True)
class Metric:
    """A way to read a loss. The service works in losses, where lower is better.

    `positive` is the code of the positive class, and `pos_label` that class if it was named.
    """

    name: str
    loss: str
    takes: Takes
    greater_is_better: bool = False
    perfect: float = 0.0
    pos_label: Label | None = None
    positive: int = 1

    @property
    def definition(self) -> type[Scorer]:
        return SCORERS[self.loss]

    @property
    def worst_loss(self) -> float:
        return self.definition.worst_loss

    @property
    def binary_only(self) -> bool:
        return self.definition.has_positive_class

    @property
    def task(self) -> str:
        return {"values": "regression", "texts": "text"}.get(self.takes, "classification")

    def to_loss(self, value: float) -> float:
        return self.perfect - value if self.greater_is_better else value

    def from_loss(self, loss: float) -> float:
        return self.perfect - loss if self.greater_is_better else loss


METRICS = {
    name: Metric(name, kind.name, kind.takes, perfect is not None, perfect or 0.0)
    for kind in SCORERS.values()
    for name, perfect in {kind.name: kind.perfect, **kind.other_names}.items()
}
_ON_TEXTS = {
    name: replace(metric, takes="texts")
    for name, metric in METRICS.items()
    if metric.definition.counts_errors
}


def metric_for(name: str | None, task: str, classes: int) -> Metric:
    """The metric called `name`, or the task's default, if it suits such a holdout."""
    known = _ON_TEXTS if task == "text" else METRICS
    metric = known.get(name or "")
    if metric is None or metric.task != task:
        suitable = [each for each in known.values() if each.task == task]
        if not suitable:
            raise InvalidRequest(f"This is a {task}, which takes no predictions. Seal a holdout.")
        if name is None:
            return suitable[0]
        choices = ", ".join(each.name for each in suitable)
        raise InvalidRequest(f"{name!r:.80} is not a {task} metric. Choose from {choices}.")
    if metric.binary_only and classes != 2:
        raise InvalidRequest(
            f"{name} needs two classes, and this holdout has {classes}. "
            "Use f1_macro, balanced_accuracy, mcc, roc_auc or log_loss."
        )
    return metric


def choose_metric(
    name: str | None, description: Mapping[str, Any], pos_label: Label | None = None
) -> Metric:
    """The metric that a request names, on the holdout of this `description`."""
    classes = description["classes"]
    metric = metric_for(name, description["task"], len(classes))
    if pos_label is not None:
        positive = _position_of(pos_label, classes)
        return replace(metric, pos_label=classes[positive], positive=positive)
    if metric.binary_only and not _last_is_positive(classes, description["classes_declared"]):
        first, last = (f"{each!r:.40}" for each in classes)
        raise InvalidRequest(
            f"{metric.name} depends on which class is the positive one. Name it: "
            f"pos_label={first} or pos_label={last}."
        )
    return metric


def _position_of(pos_label: Label, classes: list[Label]) -> int:
    if len(classes) != 2:
        raise InvalidRequest("`pos_label` is for a holdout of two classes. Leave it out.")
    # The command line gives every class as text.
    for spelt in (classes, list(map(str, classes))):
        if pos_label in spelt:
            return spelt.index(pos_label)  # type: ignore[arg-type]
    raise InvalidRequest(
        f"pos_label {pos_label!r:.40} is not a class of this holdout. "
        f"Choose {classes[0]!r:.40} or {classes[1]!r:.40}."
    )


def _last_is_positive(classes: list[Label], declared: bool) -> bool:
    """scikit-learn takes 1 for the positive class, and so would read classes 1 and 2 otherwise."""
    first, last = (str(each).lower() in _POSITIVE_WORDS for each in classes)
    return not first and (last or declared)
