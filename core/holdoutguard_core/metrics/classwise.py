"""Metrics of the confusion matrix."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.labels import Floats
from holdoutguard_core.metrics.base import Scorer
from holdoutguard_core.metrics.influence import Counts, Influence, pair


class _Counting(NamedTuple):
    """What a row counts for in a class: as a hit, as a member missed, and as a false alarm."""

    hit: int
    missed: int
    false_alarm: int


_RECALL, _PRECISION, _F1 = _Counting(1, 1, 0), _Counting(1, 0, 1), _Counting(2, 1, 1)


class _OfConfusion(Scorer):
    def _shares(self, predictions: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
        """For each class, the shares of rows that are hits, missed members and false alarms."""
        truth, weights = self.labels.values, self.labels.weights
        predictions = self.decided(predictions)
        classes, wrong = self.classes, predictions != truth
        counts = np.bincount(truth + classes * wrong, weights, 2 * classes) / len(truth)
        alarms = np.bincount(
            predictions[wrong], None if weights is None else weights[wrong], classes
        )
        return counts[:classes], counts[classes:], alarms / len(truth)

    def _by_cell(
        self,
        value: float,
        predictions: NDArray[Any],
        if_right: Floats,
        if_missed: Floats,
        if_alarm: Floats,
    ) -> Influence:
        """A wrong row pulls as a miss of its true class and as a false alarm of the predicted."""
        truth, predicted = self.labels.values.astype(np.intp), predictions.astype(np.intp)
        rows = np.where(truth == predicted, if_right[truth], if_missed[truth] + if_alarm[predicted])
        alarms = [if_alarm[::-1]] * 2 if self.classes == 2 else [if_alarm.min(), if_alarm.max()]
        least, most = (if_missed + each for each in alarms)
        return Influence(value, rows, pair(np.minimum(if_right, least), np.maximum(if_right, most)))


class _ClassRatio(_OfConfusion):
    """The mean, over the classes that occur, of faults / (faults + hits)."""

    counting: ClassVar[_Counting]

    def _averaged(self) -> NDArray[np.bool_]:
        classes = np.arange(self.classes)
        return classes == self.positive if self.has_positive_class else classes >= 0

    def _ratios(self, predictions: NDArray[Any]) -> tuple[Floats, Floats]:
        """Each class's ratio, and its weight in the mean over its denominator."""
        hits, missed, alarms = self._shares(predictions)
        faults = self.counting.missed * missed + self.counting.false_alarm * alarms
        totals = faults + self.counting.hit * hits
        counted = self._averaged() & (totals > 0)
        totals = np.where(counted, totals, np.inf)
        return faults / totals, 1 / (totals * max(counted.sum(), 1))

    def loss(self, predictions: NDArray[Any]) -> float:
        return _mean_ratio(*self._ratios(predictions))

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        ratios, weights = self._ratios(predictions)
        value = _mean_ratio(ratios, weights)
        if not weights.any():
            return Influence.unknown(value, len(predictions))
        hit, missed, alarm = (weights * each for each in self.counting)
        pulls = -hit * ratios, missed * (1 - ratios), alarm * (1 - ratios)
        influence = self._by_cell(value, predictions, *pulls)
        if self.has_positive_class:
            sizes = self._by_cell(value, predictions, hit, missed, alarm).rows
            worst_sizes = float(hit.max()), float(weights.max())
            return replace(influence, sizes=sizes, worst_sizes=worst_sizes)
        return influence.without(float(np.mean(weights == 0)), self._bias(predictions, counts))

    def _bias(self, predictions: NDArray[Any], counts: Counts) -> float:
        """By how much the sample's loss may exceed the true one, on average."""
        return 0.0


def _mean_ratio(ratios: Floats, weights: Floats) -> float:
    counted = ratios[weights > 0]
    return float(counted.sum()) / len(counted) if len(counted) else 1.0


class BalancedAccuracy(_ClassRatio):
    name, counting = "balanced_accuracy", _RECALL


class MacroF1(_ClassRatio):
    name, counting = "f1_macro", _F1

    def _bias(self, predictions: NDArray[Any], counts: Counts) -> float:
        """F1 is concave, so a class with few rows tends to score too low (claim 9)."""
        truth, each = self.labels.values, np.broadcast_to(counts, len(predictions))
        rows = np.bincount(truth, each, self.classes)
        rows += np.bincount(predictions, each * (predictions != truth), self.classes)
        return float(np.sum(0.25 / rows[rows > 0])) / self.classes


class BinaryF1(_ClassRatio):
    name, counting, has_positive_class = "f1", _F1, True
    exact = True


class Precision(_ClassRatio):
    name, counting, has_positive_class = "precision", _PRECISION, True
    exact = True

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return min(1.6 * super().threshold(summary), 0.3)  # it rests on one class's rows alone


class Recall(Precision):
    name, counting = "recall", _RECALL
    exact_gain = True


class Matthews(_OfConfusion):
    """1 - the Matthews correlation. Where either side has one class only, that is 0."""

    name, worst_loss = "mcc", 2.0
    other_names: ClassVar[Mapping[str, float]] = {"matthews_corrcoef": 1.0}

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return min(2 * super().threshold(summary), 0.5)

    def loss(self, predictions: NDArray[Any]) -> float:
        return 1 - _correlation(*self._shares(predictions))

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        hits, missed, alarms = self._shares(predictions)
        true, predicted = hits + missed, hits + alarms
        spreads = _spread(true), _spread(predicted)
        correlation = _correlation(hits, missed, alarms)
        if not all(spreads):
            return Influence.unknown(1.0, len(predictions))
        norm = math.sqrt(math.prod(spreads))
        if_missed = predicted / norm - correlation * true / spreads[0]
        if_alarm = true / norm - correlation * predicted / spreads[1]
        if_missed -= true @ if_missed + predicted @ if_alarm - hits.sum() / norm
        if_right = if_missed + if_alarm - 1 / norm
        return self._by_cell(1 - correlation, predictions, if_right, if_missed, if_alarm)


def _spread(shares: Floats) -> float:
    """The chance that two rows differ in class. It is exactly 0 for one class."""
    return float(shares @ (shares.sum() - shares))


def _correlation(hits: Floats, missed: Floats, alarms: Floats) -> float:
    true, predicted = hits + missed, hits + alarms
    spreads = _spread(true) * _spread(predicted)
    return float(hits.sum() - true @ predicted) / math.sqrt(spreads) if spreads else 0.0
