"""What a holdout's description says of its labels. Each fact is coarse, and of the search rows.

A fact that would be the same without any few rows says nothing about single rows, and is free.
One that hinges on them is charged. All that it says of the vault is which classes are only there.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.labels import Labels
from holdoutguard_core.pricing import codes

FEW_ROWS = 3
SEARCH_UNITS = 200
"""About the fewest rows that the default vault leaves to searches, if there are no groups."""
VAULT_GROUPS = 30
"""A holdout with this many groups gets a vault by default."""
FEWEST_GROUPS = 10
"""On fewer, even a model that is always right can barely be shown to beat a coin."""

# Few steps, so that a holdout which gains or loses some rows keeps its share. Under a third, one
# short search costs certificates less width than the missing rows would.
_VAULT_SHARES = (2 / 3, 1 / 2, 1 / 3)
_SMALLEST_BUDGET = 250.0  # a feature selection and a certificate on 140 rows
_ROUND_NUMBERS = (1, 1.5, 2, 3, 5, 7)
_LOG_LOSS_CAP = 10.0


@dataclass(frozen=True)
class LabelFacts:
    """`revealing` counts what hinges on a few rows, which is what `sealing_price` charges for."""

    summary: LabelSummary
    default_budget: float
    revealing: dict[str, int]


def default_vault(units: int, *, grouped: bool = False) -> float:
    """The vault's share of a holdout with this many independent rows, or groups."""
    if grouped:
        return _VAULT_SHARES[0] if units >= VAULT_GROUPS else 0.0
    return next(
        (share for share in _VAULT_SHARES if round(units * (1 - share)) >= SEARCH_UNITS), 0.0
    )


def describe(
    labels: Labels,
    classes: int,
    *,
    declared: bool,
    cap: float | None,
    vault_rows: int = 0,
    numbered: bool = False,
) -> LabelFacts:
    """`labels` are the search rows. `declared` classes and a `cap` are the custodian's choice.

    `numbered` says that the classes are consecutive integers.
    """
    rows, effective = len(labels.values), effective_units(labels)
    if classes:
        counts = np.bincount(labels.values, minlength=classes)
        summary = LabelSummary(rows, effective, classes, cap or _LOG_LOSS_CAP, _balance(counts))
        rare = int(np.sum(counts <= round(FEW_ROWS * rows / (rows + vault_rows))))
        entropy, revealing = _coarse_entropy(counts), {"rare_classes": rare}
        if declared:  # one that is rare or absent still shows, through the balance
            revealing["rare_classes"] = min(rare, 1)
        elif vault_rows:
            revealing["vault_classes"] = _vault_classes(counts, numbered)
    elif labels.values.dtype.kind == "f":
        if cap is None and vault_rows and labels.values.min() == labels.values.max():
            raise InvalidRequest(
                "All the search rows would have the same label, which gives searches no scale. "
                "Seal more rows, or set `vault` to 0."
            )
        inferred, steps = _cap_and_outlier_steps(labels.values)
        summary = LabelSummary(rows, effective, 0, cap or inferred)
        entropy, revealing = 1.0, {"outlier_steps": 0 if cap else steps}
    else:
        summary, entropy, revealing = LabelSummary(rows, effective, 0, 1.0, text=True), 1.0, {}
    budget = _default_budget(rows + vault_rows, entropy, has_vault=bool(vault_rows))
    return LabelFacts(summary, budget, {fact: count for fact, count in revealing.items() if count})


def _vault_classes(counts: NDArray[Any], numbered: bool) -> int:
    """How many classes only the vault has. Gaps among consecutive numbers count as one."""
    inner = np.trim_zeros(counts)
    gaps = int(np.sum(inner == 0))
    return len(counts) - len(inner) + (min(gaps, 1) if numbered else gaps)


def _default_budget(rows: int, entropy: float, *, has_vault: bool) -> float:
    """With no vault, each bit that a search spends widens certificates, so fewer are allowed."""
    allowed = (30 if has_vault else 8) * math.sqrt(rows)
    return round(max(_SMALLEST_BUDGET, min(allowed, rows * entropy / 2)), 1)


def sealing_price(rows: int, revealing: dict[str, int]) -> int:
    """A row's name for each rare class, and a rank for how far outliers moved the cap."""
    steps = revealing.get("outlier_steps")
    rare = revealing.get("rare_classes", 0) * codes.uniform(rows + 1)
    return rare + (codes.rank(steps, steps) if steps else 0)


def vault_price(rows: int, revealing: dict[str, int]) -> int:
    """The part of `sealing_price` that counts against the vault: classes found only there."""
    return revealing.get("vault_classes", 0) * codes.uniform(rows + 1)


def effective_units(labels: Labels) -> float:
    """How many equal units would measure as well (Kish, 1965), rounded down by under 10%."""
    if labels.weights is None and labels.groups is None:
        return labels.units
    totals = labels.by_unit(np.ones(len(labels.values)))
    share = float(totals.mean() ** 2 / np.mean(totals**2))
    return max(1.0, round(labels.units * math.pow(2, math.floor(8 * math.log2(share) + 1e-9) / 8)))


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
