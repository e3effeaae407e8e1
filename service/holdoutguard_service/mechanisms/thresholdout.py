"""ThresholdOut, as in Dwork et al. (2015), "Generalization in adaptive data analysis".

The threshold carries Lap(2σ), redrawn after each reveal; each comparison adds Lap(4σ); a reveal
adds Lap(σ). The noise blunts probing; the ledger's guarantee does not rest on it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from holdoutguard_core.metrics import Candidates
from holdoutguard_core.metrics.scales import Scale
from holdoutguard_core.pricing.shift import shortened
from holdoutguard_service.mechanisms.base import Choice, Mechanism, Move, Noise


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdOut(Mechanism):
    name: ClassVar[str] = "thresholdout"
    # At 1 / 30, the noise's tail, not a real gap, causes most of an honest search's reveals.
    sigma_share: ClassVar[float] = 1 / 50

    threshold: float = 0.0
    relative: bool = False
    sigma: float | None = None
    offset: float = 0.0  # the threshold's noise, in units of 2σ
    lowest: float | None = None  # of the losses that came with no estimate

    @classmethod
    def start(cls, scale: Scale, options: Mapping[str, Any], noise: Noise) -> Self:
        chosen = options.get("threshold")
        return cls(
            threshold=scale.threshold if chosen is None else chosen,
            relative=scale.relative and chosen is None,
            sigma=options.get("noise"),
            offset=next(noise),
        )

    def public_threshold(self, estimate: float) -> float | None:
        return shortened(self.threshold * estimate) if self.relative else self.threshold

    def query(
        self, candidates: Candidates, index: int, estimate: float, noise: Noise
    ) -> tuple[float | None, Self]:
        loss = candidates.losses[index]
        threshold = self.threshold * estimate if self.relative else self.threshold
        sigma = threshold * self.sigma_share if self.sigma is None else self.sigma
        if abs(loss - estimate) <= threshold + sigma * (2 * self.offset + 4 * next(noise)):
            return None, self
        return loss + sigma * next(noise), replace(self, offset=next(noise))

    def compare_with_best(self, loss: float, margin: float) -> tuple[bool, Self]:
        if self.lowest is not None and loss >= self.lowest - margin:
            return False, self
        return True, replace(self, lowest=loss)

    def step(
        self, scale: Scale, candidates: Candidates, estimates: list[float], move: Move, noise: Noise
    ) -> tuple[Choice, Self]:
        """Guard every candidate and choose the lowest. A tie goes to the better estimate."""
        state, winner, lowest = self, Choice(None), float("inf")
        for index in self.contenders(estimates):
            revealed, state = state.query(candidates, index, estimates[index], noise)
            guarded = estimates[index] if revealed is None else revealed
            if guarded < lowest:
                winner, lowest = Choice(index, revealed), guarded
        return winner, state
