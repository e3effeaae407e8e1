"""What the handles on the service, on a holdout and on a table have in common."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Literal, Self
from urllib.parse import quote

from holdoutguard.http.transport import Transport
from holdoutguard.results.base import Entry, TokenInfo, Total
from holdoutguard.results.budget import Budget
from holdoutguard_core import limits
from holdoutguard_core.description import Description
from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.tokens import public_id


def _survives_proxies(name: str) -> bool:
    """nginx decodes a path and then resolves it, so "a/../b" would reach another route."""
    return "/" not in name and name not in (".", "..")


def segment(name: str) -> str:
    """`name` as one part of a path."""
    if not isinstance(name, str) or not name:
        raise InvalidRequest(f"A name must be a string that is not empty, not {name!r:.80}.")
    if not _survives_proxies(name):
        raise NotFound(f"Nothing is named {name!r:.80}: a name is never a path. Check it.")
    return "/" + quote(name, safe="")


class Ledger:
    def __init__(self, transport: Transport, path: str) -> None:
        self._transport, self._path = transport, path

    def tokens(self) -> list[TokenInfo]:
        return [TokenInfo.parse(each) for each in self._request("GET", "/tokens")["tokens"]]

    def revoke_token(self, name_or_id: str) -> list[TokenInfo]:
        """Revoke the token with this id, or all with this name, at once. Returns those revoked."""
        name_or_id = public_id(name_or_id)
        # Only a listed name goes into the URL: any other text may be an admin token.
        ids = [each.id for each in self.tokens() if name_or_id in (each.id, each.name)]
        if not ids:
            raise NotFound("No token here has that name or id. List the tokens to find it.")
        return [
            TokenInfo.parse(each)
            for target in ([name_or_id] if _survives_proxies(name_or_id) else ids)
            for each in self._request("DELETE", f"/tokens{segment(target)}")["tokens"]
        ]

    def audit(
        self,
        *,
        token: str | None = None,
        run: str | None = None,
        kind: str | None = None,
        model: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        newest_first: bool = False,
    ) -> Iterator[Entry]:
        """The log, fetched page by page. It is free. Analysts and searchers see only their own."""
        order = "newest" if newest_first else "oldest"
        filters = {
            "token": token and public_id(token),
            "run": run,
            "kind": kind,
            "model": model,
            "since": _iso(since),
            "until": _iso(until),
        }
        return map(Entry.parse, self._pages("/audit", "entries", order=order, **filters))

    def _issue_token(
        self,
        name: str,
        role: str,
        allowance: float | None,
        expires_in: float | timedelta | None,
        vault_allowance_bits: float | None = None,
    ) -> str:
        seconds = expires_in.total_seconds() if isinstance(expires_in, timedelta) else expires_in
        body = {"name": name, "role": role, "allowance": allowance, "expires_in": seconds}
        body["vault_allowance_bits"] = vault_allowance_bits
        return str(self._request("POST", "/tokens", body)["token"])

    def _pages(self, path: str, field: str, **query: Any) -> Iterator[dict[str, Any]]:
        query["limit"] = limits.PAGE_ENTRIES
        while True:
            page = self._request("GET", path, query=query)
            yield from page[field]
            if page["cursor"] is None:
                return
            query["cursor"] = page["cursor"]

    def _request(
        self, method: str, path: str, body: dict[str, Any] | None = None, **options: Any
    ) -> dict[str, Any]:
        return self._transport.request(method, self._path + path, body, **options)


def _iso(moment: datetime | str | None) -> str | None:
    return moment.isoformat() if isinstance(moment, datetime) else moment


class Sealed(Ledger):
    """A holdout or a table. It is bound to its `id`, even if its name is later used again.

    It is also bound to one edition, so after a refresh its predictions are refused.
    """

    def __init__(self, transport: Transport, overview: dict[str, Any]) -> None:
        super().__init__(transport, f"/holdouts/{overview['id']}@{overview['edition']}")
        self._describe(overview)

    def _describe(self, overview: dict[str, Any]) -> None:
        self.overview = overview
        """The service's reply when the handle was made, with the budget and counts of then."""
        self.description = description = Description.parse(overview)
        self.id, self.name, self.task = description.id, description.name, description.task
        self.rows, self.columns = description.rows, description.columns

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "overview" not in state:  # release 0.2.0 saved the reply as its description
            self._describe(state["description"])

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

        If you leave `vault_bits` or `certificates` out, the highest possible figure counts.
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
