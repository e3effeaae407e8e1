"""1 - R²: the squared error over the targets' variance."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds.base import LOWER, UPPER, Bound, Risk
from holdoutguard_core.bounds.betting import Ratio
from holdoutguard_core.bounds.intervals import mean_limits
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.base import Models
from holdoutguard_core.metrics.grids import GeometricGrid, Grid
from holdoutguard_core.metrics.means import SquaredError, shares_of_cap

_WORST_IN_A_SEARCH, _WORST_CERTIFIED = 1e3, 1e12
_TUNING_SHARE = 1 / 8
_OFFSET_SHARE = 0.1


class UnexplainedVariance(SquaredError):
    """It takes no cap: one on the errors alone would make any model look good.

    Against constant labels it is 0 for a perfect fit and else 1, as in scikit-learn.
    """

    name, is_mean, takes_cap = "r2", False, False
    perfect = 1.0
    other_names: ClassVar[Mapping[str, float]] = {}  # type: ignore[assignment]

    @classmethod
    def grid(cls, rows: float, cap: float) -> Grid:
        return GeometricGrid.for_rows(rows, _WORST_IN_A_SEARCH, span=1e12)

    @classmethod
    def certificate_grid(cls, rows: float, cap: float) -> Grid:
        return GeometricGrid.for_rows(rows, _WORST_CERTIFIED, span=1e21)

    def _row_losses(self, block: NDArray[Any], labels: NDArray[Any], cap: float) -> Floats:
        return super()._row_losses(block, labels, 1e250)

    def _from_mean(self, mean: float) -> float:
        variance = self.labels.variance
        return min(mean / variance, _WORST_IN_A_SEARCH) if variance else float(mean > 0)

    def _slope(self, mean: float) -> float:
        # The floor keeps the influence finite where the loss is at its top anyway.
        return 1 / max(self.labels.variance, mean / _WORST_IN_A_SEARCH, 1e-300)

    def cap_needed(self, models: Models, search: Labels | None) -> float:
        centre, reach = self._centre_and_reach(search)
        farthest = max(self.labels.extremes[1] - centre, centre - self.labels.extremes[0])
        return max(super().cap_needed(models, search), farthest**2 * (farthest > reach))

    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        labels = self.labels
        errors = [labels.mean(losses) for losses in models]
        first, *baseline = (
            each / labels.variance if labels.variance else float(each > 0) for each in errors
        )
        if search is None:
            rest = ~self._tuning_rows()
            labels, models = labels.take(rest), [losses[rest] for losses in models]
            sample = replace(Sample.of(labels), heaviest=max(labels.heaviest_unit, sample.heaviest))
        centre, reach = self._centre_and_reach(search)
        return _Unexplained(first - sum(baseline), sample, models, cap, centre, reach)

    def _tuning_rows(self) -> NDArray[np.bool_]:
        """With no search rows, a few units stand in for them, and are left out of the bound."""
        labels = self.labels
        places = np.random.default_rng(0).permutation(labels.units)
        chosen = places < math.ceil(_TUNING_SHARE * labels.units)
        return chosen if labels.groups is None else chosen[labels.groups]

    def _centre_and_reach(self, search: Labels | None) -> tuple[float, float]:
        """Where the targets lie, and how far from there they are expected to reach."""
        labels = self.labels.take(self._tuning_rows()) if search is None else search
        centre, (least, most) = labels.average, labels.extremes
        return centre, max(most - centre, centre - least, 1e-60) * (2 if search is None else 1.4)


class _Unexplained(Bound):
    """The variance is the mean square about a fixed `centre`, less the square of the mean's offset.

    Targets count up to `reach` from the centre, or as far as errors do if that is farther. A
    lesser reach and the offset can only lower the variance, and so matter on one side alone.
    """

    def __init__(
        self, value: float, sample: Sample, models: Models, cap: float, centre: float, reach: float
    ) -> None:
        self.value, self._sample = value, sample
        deviations, errors = sample.labels.values - centre, shares_of_cap(models, cap)
        least = 1 - len(models)

        def ratio_within(distance: float) -> tuple[Ratio, float, Floats]:
            clipped = np.clip(deviations, -distance, distance) / distance
            corners = [(a, b) for a in (least, 1) for b in (0, 1)]
            ratio = Ratio(sample, errors, clipped**2, corners, -math.inf if least else 0, math.inf)
            return ratio, cap / distance**2, clipped

        self._near = ratio_within(reach)
        self._far = ratio_within(math.sqrt(cap)) if cap > reach**2 else self._near
        self._paired = bool(least)

    @property
    def standard_error(self) -> float:
        ratio, factor, _ = self._near
        return ratio.standard_error * factor

    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        """Only one of the two ends can be wrong: which, depends on the true value's sign."""
        ends = []
        if side == LOWER or self._paired:
            ratio, factor, _ = self._far
            ends.append(factor * ratio.limit(side, risk, guide and guide._far[0]))
        if side == UPPER or self._paired:
            ratio, factor, _ = self._near
            end = factor * ratio.limit(
                side, risk.share(1 - _OFFSET_SHARE), guide and guide._near[0]
            )
            kept = 1 - self._offset_share(risk.share(_OFFSET_SHARE / 3).nats, guide)
            ends.append(end / kept if kept > 0 else side * math.inf)
        return side * max(side * end for end in ends)

    def _offset_share(self, nats: float, guide: Any) -> float:
        """At most, the offset's square over the mean square about the centre."""
        ratio, _, clipped = self._near
        sample = self._sample
        offset = Ratio(sample, clipped, None, [(-1, 1), (1, 1)], -1, 1).interval(Risk(nats), None)
        squares = mean_limits(ratio.slope, sample.units, sample.heaviest, nats)
        return float((offset.square() / squares).high)
