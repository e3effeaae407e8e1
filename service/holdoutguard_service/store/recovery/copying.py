"""Copies ledgers out of Redis and back in, between any versions and topologies.

No command reads much, so Redis goes on serving. Yet each ledger is copied as it was at one instant:
one short script reads what changes in place, and the rest only grows, so it is cut at that point.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson

from holdoutguard_core.errors import Conflict
from holdoutguard_service.store.ledger.log import PAGE_SCRIPT
from holdoutguard_service.store.recovery.archive import Item
from holdoutguard_service.store.redis import keys
from holdoutguard_service.store.redis.connection import Backend, Command, Script
from holdoutguard_service.store.redis.keys import HOLDOUT_ID, SERVICE, Part, key
from holdoutguard_service.store.redis.node_connection import pairs

_DUMP = Script.load(__package__, "dump.lua")
_COPIED_APART = (Part.LOG, Part.SEALED, Part.TURNS, Part.DOCUMENTS)
_AT_ONE_INSTANT = (Part.DOCUMENTS, *(part for part in Part if part not in _COPIED_APART))
_WRITERS = {"hash": "HSET", "zset": "ZADD", "stream": "XADD", "none": "UNLINK", "dump": "RESTORE"}
_KEYS_AT_ONCE, _DOCUMENTS_AT_ONCE = 200, 8
_BATCH_COMMANDS, _BATCH_BYTES = 5000, 16 << 20


class Copy:
    """Iterate over it for the items. `holdouts` are then the ids of those that it holds."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.holdouts: list[str] = []
        self._last_ids: dict[str, tuple[int, int]] = {}

    def __iter__(self) -> Iterator[Item]:
        yield from self._at_one_instant(SERVICE)
        for ledger in self.holdouts:
            edition = ("HGET", key(ledger, Part.ACCOUNT), "edition_id")
            before = self._backend.call(ledger, edition)
            yield from self._fields(ledger, Part.SEALED)
            yield from self._at_one_instant(ledger)
            if self._backend.call(ledger, edition) != before:
                raise Conflict(f"{ledger} was refreshed during the backup. Take the backup again.")
        # Only now, so that the scan finds every key that existed at those instants.
        parts = parts_by_ledger(self._backend, list(self._last_ids))
        for ledger in self._last_ids:
            yield from self._growing(ledger, parts[ledger])

    def _fields(self, ledger: str, part: str) -> Iterator[Item]:
        """Large fields, one at a time, but none about a holdout that was sealed too late."""
        for name in self._backend.read(ledger, "HKEYS", part):
            if not self._last_ids.keys() >= set(HOLDOUT_ID.findall(f"{part} {name.decode()}")):
                continue
            if (value := self._backend.read(ledger, "HGET", part, name)) is not None:
                yield Item(ledger, part, 0, "hash", [(name, value)])

    def _at_one_instant(self, ledger: str) -> Iterator[Item]:
        names = self._backend.read(ledger, "ZRANGE", Part.DOCUMENTS, 0, -1)
        documents, versions = [keys.document(name.decode()) for name in names], {}
        for item in self._hashes(ledger, documents, _DOCUMENTS_AT_ONCE):
            versions[item.part.removeprefix(keys.document(""))] = _field(item, b"version").decode()
            yield item
        arguments = key(ledger, keys.document("")), orjson.dumps(versions)
        small = [key(ledger, part) for part in _AT_ONE_INSTANT]
        found = self._backend.run(ledger, _DUMP, small, *arguments, durable=True)
        for name, left_ms, kind, contents in found:
            part = name.decode().removeprefix(key(ledger, ""))
            if part == Part.ACCOUNT:
                item = Item(ledger, part, 0, "hash", [contents])
                last_ms, last_sequence = _field(item, b"updated"), _field(item, b"entries")
                self._last_ids[ledger] = int(last_ms), int(last_sequence)
                if _field(item, b"state") == b"retired":  # perhaps just now
                    yield Item(ledger, Part.SEALED, 0, "none", [()])
            elif part == Part.HOLDOUTS:
                self.holdouts = list(pairs(contents))
            # Reversed, a sorted set has each score before its member, as ZADD takes them.
            words = contents[::-1] if kind == b"zset" else contents
            yield Item(ledger, part, max(left_ms, 0), kind.decode(), [words])

    def _growing(self, ledger: str, parts: set[str]) -> Iterator[Item]:
        """The log, its indexes and the replies, as far as the account had got; then the rest."""
        last_ms, last_sequence = self._last_ids[ledger]
        for part in (Part.LOG, *(each for each in parts if each.startswith(keys.index("")))):
            yield from self._stream(ledger, part, f"{last_ms}-{last_sequence}")
        replies = [part for part in parts if part.startswith(keys.reply(""))]
        for item in self._hashes(ledger, replies, _KEYS_AT_ONCE):
            if int(_field(item, b"entry").partition(b"-")[2]) <= last_sequence:
                yield item
        known = keys.index(""), keys.reply(""), keys.document("")
        for part in parts.difference(Part):
            if not part.startswith(known) and self._backend.read(ledger, "TYPE", part) == b"hash":
                yield from self._fields(ledger, part)

    def _stream(self, ledger: str, part: str, last_id: str) -> Iterator[Item]:
        start: bytes | None = b"-"
        while start:
            arguments = "XRANGE", start, last_id, _KEYS_AT_ONCE
            entries, cursor = self._backend.run(
                ledger, PAGE_SCRIPT, [key(ledger, part)], *arguments
            )
            if entries:
                yield Item(ledger, part, 0, "stream", [(at, *fields) for at, fields in entries])
            start = cursor and b"(" + cursor

    def _hashes(self, ledger: str, parts: Sequence[str], at_once: int) -> Iterator[Item]:
        for start in range(0, len(parts), at_once):
            batch = parts[start : start + at_once]
            commands = ((verb, key(ledger, part)) for part in batch for verb in ("PTTL", "HGETALL"))
            found = self._backend.call(ledger, *commands)
            for part, left_ms, contents in zip(batch, found[::2], found[1::2], strict=True):
                if contents and left_ms:  # or else it expired just now
                    yield Item(ledger, part, max(left_ms, 0), "hash", [contents])


def _field(item: Item, name: bytes) -> Any:
    [flat] = item.writes
    return flat[2 * flat[::2].index(name) + 1]


def parts_by_ledger(backend: Backend, ledgers: Sequence[str]) -> dict[str, set[str]]:
    """One scan of each node, however many ledgers it holds."""
    parts: dict[str, set[str]] = defaultdict(set)
    pattern = key(ledgers[0] if len(ledgers) == 1 else "*", "*")
    for ledger in {backend.address_of(each): each for each in ledgers}.values():
        cursor = None
        while cursor != b"0":
            scan = ("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 10 * _KEYS_AT_ONCE)
            [[cursor, found]] = backend.call(ledger, scan)
            for name in map(bytes.decode, found):
                owner, _, part = name.partition("{")[2].partition("}:")
                parts[owner].add(part)
    return parts


def load(backend: Backend, items: Iterable[Item]) -> None:
    batch: list[Command] = []
    ledger, size = "", 0
    for item in items:
        full = len(batch) >= _BATCH_COMMANDS or size > _BATCH_BYTES
        if batch and (full or item.ledger != ledger):
            backend.call(ledger, *batch, durable=True)
            batch, size = [], 0
        ledger, size = item.ledger, size + item.size
        batch += _commands(item)
    if batch:
        backend.call(ledger, *batch, durable=True)


def _commands(item: Item) -> list[Command]:
    name = key(item.ledger, item.part)
    expiry = [("PEXPIRE", name, item.lifetime_ms)] if item.lifetime_ms else []
    return [(_WRITERS[item.kind], name, *words) for words in item.writes] + expiry


def erase(backend: Backend, ledger: str) -> None:
    parts = parts_by_ledger(backend, [ledger])[ledger]
    backend.call(ledger, *(("UNLINK", key(ledger, part)) for part in parts))
