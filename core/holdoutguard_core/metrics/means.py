"""Losses that are the mean of one loss for each row, or a function of that mean."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.labels import Floats
from holdoutguard_core.metrics.base import Scorer
from holdoutguard_core.metrics.grids import GeometricGrid, Grid
from holdoutguard_core.metrics.influence import (
    LOWER,
    UPPER,
    Counts,
    Influence,
    Models,
    pair,
    spaced,
)
from holdoutguard_core.wording import short

if TYPE_CHECKING:
    from holdoutguard_core.metrics.metric import Metric

_BLOCK_BYTES = 1 << 18  # temporaries of this size stay in the processor's cache
_NO_CAP = 1e140  # its square is still a float


class MeanLoss(Scorer):
    perfect: ClassVar[float | None] = None
    is_mean = exact = exact_gain = True

    @property
    def _row_cap(self) -> float:
        return min(self.cap or _NO_CAP, _NO_CAP)

    @abstractmethod
    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> NDArray[Any]:
        """A loss for each candidate (first axis) and row (second axis) of `block`."""

    def row_losses(self, predictions: NDArray[Any]) -> Floats:
        """Each row's loss under the cap, unweighted."""
        block = self.decided(predictions)[np.newaxis]
        return np.asarray(self._row_losses(block, self.labels.values, self._row_cap)[0], np.float64)

    def losses(self, batch: NDArray[Any]) -> list[float]:
        labels, weights, cap = self.labels.values, self.labels.weights, self._row_cap
        batch = self.decided(batch)
        rows_at_once = max(1, _BLOCK_BYTES // batch[0, :1].nbytes)
        candidates_at_once = max(1, rows_at_once // len(labels))
        sums = np.zeros(len(batch))
        for first in range(0, len(batch), candidates_at_once):
            chosen = slice(first, first + candidates_at_once)
            for start in range(0, len(labels), rows_at_once):
                rows = slice(start, start + rows_at_once)
                block = self._row_losses(batch[chosen, rows], labels[rows], cap)
                sums[chosen] += self._sums(block) if weights is None else block @ weights[rows]
        return [self._from_mean(total / len(labels)) for total in sums.tolist()]

    def loss(self, predictions: NDArray[Any]) -> float:
        return self.losses(predictions[np.newaxis])[0]

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        losses = self.row_losses(predictions)
        mean = self.labels.mean(losses)
        least, most = self.loss_range(self.metric, self.classes, self.cap)
        losses -= mean
        return Influence(mean, losses, pair(least - mean, most - mean))

    def _sums(self, block: NDArray[Any]) -> Any:
        return block.sum(axis=1)

    def _from_mean(self, mean: float) -> float:
        return mean


class Error(MeanLoss):
    name = "error"
    other_names: ClassVar = {"accuracy": 1.0}
    counts_errors = True

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        # With one of two classes rare, errors are rare too, and so is their noise.
        rarity = min(1.0, 2 * summary.balance) if summary.classes == 2 else 1.0
        return 2.5 * math.sqrt(rarity / summary.effective_rows)

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> NDArray[Any]:
        return np.not_equal(block, labels)  # type: ignore[no-any-return]

    def _sums(self, block: NDArray[Any]) -> Any:
        # Either is several times faster than summing booleans.
        if len(block) == 1:
            return np.array([np.count_nonzero(block)])
        return np.bitwise_count(np.packbits(block, axis=1)).sum(axis=1)


class Cost(MeanLoss):
    """The mean of `matrix[true class][predicted class]`."""

    name, needs, worst_loss = "cost", ("matrix",), math.inf

    @classmethod
    def check_classes(cls, metric: "Metric", classes: int) -> None:
        if (size := len(metric.parameters["matrix"])) != classes:
            raise InvalidRequest(
                f"The cost matrix is for {size} classes, and this holdout has {classes}. "
                "Give a row and a column for each, in the order of `holdout.classes`."
            )

    @classmethod
    def for_search(cls, metric: "Metric", summary: LabelSummary, cap: float) -> tuple[Grid, float]:
        # A variance is at most the worst cost times the mean, and a useful model beats a constant.
        worst, by_constant = metric.worst_loss, np.max(metric.parameters["matrix"], axis=0)
        spread = math.sqrt(worst * by_constant[by_constant > 0].min())
        return super().for_search(metric, summary, cap)[0], spread * Error.threshold(summary)

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        costs = np.array(self.metric.parameters["matrix"], np.float64)
        return costs.take(labels.astype(np.intp) * self.classes + block)  # type: ignore[no-any-return]


class TopKError(MeanLoss):
    """Among equal scores the later class comes first, as in scikit-learn."""

    name, takes, needs = "top_k_error", "scores", ("k",)
    other_names: ClassVar = {"top_k_accuracy": 1.0}

    @classmethod
    def check_classes(cls, metric: "Metric", classes: int) -> None:
        if classes <= max(metric.parameters["k"], 2):
            raise InvalidRequest(
                f"{metric} needs more than k classes, and at least 3. This holdout has {classes}. "
                "Lower `k`, or use accuracy."
            )

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> NDArray[Any]:
        own = _true_class_probability(block, labels).astype(block.dtype)[..., np.newaxis]
        later = np.arange(self.classes) > labels[:, np.newaxis]
        ahead = np.count_nonzero((block > own) | ((block == own) & later), axis=2)
        return ahead >= self.metric.parameters["k"]  # type: ignore[no-any-return]


class RelativeLoss(MeanLoss):
    """A loss whose standard error grows with it, and so do its threshold and its cells."""

    worst_loss = math.inf
    relative = open_ended = takes_cap = uses_loss_cap = True
    _span: ClassVar[float] = 1e6

    @classmethod
    def loss_range(cls, metric: "Metric", classes: int, cap: float | None) -> tuple[float, float]:
        return 0.0, cap or math.inf

    @classmethod
    def default_cap(cls, summary: LabelSummary) -> float:
        return summary.loss_cap

    @classmethod
    def for_search(cls, metric: "Metric", summary: LabelSummary, cap: float) -> tuple[Grid, float]:
        grid = GeometricGrid.for_rows(summary.effective_rows, cap, span=cls._span)
        return grid, cls.threshold(summary)

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        # With a rare class, its few rows carry most of the loss and most of the noise.
        rows = summary.balanced_rows if summary.classes == 2 else summary.effective_rows
        return min(7 / math.sqrt(rows), 0.6)  # below 1, so half the true loss is corrected


def _true_class_probability(block: NDArray[Any], labels: NDArray[Any]) -> Floats:
    if block.ndim == 2:
        probability: Floats = np.subtract(block, ~labels, dtype=np.float64)
        return np.abs(probability, out=probability)
    positions = np.arange(len(labels)) * block.shape[2] + labels
    return np.asarray(block.reshape(len(block), -1).take(positions, axis=1), np.float64)


class LogLoss(RelativeLoss):
    name, takes = "log_loss", "probabilities"
    other_names: ClassVar = {"neg_log_loss": 0.0}

    @classmethod
    def loss_range(cls, metric: "Metric", classes: int, cap: float | None) -> tuple[float, float]:
        return 0.0, min(cap or math.inf, -math.log(np.finfo(np.float64).eps))

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        losses = _true_class_probability(block, labels)
        # scikit-learn takes no probability for less than its type's precision.
        np.maximum(losses, max(math.exp(-cap), float(np.finfo(block.dtype).eps)), out=losses)
        return np.negative(np.log(losses, out=losses), out=losses)

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        """The probabilities themselves show how bad a row could be, also if none is (claim 7)."""
        influence = super()._influence(predictions, counts)
        if self.cap:
            return influence
        some, floor = spaced(predictions), float(np.finfo(predictions.dtype).eps)
        doubts = 1 - some.max(axis=1) if some.ndim > 1 else np.minimum(some, 1 - some)
        least = max(min(float(predictions.min()), 1 - float(predictions.max())), floor)
        return replace(
            influence,
            possible=pair(-influence.value, -math.log(least) - influence.value),
            if_wrong=-np.log(np.maximum(doubts, floor), dtype=np.float64) - influence.value,
        )


class Brier(RelativeLoss):
    name, takes = "brier", "probabilities"
    other_names: ClassVar = {"neg_brier_score": 0.0}
    open_ended = uses_loss_cap = False

    @classmethod
    def loss_range(cls, metric: "Metric", classes: int, cap: float | None) -> tuple[float, float]:
        return 0.0, cap or (1.0 if classes == 2 else 2.0)

    @classmethod
    def default_cap(cls, summary: LabelSummary) -> float:
        return 1.0 if summary.classes == 2 else 2.0

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        if block.ndim == 2:
            losses: Floats = np.subtract(block, labels, dtype=np.float64)
            losses *= losses
        else:
            losses = np.einsum("krc,krc->kr", block, block, dtype=np.float64)
            losses += 1 - 2 * _true_class_probability(block, labels)
        return np.clip(losses, 0, min(cap, 2.0), out=losses)


def _capped_errors(block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
    errors: Floats = block - labels
    return np.minimum(np.abs(errors, out=errors), cap, out=errors)


class SquaredError(RelativeLoss):
    name, takes, _span = "mse", "values", 1e12
    other_names: ClassVar = {"neg_mean_squared_error": 0.0}

    @classmethod
    def default_cap(cls, summary: LabelSummary) -> float:
        return summary.loss_cap**2

    @classmethod
    def describe_cap(cls, cap: float) -> str:
        return f"error {short(math.sqrt(cap))}"

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        errors = _capped_errors(block, labels, math.sqrt(cap))
        return np.square(errors, out=errors)


class AbsoluteError(RelativeLoss):
    name, takes = "mae", "values"
    other_names: ClassVar = {"neg_mean_absolute_error": 0.0}

    @classmethod
    def describe_cap(cls, cap: float) -> str:
        return f"error {short(cap)}"

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return min(super().threshold(summary), 0.3)  # half the true MSE is 0.71 of the true MAE

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        return _capped_errors(block, labels, cap)


class RelativeError(AbsoluteError):
    name, uses_loss_cap = "mape", False
    wild_rows = "targets at or near 0, and give those rows a weight of 0"
    other_names: ClassVar = {"neg_mean_absolute_percentage_error": 0.0}

    @classmethod
    def default_cap(cls, summary: LabelSummary) -> float:
        return 10.0

    @classmethod
    def describe_cap(cls, cap: float) -> str:
        return f"error {short(cap)} times its target"

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        errors = _capped_errors(block, labels, _NO_CAP)
        errors /= np.maximum(np.abs(labels), np.finfo(np.float64).eps)
        return np.minimum(errors, cap, out=errors)


class Pinball(RelativeLoss):
    name, takes, needs = "pinball", "values", ("quantile",)

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        quantile, short_by = self.metric.parameters["quantile"], labels - block
        losses: Floats = np.maximum(quantile * short_by, (quantile - 1) * short_by)
        return np.minimum(losses, cap, out=losses)


class Bias(AbsoluteError):
    """The mean prediction less the mean label."""

    name, signed, is_mean = "bias", True, False
    other_names: ClassVar = {}

    @classmethod
    def loss_range(cls, metric: "Metric", classes: int, cap: float | None) -> tuple[float, float]:
        return -(cap or math.inf), cap or math.inf

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        return np.clip(block - labels, -cap, cap)  # type: ignore[no-any-return]


class ProbabilityBias(MeanLoss):
    """The same for the probability of the positive class."""

    name, takes, signed, is_mean, has_positive_class = "bias", "probabilities", True, False, True

    @classmethod
    def loss_range(cls, metric: "Metric", classes: int, cap: float | None) -> tuple[float, float]:
        return -1.0, 1.0

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        return np.subtract(block, labels, dtype=np.float64) * (1 if self.positive else -1)  # type: ignore[no-any-return]


class RootMeanSquaredError(AbsoluteError):
    """Its cap is on a row's error, not on the square."""

    name, is_mean = "rmse", False
    exact_gain = False
    other_names: ClassVar = {"neg_root_mean_squared_error": 0.0}

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return RelativeLoss.threshold(summary) / 2

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        errors = _capped_errors(block, labels, min(cap, math.sqrt(_NO_CAP)))
        return np.square(errors, out=errors)

    def _from_mean(self, mean: float) -> float:
        return math.sqrt(mean)

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        squares = self.row_losses(predictions)
        mean, cap = self.labels.mean(squares), self.cap or math.inf
        root = math.sqrt(mean)
        # The root has no slope at 0, so there take the slope that one row at the cap would give.
        scale = 2 * (root or (self.cap or 1e-100) / math.sqrt(len(squares)))
        squares -= mean
        squares /= scale
        return Influence(
            root,
            squares,
            pair(-mean / scale, (cap * cap - mean) / scale),
            curve=lambda shift: math.sqrt(max(mean + scale * shift, 0.0)) - root,
            scale=scale,
        )

    def measure(self, models: Models, counts: Counts) -> Influence:
        """A gain is a ratio: the gain in MSE over the sum of the roots' tangents (claim 6)."""
        measured = super().measure(models, counts)
        if not measured.parts:
            return measured
        model, baseline = measured.parts

        def curve(shift: float) -> float:
            """Tangents shrink the ratio towards 0, most of all if one root falls. Undo that."""
            side = UPPER if shift > 0 else LOWER
            ratio = side * (measured.value + shift)
            if ratio <= 0:
                return shift
            stays, falls = measured.blamed(side).value, measured.blamed(-side).value
            at_bottom = stays * stays / (stays + falls / 2 or 1.0)
            left = max(at_bottom - ratio, 0) * (2 * stays + falls) * (falls / (2 * falls + ratio))
            gap = stays - math.sqrt(left) + max(ratio - at_bottom, 0)
            return side * max(gap, ratio) - measured.value

        sizes = 1 + (model.rows + baseline.rows) / (model.value + baseline.value or 1.0)
        return replace(measured, sizes=sizes, curve=curve, worst_sizes=(0.5, 0.5))

    def row_loss(self, influence: Influence, side: int, pull: float) -> float:
        return math.sqrt(super().row_loss(influence, side, pull - side * influence.value / 2))


class UnexplainedVariance(SquaredError):
    """1 - R². It takes no cap: one on the errors alone would make any model look good.

    Against constant labels it is 0 for a perfect fit and else 1, as in scikit-learn.
    """

    name, is_mean, takes_cap = "r2", False, False
    perfect = 1.0
    other_names: ClassVar = {}
    _WORST_IN_A_SEARCH = 1e3

    @classmethod
    def for_search(cls, metric: "Metric", summary: LabelSummary, cap: float) -> tuple[Grid, float]:
        return super().for_search(metric, summary, cls._WORST_IN_A_SEARCH)

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        return super()._row_losses(block, labels, _NO_CAP)

    def _from_mean(self, mean: float) -> float:
        variance = self.labels.variance
        return min(mean / variance, self._WORST_IN_A_SEARCH) if variance else float(mean > 0)

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        errors, variance = self.row_losses(predictions), self.labels.variance
        mean = self.labels.mean(errors)
        if variance <= mean * 1e-100:
            return Influence.unknown(1e100 if variance else float(mean > 0), len(errors))
        sizes = np.square(self.labels.values - self.labels.average) / variance
        errors -= mean * sizes
        errors /= variance
        return Influence(mean / variance, errors, pair(-math.inf, math.inf), sizes, scale=variance)
