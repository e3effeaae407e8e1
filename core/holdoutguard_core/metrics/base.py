"""What defines a metric. All that a scorer returns is exact, and so secret until it is paid for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.inputs.predictions import Takes
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.grids import ArcsineGrid, Grid
from holdoutguard_core.metrics.influence import Counts, Influence, Models
from holdoutguard_core.metrics.parameters import highest_share
from holdoutguard_core.wording import short

if TYPE_CHECKING:
    from holdoutguard_core.metrics.metric import Metric

T = TypeVar("T")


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

    def default_threshold(self, estimate: float) -> float:
        return self.threshold * estimate if self.relative else self.threshold


class Shared:
    """Lets measurements of the same arrays reuse each other's segments and sorting."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def once(self, work: Callable[..., T], *inputs: Any) -> T:
        """`work(*inputs)`, done only the first time for these very objects."""
        key = (work, *(each if isinstance(each, int) else id(each) for each in inputs))
        if key not in self._kept:
            self._kept[key] = work(*inputs), inputs  # which keeps their ids from being reused
        return cast(T, self._kept[key][0])


class Scorer(ABC):
    """A metric as a loss, on some labels. The defaults suit a rate, for which greater is better.

    `perfect` is the best value of a score, and None for a metric that is a loss already. Each of
    the `other_names` has its own. A `relative` loss has no natural scale, and one that is
    `open_ended` no largest value for a row.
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
    wild_rows: ClassVar[str] = "wild predictions"
    exact: ClassVar[bool] = False
    """Whether it rises with a ratio of two sums over rows, which is what the theorem covers."""
    exact_gain: ClassVar[bool] = False
    """Whether its gain is such a ratio too, since the denominator is of the labels alone."""
    shared: Shared | None = None

    def __init__(self, metric: "Metric", labels: Labels, classes: int, cap: float | None) -> None:
        self.metric, self.labels, self.classes, self.cap = metric, labels, classes, cap
        self.positive = metric.positive

    @classmethod
    def loss_range(cls, metric: "Metric", classes: int, cap: float | None) -> tuple[float, float]:
        """The least and the most that the loss can be."""
        return 0.0, metric.worst_loss

    @classmethod  # noqa: B027
    def check_classes(cls, metric: "Metric", classes: int) -> None:
        """Refuse parameters that do not suit a holdout with so many classes."""

    @classmethod
    def for_search(cls, metric: "Metric", summary: LabelSummary, cap: float) -> tuple[Grid, float]:
        """The grid and the default threshold."""
        grid = ArcsineGrid.for_rows(summary.effective_rows, metric.worst_loss)
        return grid, cls.threshold(summary)

    @classmethod
    def default_cap(cls, summary: LabelSummary) -> float:
        """The most that one row counts in a search."""
        return 1.0

    @classmethod
    def describe_cap(cls, cap: float) -> str:
        """What `cap` limits, and to how much."""
        return f"loss {short(cap)}"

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

    def row_loss(self, influence: Influence, side: int, pull: float) -> float:
        """The size of the loss, or of the excess, of a row with that pull, in a cap's units."""
        return abs(influence.value + side * pull) * influence.blamed(side).scale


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
