"""For integrations: a model's predictions, and estimates by the service's own definitions."""

import math
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from holdoutguard.holdout import Holdout
from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import Aligner, Predictions, listed
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import scorer_for
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.wire import Label


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def prediction_method(model: Any, metric: Metric) -> str:
    """The method of a scikit-learn model that gives what `metric` takes."""
    if metric.takes not in ("probabilities", "scores"):
        return "predict"
    if hasattr(model, "predict_proba"):
        return "predict_proba"
    if metric.takes == "scores" and hasattr(model, "decision_function"):
        return "decision_function"
    raise InvalidRequest(
        f"{metric.name} needs probabilities, and {type(model).__name__} gives none. "
        "Choose a metric on labels, such as error."
    )


def predict(model: Any, X: Any, metric: Metric) -> tuple[Any, Any]:
    """What `metric` takes from a fitted model, and the classes of its columns."""
    method = prediction_method(model, metric)
    return getattr(model, method)(X), None if method == "predict" else model.classes_


@dataclass(frozen=True)
class Predictor:
    """Gets checked predictions from models. It holds no handle, so it can go to a worker."""

    metric: Metric
    classes: list[Label]

    def format(self, rows: int) -> PredictionFormat:
        return PredictionFormat(self.metric.takes, rows, self.classes, self.metric.positive)

    def checked(self, model: Any, X: Any) -> NDArray[Any]:
        values, classes = predict(model, X, self.metric)
        return self.format(count_rows(X)).one(containers.to_values(values), listed(classes))

    def sendable(self, model: Any, X: Any) -> Predictions:
        """As a run or a certificate takes them."""
        return self.format(count_rows(X)).sendable(self.checked(model, X))


class LocalScorer:
    """Scores predictions on the analyst's own `labels`, capped as a run would cap them.

    A `cap` of infinity gives the plain metric.
    """

    def __init__(
        self,
        holdout: Holdout,
        metric: str | None,
        labels: Any,
        *,
        weights: Any = None,
        cap: float | None = None,
        pos_label: Label | None = None,
    ) -> None:
        self.metric = holdout.metric(metric, pos_label)
        self._predictor = Predictor(self.metric, holdout.classes)
        values = _checked_labels(holdout, labels)
        if weights is not None:
            weights = checked_weights(weights, len(values))
            weights = weights / weights.mean()
        self._aligner = Aligner(self._predictor.format(len(values)), None)
        summary, is_plain = holdout.description.summary, cap == math.inf
        scale = scale_for(self.metric.loss, summary, None if is_plain else cap)
        scale = replace(scale, cap=math.inf) if is_plain else scale
        self._scorer = scorer_for(scale, Labels(values, weights), self.metric.positive)

    def score(self, model: Any, X: Any) -> float:
        """The metric of a fitted model, on the features that go with the labels."""
        return self.value(*predict(model, X, self.metric))

    def value(self, predictions: Any, classes: Any = None) -> float:
        return self.value_of_checked(self._aligner.one(predictions, classes=classes))

    def value_of_checked(self, checked: NDArray[Any]) -> float:
        return self.metric.from_loss(self._scorer.loss(checked))


def _checked_labels(holdout: Holdout, labels: Any) -> NDArray[Any]:
    """A label has the form of a perfect prediction for the holdout's default metric."""
    if labels is None:
        raise InvalidRequest("This requires y to be passed, but the target y is None.")
    column, default = containers.to_column(labels, "labels"), holdout.metric()
    try:
        values = PredictionFormat(default.takes, len(column), holdout.classes).one(column)
    except InvalidRequest as error:
        problem = str(error).replace("predictions", "training labels", 1).partition(". ")[0]
        raise InvalidRequest(
            f"{problem}. They must be of the holdout's task ({holdout.task}) and classes."
        ) from None
    return values.astype(float) if default.takes == "values" else values


def checked_weights(given: Any, rows: int) -> NDArray[Any]:
    weights = arrays.to_floats(containers.to_values(given), "sample_weight")
    if weights.shape != (rows,):
        raise InvalidRequest(
            f"There are {rows:,} rows, and sample_weight has the shape {weights.shape}. "
            "Give one for each row."
        )
    arrays.require_finite(weights, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise InvalidRequest("sample_weight is negative somewhere, or all zero. Correct it.")
    return weights
