"""Tokens and the audit log, which the service, each holdout and each table have alike."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from holdoutguard.results import Entry, TokenInfo
from holdoutguard.transport import Transport
from holdoutguard_core import limits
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
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        newest_first: bool = False,
    ) -> Iterator[Entry]:
        """The log, fetched page by page. It is free. An analyst sees only its own entries."""
        order = "newest" if newest_first else "oldest"
        filters = {
            "token": token and public_id(token),
            "run": run,
            "kind": kind,
            "since": _iso(since),
            "until": _iso(until),
        }
        return map(Entry.parse, self._pages("/audit", "entries", order=order, **filters))

    def _issue_token(
        self, name: str, role: str, allowance: float | None, expires_in: float | timedelta | None
    ) -> str:
        seconds = expires_in.total_seconds() if isinstance(expires_in, timedelta) else expires_in
        body = {"name": name, "role": role, "allowance": allowance, "expires_in": seconds}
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
