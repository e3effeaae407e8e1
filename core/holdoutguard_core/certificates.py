"""A certificate: the holdout loss rounded to its cell, and an interval for the true loss.

The interval of a mean follows from the cell's edges. That of a compound loss, such as F1, needs
exact means, so it is rounded outward to a short list of distances, and those are paid for too.
"""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from holdoutguard_core.bounds import divergence
from holdoutguard_core.metrics import SCORERS, Scorer
from holdoutguard_core.metrics.scales import Scale, scale_for
from holdoutguard_core.pricing import codes
from holdoutguard_core.summary import LabelSummary


@dataclass(frozen=True)
class Certified:
    """Losses. `high` is infinite where nothing bounds it."""

    cell: int
    value: float
    low: float
    high: float


def certificate_price(scale: Scale) -> int:
    cells = scale.grid.cells
    margins = 2 * codes.uniform(len(_distances(cells))) if SCORERS[scale.loss].compound else 0
    return codes.uniform(cells) + margins


def basic_reserve(summary: LabelSummary) -> int:
    """What runs must leave, so that any loss that is a plain mean can still be certified."""
    return certificate_price(scale_for("log_loss" if summary.classes else "mse", summary))


class Measurement:
    """All that a certificate needs of the rows, read once however often its commit is retried."""

    def __init__(self, scorer: Scorer, predictions: NDArray[Any]) -> None:
        self._scorer = scorer
        self._cell = scorer.scale.grid.cell(scorer.loss(predictions))
        self._means = scorer.means(predictions) if scorer.compound else None

    def certify(self, bits: float, number: int) -> Certified:
        """The holdout's certificate `number`, after `bits` were disclosed."""
        scale, grid, cell = self._scorer.scale, self._scorer.scale.grid, self._cell
        if not self._scorer.compound:
            interval = cell_interval(scale, cell, divergence.slack(bits, number))
            return Certified(cell, grid.value(cell), *interval)
        low, high = self._scorer.bounds(self._means, bits, number)
        distances = _distances(grid.cells)
        below = next(each for each in distances if cell - each <= grid.cell(low))
        above = next(each for each in distances if cell + each >= grid.cell(high))
        lowest, highest = max(cell - below, 0), min(cell + above, grid.cells - 1)
        unbounded = scale.relative and highest == grid.cells - 1
        upper = math.inf if unbounded else grid.edges(highest)[1]
        return Certified(cell, grid.value(cell), grid.edges(lowest)[0], upper)


def cell_interval(scale: Scale, cell: int, slack: float) -> tuple[float, float]:
    """The interval of a loss that is one mean, or its root. It uses nothing secret."""
    power = 2 if scale.loss == "rmse" else 1
    least, most = ((edge / scale.cap) ** power for edge in scale.grid.edges(cell))
    low, high = divergence.interval(least, most, scale.summary.effective_rows, slack)
    return scale.cap * low ** (1 / power), scale.cap * high ** (1 / power)


def margin_metric(summary: LabelSummary) -> str:
    return "error" if summary.classes else "mae"


def widest_margin(summary: LabelSummary, bits: float, number: int) -> float:
    """How far certificate `number` could reach from its value, in `margin_metric`."""
    scale = scale_for(margin_metric(summary), summary)
    slack = divergence.slack(bits, number)
    # Pinsker's inequality bounds the reach at every loss; rounding adds at most half a cell.
    low, high = scale.grid.edges(scale.grid.cell(scale.cap / 2))
    reach = scale.cap * math.sqrt(slack / (2 * summary.effective_rows))
    return min(reach + (high - low) / 2, scale.cap)


def _distances(cells: int) -> list[int]:
    distances = [1]
    while distances[-1] < cells:
        distances.append(math.ceil(distances[-1] * 1.2))
    return distances
