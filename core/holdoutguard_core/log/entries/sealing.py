"""The entry that opens a holdout's or a table's log."""

from holdoutguard_core.description import sealing_price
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
        return sealing_price(self.details.get("rows", 0), self.details.get("telling", {}))
