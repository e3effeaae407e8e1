"""Learns by how much all of a run's estimates are off, from its corrections alone.

Nothing secret goes in, so the shift is free, and `verify` learns the same one from the log.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from holdoutguard_core.metrics.metric import Metric

_AGREEING = 3
_RECENT_QUERIES = 7
_REMEMBERED = 5
_NARROW_MISS = 1.5  # thresholds


def shortened(number: float) -> float:
    """Four significant digits, for figures that differ in each answer and would fill the log."""
    return float(f"{number:.4g}")


@dataclass(frozen=True)
class Shift:
    """`amount` is added to an estimate's loss. If `relative`, it is a share of that loss."""

    metric: Metric
    amount: float
    relative: bool

    def of(self, estimate: float) -> float:
        """What to add to `estimate`, in the metric's units. The sum is a possible value."""
        if not self.amount:
            return 0.0
        loss = self.metric.to_loss(estimate)
        added = shortened(self.amount * loss) if self.relative else self.amount
        added = min(max(added, -loss), self.metric.worst_loss - loss)
        return -added if self.metric.greater_is_better else added

    def __bool__(self) -> bool:
        return bool(self.amount)

    def __str__(self) -> str:
        if self.relative:
            return f"{self.amount:+.0%} of the loss"
        return f"{-self.amount if self.metric.greater_is_better else self.amount:+.2g}"


@dataclass
class ShiftLearner:
    """Since `amount` last moved: the count of `queries`, and each correction's number and gap."""

    amount: float = 0.0
    queries: int = 0
    corrections: list[Sequence[float]] = field(default_factory=list)

    def note_correction(self, gap: float, threshold: float, *, relative: bool) -> None:
        """`gap` is how far the latest query's holdout loss lay above its unshifted estimate."""
        self.corrections = [*self.corrections, (self.queries, gap)][-_REMEMBERED:]
        amount = self._common_gap(threshold, relative)
        if amount is None:
            amount = self._halfway(threshold * (1 + self.amount) if relative else threshold)
        if amount is not None:
            self.amount, self.queries, self.corrections = shortened(amount), 0, []

    def _common_gap(self, threshold: float, relative: bool) -> float | None:
        """The gap on which most recent queries agree. A few wild estimates have none."""
        recent = min(self.queries, _RECENT_QUERIES)
        gaps = [gap for number, gap in self.corrections if number > self.queries - recent]
        middle = median(gaps)
        tolerance = threshold * (1 + middle) if relative else threshold
        agreeing = [gap for gap in gaps if abs(gap - middle) <= tolerance]
        return fmean(agreeing) if len(agreeing) >= max(_AGREEING, recent // 2 + 1) else None

    def _halfway(self, threshold: float) -> float | None:
        """If corrections keep just passing one side of the threshold, the usual gap is inside."""
        misses = [gap - self.amount for _, gap in self.corrections]
        one_sided = min(misses) > 0 or max(misses) < 0
        if (
            len(misses) == _REMEMBERED
            and one_sided
            and abs(median(misses)) < _NARROW_MISS * threshold
        ):
            return self.amount + median(misses) / 2
        return None
