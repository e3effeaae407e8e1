"""AUTO-SET (Koulouris, 2020, section 4.4): ThresholdOut, with a threshold fitted on the first step.

The threshold comes from holdout losses, so it is never disclosed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from holdoutguard_core.errors import Conflict
from holdoutguard_core.metrics import Candidates
from holdoutguard_core.metrics.scales import Scale
from holdoutguard_service.mechanisms.base import Choice, Move
from holdoutguard_service.mechanisms.noise import Noise
from holdoutguard_service.mechanisms.thresholdout import ThresholdOut

_FLOOR_SHARE = 0.1  # of the default threshold; all the gaps may be zero


def fitted_threshold(
    scale: Scale, losses: list[float], estimates: list[float], *, forward: bool
) -> float:
    """Forward, the largest gap that is no outlier. Backward, the mean gap."""
    gaps = np.abs(np.subtract(losses, estimates))
    usual = gaps[gaps <= gaps.mean() + 3 * gaps.std()]
    fitted = usual.max(initial=gaps.min()) if forward else gaps.mean()
    typical_loss = max(float(np.mean(losses)), scale.grid.edges(0)[1])
    return max(float(fitted), _FLOOR_SHARE * scale.default_threshold(typical_loss))


@dataclass(frozen=True, eq=False, repr=False)
class AutoSet(ThresholdOut):
    name: ClassVar[str] = "autoset"
    sigma_share: ClassVar[float] = 1 / 15

    forward: bool = True
    fitted: bool = False

    @classmethod
    def start(cls, scale: Scale, options: Mapping[str, Any], noise: Noise) -> Self:
        return cls(forward=options.get("direction") != "backward", offset=next(noise))

    def public_threshold(self, estimate: float) -> None:
        return None

    def query(
        self, candidates: Candidates, index: int, estimate: float, noise: Noise
    ) -> tuple[float | None, Self]:
        if not self.fitted:
            wanted = f"a calibration on {self.calibration}" if self.calibration else "a step"
            raise Conflict(f"This {self.name} run has no threshold yet. Send {wanted} first.")
        return super().query(candidates, index, estimate, noise)

    def step(
        self, scale: Scale, candidates: Candidates, estimates: list[float], move: Move, noise: Noise
    ) -> tuple[Choice, Self]:
        state = self
        if not self.fitted and self.calibration is None:
            threshold = fitted_threshold(scale, candidates.losses, estimates, forward=self.forward)
            state = replace(self, threshold=threshold, fitted=True)
        return super(AutoSet, state).step(scale, candidates, estimates, move, noise)
