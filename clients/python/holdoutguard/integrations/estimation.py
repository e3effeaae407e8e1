"""For integrations: a model's predictions, and estimates by the service's own definitions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from holdoutguard.holdout import Holdout
from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import Predictions, listed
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


@dataclass(frozen=True)
class Predictor:
    """Gets checked predictions from models. It holds no handle, so it can go to a worker."""

    metric: Metric
    classes: list[Label]

    def method(self, model: Any) -> str:
        """The model's method that gives what the metric takes, chosen as scikit-learn chooses."""
        if not self._format(0).by_class:
            return "predict"
        methods = ["predict_proba"]
        if self.metric.takes == "scores" and len(self.classes) == 2:
            # A threshold is on the probability, if there is one. Ranks are finer without it.
            methods.insert("threshold" in self.metric.parameters, "decision_function")
        for method in methods:
            if hasattr(model, method):
                return method
        raise InvalidRequest(
            f"{self.metric} needs {' or '.join(methods)}, which {type(model).__name__} lacks. "
            "Choose a metric on labels, such as error."
        )

    def raw(self, model: Any, X: Any) -> tuple[Any, Sequence[Label] | None]:
        """A fitted model's output, and the classes of its columns."""
        method = self.method(model)
        values = containers.to_values(getattr(model, method)(X))
        return values, None if method == "predict" else listed(model.classes_)

    def check(self, values: Any, classes: Sequence[Label] | None) -> NDArray[Any]:
        return self._format(count_rows(values)).one(values, classes)

    def checked(self, model: Any, X: Any) -> NDArray[Any]:
        return self._format(count_rows(X)).one(*self.raw(model, X))

    def predictions(self, model: Any, X: Any) -> Predictions:
        return self.sendable(self.checked(model, X))

    def sendable(self, checked: NDArray[Any]) -> Predictions:
        """As a run or a certificate takes them."""
        return self._format(len(checked)).sendable(checked)

    def _format(self, rows: int) -> PredictionFormat:
        return PredictionFormat(self.metric.takes, rows, self.classes, self.metric.positive)


class LocalScorer:
    """Scores checked predictions on the analyst's own `labels`, capped as a run would cap them.

    A `cap` of infinity gives the plain metric.
    """

    def __init__(
        self, holdout: Holdout, metric: Metric, labels: Any, *, weights: Any, cap: float | None
    ) -> None:
        self._predictor = Predictor(metric, holdout.classes)
        values = _checked_labels(holdout, labels)
        if weights is not None:
            weights = checked_weights(weights, len(values))
            weights = weights / weights.mean()
        summary, is_plain = holdout.description.summary, cap == math.inf
        scale = scale_for(metric, summary, None if is_plain else cap)
        scale = replace(scale, cap=math.inf) if is_plain else scale
        self._scorer = scorer_for(scale, Labels(values, weights))

    def score(self, model: Any, X: Any) -> float:
        """The metric of a fitted model, on the features that go with the labels."""
        return self.value(self._predictor.checked(model, X))

    def value(self, checked: NDArray[Any]) -> float:
        return self._predictor.metric.from_loss(self._scorer.loss(checked))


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
