"""What every scorer offers. All that a scorer returns is exact, and so secret until paid for."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from numpy.typing import NDArray

from holdoutguard_core.bounds import divergence
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics.scales import Scale


class Scorer(ABC):
    """One loss on one holdout. Predictions come in the form of `protocol.predictions`."""

    compound: ClassVar[bool] = True
    """Whether the loss is a function of several means, so that `bounds` needs the labels."""

    def __init__(self, scale: Scale, labels: Labels, positive: int = 1) -> None:
        self.scale, self.labels, self.positive = scale, labels, positive

    def losses(self, batch: NDArray[Any]) -> list[float]:
        return [self.loss(predictions) for predictions in batch]

    @abstractmethod
    def loss(self, predictions: NDArray[Any]) -> float: ...

    @abstractmethod
    def influence(self, predictions: NDArray[Any]) -> Floats:
        """Each row's first-order part in the loss, for the standard error of a paired gain."""

    def means(self, predictions: NDArray[Any]) -> Any:
        """The means that a compound loss is a function of, as `bounds` takes them."""
        raise NotImplementedError

    def bounds(self, means: Any, bits: float, number: int) -> tuple[float, float]:
        """The true losses that certificate `number` allows after `bits`. It reads no row."""
        raise NotImplementedError

    def _mean_bounds(self, mean: float, slack: float, parts: int) -> tuple[float, float]:
        """Bounds on one of `parts` means in [0, 1], which share the chance of failure."""
        rows = self.scale.summary.effective_rows
        return divergence.interval(mean, mean, rows, slack + math.log(parts))


class Candidates:
    """A scored batch. Scoring happens once, however often a commit has to be retried."""

    def __init__(self, scorer: Scorer, batch: NDArray[Any]) -> None:
        self._scorer, self._batch = scorer, batch
        self.losses = scorer.losses(batch)

    def influence(self, index: int) -> Floats:
        return self._scorer.influence(self._batch[index])


def standard_error(influence: Floats) -> float:
    return float(influence.std(ddof=1)) / math.sqrt(len(influence))
