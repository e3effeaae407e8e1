"""What defines a metric. All that a scorer returns is exact, and so secret until it is paid for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.bounds.base import Bound
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.description import LabelSummary
from holdoutguard_core.inputs.predictions import Takes
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.grids import ArcsineGrid, Grid
from holdoutguard_core.metrics.parameters import highest_share
from holdoutguard_core.wording import short

if TYPE_CHECKING:
    from holdoutguard_core.metrics.metric import Metric

LOWER, UPPER = -1, 1

Counts = Floats | float
"""How many rows of the sample each row stands for."""

Models = Sequence[NDArray[Any]]
"""What `Scorer.prepare` made of a model's predictions, and of its baseline's if it has one."""


@dataclass(frozen=True)
class Scale:
    """What is public about a metric in a search.

    `cap` limits one row's loss. `threshold` is a share of the estimate if `relative`.
    """

    metric: "Metric"
    summary: LabelSummary
    cap: float
    grid: Grid
    threshold: float
    relative: bool

    @property
    def loss(self) -> str:
        return self.metric.loss

    def default_threshold(self, estimate: float) -> float:
        return self.threshold * estimate if self.relative else self.threshold


@dataclass(frozen=True, eq=False, repr=False)
class Influence:
    """What a metric supplies to the bound: its `value`, and how each row pulls on it.

    If the rows' weights changed, the value would move by the `curve` of the sum of `rows` over
    the sum of `sizes`. Sizes have a mean of 1, and are all 1 unless the metric is a ratio.
    Each pair is for the lower and then the upper side.
    """

    value: float
    rows: Floats
    possible: tuple[Floats, Floats]
    """The most extreme pull that any row can have: one number, or one for each true class."""
    sizes: Floats | None = None
    worst_sizes: tuple[float, float] = (1.0, 1.0)
    slack: tuple[float, float] = (0.0, 0.0)
    """What the rows cannot show, such as the score of a class that is absent."""
    in_hand: tuple[float, float] = (0.0, 0.0)
    """How far one of these rows would pull if it had another label."""
    curve: Callable[[float], float] = float
    parts: tuple["Influence", ...] = ()
    """The model's and the baseline's, if this is their difference."""

    @classmethod
    def unknown(cls, value: float, rows: int) -> "Influence":
        """For rows that say nothing of the true value."""
        return cls(value, np.zeros(rows), pair(0, 0), slack=(math.inf, math.inf))

    def worst_possible(self, side: int) -> float:
        return max(float((side * self.possible[side > 0]).max()), 0.0)

    def less(self, baseline: "Influence", *, same_sizes: bool) -> "Influence":
        return Influence(
            self.value - baseline.value,
            self.rows - baseline.rows,
            (self.possible[0] - baseline.possible[1], self.possible[1] - baseline.possible[0]),
            self.sizes if same_sizes else None,
            self.worst_sizes if same_sizes else (1.0, 1.0),
            (self.slack[0] + baseline.slack[1], self.slack[1] + baseline.slack[0]),
            parts=(self, baseline),
        )


def pair(least: Any, most: Any) -> tuple[Floats, Floats]:
    return np.asarray(least, np.float64), np.asarray(most, np.float64)


class Scorer(ABC):
    """A metric as a loss, on some labels. The defaults suit a rate, for which greater is better.

    `perfect` is the best value of a score, and None for a metric that is a loss already. Each of
    the `other_names` has its own. A `relative` loss has no natural scale, and one that is
    `open_ended` no largest value for a row. A bound that `needs_random_rows` holds only for a
    model that was built without the holdout's features.
    """

    name: ClassVar[str]
    takes: ClassVar[Takes] = "labels"
    needs: ClassVar[tuple[str, ...]] = ()
    """Its parameters."""
    signed: ClassVar[bool] = False
    """Whether it is best at 0 and can be negative. Such a metric ranks no models."""
    is_mean: ClassVar[bool] = False
    """Whether it is the mean of one loss for each row, and not only a function of that."""
    perfect: ClassVar[float | None] = 1.0
    other_names: ClassVar[Mapping[str, float]] = {}
    worst_loss: ClassVar[float] = 1.0
    has_positive_class: ClassVar[bool] = False
    relative: ClassVar[bool] = False
    open_ended: ClassVar[bool] = False
    uses_loss_cap: ClassVar[bool] = False
    takes_cap: ClassVar[bool] = False
    counts_errors: ClassVar[bool] = False
    needs_random_rows: ClassVar[bool] = False
    wild_rows: ClassVar[str] = "wild predictions"
    cap_power: ClassVar[int] = 1
    """The mean that is bounded is of the cap to this power."""
    exact: ClassVar[bool] = False
    """Whether it rises with a ratio of two sums over rows, which is what the theorem covers."""
    exact_gain: ClassVar[bool] = False
    """Whether its gain is such a ratio too, since the denominator is of the labels alone."""

    def __init__(self, metric: "Metric", labels: Labels, classes: int, cap: float | None) -> None:
        self.metric, self.labels, self.classes, self.cap = metric, labels, classes, cap
        self.positive = metric.positive

    @classmethod
    def loss_range(cls, metric: "Metric", classes: int, cap: float | None) -> tuple[float, float]:
        """The least and the most that the loss can be."""
        return 0.0, metric.worst_loss

    @classmethod
    def largest_loss(cls, metric: "Metric") -> float:
        """Whatever the holdout."""
        return cls.worst_loss

    @classmethod  # noqa: B027
    def check_classes(cls, metric: "Metric", classes: int) -> None:
        """Refuse parameters that do not suit a holdout with so many classes."""

    @classmethod
    def for_search(cls, metric: "Metric", summary: LabelSummary, cap: float) -> tuple[Grid, float]:
        """The grid and the default threshold."""
        return cls.grid(summary.effective_rows, cap), cls.threshold(summary)

    @classmethod
    def default_cap(cls, summary: LabelSummary) -> float:
        """The most that one row counts in a search."""
        return 1.0

    @classmethod
    def describe_cap(cls, cap: float) -> str:
        """What `cap` limits, and to how much."""
        return f"loss {short(cap)}"

    @classmethod
    def grid(cls, rows: float, cap: float) -> Grid:
        return ArcsineGrid.for_rows(rows, cls.worst_loss)

    @classmethod
    def certificate_grid(cls, rows: float, cap: float) -> Grid:
        return cls.grid(rows, cap)

    @classmethod
    def threshold(cls, summary: LabelSummary) -> float:
        """How far an estimate may be off by default: about five standard errors."""
        return min(2.5 / math.sqrt(summary.balanced_rows), 0.3)

    def decided(self, predictions: NDArray[Any], top: float | None = None) -> NDArray[Any]:
        """The classes that `threshold` or `top` makes of scores, along the last axis."""
        if not self.metric.cuts_scores or predictions.dtype.kind != "f":
            return predictions
        scores = predictions if self.positive else -predictions
        if top := top or self.metric.parameters.get("top"):
            flagged = np.apply_along_axis(highest_share, -1, scores, top, self.labels.weights)
        else:
            with np.errstate(over="ignore"):  # a threshold beyond the range of float32
                flagged = scores >= self.metric.parameters["threshold"]
        return flagged if self.positive else ~flagged

    def losses(self, batch: NDArray[Any]) -> list[float]:
        return [self.loss(predictions) for predictions in batch]

    @abstractmethod
    def loss(self, predictions: NDArray[Any]) -> float: ...

    def influence(self, predictions: NDArray[Any]) -> Floats:
        """Each unit's first-order part in the loss, for standard errors."""
        return self.labels.by_unit(self._influence(self.decided(predictions), 1.0).rows)

    @abstractmethod
    def _influence(self, predictions: NDArray[Any], counts: Counts) -> Influence: ...

    def measure(self, models: Models, counts: Counts) -> Influence:
        """Of a model's loss, or of its excess over that of the baseline that follows it."""
        model, *baseline = (self._influence(each, counts) for each in models)
        return model.less(baseline[0], same_sizes=self.exact_gain) if baseline else model

    def row_loss(self, influence: Influence, pull: float) -> float:
        """The size of the loss, or of the excess, of a row with that pull, in a cap's units."""
        return abs(influence.value + pull)

    def prepare(self, predictions: NDArray[Any]) -> NDArray[Any]:
        """What `cap_needed` and `bound` both start from."""
        return predictions

    def cap_needed(self, models: Models, search: Labels | None) -> float:
        """The least cap that changes nothing on these rows, if the loss is open-ended."""
        return 0.0

    @abstractmethod
    def bound(self, sample: Sample, models: Models, cap: float, search: Labels | None) -> Bound:
        """`search` are the search rows' labels, where they may guide the bound."""

    def _paired_error(self, sample: Sample, models: Models) -> float:
        first, *baseline = map(self.influence, models)
        spread = (first - baseline[0] if baseline else first).std()
        return float(spread) / math.sqrt(sample.units)


class Candidates:
    """A scored batch. Scoring happens once, however often a commit has to be retried."""

    def __init__(self, scorer: Scorer, batch: NDArray[Any]) -> None:
        self._scorer, self._batch = scorer, batch
        self.losses = scorer.losses(batch)

    def influence(self, index: int) -> Floats:
        return self._scorer.influence(self._batch[index])


def standard_error(influence: Floats) -> float:
    units = len(influence)
    return float(influence.std(ddof=1)) / math.sqrt(units) if units > 1 else 0.0
