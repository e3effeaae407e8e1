"""The mechanisms that test a candidate against the best model so far, on the same rows."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.metrics import Candidates
from holdoutguard_core.metrics.base import standard_error
from holdoutguard_core.metrics.scales import Scale
from holdoutguard_service.mechanisms.base import Choice, Mechanism, Move, Noise

# A gain on one row equals its standard error, and must not count as more. An exact claim must
# pass even where the standard error is zero.
_ROUNDING = 1e-9
_STANDARD_ERRORS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Ladder(Mechanism):
    """The parameter-free Ladder (Blum and Hardt, 2015), which needs no estimate.

    It reports a new best only when the gain exceeds the paired standard error.
    """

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


@dataclass(frozen=True, eq=False, repr=False)
class Veto(Mechanism):
    """A one-sided, paired ThresholdOut for forward steps, which discloses only a rank.

    The estimates choose and the holdout can only refuse, so lucky holdout noise promotes nothing.
    """

    name: ClassVar[str] = "veto"

    loss: float = 0.0
    estimate: float | None = None  # the incumbent's, which the analyst knows

    @property
    def calibration(self) -> str | None:
        return self.takes.calibrations[0] if self.estimate is None else None

    def calibrate(
        self, scale: Scale, models: str, candidates: Candidates, estimates: list[float]
    ) -> Self:
        """Take a model as the one to beat."""
        if models not in self.takes.calibrations:
            raise self._unsupported(f"calibration on {models}")
        if len(estimates) != 1:
            raise InvalidRequest("A veto run starts from one model. Send a single candidate.")
        return self._led_by(candidates, 0, estimates[0])

    def contenders(self, estimates: list[float]) -> list[int]:
        to_beat = math.inf if self.estimate is None else self.estimate
        return [index for index in super().contenders(estimates) if estimates[index] < to_beat]

    def step(
        self, scale: Scale, candidates: Candidates, estimates: list[float], move: Move, noise: Noise
    ) -> tuple[Choice, Self]:
        for index in self.contenders(estimates):
            challenger = self._led_by(candidates, index, estimates[index])
            if self._yields_to(challenger):
                return Choice(index), challenger
        return Choice(None), self

    def _led_by(self, candidates: Candidates, index: int, estimate: float) -> Self:
        influence, loss = candidates.influence(index), candidates.losses[index]
        return replace(self, incumbent=influence, loss=loss, estimate=estimate)

    def _yields_to(self, challenger: "Veto") -> bool:
        assert challenger.incumbent is not None
        assert challenger.estimate is not None
        rounding = _ROUNDING * max(self.loss, challenger.loss)
        if self.incumbent is None or self.estimate is None:
            # With no model to pair it with, a candidate is held to its own estimate.
            tolerance = _STANDARD_ERRORS * standard_error(challenger.incumbent)
            return challenger.loss <= challenger.estimate + tolerance + rounding
        tolerance = _STANDARD_ERRORS * standard_error(self.incumbent - challenger.incumbent)
        gain, claim = self.loss - challenger.loss, self.estimate - challenger.estimate
        return gain >= claim - tolerance - rounding or gain > tolerance + rounding
