"""Reads the audit log, and the running sums that the commit keeps beside it."""

from dataclasses import dataclass
from typing import Any, Literal

import orjson

from holdoutguard_service.store import keys
from holdoutguard_service.store.connection import Backend, Script
from holdoutguard_service.store.keys import Part, key
from holdoutguard_service.store.records import Entry

_PAGE = Script.load("page.lua")
_HISTORY = Script.load("history.lua")
_SUMS = {
    "token": (Part.SPENT_BY_TOKEN, Part.ANSWERS_BY_TOKEN),
    "run": (Part.SPENT_BY_RUN, Part.ANSWERS_BY_RUN),
}


@dataclass(frozen=True)
class LogFilter:
    """Entries with every tag, from `since_ms` and before `until_ms`, that follow `cursor`."""

    tags: tuple[str, ...] = ()
    since_ms: int = 0
    until_ms: int | None = None
    cursor: str | None = None
    newest_first: bool = False
    limit: int = 100


@dataclass(frozen=True)
class Page:
    """A page may be short, even empty. Only a `cursor` of None marks the end."""

    entries: list[Entry]
    cursor: str | None


@dataclass(frozen=True)
class Sum:
    name: str
    spent: int
    answers: int


@dataclass(frozen=True)
class Balance:
    time_ms: int
    spent: int
    total: int
    certificates: int


class Log:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def page(self, ledger: str, log_filter: LogFilter) -> Page:
        # Sequence numbers start at 1, so an id that ends in 0 falls between entries.
        low = (max(log_filter.since_ms, 0), 0)
        high = (2**62 if log_filter.until_ms is None else max(log_filter.until_ms, 0), 0)
        if log_filter.cursor:
            time_ms, sequence = map(int, log_filter.cursor.split("-"))
            if log_filter.newest_first:
                high = min(high, (time_ms, max(sequence - 1, 0)))
            else:
                low = max(low, (time_ms, sequence + 1))
        first, last = (f"{time_ms}-{sequence}" for time_ms, sequence in (low, high))
        walk = ("XREVRANGE", last, first) if log_filter.newest_first else ("XRANGE", first, last)
        parts = [Part.LOG, *map(keys.index, log_filter.tags)]
        entries, cursor = self._backend.run(
            ledger, _PAGE, [key(ledger, part) for part in parts], *walk, log_filter.limit
        )
        return Page(list(map(_entry, entries)), cursor and cursor.decode())

    def entry(self, ledger: str, entry_id: str) -> Entry:
        [[found]] = self._backend.call(
            ledger, ("XRANGE", key(ledger, Part.LOG), entry_id, entry_id)
        )
        return _entry(found)

    def history(self, ledger: str, first_ms: int, last_ms: int, points: int) -> list[Balance]:
        """The balance at first, and after each of `points` equal spans in which it was used."""
        parts = (Part.LOG, keys.index("kind:certificate"))
        span_ms = (last_ms - first_ms) // points + 1
        found = self._backend.run(
            ledger, _HISTORY, [key(ledger, part) for part in parts], first_ms, last_ms, span_ms
        )
        return [Balance(*map(int, point)) for point in reversed(found)]

    def sums(
        self, ledger: str, by: Literal["token", "run"], limit: int, offset: int = 0
    ) -> list[Sum]:
        """The largest spenders first."""
        spent_key, answers_key = (key(ledger, part) for part in _SUMS[by])
        [flat] = self._backend.call(
            ledger, ("ZREVRANGE", spent_key, offset, offset + limit - 1, "WITHSCORES")
        )
        if not flat:
            return []
        [answers] = self._backend.call(ledger, ("ZMSCORE", answers_key, *flat[::2]))
        return [
            Sum(name.decode(), int(float(spent)), int(float(count)))
            for name, spent, count in zip(flat[::2], flat[1::2], answers, strict=True)
        ]


def _entry(stored: list[Any]) -> Entry:
    entry_id, fields = stored
    *texts, cost, answers, spent, total, details = fields[1::2]
    kind, token, token_id, run = (text.decode() for text in texts)
    amounts = int(cost), int(answers), int(spent), int(total)
    return Entry(entry_id.decode(), kind, token, token_id, run, *amounts, orjson.loads(details))
