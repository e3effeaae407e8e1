"""1 - ROC AUC, for two classes. With only one class present it is 1/2, never an error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds import divergence
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.metrics.base import Scorer


def _share_below(scores: Floats, weights: Floats | None, probes: Floats) -> Floats:
    """For each probe, the share of `scores` below it, with ties counted as half."""
    if weights is None:
        ordered = np.sort(scores)
        twice = ordered.searchsorted(probes, "left") + ordered.searchsorted(probes, "right")
        return np.divide(twice, 2 * len(scores))  # type: ignore[no-any-return]
    order = np.argsort(scores)
    ordered, mass = scores[order], np.concatenate(([0.0], np.cumsum(weights[order])))
    twice = mass[ordered.searchsorted(probes, "left")] + mass[ordered.searchsorted(probes, "right")]
    return np.divide(twice, 2 * mass[-1])  # type: ignore[no-any-return]


class RocAuc(Scorer):
    def _class(self, scores: Floats, members: NDArray[np.bool_]) -> tuple[Floats, Floats | None]:
        weights = self.labels.weights
        return scores.compress(members), None if weights is None else weights.compress(members)

    def _one_sided(self) -> bool:
        positive = self.labels.weighted(self.labels.values)
        return not (positive.any() and self.labels.weighted(~self.labels.values).any())

    def losses(self, batch: NDArray[Any]) -> list[float]:
        if self._one_sided():
            return [0.5] * len(batch)
        return [self._misordered_share(scores) for scores in batch]

    def loss(self, predictions: NDArray[Any]) -> float:
        return self.losses(predictions[np.newaxis])[0]

    def _misordered_share(self, scores: Floats) -> float:
        positives, weights = self._class(scores, self.labels.values)
        # Sorted probes make the binary searches several times faster.
        if weights is None:
            positives = np.sort(positives)
        else:
            order = np.argsort(positives)
            positives, weights = positives[order], weights[order]
        beaten = _share_below(*self._class(scores, ~self.labels.values), positives)
        return 1 - float(np.average(beaten, weights=weights))

    def influence(self, predictions: NDArray[Any]) -> Floats:
        """DeLong's placement values."""
        positive, influence = self.labels.values, np.zeros(len(predictions))
        if self._one_sided():
            return influence
        loss, share = self.loss(predictions), self.labels.mean(positive)
        beaten = _share_below(*self._class(predictions, ~positive), predictions[positive])
        influence[positive] = (1 - beaten - loss) / share
        above = _share_below(*self._class(predictions, positive), predictions[~positive])
        influence[~positive] = (above - loss) / max(1 - share, 1e-300)
        return self.labels.weighted(influence)

    def means(self, predictions: NDArray[Any]) -> tuple[float, float, float]:
        """Ranks are fixed by the predictions, so three means of independent labels give the AUC.

        With r a row's rank scaled to [-1, 1] and p the share of positives,
        AUC = 1/2 + mean(y r) / (2 p (1 - p)). The mean is bounded apart above and below r = 0.
        """
        labels = self.labels
        rank = labels.values * (2 * _share_below(predictions, labels.weights, predictions) - 1)
        above, below = labels.mean(np.maximum(rank, 0)), labels.mean(np.maximum(-rank, 0))
        return above, below, labels.mean(labels.values)

    def bounds(self, means: Any, bits: float, number: int) -> tuple[float, float]:
        slack = divergence.slack(bits, number)
        upper, lower, (fewest, most) = (self._mean_bounds(mean, slack, 3) for mean in means)
        shares = (fewest, most, min(max(0.5, fewest), most))
        spreads = [max(2 * share * (1 - share), 1e-300) for share in shares]
        lifts = [
            gap / spread for gap in (upper[0] - lower[1], upper[1] - lower[0]) for spread in spreads
        ]
        return max(0.5 - max(lifts), 0.0), min(0.5 - min(lifts), 1.0)
