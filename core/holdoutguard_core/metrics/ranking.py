"""Metrics of how scores rank the rows. A class that is absent is never an error."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds.base import Bound, Combined, difference
from holdoutguard_core.bounds.intervals import Interval
from holdoutguard_core.bounds.ranks import MisorderedPairs, MissedPrecision, Ranking
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.description import LabelSummary
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.base import Counts, Influence, Models, Scorer, pair

_FEWEST_POSITIVES = 30


class RocAuc(Scorer):
    """Beyond two classes, the mean of each against the rest. With one class present, 1/2."""

    name, takes, needs_random_rows = "roc_auc", "scores", True
    other_names: ClassVar[Mapping[str, float]] = {"roc_auc_ovr": 1.0}

    def _contests(self, *models: Floats) -> Iterator[tuple[NDArray[np.bool_], list[Floats]]]:
        """Which rows are positive, and each model's scores."""
        if models[0].ndim == 1:
            yield self.labels.values, list(models)
            return
        for code in range(models[0].shape[1]):
            yield self.labels.values == code, [scores[:, code] for scores in models]

    def _two_sided(self, predictions: Floats) -> Iterator[tuple[NDArray[np.bool_], Floats]]:
        for positive, [scores] in self._contests(predictions):
            if self.labels.mean(positive) and self.labels.mean(~positive):
                yield positive, scores

    def loss(self, predictions: NDArray[Any]) -> float:
        losses = [self._misordered_share(*contest) for contest in self._two_sided(predictions)]
        return sum(losses) / len(losses) if losses else 0.5

    def _misordered_share(self, positive: NDArray[np.bool_], scores: Floats) -> float:
        if self.labels.weights is not None:
            ranking = Ranking(scores, positive, self.labels)
            above = 1 - ranking.below(ranking.negatives, 0.5) / ranking.negatives.sum()
            return float(ranking.positives @ above / ranking.positives.sum())
        # Sorting values is several times faster than sorting rows.
        negatives, positives = (np.sort(scores.compress(each)) for each in (~positive, positive))
        beaten = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
        return 1 - float(beaten) / (2 * len(negatives) * len(positives))

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        """DeLong's placement values."""
        contests = list(self._two_sided(predictions))
        if not contests:
            return Influence.unknown(0.5, len(predictions))
        rows, possible, value = np.zeros(len(predictions)), np.zeros((2, self.classes)), 0.0
        for positive, scores in contests:
            ranking = Ranking(scores, positive, self.labels)
            misordered = ranking.misordered(ranking.positives, ranking.negatives)
            positives, negatives = ranking.positives.sum(), ranking.negatives.sum()
            loss = float(ranking.positives @ misordered / (positives * negatives))
            expected = loss * np.where(ranking.positive, negatives, positives)
            rows += ranking.in_row_order((misordered - expected) / (positives * negatives))
            own = np.arange(self.classes) == self.labels.values[positive.argmax()]
            possible += np.outer([-loss, 1 - loss], 1 / np.where(own, positives, negatives))
            value += loss / len(contests)
        absent = 1 - len(contests) / self.classes if predictions.ndim > 1 else 0.0
        slack = absent * value, absent * (1 - value)
        return Influence(value, rows / len(contests), pair(*possible / len(contests)), slack=slack)

    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        parts = [MisorderedPairs(sample, rows, *scores) for rows, scores in self._contests(*models)]
        if len(parts) == 1:
            return parts[0]
        present = [part.value for part in parts if part.slope] or [parts[0].value]
        return Combined(
            sum(present) / len(present),
            lambda: self._paired_error(sample, models),
            lambda *ends: reduce(Interval.__add__, ends) * (1 / len(ends)),
            parts,
        )


class AveragePrecision(Scorer):
    name, takes = "average_precision", "scores"
    has_positive_class = needs_random_rows = True

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return min(1.6 * super().threshold(summary), 0.3)  # it rests on one class's rows alone

    def _contest(self, scores: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Scores come as the last class's."""
        return (scores, self.labels.values) if self.positive else (-scores, ~self.labels.values)

    def loss(self, predictions: NDArray[Any]) -> float:
        ranking = Ranking(*self._contest(predictions), self.labels)
        found, alarms = ranking.at_or_above()
        positives = ranking.positives.sum()
        missed = ranking.positives @ (alarms / np.maximum(found + alarms, 1e-300))
        return float(missed / positives) if positives else 1.0

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        ranking = Ranking(*self._contest(predictions), self.labels)
        found, alarms = ranking.at_or_above()
        positives, totals = float(ranking.positives.sum()), np.maximum(found + alarms, 1e-100)
        if not positives:
            return Influence.unknown(1.0, len(predictions))
        value = float(ranking.positives @ (alarms / totals)) / positives
        own = alarms / totals - value
        # A row also changes the precision of every positive that scores no more than it does.
        eased = ranking.below(ranking.positives * alarms / totals**2, 1)
        as_negative = ranking.below(ranking.positives * found / totals**2, 1)
        rows = np.where(ranking.positive, own - eased, as_negative) / positives
        by_class = np.array([[0, -value - eased[-1]], [as_negative[-1], 1 - value]]) / positives
        too_few = np.sum(counts * ranking.positive) < _FEWEST_POSITIVES
        return Influence(
            value,
            ranking.in_row_order(rows),
            pair(*(by_class if self.positive else by_class[:, ::-1])),
            slack=(np.inf, np.inf) if too_few else (0.0, 0.0),
        )

    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        first, *baseline = (MissedPrecision(sample, *self._contest(each)[::-1]) for each in models)

        def standard_error() -> float:
            return self._paired_error(sample, models)

        if baseline:
            return difference(first, baseline[0], standard_error)
        return Combined(first.value, standard_error, lambda end: end, [first])
