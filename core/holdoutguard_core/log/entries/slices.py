"""The entry of a search for slices."""

from holdoutguard_core.log.entries.base import History, LogEntry
from holdoutguard_core.pricing import slices
from holdoutguard_core.wording import counted


class Slices(LogEntry):
    name = "slices"
    worst_case = staticmethod(slices.worst_price)

    def summary(self) -> str:
        found = self.details["slices"]
        first = f", first: {found[0]['description']}" if found else ""
        return counted(len(found), "slice") + first

    def price(self, history: History) -> int:
        return slices.reprice(self.details, history.summary)
