"""Losses of the form 1 - mean over classes of hits / (hits + faults)."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds import divergence
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.metrics.base import Scorer


class _Classwise(Scorer):
    _hit_weight: ClassVar[int]
    _false_alarms_count: ClassVar[bool]

    @abstractmethod
    def _averaged(self, classes: int) -> NDArray[np.bool_]:
        """The classes that the mean runs over, where they occur at all."""

    def means(self, predictions: NDArray[Any]) -> tuple[Floats, Floats]:
        """For each class, the share of rows that are its hits, and that are its faults."""
        truth, weights, classes = (
            self.labels.values,
            self.labels.weights,
            self.scale.summary.classes,
        )
        wrong = predictions != truth
        counts = np.bincount(truth + classes * wrong, weights, 2 * classes) / len(truth)
        hits, faults = counts[:classes], counts[classes:]
        if self._false_alarms_count:
            alarms = None if weights is None else weights[wrong]
            faults = faults + np.bincount(predictions[wrong], alarms, classes) / len(truth)
        return hits, faults

    def loss(self, predictions: NDArray[Any]) -> float:
        hits, faults = self.means(predictions)
        counted = self._averaged(len(hits)) & (hits + faults > 0)
        if not counted.any():
            return 1.0
        return float(np.mean(faults[counted] / (self._hit_weight * hits + faults)[counted]))

    def influence(self, predictions: NDArray[Any]) -> Floats:
        hits, faults = self.means(predictions)
        counted = self._averaged(len(hits)) & (hits + faults > 0)
        denominator = (self._hit_weight * hits + faults) ** 2 * counted.sum()
        slope = np.divide(self._hit_weight, denominator, out=np.zeros(len(hits)), where=counted)
        truth, predicted = self.labels.values.astype(np.intp), predictions.astype(np.intp)
        per_fault = slope * hits
        if_wrong = per_fault[truth] + self._false_alarms_count * per_fault[predicted]
        return self.labels.weighted(
            np.where(truth == predicted, -(slope * faults)[truth], if_wrong)
        )

    def bounds(self, means: Any, bits: float, number: int) -> tuple[float, float]:
        slack = divergence.slack(bits, number)
        hits, faults = means
        averaged = self._averaged(len(hits))
        parts = 2 * int(averaged.sum())
        hit = self._hit_weight * np.array(
            [self._mean_bounds(h, slack, parts) for h in hits[averaged]]
        )
        fault = np.array([self._mean_bounds(f, slack, parts) for f in faults[averaged]])
        # A class that was never seen spans 0 to 1, which covers its being left out as well.
        low = fault[:, 0] / (fault[:, 0] + hit[:, 1])
        high = fault[:, 1] / (fault[:, 1] + hit[:, 0])
        return float(low.mean()), float(high.mean())


class BalancedAccuracy(_Classwise):
    _hit_weight, _false_alarms_count = 1, False

    def _averaged(self, classes: int) -> NDArray[np.bool_]:
        return np.ones(classes, bool)


class MacroF1(BalancedAccuracy):
    _hit_weight, _false_alarms_count = 2, True


class BinaryF1(MacroF1):
    def _averaged(self, classes: int) -> NDArray[np.bool_]:
        return np.array([False, True])
