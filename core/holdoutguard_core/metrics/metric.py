"""A metric as one value that holds its parameters, and its forms in JSON, the log and text."""

import copy
import json
import re
from collections.abc import Mapping
from typing import Any, Self

from holdoutguard_core.description import Description
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import to_builtin
from holdoutguard_core.inputs.predictions import Takes
from holdoutguard_core.metrics import SCORERS, Scorer
from holdoutguard_core.wire import Label

_POSITIVE_WORDS = ("1", "true", "yes", "y", "positive")
_NEXT_PARAMETER = re.compile(r",\s*(?=[a-z_]+=)")
_NAMES = {
    name: (kind, perfect)
    for kind in SCORERS.values()
    for name, perfect in {kind.name: kind.perfect, **kind.other_names}.items()
}


class Metric:
    """A metric with its parameters, such as `Metric("f1", pos_label="churn")`.

    Pass one wherever a metric's name goes. The service works in losses, where lower is better.
    Once `choose_metric` has fitted it to a holdout, `positive` is the positive class's code.
    """

    def __init__(self, name: str, /, pos_label: Label | None = None, **parameters: Any) -> None:
        if not isinstance(name, str) or name not in _NAMES:
            raise InvalidRequest(f"{name!r:.80} is not a metric. Choose from {', '.join(_NAMES)}.")
        self.definition: type[Scorer] = _NAMES[name][0]
        if parameters:
            raise InvalidRequest(f"{name} has no `{min(parameters):.80}`. Leave it out.")
        self.name, self.parameters = name, parameters
        self.pos_label: Label | None = to_builtin(pos_label)
        self.greater_is_better = _NAMES[name][1] is not None
        self.perfect = _NAMES[name][1] or 0.0
        self.takes: Takes = self.definition.takes
        self.positive = 1

    @classmethod
    def parse(cls, given: "MetricLike") -> "Metric":
        """From the JSON form, or from text such as "pinball:quantile=0.9"."""
        if isinstance(given, Metric):
            return given
        if isinstance(given, Mapping):
            parameters = dict(given)
            return cls(parameters.pop("name", None), **parameters)
        name, _, listed = str(given).partition(":")
        pairs = [each.partition("=") for each in _NEXT_PARAMETER.split(listed) if each]
        return cls(name, **{key: _from_text(key, text) for key, _, text in pairs})

    def to_json(self) -> dict[str, Any]:
        named = {} if self.pos_label is None else {"pos_label": self.pos_label}
        return {"name": self.name, **self.parameters, **named}

    @classmethod
    def from_log(cls, details: Mapping[str, Any]) -> Self:
        return cls(details["metric"], details.get("pos_label"), **details.get("parameters", {}))

    def to_log(self) -> dict[str, Any]:
        """The fields that name it in a log entry, and in a reply."""
        return {"metric": self.name, "pos_label": self.pos_label, "parameters": self.parameters}

    def __str__(self) -> str:
        _, *pairs = self.to_json().items()
        listed = ",".join(f"{key}={_to_text(value)}" for key, value in pairs)
        return f"{self.name}:{listed}" if listed else self.name

    def __repr__(self) -> str:
        _, *pairs = self.to_json().items()
        return f"Metric({self.name!r}{''.join(f', {key}={value!r}' for key, value in pairs)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and other.to_json() == self.to_json()

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def loss(self) -> str:
        return self.definition.name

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


MetricLike = Metric | str | Mapping[str, Any]
METRICS = {name: Metric(name) for name in _NAMES}


def _from_text(key: str, text: str) -> Any:
    if key == "pos_label":  # a class such as 038 stays as it was typed
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InvalidRequest(
            f"`{key:.40}={text:.40}` gives no number. Write a metric as in pinball:quantile=0.9."
        ) from None


def _to_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def metric_for(given: MetricLike | None, task: str, classes: int) -> Metric:
    """That metric, or the task's default, if it suits such a holdout."""

    def suits(metric: Metric) -> bool:
        return metric.definition.counts_errors if task == "text" else metric.task == task

    default = next(filter(suits, METRICS.values()), None)
    if default is None:
        raise InvalidRequest(f"This is a {task}, which takes no predictions. Seal a holdout.")
    metric = copy.copy(default if given is None else Metric.parse(given))
    if not suits(metric):
        choices = ", ".join(each.name for each in filter(suits, METRICS.values()))
        raise InvalidRequest(f"{metric.name!r} is not a {task} metric. Choose from {choices}.")
    if metric.binary_only and classes != 2:
        raise InvalidRequest(
            f"{metric.name} needs two classes, and this holdout has {classes}. "
            "Use f1_macro, balanced_accuracy, mcc, roc_auc or log_loss."
        )
    if task == "text":
        metric.takes = "texts"
    return metric


def choose_metric(
    given: MetricLike | None, description: Description, pos_label: Label | None = None
) -> Metric:
    """That metric, fitted to a holdout. `pos_label` is the keyword that may come beside it."""
    classes = description.classes
    metric = metric_for(given, description.task, len(classes))
    named = {
        _position_of(to_builtin(label), classes)
        for label in (metric.pos_label, pos_label)
        if label is not None
    }
    if len(named) > 1:
        raise InvalidRequest("`pos_label` and the metric name different classes. Give only one.")
    if named:
        metric.positive = named.pop()
        metric.pos_label = classes[metric.positive]
    elif metric.binary_only and not _last_is_positive(classes, description.classes_declared):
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
