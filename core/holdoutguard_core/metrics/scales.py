"""What is public about a metric on a holdout: its cap, its grid and its default threshold."""

import math
from dataclasses import dataclass
from functools import lru_cache

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.metrics.grids import ArcsineGrid, GeometricGrid, Grid
from holdoutguard_core.summary import LabelSummary

_RATES = ("error", "balanced_accuracy", "f1", "f1_macro", "roc_auc")
_WORST_R2_LOSS = 1e3
_SMALLEST_CAP_SHARE = 1e-30


@dataclass(frozen=True)
class Scale:
    """`cap` limits one row's loss. `threshold` is a share of the estimate if `relative`."""

    loss: str
    summary: LabelSummary
    cap: float
    grid: Grid
    threshold: float
    relative: bool

    def default_threshold(self, estimate: float) -> float:
        return self.threshold * estimate if self.relative else self.threshold


@lru_cache(maxsize=1024)
def scale_for(loss: str, summary: LabelSummary, cap: float | None = None) -> Scale:
    """The scale of `loss`, with a row's loss capped at `cap` if that is given."""
    cap = _cap(loss, summary, cap)
    rows = summary.effective_rows
    if loss in _RATES:
        return Scale(
            loss, summary, cap, ArcsineGrid.for_rows(rows), _rate_threshold(loss, summary), False
        )
    # With a rare class, its few rows carry most of the loss and most of the noise.
    informative = summary.balanced_rows if summary.classes == 2 else rows
    share = min(7 / math.sqrt(informative), 0.6)  # below 1, so half the true loss is corrected
    top = _WORST_R2_LOSS if loss == "r2" else cap
    grid = GeometricGrid.for_rows(rows, top, span=1e12 if loss in ("mse", "r2") else 1e6)
    # Half the true MSE is 0.71 of the true RMSE or MAE.
    share = {"rmse": share / 2, "mae": min(share, 0.3)}.get(loss, share)
    return Scale(loss, summary, cap, grid, share, True)


def _rate_threshold(loss: str, summary: LabelSummary) -> float:
    if loss != "error":
        return min(2.5 / math.sqrt(summary.balanced_rows), 0.3)
    # With one of two classes rare, errors are rare too, and so is their noise.
    rarity = min(1.0, 2 * summary.balance) if summary.classes == 2 else 1.0
    return 2.5 * math.sqrt(rarity / summary.effective_rows)


def _cap(loss: str, summary: LabelSummary, requested: float | None) -> float:
    if loss in _RATES:
        if requested not in (None, 1.0):
            raise InvalidRequest("This metric is a rate, which needs no cap. Leave `cap` out.")
        return 1.0
    if loss == "brier":
        highest = 1.0 if summary.classes == 2 else 2.0
    else:
        highest = summary.loss_cap**2 if loss in ("mse", "r2") else summary.loss_cap
    if requested is not None and not highest * _SMALLEST_CAP_SHARE < requested <= highest:
        raise InvalidRequest(
            f"A request may only lower the cap, which is {highest:g} for this metric here. "
            f"Choose a positive cap up to that, not {requested:g}."
        )
    return highest if requested is None else requested
