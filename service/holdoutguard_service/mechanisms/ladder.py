"""The parameter-free Ladder (Blum and Hardt, 2015), which needs no estimate.

It reports a new best only when the gain exceeds the paired standard error.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from holdoutguard_core.metrics import Candidates
from holdoutguard_core.metrics.base import standard_error
from holdoutguard_service.mechanisms.base import Mechanism, Noise

_ROUNDING = 1e-9  # a gain on one row equals its standard error, and must not count as more


@dataclass(frozen=True, eq=False, repr=False)
class Ladder(Mechanism):
    name: ClassVar[str] = "ladder"

    loss: float = 0.0

    def query(
        self, candidates: Candidates, index: int, estimate: float, noise: Noise
    ) -> tuple[float | None, Self]:
        loss = candidates.losses[index]
        if self.incumbent is not None and loss >= self.loss:
            return None, self
        influence = candidates.influence(index)
        if self.incumbent is not None:
            bar = standard_error(self.incumbent - influence) + _ROUNDING * self.loss
            if self.loss - loss <= bar:
                return None, self
        return loss, replace(self, incumbent=influence, loss=loss)
