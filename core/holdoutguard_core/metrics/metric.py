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
from holdoutguard_core.metrics import SCORERS, Scorer, means
from holdoutguard_core.metrics.parameters import CUTS, PARAMETERS
from holdoutguard_core.wire import Label

_POSITIVE_WORDS = ("1", "true", "yes", "y", "positive")
_NEXT_PARAMETER = re.compile(r",\s*(?=[a-z_]+=)")
_DEFAULTS = {"classification": "error", "regression": "mse", "text": "error"}
_FOR_CLASSES = {"bias": means.ProbabilityBias}
_NAMES = {
    name: (kind, perfect)
    for kind in SCORERS.values()
    for name, perfect in {kind.name: kind.perfect, **kind.other_names}.items()
}


class Metric:
    """A metric with its parameters, such as `Metric("pinball", quantile=0.9)`.

    Pass one wherever a metric's name goes. The service works in losses, where lower is better.
    Once `choose_metric` has fitted it to a holdout, `positive` is the positive class's code.
    """

    def __init__(self, name: str, /, pos_label: Label | None = None, **parameters: Any) -> None:
        if not isinstance(name, str) or name not in _NAMES:
            raise InvalidRequest(f"{name!r:.80} is not a metric. Choose from {', '.join(_NAMES)}.")
        self.definition: type[Scorer] = _NAMES[name][0]
        self.name, self.parameters = name, _checked(name, self.definition, parameters)
        self.pos_label: Label | None = to_builtin(pos_label)
        self.greater_is_better = _NAMES[name][1] is not None
        self.perfect = _NAMES[name][1] or 0.0
        self.cuts_scores = any(key in self.parameters for key in CUTS)
        self.takes: Takes = "scores" if self.cuts_scores else self.definition.takes
        self.positive = 1

    @classmethod
    def parse(cls, given: "MetricLike") -> "Metric":
        """From the JSON form, or from text such as "pinball:quantile=0.9"."""
        if isinstance(given, Metric):
            return given
        if isinstance(given, Mapping):
            parameters = {str(key): value for key, value in given.items()}
            return cls(parameters.pop("name", None), **parameters)
        if isinstance(given, (list, tuple)):
            raise InvalidRequest("Give one metric here. Only a report takes several.")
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
        costs = self.parameters.get("matrix")
        return float(max(map(max, costs))) if costs else self.definition.worst_loss

    @property
    def binary_only(self) -> bool:
        return self.definition.has_positive_class or self.cuts_scores

    @property
    def task(self) -> str:
        return {"values": "regression", "texts": "text"}.get(self.takes, "classification")

    def require_loss(self) -> None:
        """Refuse a metric by which no model is better than another."""
        if self.definition.signed:
            raise InvalidRequest(
                f"{self.name} cannot rank models, since even a constant can have none. Certify or "
                "report it for one model, and compare models by mse or brier."
            )

    def to_loss(self, value: float) -> float:
        return self.perfect - value if self.greater_is_better else value

    def from_loss(self, loss: float) -> float:
        return self.perfect - loss if self.greater_is_better else loss


def _checked(name: str, kind: type[Scorer], parameters: dict[str, Any]) -> dict[str, Any]:
    allowed = (*kind.needs, *(CUTS if kind.takes == "labels" else ()))
    given = {key: value for key, value in sorted(parameters.items()) if value is not None}
    if unknown := [key for key in given if key not in allowed]:
        remedy = f"It takes {', '.join(allowed)}." if allowed else "Leave it out."
        raise InvalidRequest(f"{name} has no `{unknown[0]:.80}`. {remedy}")
    if all(key in given for key in CUTS):
        raise InvalidRequest("`threshold` and `top` both say where to cut scores. Give only one.")
    return {key: PARAMETERS[key].checked(key, value) for key, value in given.items()}


MetricLike = Metric | str | Mapping[str, Any]
METRICS = {name: Metric(name) for name in _NAMES}
"""Each without parameters. `metric_for` insists on those that one needs."""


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
        if task == "text":
            return metric.definition.counts_errors and not metric.cuts_scores
        return metric.task == task or metric.name in _FOR_CLASSES

    if task not in _DEFAULTS:
        raise InvalidRequest(f"This is a {task}, which takes no predictions. Seal a holdout.")
    metric = copy.copy(Metric.parse(_DEFAULTS[task] if given is None else given))
    if not suits(metric):
        choices = ", ".join(each.name for each in filter(suits, METRICS.values()))
        raise InvalidRequest(f"{str(metric)!r:.80} is not a {task} metric. Choose from {choices}.")
    if metric.name in _FOR_CLASSES:
        metric.definition = _FOR_CLASSES[metric.name] if classes else SCORERS[metric.name]
        metric.takes = metric.definition.takes
    if metric.binary_only and classes != 2:
        raise InvalidRequest(
            f"{metric!s:.80} needs two classes, and this holdout has {classes}. "
            "Use accuracy, f1_macro, balanced_accuracy, mcc, roc_auc or log_loss."
        )
    for key in metric.definition.needs:
        if key not in metric.parameters:
            meaning, example, *_ = PARAMETERS[key]
            raise InvalidRequest(
                f'{metric.name} needs `{key}`: {meaning}. Write Metric("{metric.name}", '
                f"{key}={example}), or as text, {metric.name}:{key}={example}."
            )
    metric.definition.check_classes(metric, classes)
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
    elif metric.binary_only and not _last_is_positive(description):
        first, last = (f"{each!r:.40}" for each in classes)
        raise InvalidRequest(
            f"{metric.name} depends on which class is the positive one. Name it: "
            f"pos_label={first} or pos_label={last}, which in a command is --pos-label."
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


def _last_is_positive(description: Description) -> bool:
    """scikit-learn takes 1 for the positive class, and so would read classes 1 and 2 otherwise."""
    first, last = (str(each).lower() in _POSITIVE_WORDS for each in description.classes)
    # The commands that read a file declare its classes in sorted order, which nobody chose.
    is_chosen = description.classes_declared and not description.recipe
    return not first and (last or is_chosen)
