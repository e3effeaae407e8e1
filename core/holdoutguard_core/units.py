"""What a budget is counted in: bits for a holdout, and α for a table."""

from dataclasses import dataclass

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest


@dataclass(frozen=True)
class Unit:
    """`owner` is what has such a budget. Only one that `certifies` has intervals to report."""

    name: str
    owner: str
    meaning: str
    largest_budget: float
    certifies: bool

    def check_budget(self, total: float) -> None:
        if total > self.largest_budget:
            raise InvalidRequest(
                f"A {self.owner}'s budget is {self.meaning}. "
                f"Choose {self.largest_budget:,} or less."
            )


BITS = Unit("bits", "holdout", "a number of bits", limits.BUDGET, certifies=True)
ALPHA = Unit("alpha", "table", "a probability", 1, certifies=False)
UNITS = {unit.name: unit for unit in (BITS, ALPHA)}
