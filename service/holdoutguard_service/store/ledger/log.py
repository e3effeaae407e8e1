"""Reads the audit log, and the running sums that the commit keeps beside it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from holdoutguard_service.store.ledger import packing
from holdoutguard_service.store.ledger.records import Entry
from holdoutguard_service.store.redis import keys
from holdoutguard_service.store.redis.connection import Backend, Script
from holdoutguard_service.store.redis.keys import Part, key

PAGE_SCRIPT = Script.load(__package__, "page.lua")
_HISTORY = Script.load(__package__, "history.lua")
_NEVER = 2**62
_SUMS = {
    "token": (Part.SPENT_BY_TOKEN, Part.ANSWERS_BY_TOKEN),
    "run": (Part.SPENT_BY_RUN, Part.ANSWERS_BY_RUN),
}


@dataclass(frozen=True)
class LogFilter:
    """Entries with every tag, from `since_ms` and before `until_ms`, that follow `cursor`.

    `last_sequence` leaves out those that were committed after that entry.
    """

    tags: tuple[str, ...] = ()
    since_ms: int = 0
    until_ms: int | None = None
    cursor: str | None = None
    newest_first: bool = False
    limit: int = 100
    last_sequence: int | None = None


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
    vault_spent: int
    vault_paid: int


class Log:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def page(self, ledger: str, log_filter: LogFilter) -> Page:
        # Sequence numbers start at 1, so an id that ends in 0 falls between entries.
        low, high = (max(log_filter.since_ms, 0), 0), (_NEVER, 0)
        until_ms, last_sequence = _NEVER, log_filter.last_sequence or _NEVER
        if log_filter.until_ms is not None:
            until_ms = max(log_filter.until_ms, 0)
            lead = self._backend.read(ledger, "HGET", Part.ACCOUNT, "greatest_lead")
            high = (until_ms + int(lead or 0), 0)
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
            ledger, PAGE_SCRIPT, [key(ledger, part) for part in parts], *walk, log_filter.limit
        )
        found = list(map(_entry, entries))
        if found and not log_filter.newest_first and found[-1].sequence >= last_sequence:
            cursor = None
        wanted = [
            entry
            for entry in found
            if log_filter.since_ms <= entry.time_ms < until_ms and entry.sequence <= last_sequence
        ]
        return Page(wanted, cursor and cursor.decode())

    def entries(self, ledger: str, log_filter: LogFilter) -> Iterator[Entry]:
        """All that match, a page in memory at a time."""
        while True:
            page = self.page(ledger, log_filter)
            yield from page.entries
            if page.cursor is None:
                return
            log_filter = replace(log_filter, cursor=page.cursor)

    def tagged(self, ledger: str, *tags: str) -> Iterator[Entry]:
        """Those that have all these tags, oldest first."""
        return self.entries(ledger, LogFilter(tags))

    def counts(self, ledger: str, *tags: str) -> list[int]:
        """How many entries have each tag."""
        return self._backend.call(ledger, *(("XLEN", key(ledger, keys.index(tag))) for tag in tags))

    def entry(self, ledger: str, entry_id: str) -> Entry:
        return _entry(*self._backend.read(ledger, "XRANGE", Part.LOG, entry_id, entry_id))

    def history(self, ledger: str, first_ms: int, last_ms: int, points: int) -> list[Balance]:
        """The balance at first, and after each of `points` equal spans in which it was used."""
        span_ms = max(last_ms - first_ms, 0) // points + 1
        balances = []
        for balance in self._balances(ledger, first_ms, "+", span_ms, points):
            # An entry that is dated after a later one was made while the clock was ahead.
            last_ms = min(last_ms, balance.time_ms)
            balances.append(replace(balance, time_ms=last_ms))
        return balances[::-1]

    def balance_at(self, ledger: str, id_ms: int) -> Balance:
        """After the last entry whose id is of that time or earlier."""
        found = self._balances(ledger, id_ms + 1, str(id_ms), 1, 1)
        return found[0] if found else Balance(id_ms, 0, 0, 0, 0, 0)

    def _balances(self, ledger: str, *arguments: int | str) -> list[Balance]:
        found = self._backend.run(ledger, _HISTORY, [key(ledger, Part.LOG)], *arguments)
        return [Balance(*map(int, point)) for point in found]

    def sums(
        self, ledger: str, by: Literal["token", "run"], limit: int, offset: int = 0
    ) -> list[Sum]:
        """The largest spenders first."""
        (spending, answering), last = _SUMS[by], offset + limit - 1
        flat = self._backend.read(ledger, "ZREVRANGE", spending, offset, last, "WITHSCORES")
        if not flat:
            return []
        answers = self._backend.read(ledger, "ZMSCORE", answering, *flat[::2])
        return [
            Sum(name.decode(), int(float(spent)), int(float(count)))
            for name, spent, count in zip(flat[::2], flat[1::2], answers, strict=True)
        ]


def _entry(stored: list[Any]) -> Entry:
    entry_id, fields = stored
    *texts, cost, answers, spent, total, details = fields[-17::2]
    lead_ms = int(fields[1]) if fields[0] == b"lead" else 0
    kind, token, token_id, run = (text.decode() for text in texts)
    amounts = int(cost), int(answers), int(spent), int(total)
    return Entry(
        entry_id.decode(), kind, token, token_id, run, *amounts, packing.unpack(details), lead_ms
    )
