"""What a caller may spend: the least that the holdout, the token and the run have left."""

from dataclasses import dataclass

from holdoutguard_core.errors import BudgetExhausted
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.units import Unit

_REMEDIES = {
    "holdout": "ask its custodian to raise the budget or to seal unseen data",
    "token": "ask a custodian for a token with a larger allowance",
    "run": "start a run with a larger allowance",
}


@dataclass(frozen=True)
class SpendingLimit:
    """`scope` names the tightest limit, and `reserve` is what it holds back for a certificate."""

    available: int
    scope: str
    reserve: int
    unit: Unit

    def require(self, needed: int) -> None:
        if needed > self.available:
            raise self.exhausted(needed)

    def exhausted(self, needed: int) -> BudgetExhausted:
        remedy = _REMEDIES[self.scope]
        owner = self.unit.owner if self.scope == "holdout" else self.scope
        if self.reserve:
            remedy = f"certify the best model with what is kept back for that, or {remedy}"
        return BudgetExhausted(
            f"This may cost {to_bits(needed):.4g} {self.unit.name}, but the {owner} has "
            f"{to_bits(self.available):.4g} left to spend on it. To go on, {remedy}.",
            scope=self.scope,
            needed=to_bits(needed),
            remaining=to_bits(self.available),
        )
