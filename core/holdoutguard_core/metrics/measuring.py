"""A model's loss on some rows, and how far off the true one can be. See docs/proofs.md.

All that is here is exact, and so secret until it is paid for.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.base import Scorer, Shared
from holdoutguard_core.metrics.gaffke import Units, facing_each_side
from holdoutguard_core.metrics.influence import LOWER, UPPER, Counts, Influence, Models, Tail
from holdoutguard_core.metrics.metric import Metric

__all__ = ["LOWER", "UPPER", "Bound", "Measurement", "Shared", "extremes", "is_exact"]

_MOST_KINDS = 4096
_FEWEST_FOR_A_TAIL = 10


def extremes(metric: Metric, classes: int, paired: bool, cap: float | None) -> tuple[float, float]:
    """The least and the most that the loss, or its excess over a baseline's, can be."""
    least, most = metric.definition.loss_range(metric, classes, cap)
    return (least - most, most - least) if paired else (least, most)


def is_exact(metric: Metric, *, plain: bool, paired: bool, cap: float | None) -> bool:
    """Whether a theorem covers the bound (claims 2 and 3). `plain` is without weights or groups."""
    kind = metric.definition
    covered = kind.exact_gain if paired else kind.exact
    is_bounded = cap is not None or not kind.open_ended
    return plain and covered and is_bounded and "top" not in metric.parameters


class Measurement:
    """The checked predictions of a model, and perhaps of its baseline, against these labels.

    `cap` is one that the user chose. Measurements with one `shared` do common work once.
    """

    def __init__(
        self,
        metric: Metric,
        labels: Labels,
        classes: int,
        models: Models,
        cap: float | None = None,
        shared: Shared | None = None,
    ) -> None:
        self._metric, self._labels, self._classes = metric, labels, classes
        self._models, self._cap, self._shared = models, cap, shared or Shared()

    def bound(self, rows: NDArray[np.bool_] | None = None, *, units: int | None = None) -> "Bound":
        """On all rows, or on a segment. With `units`, as if its sample had so many units.

        If no row has any weight, its value is NaN.
        """
        once = self._shared.once
        labels = self._labels if rows is None else once(Labels.take, self._labels, rows)
        ends = extremes(self._metric, self._classes, len(self._models) > 1, self._cap)
        if not len(labels.values) or not (labels.weights is None or labels.weights.any()):
            return Bound(Influence.unknown(math.nan, 1), Labels(np.zeros(1)), 1.0, ends)
        count = units / labels.units if units else 1.0
        if "top" in self._metric.parameters:
            return Bound(self._with_cut_of_all_rows(rows, count), self._labels, count, ends)
        models = [each if rows is None else once(_take, each, rows) for each in self._decided]
        if labels.weights is not None and not labels.weights.all():
            rows = labels.weights > 0
            labels, models = labels.take(rows), [_take(each, rows) for each in models]
        counts: Counts = count
        kind, classes = self._metric.definition, self._classes
        if labels.is_plain and kind.takes == "labels":
            if kind.counts_errors:
                models, classes = [each != labels.values for each in models], 2
                labels = Labels(np.zeros(len(labels.values), bool))
            if classes ** (len(models) + 1) <= _MOST_KINDS:
                (truth, *models), tally = _distinct_rows([labels.values, *models], classes)
                labels, counts = Labels(truth, tally / tally.mean()), count * tally
        scorer = kind(self._metric, labels, classes, self._cap)
        scorer.shared = self._shared
        influence = scorer.measure(models, counts)
        if not kind.open_ended or self._cap:
            return Bound(influence, labels, counts, ends)
        if labels.units * count < _FEWEST_FOR_A_TAIL:
            influence = replace(influence, slack=(math.inf, math.inf))
        return Bound(influence, labels, counts, ends, scorer)

    def _scorer(self, labels: Labels) -> Scorer:
        return self._metric.definition(self._metric, labels, self._classes, self._cap)

    @cached_property
    def _decided(self) -> list[NDArray[Any]]:
        return list(map(self._scorer(self._labels).decided, self._models))

    @cached_property
    def _near_the_cut(self) -> tuple[float, list[list[NDArray[Any]]]]:
        """A small step in `top`, and each model's classes at a step less and a step more."""
        top, decided = self._metric.parameters["top"], self._scorer(self._labels).decided
        room = min(top, 1 - top)
        step = room * min(0.5, 1.5 * (room * len(self._labels.values)) ** (-1 / 3))
        return step, [[decided(each, top + by) for by in (-step, step)] for each in self._models]

    def _with_cut_of_all_rows(self, rows: NDArray[np.bool_] | None, count: float) -> Influence:
        """With `top`, each row that is flagged also pushes one at the cut out (claim 6)."""
        labels, top = self._labels, self._metric.parameters["top"]
        inside = np.ones(len(labels.values), bool) if rows is None else rows
        share = labels.mean(inside)
        scorer = self._scorer(Labels(labels.values, labels.weighted(inside) / share))
        influence = scorer.measure(self._decided, count * inside)
        pulls, reach = influence.rows * inside / share, 0.0
        step, neighbours = self._near_the_cut
        for sign, classes, (fewer, more) in zip((1, -1), self._decided, neighbours, strict=False):
            slope = (scorer.loss(more) - scorer.loss(fewer)) / (2 * step)
            flagged = classes == bool(self._metric.positive)
            pulls -= sign * slope * (flagged - labels.mean(flagged))
            reach += abs(slope) * max(top, 1 - top)
        possible = influence.possible[0] / share - reach, influence.possible[1] / share + reach
        return replace(influence, rows=pulls, possible=possible, sizes=None, worst_sizes=(1.0, 1.0))


def _take(predictions: NDArray[Any], rows: NDArray[np.bool_]) -> NDArray[Any]:
    return predictions.compress(rows, axis=0)


def _distinct_rows(columns: list[NDArray[Any]], classes: int) -> tuple[list[NDArray[Any]], Floats]:
    """The combinations of classes that occur, column by column, and how often each does."""
    codes: NDArray[Any] = columns[0].astype(np.uint8 if classes == 2 else np.uint16)
    for column in columns[1:]:
        codes *= classes
        codes += column.astype(codes.dtype, copy=False)
    if classes == 2:  # several times faster than bincount
        tally = np.array([np.count_nonzero(codes == code) for code in range(2 ** len(columns))])
    else:
        tally = np.bincount(codes)
    found = np.flatnonzero(tally)
    return list(np.unravel_index(found, [classes] * len(columns))), tally[found].astype(float)


class Bound:
    """A loss, or its excess over a baseline's, with limits on the true one.

    `counts` says how many units each stands for. If it is an array, the rows are the distinct
    ones of a sample without weights or groups. `tails` is given if a row's loss has no limit.
    """

    def __init__(
        self,
        influence: Influence,
        labels: Labels,
        counts: Counts,
        ends: tuple[float, float],
        tails: Scorer | None = None,
    ) -> None:
        self.value, self._influence, self._labels = influence.value, influence, labels
        self._counts, self._ends, self._tails = counts, ends, tails
        self._is_plain = labels.is_plain or isinstance(counts, np.ndarray)
        self.pulls = influence.rows if self._is_plain else labels.by_unit(influence.rows)
        self._seen_rows, self._seen_units = [0.0, 0.0], [0.0, 0.0]

    @cached_property
    def standard_error(self) -> float:
        if isinstance(self._counts, np.ndarray):
            return math.sqrt(self._counts @ self.pulls**2) / float(self._counts.sum())
        return math.sqrt(float(self.pulls @ self.pulls) / self._counts) / len(self.pulls)

    @property
    def worst_row(self) -> float | None:
        """The loss of one row, or its excess, that was allowed for where nothing limits it."""
        if self._tails is None:
            return None
        sides = (LOWER, UPPER) if self._ends[0] < 0 else (UPPER,)
        row_loss = self._tails.row_loss
        return max(row_loss(self._influence, side, self._worst_pull(side, 0.0)) for side in sides)

    def allow_for(self, other: "Bound") -> None:
        """Take the worst unit to be at least as bad as any seen in `other`, such as search rows."""
        for side in (LOWER, UPPER) if self._tails or not self._is_plain else ():
            theirs, ours = (each._influence.blamed(side).scale for each in (other, self))
            if self._tails:
                self._seen_rows[side > 0] = _largest(other._influence.rows, side) * theirs / ours
            if not self._is_plain:
                self._seen_units[side > 0] = _largest(other.pulls, side) * theirs / ours

    def limit(self, side: int, z: float) -> float:
        """The true loss is beyond this, on that side, with probability Phi(-z) at most."""
        row, slack = self._worst_pull(side, z), self._influence.slack[side > 0]
        if math.isinf(row + slack):
            return self._ends[side > 0]
        rows = 1.0 if self._is_plain or not row else self._rows_in_worst_unit(side, row)
        size = rows * self._influence.worst_sizes[side > 0]
        shift = self._units[side > 0].upper_limit(rows * row, size, z)
        limit = self.value + self._influence.curve(side * shift) + side * slack
        return min(max(limit, self._ends[0]), self._ends[1])

    @cached_property
    def _units(self) -> list[Units]:
        sizes, labels = self._influence.sizes, self._labels
        if not self._is_plain:
            sizes = labels.unit_weights if sizes is None else labels.by_unit(sizes)
        return facing_each_side(self.pulls, sizes, self._counts)

    def _worst_pull(self, side: int, z: float) -> float:
        """Of one row."""
        if self._tails is None:
            return self._influence.worst_possible(side)
        return max(self._influence.worst_in_tail(side, z), self._seen_rows[side > 0])

    def _rows_in_worst_unit(self, side: int, row: float) -> float:
        """The worst group or weighted row, as a number of worst rows (claim 8)."""
        labels, (wholly_wrong, extrapolated) = self._labels, self._bad_units[side > 0]
        one_row = labels.units / len(labels.values)  # on the scale of `Labels.by_unit`
        return max(
            max(one_row, wholly_wrong / row) * labels.heavy_weight,
            min(extrapolated / row, labels.heaviest_unit),
            self._seen_units[side > 0] / row,
        )

    @cached_property
    def _bad_units(self) -> list[tuple[float, float]]:
        """On each side: a largish unit with all rows at their worst, and one from the tail."""
        labels, found = self._labels, []
        for side, possible in zip((LOWER, UPPER), self._influence.possible, strict=True):
            mean = labels.mean(possible.take(labels.values)) if possible.ndim else float(possible)
            wholly_wrong = 0.0 if self._tails else side * mean * labels.large_group
            found.append((wholly_wrong, Tail.of(self.pulls, side).worst_group()))
        return found


def _largest(values: Floats, side: int) -> float:
    return float(values.max() if side > 0 else -values.min())
