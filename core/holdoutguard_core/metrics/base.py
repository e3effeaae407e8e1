"""What defines a metric. All that a scorer returns is exact, and so secret until it is paid for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray

from holdoutguard_core.bounds.base import Bound
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.description import LabelSummary
from holdoutguard_core.inputs.predictions import Takes
from holdoutguard_core.labels import Floats, Labels
from holdoutguard_core.metrics.grids import ArcsineGrid, Grid
from holdoutguard_core.wording import short

Models = Sequence[NDArray[Any]]
"""What `Scorer.prepare` made of a model's predictions, and of its baseline's if it has one."""


@dataclass(frozen=True)
class Scale:
    """What is public about a metric in a search.

    `cap` limits one row's loss. `threshold` is a share of the estimate if `relative`.
    """

    loss: str
    summary: LabelSummary
    cap: float
    grid: Grid
    threshold: float
    relative: bool

    def default_threshold(self, estimate: float) -> float:
        return self.threshold * estimate if self.relative else self.threshold


class Scorer(ABC):
    """A metric as a loss, on some labels. The defaults suit a rate, for which greater is better.

    `perfect` is the best value of a score, and None for a metric that is a loss already. Each of
    the `other_names` has its own. A `relative` loss has no natural scale, and one that is
    `open_ended` no largest value for a row. A bound that `needs_random_rows` holds only for a
    model that was built without the holdout's features.
    """

    name: ClassVar[str]
    takes: ClassVar[Takes] = "labels"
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

    def __init__(self, scale: Scale, labels: Labels, positive: int = 1) -> None:
        self.scale, self.labels, self.positive = scale, labels, positive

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

    def losses(self, batch: NDArray[Any]) -> list[float]:
        return [self.loss(predictions) for predictions in batch]

    @abstractmethod
    def loss(self, predictions: NDArray[Any]) -> float: ...

    def influence(self, predictions: NDArray[Any]) -> Floats:
        """Each unit's first-order part in the loss, for standard errors."""
        return self.labels.by_unit(self._row_influence(predictions))

    @abstractmethod
    def _row_influence(self, predictions: NDArray[Any]) -> Floats: ...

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
