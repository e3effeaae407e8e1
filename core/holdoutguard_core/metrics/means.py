"""Losses that are the mean of a capped loss for each row, or a function of that mean."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds import divergence
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.metrics.base import Scorer

_BLOCK_BYTES = 1 << 18  # temporaries of this size stay in the processor's cache


class MeanLoss(Scorer):
    compound = False

    @abstractmethod
    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
        """A loss for each candidate (first axis) and row (second axis) of `block`."""

    def row_losses(self, predictions: NDArray[Any]) -> Floats:
        """Each row's capped loss, unweighted."""
        losses = self._row_losses(predictions[np.newaxis], self.labels.values)[0]
        return np.asarray(losses, np.float64)

    def losses(self, batch: NDArray[Any]) -> list[float]:
        labels, weights = self.labels.values, self.labels.weights
        rows_at_once = max(1, _BLOCK_BYTES // batch[0, :1].nbytes)
        candidates_at_once = max(1, rows_at_once // len(labels))
        if weights is None and batch.nbytes <= _BLOCK_BYTES:
            return self._from_sums(self._sums(self._row_losses(batch, labels)))
        sums = np.zeros(len(batch))
        for first in range(0, len(batch), candidates_at_once):
            chosen = slice(first, first + candidates_at_once)
            for start in range(0, len(labels), rows_at_once):
                rows = slice(start, start + rows_at_once)
                block = self._row_losses(batch[chosen, rows], labels[rows])
                sums[chosen] += self._sums(block) if weights is None else block @ weights[rows]
        return self._from_sums(sums)

    def _from_sums(self, sums: NDArray[Any]) -> list[float]:
        rows = len(self.labels.values)
        return [self._from_mean(total / rows) for total in sums.tolist()]

    def loss(self, predictions: NDArray[Any]) -> float:
        return self.losses(predictions[np.newaxis])[0]

    def influence(self, predictions: NDArray[Any]) -> Floats:
        losses = self.row_losses(predictions)
        mean = self.labels.mean(losses)
        return self.labels.weighted((losses - mean) * self._slope(mean))

    def _sums(self, block: NDArray[Any]) -> Any:
        return block.sum(axis=1)

    def _from_mean(self, mean: float) -> float:
        return mean

    def _slope(self, mean: float) -> float:
        return 1.0


class Error(MeanLoss):
    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
        return np.not_equal(block, labels)  # type: ignore[no-any-return]

    def _sums(self, block: NDArray[Any]) -> Any:
        # Either is several times faster than summing booleans.
        if len(block) == 1:
            return np.array([np.count_nonzero(block)])
        return np.bitwise_count(np.packbits(block, axis=1)).sum(axis=1)


def _true_class_probability(block: NDArray[Any], labels: NDArray[Any]) -> Floats:
    if block.ndim == 2:
        probability: Floats = np.subtract(block, ~labels, dtype=np.float64)
        return np.abs(probability, out=probability)
    positions = np.arange(len(labels)) * block.shape[2] + labels
    return np.asarray(block.reshape(len(block), -1).take(positions, axis=1), np.float64)


class LogLoss(MeanLoss):
    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any]) -> Floats:
        losses = _true_class_probability(block, labels)
        np.maximum(losses, math.exp(-self.scale.cap), out=losses)
        return np.negative(np.log(losses, out=losses), out=losses)


class Brier(MeanLoss):
    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any]) -> Floats:
        if block.ndim == 2:
            losses: Floats = np.subtract(block, labels, dtype=np.float64)
            losses *= losses
        else:
            losses = np.einsum("krc,krc->kr", block, block, dtype=np.float64)
            losses += 1 - 2 * _true_class_probability(block, labels)
        return np.clip(losses, 0, self.scale.cap, out=losses)


def _capped_errors(block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
    errors: Floats = block - labels
    return np.minimum(np.abs(errors, out=errors), cap, out=errors)


class AbsoluteError(MeanLoss):
    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any]) -> Floats:
        return _capped_errors(block, labels, self.scale.cap)


class SquaredError(MeanLoss):
    @property
    def _error_cap(self) -> float:
        return math.sqrt(self.scale.cap)

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any]) -> Floats:
        errors = _capped_errors(block, labels, self._error_cap)
        return np.square(errors, out=errors)


class RootMeanSquaredError(SquaredError):
    @property
    def _error_cap(self) -> float:
        return self.scale.cap

    def _from_mean(self, mean: float) -> float:
        return math.sqrt(mean)

    def _slope(self, mean: float) -> float:
        return 0.5 / math.sqrt(mean) if mean else 0.0


class UnexplainedVariance(SquaredError):
    """1 - R². Against constant labels it is 0 for a perfect fit and else 1, as in scikit-learn."""

    compound = True

    def _from_mean(self, mean: float) -> float:
        variance = self.labels.variance
        return min(mean / variance, self.scale.grid.top) if variance else float(mean > 0)

    def _slope(self, mean: float) -> float:
        # The floor keeps the influence finite where the loss is at its top anyway.
        return 1 / max(self.labels.variance, mean / self.scale.grid.top, 1e-300)

    def means(self, predictions: NDArray[Any]) -> tuple[float, float]:
        return self.labels.mean(self.row_losses(predictions)), self.labels.variance

    def bounds(self, means: Any, bits: float, number: int) -> tuple[float, float]:
        squared_error, variance = means
        cap, summary, slack = self.scale.cap, self.scale.summary, divergence.slack(bits, number)
        low, high = self._mean_bounds(squared_error / cap, slack, 2)
        # The variance is a mean over pairs of rows, so Hoeffding's bound counts half the rows.
        # No prediction enters it, so it owes nothing to the bits disclosed.
        pair_cap = summary.loss_cap**2 / 2
        spread = variance / pair_cap
        unbiased = spread * summary.effective_rows / max(summary.effective_rows - 1, 0.5)
        pairs = max(summary.effective_rows // 2, 0.5)
        least, most = divergence.interval(
            spread, unbiased, pairs, divergence.slack(0, number) + math.log(2)
        )
        ratio = cap / pair_cap
        return ratio * low / most, ratio * high / least if least else math.inf
