"""For integrations: a model's predictions, and estimates by the service's own definitions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard import inputs
from holdoutguard.alignment import Aligner
from holdoutguard.holdout import Holdout
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import scorer_for
from holdoutguard_core.metrics.names import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.summary import LabelSummary


def predict(model: Any, X: Any, metric: Metric) -> tuple[Any, Any]:
    """What `metric` takes from a fitted scikit-learn model, and the classes of its columns."""
    if metric.takes in ("labels", "values"):
        return model.predict(X), None
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X), model.classes_
    if metric.takes == "scores" and hasattr(model, "decision_function"):
        return model.decision_function(X), model.classes_
    raise InvalidRequest(
        f"{metric.name} needs probabilities, and {type(model).__name__} gives none. "
        "Choose a metric on labels, such as error."
    )


class LocalScorer:
    """Scores predictions on the analyst's own `labels`, capped as the holdout would cap them."""

    def __init__(
        self,
        holdout: Holdout,
        metric: str | None,
        labels: Any,
        *,
        weights: Any = None,
        cap: float | None = None,
    ) -> None:
        self.metric = holdout.metric(metric)
        column = inputs.to_column(labels, "labels")
        rows, classes = len(column), holdout.classes
        try:
            values = PredictionFormat("labels" if classes else "values", rows, classes).one(column)
        except InvalidRequest as error:
            problem = str(error).replace("predictions", "training labels", 1).partition(". ")[0]
            raise InvalidRequest(
                f"{problem}. They must be of the holdout's task ({holdout.task}) and classes."
            ) from None
        if weights is not None:
            weights = arrays.to_floats(inputs.to_values(weights), "weights")
            weights = weights / weights.mean()
        self.aligner = Aligner(PredictionFormat(self.metric.takes, rows, classes), None)
        """Brings predictions on these rows into the form that `values` takes."""
        scale = scale_for(self.metric.loss, LabelSummary.parse(holdout.description), cap)
        self._scorer = scorer_for(
            scale, Labels(values if classes else values.astype(float), weights)
        )

    def value(self, predictions: Any, classes: Any = None) -> float:
        return self.values(self.aligner.one(predictions, classes=classes)[np.newaxis])[0]

    def values(self, checked: NDArray[Any]) -> list[float]:
        """The metric of each candidate in a batch from `aligner`."""
        return [self.metric.from_loss(loss) for loss in self._scorer.losses(checked)]
