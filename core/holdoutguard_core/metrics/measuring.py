"""A model's loss on some rows, and how far off the true one can be. See docs/proofs.md.

All that is here is exact, and so secret until it is paid for.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.base import LOWER, UPPER, Counts, Influence, Scorer
from holdoutguard_core.metrics.gaffke import Units
from holdoutguard_core.metrics.metric import Metric

__all__ = ["LOWER", "UPPER", "Bound", "Measurement", "extremes", "is_exact"]

_MOST_KINDS = 4096
_TAIL_REACH = 1.5
_LARGEST_Z = 1e6


def extremes(metric: Metric, classes: int, paired: bool, cap: float | None) -> tuple[float, float]:
    """The least and the most that the loss, or its excess over a baseline's, can be."""
    least, most = metric.definition.loss_range(metric, classes, cap)
    return (least - most, most - least) if paired else (least, most)


def is_exact(metric: Metric, *, plain: bool, paired: bool, cap: float | None) -> bool:
    """Whether a theorem covers the bound (claims 2 and 3). `plain` is without weights or groups."""
    kind = metric.definition
    covered = kind.exact_gain if paired else kind.exact
    return (
        plain and covered and "top" not in metric.parameters and not _has_no_worst_row(metric, cap)
    )


def _has_no_worst_row(metric: Metric, cap: float | None) -> bool:
    return metric.definition.open_ended and cap is None


class Measurement:
    """The checked predictions of a model, and perhaps of its baseline, against these labels.

    `cap` is one that the user chose.
    """

    def __init__(
        self,
        metric: Metric,
        labels: Labels,
        classes: int,
        models: Sequence[NDArray[Any]],
        cap: float | None = None,
    ) -> None:
        self._metric, self._labels, self._classes = metric, labels, classes
        self._models, self._cap = models, cap

    def bound(self, rows: NDArray[np.bool_] | None = None, *, units: int | None = None) -> "Bound":
        """On all rows, or on a segment. With `units`, as if its sample had so many units."""
        labels = self._labels if rows is None else self._labels.take(rows)
        ends = extremes(self._metric, self._classes, len(self._models) > 1, self._cap)
        if not len(labels.values) or not (labels.weights is None or labels.weights.any()):
            return Bound(Influence.unknown(0.0, 1), Labels(np.zeros(1)), 1.0, ends, None)
        count = units / labels.units if units else 1.0
        if "top" in self._metric.parameters:
            return Bound(self._with_cut_of_all_rows(rows, count), self._labels, count, ends, None)
        models = [each if rows is None else each.compress(rows, axis=0) for each in self._decided]
        if labels.weights is not None and not labels.weights.all():
            rows = labels.weights > 0
            labels, models = labels.take(rows), [each.compress(rows, axis=0) for each in models]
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
        tails = scorer if _has_no_worst_row(self._metric, self._cap) else None
        return Bound(scorer.measure(models, counts), labels, counts, ends, tails)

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
        tails: Scorer | None,
    ) -> None:
        self.value = influence.value
        self._influence, self._labels, self._counts = influence, labels, counts
        self._ends, self._tails = ends, tails
        self._is_plain = labels.is_plain or isinstance(counts, np.ndarray)
        self._values, self._sizes = influence.rows, influence.sizes
        if not self._is_plain:
            self._values = labels.by_unit(influence.rows)
            sizes = influence.sizes
            self._sizes = labels.unit_weights if sizes is None else labels.by_unit(sizes)
        self._worst_rows: dict[int, float] = {}
        self._worst_units: dict[int, tuple[float, float]] = {}

    @cached_property
    def standard_error(self) -> float:
        values, counts = self._values, self._counts
        if isinstance(counts, np.ndarray):
            return math.sqrt(counts @ values**2) / float(counts.sum())
        return math.sqrt(values @ values / counts) / len(values)

    @property
    def worst_row(self) -> float | None:
        """The loss of one row, or its excess, that was allowed for where nothing limits it."""
        if self._tails is None:
            return None
        sides = (LOWER, UPPER) if self._ends[0] < 0 else (UPPER,)
        return max(
            self._tails.row_loss(self._influence, side * self._worst_row(side)) for side in sides
        )

    def limit(self, side: int, z: float) -> float:
        """The true loss is beyond this, on that side, with probability Phi(-z) at most."""
        if side not in self._worst_units:
            self._worst_units[side] = self._worst_unit(side)
        (worst, size), slack = self._worst_units[side], self._influence.slack[side > 0]
        if math.isinf(worst + slack):
            return self._ends[side > 0]
        units = self._units._replace(values=side * self._units.values)
        shift = units.upper_limit(worst, size, min(max(z, -_LARGEST_Z), _LARGEST_Z))
        limit = self.value + self._influence.curve(side * shift) + side * slack
        return min(max(limit, self._ends[0]), self._ends[1])

    @cached_property
    def _units(self) -> Units:
        values, sizes, counts = self._values, self._sizes, self._counts
        if isinstance(counts, np.ndarray):
            return Units(values, np.ones(len(values)) if sizes is None else sizes, counts)
        return Units.compressed(values, sizes, counts)

    def _worst_row(self, side: int) -> float:
        """How far one row can pull to that side."""
        if side not in self._worst_rows:
            found = _worst_in_tail if self._tails else Influence.worst_possible
            self._worst_rows[side] = found(self._influence, side)
        return self._worst_rows[side]

    def _worst_unit(self, side: int) -> tuple[float, float]:
        """Its pull and its size. A group or a weighted row counts as so many worst rows."""
        row, size = self._worst_row(side), self._influence.worst_sizes[side > 0]
        if self._is_plain or not 0 < row < math.inf:
            return row, size
        labels, least = self._labels, row * self._labels.units / len(self._labels.values)
        if self._tails is None:  # claim 8
            by_class = side * self._influence.possible[side > 0]
            wholly = (
                labels.mean(by_class.take(labels.values, mode="clip")) if by_class.ndim else row
            )
            least = max(least, wholly)
        if labels.weights is not None:
            squares = labels.weights**2
            least *= float(squares @ labels.weights / squares.sum())
        worst = max(min(_extrapolated(side * self._values)[0], row * labels.heaviest_unit), least)
        return worst, size * worst / row


def _worst_in_tail(influence: Influence, side: int) -> float:
    """The largest pull that a row is taken to have, where the metric sets no limit (claim 7)."""
    possible = influence.worst_possible(side)
    if not influence.parts and side == LOWER and possible < math.inf:
        return possible
    pulls = side * influence.rows
    worst, tail_index = _extrapolated(pulls)
    worst = max(math.inf if tail_index >= 1 else worst, influence.in_hand[side > 0])
    if influence.parts:
        model, baseline = influence.parts
        own = _worst_in_tail(model, side), _worst_in_tail(baseline, -side)
        # A model that gained much on some row may lose as much on another.
        worst, possible = max(worst, -float(pulls.min()), min(own)), sum(own)
    return min(worst, possible)


def _extrapolated(values: Floats) -> tuple[float, float]:
    """A value somewhat beyond the largest, and Hill's estimate of the tail index that says so."""
    wanted = min(max(math.isqrt(len(values)) // 2, 5), 40, len(values) - 1) + 1
    largest = np.sort(np.partition(values, -wanted)[-wanted:])
    spaced = values[:: len(values) // 2048 | 1]
    median = float(np.partition(spaced, len(spaced) // 2)[len(spaced) // 2])
    # Differences of rounding are no tail.
    excesses = largest[largest - median > 1e-9 * (largest[-1] - median)] - median
    if len(excesses) < 2:
        return max(float(largest[-1]), 0.0), 0.0
    tail_index = float(np.log(excesses[1:] / excesses[0]).mean())
    return median + float(excesses[-1]) * math.exp(_TAIL_REACH * tail_index), tail_index
