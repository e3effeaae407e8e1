"""The entry that opens a holdout's or a table's log."""

from holdoutguard_core.description import sealing_price, vault_price
from holdoutguard_core.log.entries.base import History, LogEntry
from holdoutguard_core.wording import counted


class Seal(LogEntry):
    name = "seal"

    def summary(self) -> str:
        details = self.details
        rows = f", {counted(details['rows'], 'row')}" if "rows" in details else ""
        overridden = ", ".join(details["overridden"])
        return f"sealed {details['name']}{rows}" + (overridden and f"; overrode: {overridden}")

    def price(self, history: History) -> int:
        rows, telling = self.details.get("rows", 0), self.details.get("telling", {})
        against_vault = vault_price(rows, telling)
        history.charge_vault(against_vault, against_vault)
        return sealing_price(rows, telling)
