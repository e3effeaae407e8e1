"""Copies ledgers out of Redis and back in, between any of a server, a Sentinel group and a Cluster.

An archive is gzipped JSON lines: a header, then one line for each key, as Redis's DUMP gives it.
"""

import base64
import gzip
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson

from holdoutguard_core.errors import ConfigurationError, InvalidRequest
from holdoutguard_service.store import keys
from holdoutguard_service.store.connection import Backend, Command, Script
from holdoutguard_service.store.keys import Part, key
from holdoutguard_service.store.records import FORMAT

_DUMP = Script.load("dump.lua")
_KIND = "holdoutguard backup"
_DAMAGE = (OSError, EOFError, ValueError, zlib.error)
_BATCH_KEYS, _BATCH_BYTES = 1000, 16 << 20
_LARGEST_VALUE = 512 << 20  # RESTORE takes no more, unless `proto-max-bulk-len` is raised


class Item(NamedTuple):
    """`lifetime_ms` is 0 for a key that does not expire."""

    ledger: str
    part: str
    lifetime_ms: int
    value: bytes

    @property
    def restoring(self) -> Command:
        return "RESTORE", key(self.ledger, self.part), self.lifetime_ms, self.value, "REPLACE"


def dump(backend: Backend, ledgers: Sequence[str]) -> Iterator[Item]:
    """A consistent copy of each. Stored replies go first, so each points to an entry of the log."""
    entries = {
        ledger: backend.call(ledger, ("HGET", key(ledger, Part.ACCOUNT), "entries"))[0] or ""
        for ledger in ledgers
    }
    names = _names_by_ledger(backend, ledgers)
    for ledger in ledgers:
        account, prefix = key(ledger, Part.ACCOUNT), key(ledger, keys.reply(""))
        replies = [name for name in names[ledger] if name.startswith(prefix)]
        for start in range(0, len(replies), _BATCH_KEYS):
            batch = replies[start : start + _BATCH_KEYS]
            commands = ((verb, name) for name in batch for verb in ("PTTL", "DUMP"))
            found = backend.call(ledger, *commands)
            yield from _items(
                ledger, zip(map(str.encode, batch), found[::2], found[1::2], strict=True)
            )
        rest = [account, *names[ledger].difference(replies, [account])]
        arguments = entries[ledger], key(ledger, "*"), prefix
        yield from _items(ledger, backend.run(ledger, _DUMP, rest, *arguments, durable=True))


def _names_by_ledger(backend: Backend, ledgers: Sequence[str]) -> dict[str, set[str]]:
    """One scan of each node, however many ledgers it holds."""
    names: dict[str, set[str]] = defaultdict(set)
    pattern = key(ledgers[0] if len(ledgers) == 1 else "*", "*")
    for ledger in {backend.address_of(each): each for each in ledgers}.values():
        cursor = None
        while cursor != b"0":
            scan = ("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 10 * _BATCH_KEYS)
            [[cursor, found]] = backend.call(ledger, scan)
            for name in map(bytes.decode, found):
                names[name.partition("{")[2].partition("}")[0]].add(name)
    return names


def _items(ledger: str, found: Iterable[tuple[bytes, int, bytes | None]]) -> Iterator[Item]:
    for name, left_ms, value in found:
        if value is None or left_ms == 0:
            continue  # it expired just now
        if len(value) > _LARGEST_VALUE:
            raise ConfigurationError(
                f"{name.decode()} is over 512 MiB, which Redis would not take back. Use Redis's "
                "own snapshots, as docs/operations.md describes."
            )
        yield Item(ledger, name.decode().removeprefix(key(ledger, "")), max(left_ms, 0), value)


def load(backend: Backend, items: Iterable[Item]) -> None:
    batch: list[Item] = []
    size = 0
    for item in items:
        full = len(batch) == _BATCH_KEYS or size > _BATCH_BYTES
        if batch and (full or item.ledger != batch[0].ledger):
            _load_batch(backend, batch)
            batch, size = [], 0
        batch.append(item)
        size += len(item.value)
    if batch:
        _load_batch(backend, batch)


def _load_batch(backend: Backend, batch: list[Item]) -> None:
    backend.call(batch[0].ledger, *(item.restoring for item in batch), durable=True)


def erase(backend: Backend, ledger: str) -> None:
    if backend.call(ledger, ("EXISTS", key(ledger, Part.ACCOUNT)))[0]:
        [names] = backend.call(ledger, ("KEYS", key(ledger, "*")))
        backend.call(ledger, ("UNLINK", *names))


def write(file: IO[bytes], taken: str, items: Iterable[Item]) -> None:
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed:
        packed.write(orjson.dumps({"kind": _KIND, "format": FORMAT, "taken": taken}) + b"\n")
        for *head, value in items:
            packed.write(orjson.dumps([*head, base64.b64encode(value).decode()]) + b"\n")


def may_replace(path: Path) -> bool:
    """Only an empty file or an earlier backup: a slip must not cost the sealing key."""
    if not path.is_file():
        return not path.exists()
    with suppress(*_DAMAGE), gzip.open(path) as packed:
        return bool(_header(packed))
    return path.stat().st_size == 0


def check(path: Path) -> str:
    """Read the whole archive, so that a damaged one changes nothing. Returns when it was taken."""
    try:
        with gzip.open(path) as packed:
            header = _header(packed)
            while packed.read(_BATCH_BYTES):
                pass
    except _DAMAGE:
        raise InvalidRequest(
            f"{path} is damaged, or is not from `holdoutguard admin backup`. Nothing was changed."
        ) from None
    if header["format"] > FORMAT:
        raise ConfigurationError(
            f"{path} is in format {header['format']}, and this release reads up to {FORMAT}. "
            "Upgrade holdoutguard. Nothing was changed."
        )
    return str(header["taken"])


def _header(packed: gzip.GzipFile) -> dict[str, Any]:
    header = orjson.loads(packed.readline(1024))
    if not isinstance(header, dict) or header.get("kind") != _KIND:
        raise ValueError
    return header


def read(path: Path) -> Iterator[Item]:
    with gzip.open(path) as packed:
        packed.readline()
        for ledger, part, lifetime_ms, value in map(orjson.loads, packed):
            yield Item(ledger, part, lifetime_ms, base64.b64decode(value))
