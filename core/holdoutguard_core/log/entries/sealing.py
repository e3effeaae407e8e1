"""Entries that seal a holdout or a table, refresh a holdout, or take over what others spent."""

from dataclasses import dataclass, field, replace

from holdoutguard_core.description import Description
from holdoutguard_core.label_facts import sealing_price, vault_price
from holdoutguard_core.log.entries.admin import Oversight
from holdoutguard_core.log.entries.base import Details, Discrepancy, History, LogEntry
from holdoutguard_core.pricing.codes import to_amount
from holdoutguard_core.wording import counted

_FACTS = (
    *("rows", "effective_rows", "classes", "loss_cap", "loss_cap_chosen", "balance", "weighted"),
    *("groups", "vault_rows", "vault_effective_rows", "period", "edition", "vault_edition"),
)


class Seal(LogEntry):
    name = "seal"

    @staticmethod
    def facts(description: Description) -> dict[str, object]:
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
        return _price_of_facts(self.details, history)


def _price_of_facts(details: Details, history: History) -> int:
    rows, revealing = details.get("rows", 0), details.get("revealing", {})
    against_vault = vault_price(rows, revealing)
    history.charge_vault(against_vault, against_vault)
    return sealing_price(rows, revealing)


@dataclass
class _Earlier:
    """What was inherited so far, and what the vault had told when each edition began."""

    spent: int = 0
    vault: int = 0
    told: list[int] = field(default_factory=lambda: [0])


class Refresh(Oversight):
    """The next edition. If the vault has changed, its `vault_bits` start again.

    They are then at least all that the vault has told since its `oldest_edition`, undiscounted.
    Only `new_vault_rows` start the count of certificates again.
    """

    name = "refresh"

    def summary(self) -> str:
        details = self.details
        rows = f", {counted(details['rows'], 'row')}" if "rows" in details else ""
        return f"refreshed {details['name']} to edition {details['edition']}{rows}"

    def price(self, history: History) -> int:
        details, earlier = self.details, history.kept(_Earlier)
        if "facts" not in details:  # the service's own log
            return 0
        old, new = history.description, replace(history.description, **details["facts"])
        if new.edition != old.edition + 1:
            raise Discrepancy(f"it follows edition {old.edition}")
        searches = history.vault_amount - history.vault_spent
        history.charge_vault(searches, searches)
        earlier.told.append(history.vault_full)
        least, stated = history.vault_spent, to_amount(details["vault_bits"])
        if new.vault_edition == new.edition:
            least = history.vault_full - earlier.told[details["oldest_edition"] - 1] + earlier.vault
        if details["new_vault_rows"]:
            history.certificates = 0
        history.description, history.vault_spent = new, stated
        if stated < least:
            raise Discrepancy("it carries over less than the vault has told of its rows")
        return _price_of_facts(details, history)


class Inheritance(Oversight):
    """Its details are running totals. It costs what they have grown by.

    They fall after a recount, and when a refresh leaves no rows shared.
    """

    name = "inherit"
    urgent = True

    def summary(self) -> str:
        return f"{self.details['spent']:,.4g} in all, from others with the same rows"

    def price(self, history: History) -> int:
        earlier = history.kept(_Earlier)
        spent, vault = to_amount(self.details["spent"]), to_amount(self.details["vault_bits"])
        if min(spent, vault) < 0:
            raise Discrepancy("it gives back more than was inherited")
        cost = spent - earlier.spent
        history.charge_vault(vault - earlier.vault, cost, full=0)
        earlier.spent, earlier.vault = spent, vault
        return cost

    @staticmethod
    def resume(history: History, upgrade: Details) -> None:
        history.vault_full = 0  # the log does not show it for the entries before
        if inherited := upgrade.get("inherited"):
            earlier = history.kept(_Earlier)
            earlier.spent, earlier.vault = (
                to_amount(inherited[n]) for n in ("spent", "vault_bits")
            )


class Lookup(LogEntry):
    name = "lookup"

    def summary(self) -> str:
        rows, found = self.details["rows"], len(self.details["overlaps"])
        return f"looked up {counted(rows, 'row')}, and found them in {counted(found, 'holdout')}"
