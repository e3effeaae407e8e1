"""What a holdout and a table have in common: a name, a budget and an end."""

from typing import Any, Literal, Self

from holdoutguard.budget import Budget
from holdoutguard.ledger import Ledger
from holdoutguard.results import Total
from holdoutguard.transport import Transport
from holdoutguard_core import limits


class Sealed(Ledger):
    """A handle follows the immutable `id`, so it never drifts to other data of the same name."""

    def __init__(self, transport: Transport, description: dict[str, Any]) -> None:
        super().__init__(transport, f"/holdouts/{description['id']}")
        self.description = description
        """As the service gave it when the handle was made."""
        self.id: str = description["id"]
        self.name: str = description["name"]
        self.task: str = description["task"]
        self.rows: int = description["rows"]
        self.columns: list[str] = description["columns"]

    def budget(self) -> Budget:
        """Where it stands now: print it for a verdict in plain words. Reading it is free."""
        return Budget.parse(self._request("GET", "/budget"))

    def set_budget(self, total: float) -> Budget:
        """Set the whole budget, on the record. It takes a custodian."""
        return Budget.parse(self._request("PUT", "/budget", {"total": total}))

    def recount(
        self, spent: float, *, vault_bits: float | None = None, certificates: int | None = None
    ) -> Budget:
        """After a loss or a restore, record what had truly been spent. It takes a custodian.

        A figure that is left out counts as the most that `spent` allows.
        """
        body = {"spent": spent, "vault_bits": vault_bits, "certificates": certificates}
        return Budget.parse(self._request("POST", "/recounts", body))

    def totals(self, by: Literal["token", "name", "run"] = "token") -> list[Total]:
        """Who spent what, largest first. It takes an auditor or a custodian.

        By "name", a token that was issued again counts together with the earlier ones.
        """
        totals: list[Total] = []
        while True:
            query = {"by": by, "limit": limits.PAGE_ENTRIES, "offset": len(totals)}
            page = self._request("GET", "/totals", query=query)["totals"]
            totals += map(Total.parse, page)
            if len(page) < limits.PAGE_ENTRIES:
                return totals

    def retire(self) -> None:
        """Erase the sealed data for good, and keep the log. It takes a custodian."""
        self._request("DELETE", "")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sealed) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {self.task}, {self.rows:,} rows>"
