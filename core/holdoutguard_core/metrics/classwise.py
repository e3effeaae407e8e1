"""Metrics of the confusion matrix."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds import class_ratios
from holdoutguard_core.bounds.base import Bound, Combined, difference
from holdoutguard_core.bounds.class_ratios import Confusion, Counting
from holdoutguard_core.bounds.correlation import ManyClassCorrelation, two_class_correlation
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.description import LabelSummary
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.base import Models, Scorer


class _OfConfusion(Scorer):
    def _shares(self, predictions: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
        """For each class, the shares of rows that are hits, missed members and false alarms."""
        truth, weights = self.labels.values, self.labels.weights
        classes, wrong = self.scale.summary.classes, predictions != truth
        counts = np.bincount(truth + classes * wrong, weights, 2 * classes) / len(truth)
        alarms = np.bincount(
            predictions[wrong], None if weights is None else weights[wrong], classes
        )
        return counts[:classes], counts[classes:], alarms / len(truth)

    def _confusion(self, sample: Sample, models: Models) -> Confusion:
        return Confusion(sample, self.scale.summary.classes, *models)


class _ClassRatio(_OfConfusion):
    """The mean, over the classes that occur, of faults / (faults + hits)."""

    counting: ClassVar[Counting]

    def _averaged(self) -> NDArray[np.bool_]:
        classes = np.arange(self.scale.summary.classes)
        return classes == self.positive if self.has_positive_class else classes >= 0

    def _ratios(self, hits: Floats, missed: Floats, alarms: Floats) -> tuple[Floats, Floats]:
        """Each class's ratio, and its weight in the mean over its denominator."""
        faults = self.counting.missed * missed + self.counting.false_alarm * alarms
        totals = faults + self.counting.hit * hits
        counted = self._averaged() & (totals > 0)
        totals = np.where(counted, totals, np.inf)
        return faults / totals, 1 / (totals * max(counted.sum(), 1))

    def _loss_of(self, hits: Floats, missed: Floats, alarms: Floats) -> float:
        ratios, weights = self._ratios(hits, missed, alarms)
        return float(ratios[weights > 0].mean()) if weights.any() else 1.0

    def loss(self, predictions: NDArray[Any]) -> float:
        return self._loss_of(*self._shares(predictions))

    def _row_influence(self, predictions: NDArray[Any]) -> Floats:
        ratios, weights = self._ratios(*self._shares(predictions))
        truth, predicted = self.labels.values.astype(np.intp), predictions.astype(np.intp)
        fault, counting = weights * (1 - ratios), self.counting
        if_wrong = counting.missed * fault[truth] + counting.false_alarm * fault[predicted]
        return np.where(truth == predicted, -counting.hit * (weights * ratios)[truth], if_wrong)

    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        confusion, numbers = self._confusion(sample, models), range(1, len(models) + 1)
        bound = confusion.bound(self.counting, self._averaged(), *numbers)
        first, *baseline = (self._loss_of(*confusion.shares(model)) for model in numbers)
        # The value is scikit-learn's, which leaves out the classes that do not occur.
        value = first - sum(baseline)
        return Combined(value, lambda: bound.standard_error, lambda end: end, [bound])


class BalancedAccuracy(_ClassRatio):
    name, counting, needs_random_rows = "balanced_accuracy", class_ratios.RECALL, True


class MacroF1(_ClassRatio):
    name, counting = "f1_macro", class_ratios.F1


class BinaryF1(_ClassRatio):
    name, counting, has_positive_class = "f1", class_ratios.F1, True


class Precision(_ClassRatio):
    name, counting, has_positive_class = "precision", class_ratios.PRECISION, True

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return min(1.6 * super().threshold(summary), 0.3)  # it rests on one class's rows alone


class Recall(Precision):
    name, counting, needs_random_rows = "recall", class_ratios.RECALL, True


class Matthews(_OfConfusion):
    """1 - the Matthews correlation. Where either side has one class only, that is 0."""

    name, worst_loss, needs_random_rows = "mcc", 2.0, True
    other_names: ClassVar[Mapping[str, float]] = {"matthews_corrcoef": 1.0}

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return min(2 * super().threshold(summary), 0.5)

    def loss(self, predictions: NDArray[Any]) -> float:
        return 1 - _correlation(*self._shares(predictions))

    def _row_influence(self, predictions: NDArray[Any]) -> Floats:
        hits, missed, alarms = self._shares(predictions)
        true, said = hits + missed, hits + alarms
        truth, predicted = self.labels.values.astype(np.intp), predictions.astype(np.intp)
        spreads = _spread(true), _spread(said)
        if not all(spreads):
            return np.zeros(len(truth))
        covariance = (truth == predicted) - said[truth] - true[predicted]
        norms = true[truth] / spreads[0] + said[predicted] / spreads[1]
        gain = covariance / math.sqrt(math.prod(spreads))
        gain += _correlation(hits, missed, alarms) * norms
        return self.labels.mean(gain) - gain  # type: ignore[no-any-return]

    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        confusion, numbers = self._confusion(sample, models), range(1, len(models) + 1)
        losses = [1 - _correlation(*confusion.shares(model)) for model in numbers]

        def standard_error() -> float:
            return self._paired_error(sample, models)

        if confusion.classes == 2:
            value = losses[0] - sum(losses[1:])
            return two_class_correlation(confusion, value, standard_error, len(models) > 1)
        first, *baseline = (
            ManyClassCorrelation(confusion, model, loss, standard_error)
            for model, loss in zip(numbers, losses, strict=True)
        )
        return difference(first, baseline[0], standard_error) if baseline else first


def _spread(shares: Floats) -> float:
    """The chance that two rows differ in class. It is exactly 0 for one class."""
    return float(shares @ (shares.sum() - shares))


def _correlation(hits: Floats, missed: Floats, alarms: Floats) -> float:
    true, said = hits + missed, hits + alarms
    spreads = _spread(true) * _spread(said)
    return float(hits.sum() - true @ said) / math.sqrt(spreads) if spreads else 0.0
