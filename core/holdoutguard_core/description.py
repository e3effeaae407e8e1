"""What a holdout's description says of its labels. Each fact is coarse.

A fact that would be the same without any few rows says nothing about single rows, and is free.
One that hinges on them is charged.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.labels import Labels
from holdoutguard_core.pricing import codes
from holdoutguard_core.summary import LabelSummary

FEW_ROWS = 3
_ROUND_NUMBERS = (1, 1.5, 2, 3, 5, 7)
_LOG_LOSS_CAP = 10.0


@dataclass(frozen=True)
class Description:
    """`telling` counts what hinges on a few rows, which is what `sealing_price` charges for."""

    summary: LabelSummary
    default_budget: float
    telling: dict[str, int]


def describe(labels: Labels, classes: int, *, declared: bool, cap: float | None) -> Description:
    """`declared` says whether the custodian gave the classes, and `cap` is the custodian's."""
    rows = len(labels.values)
    effective = rows if labels.weights is None else _effective_rows(labels.weights)
    if classes:
        counts = np.bincount(labels.values, minlength=classes)
        summary = LabelSummary(rows, effective, classes, cap or _LOG_LOSS_CAP, _balance(counts))
        # A declared class that is rare or absent still shows, through the balance.
        rare = int(np.sum(counts <= FEW_ROWS))
        entropy, telling = (
            _coarse_entropy(counts),
            {"rare_classes": min(rare, 1) if declared else rare},
        )
    else:
        inferred, steps = _cap_and_outlier_steps(labels.values)
        summary = LabelSummary(rows, effective, 0, cap or inferred)
        entropy, telling = 1.0, {"outlier_steps": 0 if cap else steps}
    budget = min(8 * math.sqrt(rows), rows * entropy / 2)
    return Description(summary, round(budget, 1), {k: n for k, n in telling.items() if n})


def sealing_price(rows: int, telling: dict[str, int]) -> int:
    """A row's name for each rare class, and a rank for how far outliers moved the cap."""
    steps = telling.get("outlier_steps")
    rare = telling.get("rare_classes", 0) * codes.uniform(rows + 1)
    return rare + (codes.rank(steps, steps) if steps else 0)


def entropy_bits(counts: NDArray[Any]) -> float:
    """The entropy of one label."""
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def _coarse_entropy(counts: NDArray[Any]) -> float:
    """Rounded down to a power of sqrt 2, forgiving the 5% that nearly balanced classes lack."""
    entropy = entropy_bits(counts)
    return math.pow(2, math.floor(2 * math.log2(1.05 * entropy)) / 2) if entropy > 0 else 0.0


def _balance(counts: NDArray[Any]) -> float:
    """1 for equally common classes, 4q(1 - q) for a share q of positives; a power of 2."""
    harmonic = len(counts) ** 2 / np.sum(1 / np.maximum(counts, FEW_ROWS)) / counts.sum()
    return min(1.0, math.pow(2, round(math.log2(harmonic))))


def _effective_rows(weights: Floats) -> float:
    """Total weight over the largest, for which the guarantee holds; rounded down by under 10%."""
    share = 1 / float(weights.max())
    return max(1.0, len(weights) * math.pow(2, math.floor(8 * math.log2(share) + 1e-9) / 8))


def _cap_and_outlier_steps(targets: Floats) -> tuple[float, int]:
    """A round number above the range, and how many round numbers the extreme rows added to it."""
    trim = min(FEW_ROWS, (len(targets) - 2) // 2)
    ends = np.partition(targets, [0, trim, -1 - trim, -1])
    whole = _round_step(ends[-1] - ends[0])
    inner = ends[-1 - trim] - ends[trim]
    # One step is what rounding up costs anyway.
    steps = max(0, whole - _round_step(inner) - 1) if inner else 1
    decade, position = divmod(whole, len(_ROUND_NUMBERS))
    return float(f"{_ROUND_NUMBERS[position]}e{decade}"), steps


def _round_step(span: float) -> int:
    span = max(float(span), 1e-50)
    decade = math.floor(math.log10(span))
    below = sum(number * 10.0**decade < span for number in _ROUND_NUMBERS)
    return decade * len(_ROUND_NUMBERS) + below
