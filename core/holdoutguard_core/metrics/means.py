"""Losses that are the mean of one loss for each row, or the root of that mean."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds.base import Bound, Combined
from holdoutguard_core.bounds.betting import Ratio
from holdoutguard_core.bounds.binomial import Binomial
from holdoutguard_core.bounds.intervals import Interval
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.description import LabelSummary
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.base import Counts, Influence, Models, Scorer, pair
from holdoutguard_core.metrics.grids import ArcsineGrid, GeometricGrid, Grid
from holdoutguard_core.wording import short

if TYPE_CHECKING:
    from holdoutguard_core.metrics.metric import Metric

_BLOCK_BYTES = 1 << 18  # temporaries of this size stay in the processor's cache
NO_CAP = 1e140  # its square is still a float


class MeanLoss(Scorer):
    perfect: ClassVar[float | None] = None
    is_mean = exact = exact_gain = True

    @property
    def _row_cap(self) -> float:
        return min(self.cap or NO_CAP, NO_CAP)

    @abstractmethod
    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> NDArray[Any]:
        """A loss for each candidate (first axis) and row (second axis) of `block`."""

    def row_losses(self, predictions: NDArray[Any]) -> Floats:
        """Each row's loss under the cap, unweighted."""
        losses = self._row_losses(
            self.decided(predictions)[np.newaxis], self.labels.values, self._row_cap
        )[0]
        return np.asarray(losses, np.float64)

    def losses(self, batch: NDArray[Any]) -> list[float]:
        labels, weights, cap = self.labels.values, self.labels.weights, self._row_cap
        batch = self.decided(batch)
        rows_at_once = max(1, _BLOCK_BYTES // batch[0, :1].nbytes)
        candidates_at_once = max(1, rows_at_once // len(labels))
        if weights is None and batch.nbytes <= _BLOCK_BYTES:
            return self._from_sums(self._sums(self._row_losses(batch, labels, cap)))
        sums = np.zeros(len(batch))
        for first in range(0, len(batch), candidates_at_once):
            chosen = slice(first, first + candidates_at_once)
            for start in range(0, len(labels), rows_at_once):
                rows = slice(start, start + rows_at_once)
                block = self._row_losses(batch[chosen, rows], labels[rows], cap)
                sums[chosen] += self._sums(block) if weights is None else block @ weights[rows]
        return self._from_sums(sums)

    def _from_sums(self, sums: NDArray[Any]) -> list[float]:
        rows = len(self.labels.values)
        return [self._from_mean(total / rows) for total in sums.tolist()]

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

    def prepare(self, predictions: NDArray[Any]) -> NDArray[Any]:
        losses: NDArray[Any] = self._row_losses(predictions[None], self.labels.values, NO_CAP)[0]
        # A row of no weight must not set the cap.
        return losses if self.labels.weights is None else losses * (self.labels.weights > 0)

    def cap_needed(self, models: Models, search: Labels | None) -> float:
        return max(float(losses.max()) for losses in models)

    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        return scaled(bounded_mean(sample, models, cap), cap)


def shares_of_cap(models: Models, cap: float) -> Floats:
    """Each row's capped loss, less the baseline's, over the cap."""
    shares: Floats = np.minimum(models[0], cap, dtype=np.float64)
    if len(models) > 1:
        shares -= np.minimum(models[1], cap)
    shares /= cap
    return shares


def bounded_mean(sample: Sample, models: Models, cap: float) -> Bound:
    least = 1 - len(models)
    return Ratio(sample, shares_of_cap(models, cap), None, [(least, 1), (1, 1)], least, 1)


def scaled(bound: Bound, factor: float) -> Bound:
    return Combined(
        bound.value * factor,
        lambda: bound.standard_error * factor,
        lambda end: Interval.point(end.low * factor),
        [bound],
    )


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

    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        if len(models) == 1 and self.labels.is_plain:
            return Binomial(np.count_nonzero(models[0]) / len(models[0]), sample.units)
        return bounded_mean(sample, models, cap)


class Cost(MeanLoss):
    """The mean of `matrix[true class][predicted class]`."""

    name, needs = "cost", ("matrix",)

    @classmethod
    def largest_loss(cls, metric: "Metric") -> float:
        return float(np.max(metric.parameters.get("matrix", math.inf)))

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
        return ArcsineGrid.for_rows(summary.effective_rows, worst), spread * Error.threshold(
            summary
        )

    @cached_property
    def _costs(self) -> Floats:
        return np.array(self.metric.parameters["matrix"], np.float64)

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        return self._costs.take(labels.astype(np.intp) * self.classes + block)  # type: ignore[no-any-return]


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
    def grid(cls, rows: float, cap: float) -> Grid:
        return GeometricGrid.for_rows(rows, cap, span=cls._span)

    @classmethod
    def certificate_grid(cls, rows: float, cap: float) -> Grid:
        # One wild search row can put the cap far above the vault's loss, which must not show as 0.
        return GeometricGrid.for_rows(rows, cap, span=1e30 if cls.open_ended else cls._span)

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
        errors = _capped_errors(block, labels, NO_CAP)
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
    cap_power = 2

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        return RelativeLoss.threshold(summary) / 2

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        errors = _capped_errors(block, labels, min(cap, math.sqrt(NO_CAP)))
        return np.square(errors, out=errors)

    def _from_mean(self, mean: float) -> float:
        return math.sqrt(mean)

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        squares = self.row_losses(predictions)
        mean, cap = self.labels.mean(squares), self.cap or math.inf
        # The root has no slope at 0. One row at the cap shows what slope could matter.
        root = math.sqrt(mean)
        twice = 2 * (root or (self.cap or 0.0) / math.sqrt(len(squares))) or 1e-100
        squares -= mean
        squares /= twice
        return Influence(
            root,
            squares,
            pair(-mean / twice, (cap * cap - mean) / twice),
            curve=lambda shift: math.sqrt(max(mean + twice * shift, 0.0)) - root,
        )

    def measure(self, models: Models, counts: Counts) -> Influence:
        measured = super().measure(models, counts)

        def curve(shift: float) -> float:
            """A root falls faster than its tangent. Take all the shift to be such a fall."""
            falling = measured.parts[shift > 0]
            fall = max(-falling.curve(-abs(shift)), abs(shift))
            beyond = abs(shift) > falling.value / 2
            return math.copysign(abs(shift) + falling.value / 2 if beyond else fall, shift)

        return replace(measured, curve=curve) if measured.parts else measured

    def row_loss(self, influence: Influence, pull: float) -> float:
        root = (influence.parts[pull < 0] if influence.parts else influence).value
        return math.sqrt(abs(2 * (root or 1e-100) * pull + root * influence.value))

    def cap_needed(self, models: Models, search: Labels | None) -> float:
        return math.sqrt(super().cap_needed(models, search))

    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        squared = bounded_mean(sample, models, cap**2)
        baseline = [bounded_mean(sample, models[1:], cap**2)] if len(models) > 1 else []
        before = baseline[0].value if baseline else 0.0
        root = math.sqrt(max(before + squared.value, 0.0))

        def growth(added: Interval, start: Interval = Interval(0.0, 0.0)) -> Interval:  # noqa: B008
            start = start.clip(max(-added.low, 0.0), math.inf)
            ends = [math.sqrt(at + added.low) - math.sqrt(at) for at in (start.low, start.high)]
            return Interval(cap * min(ends), cap * max(ends))

        def standard_error() -> float:
            roots = root + math.sqrt(before) if baseline else 2 * root
            return cap * squared.standard_error / roots if roots else 0.0

        value = cap * (root - math.sqrt(before))
        return Combined(value, standard_error, growth, [squared], baseline)
