"""The warnings that guarded searches give."""

import warnings

from holdoutguard_core.errors import BudgetExhausted
from holdoutguard_core.pricing.shift import Shift

__all__ = ["BudgetWarning", "ShiftWarning"]


class BudgetWarning(UserWarning):
    """The budget ended a search early. Its winner is the best of the candidates answered."""


class ShiftWarning(UserWarning):
    """The holdout's values differ from the estimates by about the same amount for every model."""


def warn_of_stop(refusal: BudgetExhausted) -> None:
    warnings.warn(f"The search stopped early. {refusal}", BudgetWarning, stacklevel=3)


def warn_of_shift(shift: Shift) -> None:
    if shift:
        warnings.warn(
            f"On the holdout, {shift.metric} differs from the estimates by {shift}. The "
            "search allows for that. Usual causes: the holdout is from another period, related "
            "training rows fall in different folds (pass `groups`), or X_holdout was not "
            "prepared as X was.",
            ShiftWarning,
            stacklevel=3,
        )
