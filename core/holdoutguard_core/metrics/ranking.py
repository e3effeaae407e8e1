"""Metrics of how scores rank the rows. A class that is absent is never an error."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.base import Scorer
from holdoutguard_core.metrics.influence import Counts, Influence, Models, pair

_FEWEST_POSITIVES = 30  # claim 9


class _Ranked:
    """Some rows, lowest score first. Unless they `keep_places`, all must weigh the same."""

    def __init__(
        self, scores: Floats, rows: NDArray[np.bool_], labels: Labels, keep_places: bool
    ) -> None:
        if keep_places:
            self.places = np.flatnonzero(rows)
            self.places = self.places.take(np.argsort(scores.take(self.places)))
        # Sorting values is several times faster than sorting rows.
        self.scores = scores.take(self.places) if keep_places else np.sort(scores.compress(rows))
        self._weights = None if labels.weights is None else labels.weights.take(self.places)
        self._rows = len(scores)
        self.share = float(self.shares_before(np.array(len(self.scores))))

    @cached_property
    def shares(self) -> Floats:
        """Each row's share of the weight of all rows."""
        return (np.ones(len(self.scores)) if self._weights is None else self._weights) / self._rows

    def shares_before(self, positions: NDArray[np.intp]) -> Floats:
        if self._weights is None:
            return positions / self._rows
        return np.append(0.0, self.shares.cumsum()).take(positions)

    def positions(self, scores: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where the rows that tie with each of these sorted `scores` begin, and where they end."""
        first = self.scores.searchsorted(scores)
        has_ties = len(self.scores) and (self.scores.take(first, mode="clip") == scores).any()
        return first, self.scores.searchsorted(scores, "right") if has_ties else first

    def sums_from(self, positions: NDArray[np.intp], values: Floats) -> Floats:
        """For each row, the sum of the `values` whose position is at it or before it."""
        return np.bincount(positions, values, len(self.scores) + 1)[:-1].cumsum()


class _Contest:
    """The rows of the class `code` against the others, by their scores for it."""

    def __init__(self, scores: Floats, labels: Labels, code: int, keep_places: bool) -> None:
        scores = np.ascontiguousarray(
            scores[:, code] if scores.ndim > 1 else scores if code else -scores
        )
        members, self._keep_places = labels.values == labels.values.dtype.type(code), keep_places
        self.positives = _Ranked(scores, members, labels, keep_places)
        self.negatives = _Ranked(scores, ~members, labels, keep_places)
        self.code, self.among_negatives = code, self.negatives.positions(self.positives.scores)

    def by_row(self, of_positives: Floats, of_negatives: Floats) -> Floats:
        """In the rows' own order, if their places were kept."""
        if not self._keep_places:
            return np.concatenate((of_positives, of_negatives))
        values = np.empty(len(of_positives) + len(of_negatives))
        values[self.positives.places], values[self.negatives.places] = of_positives, of_negatives
        return values


class _OfRanks(Scorer):
    takes = "scores"

    def _contest(self, scores: Floats, code: int, keep_places: bool) -> _Contest:
        keep_places = keep_places or self.labels.weights is not None
        if self.shared is None or scores.ndim > 1:
            return _Contest(scores, self.labels, code, keep_places)
        return self.shared.once(_Contest, scores, self.labels, code, keep_places)

    def measure(self, models: Models, counts: Counts) -> Influence:
        if len(models) == 1 and self.labels.is_plain and models[0].ndim == 1:
            return self._influence(models[0], counts, keep_places=False)
        return super().measure(models, counts)

    @abstractmethod
    def _influence(
        self, predictions: NDArray[Any], counts: Counts, keep_places: bool = True
    ) -> Influence: ...


class RocAuc(_OfRanks):
    """Beyond two classes, the mean of each against the rest. With one class present, 1/2."""

    name = "roc_auc"
    other_names: ClassVar[Mapping[str, float]] = {"roc_auc_ovr": 1.0}

    def _contests(
        self, scores: Floats, keep_places: bool
    ) -> Iterator[tuple[_Contest, Floats, float]]:
        """For each class that has both sides: how each positive is misordered, and their mean."""
        for code in range(self.classes) if scores.ndim > 1 else [1]:
            contest = self._contest(scores, code, keep_places)
            positives, negatives = contest.positives, contest.negatives
            if positives.share and negatives.share:
                first, last = map(negatives.shares_before, contest.among_negatives)
                misordered = 1 - (first + last) / (2 * negatives.share)
                yield contest, misordered, float(positives.shares @ misordered) / positives.share

    def loss(self, predictions: NDArray[Any]) -> float:
        losses = [loss for _, _, loss in self._contests(predictions, keep_places=False)]
        return sum(losses) / len(losses) if losses else 0.5

    def _influence(
        self, predictions: NDArray[Any], counts: Counts, keep_places: bool = True
    ) -> Influence:
        """DeLong's placement values."""
        rows, possible, losses = np.zeros(len(predictions)), np.zeros((2, self.classes)), []
        for contest, misordered, loss in self._contests(predictions, keep_places):
            positives, negatives = contest.positives, contest.negatives
            halves = np.tile(positives.shares / (2 * positives.share), 2)
            passed = negatives.sums_from(np.concatenate(contest.among_negatives), halves)
            rows += contest.by_row(
                (misordered - loss) / positives.share, (passed - loss) / negatives.share
            )
            own = np.arange(self.classes) == contest.code
            shares = np.where(own, positives.share, negatives.share)
            possible += np.outer([-loss, 1 - loss], 1 / shares)
            losses.append(loss)
        if not losses:
            return Influence.unknown(0.5, len(predictions))
        rows /= len(losses)
        influence = Influence(sum(losses) / len(losses), rows, pair(*possible / len(losses)))
        return influence.without(1 - len(losses) / self.classes if predictions.ndim > 1 else 0.0)


class AveragePrecision(_OfRanks):
    name, has_positive_class = "average_precision", True

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return min(1.6 * super().threshold(summary), 0.3)  # it rests on one class's rows alone

    def loss(self, predictions: NDArray[Any]) -> float:
        return self._influence(predictions, 1.0, keep_places=False).value

    def _influence(
        self, predictions: NDArray[Any], counts: Counts, keep_places: bool = True
    ) -> Influence:
        contest = self._contest(predictions, self.positive, keep_places)
        positives, negatives = contest.positives, contest.negatives
        if not positives.share:
            return Influence.unknown(1.0, len(predictions))
        # At each positive's score: the shares of rows that are found, and that are false alarms.
        own = positives.scores.searchsorted(positives.scores)
        among_negatives = contest.among_negatives[0]
        found = positives.share - positives.shares_before(own)
        alarms = negatives.share - negatives.shares_before(among_negatives)
        flagged, shares = np.maximum(found + alarms, 1e-100), positives.shares / positives.share
        value = float(shares @ (alarms / flagged))
        # A row also changes the precision of every positive that scores no more than it does.
        eases, spoils = shares * alarms / flagged**2, shares * found / flagged**2
        rows = contest.by_row(
            (alarms / flagged - value) / positives.share - positives.sums_from(own, eases),
            negatives.sums_from(among_negatives, spoils),
        )
        best, worst = -value / positives.share - eases.sum(), (1 - value) / positives.share
        possible = np.array([[0, best], [spoils.sum(), worst]])[:, :: 1 if self.positive else -1]
        slack = math.inf if np.mean(counts) * len(found) < _FEWEST_POSITIVES else 0.0
        return Influence(value, rows, pair(*possible), slack=(slack, slack))
