"""ThresholdOut, as in Dwork et al. (2015), "Generalization in adaptive data analysis".

The threshold carries Lap(2σ), redrawn after each reveal; each comparison adds Lap(4σ); a reveal
adds Lap(σ). The noise blunts probing; the ledger's guarantee does not rest on it.

AUTO-SET and Auto-Adjust Threshold (Koulouris, 2020, sections 4.4 and 4.5) are ThresholdOut with a
threshold that is fitted to holdout losses, and so is never disclosed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from holdoutguard_core.errors import Conflict, InvalidRequest
from holdoutguard_core.metrics import Candidates
from holdoutguard_core.metrics.scales import Scale
from holdoutguard_core.pricing.shift import shortened
from holdoutguard_service.mechanisms.base import Choice, Mechanism, Move, Noise

_FLOOR_SHARE = 0.1  # of the default threshold; all the gaps may be zero
_BEST_FEW = 5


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


Point = Sequence[float]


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
    """Fits its threshold once, on the first step."""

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


def best_size(points: Sequence[Point]) -> float | None:
    """The vertex of the least-squares parabola through (size, loss), if it opens upward."""
    sizes, losses = np.transpose(points)
    if len(set(sizes)) < 3 or np.ptp(losses) == 0:
        return None
    centre, width = sizes.mean(), np.ptp(sizes)
    design = np.vander((sizes - centre) / width, 3)
    curvature, slope, _ = np.linalg.lstsq(design, losses)[0]
    return float(centre - width * slope / (2 * curvature)) if curvature > 0 else None


@dataclass(frozen=True, eq=False, repr=False)
class AutoAdjustThreshold(AutoSet):
    """A parabola through the winners' holdout losses predicts the best number of features.

    On the way there, adding a feature moves the threshold toward AUTO-SET's value for complex
    models, and dropping one toward its value for simple models.
    """

    name: ClassVar[str] = "aat"

    features: int = 0
    size: int = 0
    simple_threshold: float = 0.0
    complex_threshold: float = 0.0
    points: Sequence[Point] = ()
    calibrated: Sequence[str] = ()

    @classmethod
    def start(cls, scale: Scale, options: Mapping[str, Any], noise: Noise) -> Self:
        features = options.get("features")
        if features is None:
            raise InvalidRequest("An aat run needs `features`, the number of features in all.")
        state = super().start(scale, options, noise)
        return replace(state, features=features, size=0 if state.forward else features)

    @property
    def calibration(self) -> str | None:
        wanted = self.takes.calibrations
        return next((models for models in wanted if models not in self.calibrated), None)

    def calibrate(
        self, scale: Scale, models: str, candidates: Candidates, estimates: list[float]
    ) -> Self:
        if models not in self.takes.calibrations:
            raise self._unsupported(f"calibration on {models}")
        if models in self.calibrated:
            return self  # another worker of the same run was first
        state, losses = self, candidates.losses
        size = {"single_feature": 1, "all_but_one": self.features - 1}.get(models, self.features)
        if models == "single_feature":
            threshold = fitted_threshold(scale, losses, estimates, forward=True)
            state = replace(state, simple_threshold=threshold)
        elif models == "all_but_one":
            threshold = fitted_threshold(scale, losses, estimates, forward=False)
            state = replace(state, complex_threshold=threshold)
        # The end that the search starts from gets its point from the first step instead.
        if models != ("single_feature" if self.forward else "all_but_one"):
            state = state._with_point(size, float(np.mean(sorted(losses)[:_BEST_FEW])))
        state = replace(state, calibrated=(*self.calibrated, models))
        initial = state.simple_threshold if self.forward else state.complex_threshold
        return replace(state, threshold=initial, fitted=state.calibration is None)

    def step(
        self, scale: Scale, candidates: Candidates, estimates: list[float], move: Move, noise: Noise
    ) -> tuple[Choice, Self]:
        adds = self.forward if move.adds is None else move.adds
        change = 1 if adds else -1
        size = self.size + change if move.size is None else move.size
        if not 0 <= size <= self.features:
            raise InvalidRequest(
                f"This step goes to {size} features, and the run has {self.features}. "
                "Give `size`, the number of features in each candidate."
            )
        state = replace(self, threshold=self._adjusted(size - change, adds), size=size)
        winner, state = super(AutoAdjustThreshold, state).step(
            scale, candidates, estimates, move, noise
        )
        assert winner.index is not None
        return winner, state._with_point(size, candidates.losses[winner.index])

    def _with_point(self, size: int, loss: float) -> Self:
        """The latest loss stands for each size, so the state cannot outgrow the features."""
        others = [point for point in self.points if point[0] != size]
        return replace(self, points=(*others, (size, loss)))

    def _adjusted(self, current: int, adds: bool) -> float:
        target = best_size(self.points) if self.fitted else None
        if target is None or not 0.1 * self.features <= target <= 0.9 * self.features:
            return self.threshold
        steps_left = target - current if self.forward else current - target
        if steps_left <= 0:
            return self.threshold
        bound = self.complex_threshold if adds else self.simple_threshold
        return self.threshold + (bound - self.threshold) / max(steps_left, 1)
