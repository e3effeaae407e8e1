"""The entry that opens a holdout's or a table's log, and those that take over twins' spending."""

from dataclasses import dataclass
from typing import NamedTuple

from holdoutguard_core.description import Description
from holdoutguard_core.label_facts import sealing_price, vault_price
from holdoutguard_core.log.entries.base import Details, Discrepancy, History, LogEntry
from holdoutguard_core.pricing import codes
from holdoutguard_core.wording import counted

_FACTS = ("vault_rows", "vault_effective_rows", "groups", "weighted", "loss_cap_chosen")


class Seal(LogEntry):
    name = "seal"

    @staticmethod
    def facts(description: Description) -> Details:
        """Prices rest on these too. Logging them brings them under a checkpoint's hash."""
        return {fact: description.public[fact] for fact in _FACTS}

    def summary(self) -> str:
        details = self.details
        rows = f", {counted(details['rows'], 'row')}" if "rows" in details else ""
        overridden = ", ".join(details["overridden"])
        return f"sealed {details['name']}{rows}" + (overridden and f"; overrode: {overridden}")

    def price(self, history: History) -> int:
        for fact, logged in self.details.get("facts", {}).items():
            if history.description.public.get(fact, logged) != logged:
                raise Discrepancy(f"it has {fact} {logged}, and the description does not")
        rows, telling = self.details.get("rows", 0), self.details.get("telling", {})
        against_vault = vault_price(rows, telling)
        history.charge_vault(against_vault, against_vault)
        return sealing_price(rows, telling)


class Inherited(NamedTuple):
    """All that twins have spent so far, what of it concerns this vault, and their certificates."""

    spent: int = 0
    vault: int = 0
    certificates: int = 0

    @property
    def against_vault(self) -> int:
        """After k certificates elsewhere, the m-th here may take the risk of number m + k.

        That is at least 2 / ((k + 1)(k + 2)) times its own, so k can be paid for in bits.
        """
        return self.vault + codes.uniform((self.certificates + 1) * (self.certificates + 2) // 2)

    def details(self) -> Details:
        return {
            "spent": codes.to_bits(self.spent),
            "vault_bits": codes.to_bits(self.vault),
            "certificates": self.certificates,
        }


@dataclass
class _Earlier:
    inherited: Inherited = Inherited()  # noqa: RUF009 (it is immutable)


class Inheritance(LogEntry):
    """Its details are running totals. It costs what they have grown by."""

    name = "inherit"

    def summary(self) -> str:
        twins = counted(self.details["twins"], "other")
        return f"{self.details['spent']:,.4g} in all, from {twins} with the same rows"

    def price(self, history: History) -> int:
        earlier = history.kept(_Earlier)
        before, after = earlier.inherited, _inherited(self.details)
        if any(new < old for old, new in zip(before, after, strict=True)):
            raise Discrepancy("it gives back what an earlier entry inherited")
        earlier.inherited, cost = after, after.spent - before.spent
        history.charge_vault(after.against_vault - before.against_vault, cost)
        return cost

    @staticmethod
    def resume(history: History, upgrade: Details) -> None:
        if "inherited" in upgrade:
            history.kept(_Earlier).inherited = _inherited(upgrade["inherited"])


def _inherited(details: Details) -> Inherited:
    amounts = codes.to_amount(details["spent"]), codes.to_amount(details["vault_bits"])
    return Inherited(*amounts, details["certificates"])
