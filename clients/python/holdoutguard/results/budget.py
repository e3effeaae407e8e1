"""Where a holdout or a table stands."""

from dataclasses import dataclass, field

from holdoutguard.results.base import Result
from holdoutguard_core.standing import condition


@dataclass(frozen=True)
class Budget(Result):
    """Print it for the `verdict`: whether its certificates hold, and what to do next.

    Amounts are in `unit`, and the allowances are this token's. `margin` is how far the next
    certificate would reach from its value, or None if there can be none. For a searcher, every
    figure about the vault is None.
    """

    total: float
    spent: float
    remaining: float
    reserve: float
    unit: str
    vault_bits: float | None
    status: str
    margin: float | None
    margin_metric: str | None
    margin_of_gain: bool
    margin_at_worst: bool
    allowance: float | None
    allowance_remaining: float | None
    vault_allowance_bits: float | None
    vault_allowance_remaining: float | None
    wear: float
    doubtful: bool
    closed: bool
    certificates: int | None
    gates: int | None
    gates_passed: int | None
    notices: tuple[str, ...] = field(compare=False)
    verdict: str = field(repr=False, compare=False)
    spending: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        notes = (f"Note: {notice}" for notice in self.notices)
        return "\n".join([f"{condition(vars(self))}: {self.verdict}", *notes, self.spending])
