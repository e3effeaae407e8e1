"""1 - R²: the squared error over the targets' variance."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds.base import LOWER, UPPER, Bound, Risk
from holdoutguard_core.bounds.betting import Ratio
from holdoutguard_core.bounds.intervals import mean_limits
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.base import Counts, Influence, Models, pair
from holdoutguard_core.metrics.grids import GeometricGrid, Grid
from holdoutguard_core.metrics.means import NO_CAP, SquaredError, shares_of_cap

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
        return super()._row_losses(block, labels, NO_CAP)

    def _from_mean(self, mean: float) -> float:
        variance = self.labels.variance
        return min(mean / variance, _WORST_IN_A_SEARCH) if variance else float(mean > 0)

    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence:
        errors, variance = self.row_losses(predictions), self.labels.variance
        mean = self.labels.mean(errors)
        if variance <= mean * 1e-100:
            return Influence.unknown(1e100 if variance else float(mean > 0), len(errors))
        sizes = (self.labels.values - self.labels.average) ** 2 / variance
        rows = (errors - mean * sizes) / variance
        return Influence(mean / variance, rows, pair(-math.inf, math.inf), sizes)

    def row_loss(self, influence: Influence, pull: float) -> float:
        return super().row_loss(influence, pull) * (self.labels.variance or 1.0)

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
        tuning = self.labels.take(self._tuning_rows()) if search is None else search
        headroom = 2 if search is None else 1.4
        return _Unexplained(first - sum(baseline), sample, models, cap, tuning, headroom)

    def _tuning_rows(self) -> NDArray[np.bool_]:
        """With no search rows, a few units stand in for them, and are left out of the bound."""
        labels = self.labels
        places = np.random.default_rng(0).permutation(labels.units)
        chosen = places < math.ceil(_TUNING_SHARE * labels.units)
        return chosen if labels.groups is None else chosen[labels.groups]


class _Clipped(NamedTuple):
    """The loss is `factor` times `ratio`, where `deviations` are shares of `reach`, up to ±1."""

    ratio: Ratio
    factor: float
    deviations: Floats
    reach: float


class _Unexplained(Bound):
    """The variance is the mean square about a fixed centre, less the square of the mean's offset.

    Targets count up to a reach from the centre: `headroom` times as far as the `tuning` labels
    go, or as far as errors do. A shorter reach and the offset can only lower the variance, and so
    matter on one side alone. There, skewed targets are better served by a short one.
    """

    def __init__(
        self,
        value: float,
        sample: Sample,
        models: Models,
        cap: float,
        tuning: Labels,
        headroom: float,
    ) -> None:
        self.value, self._sample, self._paired = value, sample, len(models) > 1
        centre, (least, most) = tuning.average, tuning.extremes
        reach = headroom * max(most - centre, centre - least, 1e-60)
        short = max(math.sqrt(tuning.variance) * max(3, math.sqrt(sample.units) / 16), 1e-60)
        self._deviations, errors = sample.labels.values - centre, shares_of_cap(models, cap)

        @cache
        def within(distance: float) -> _Clipped:
            clipped = np.clip(self._deviations, -distance, distance) / distance
            corners = [(a, b) for a in (-self._paired, 1) for b in (0, 1)]
            lowest = -math.inf if self._paired else 0
            ratio = Ratio(sample, errors, clipped**2, corners, lowest, math.inf)
            return _Clipped(ratio, cap / distance**2, clipped, distance)

        self._far = within(max(reach, math.sqrt(cap)))
        self._near = [within(reach), *([within(short)] if 1.5 * short < reach else [])]

    @property
    def standard_error(self) -> float:
        return self._near[0].ratio.standard_error * self._near[0].factor

    def limit(self, side: int, risk: Risk, guide: Any) -> float:
        """Only one of the two ends can be wrong: which, depends on the true value's sign."""
        ends = []
        if side == LOWER or self._paired:
            end = self._far.factor * self._far.ratio.limit(side, risk, guide and guide._far.ratio)
            ends += [end, end * self._share_within_reach()]
        if side == UPPER or self._paired:
            each = risk.share(1 / len(self._near))
            guides = guide._near if guide else [None] * len(self._near)
            found = (
                self._by_near(side, each, *pair) for pair in zip(self._near, guides, strict=True)
            )
            ends.append(side * min(side * end for end in found))
        return side * max(side * end for end in ends)

    def _share_within_reach(self) -> float:
        """Of the targets' observed squares. Any beyond the reach widen the interval to match."""
        whole = self._sample.labels.mean(self._deviations**2)
        return max(self._far.ratio.slope * self._far.reach**2 / whole, 1e-300) if whole else 1.0

    def _by_near(self, side: int, risk: Risk, near: _Clipped, guide: _Clipped | None) -> float:
        end = near.factor * near.ratio.limit(
            side, risk.share(1 - _OFFSET_SHARE), guide and guide.ratio
        )
        sample, plain = self._sample, Risk(risk.share(_OFFSET_SHARE / 3).nats)
        offset = Ratio(sample, near.deviations, None, [(-1, 1), (1, 1)], -1, 1).interval(
            plain, None
        )
        squares = mean_limits(near.ratio.slope, sample.units, sample.heaviest, plain.nats)
        kept = 1 - float((offset.square() / squares).high)
        return end / kept if kept > 0 else side * math.inf
