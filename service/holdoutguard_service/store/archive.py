"""Copies ledgers out of Redis and back in, between any of a server, a Sentinel group and a Cluster.

An archive is gzipped JSON lines: a header, then one line for each key, as Redis's DUMP gives it.
"""

import base64
import gzip
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import orjson

from holdoutguard.errors import ConfigurationError, InvalidRequest
from holdoutguard_service.store import keys
from holdoutguard_service.store.connection import Backend, Command, Script
from holdoutguard_service.store.keys import Part, key
from holdoutguard_service.store.records import FORMAT

_DUMP = Script.load("dump.lua")
_KIND = "holdoutguard backup"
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


def dump(backend: Backend, ledger: str) -> Iterator[Item]:
    """A consistent copy. Stored replies go first, so that each points to an entry of the log."""
    replies, cursor = key(ledger, keys.reply("")), b"0"
    while True:
        [[cursor, names]] = backend.call(
            ledger, ("SCAN", cursor, "MATCH", f"{replies}*", "COUNT", 10 * _BATCH_KEYS)
        )
        found = backend.call(ledger, *((verb, name) for name in names for verb in ("PTTL", "DUMP")))
        yield from _items(ledger, zip(names, found[::2], found[1::2], strict=True))
        if cursor == b"0":
            break
    routing = [key(ledger, Part.ACCOUNT)]
    rest = backend.run(ledger, _DUMP, routing, key(ledger, "*"), replies, durable=True)
    yield from _items(ledger, rest)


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
    [names] = backend.call(ledger, ("KEYS", key(ledger, "*")))
    if names:
        backend.call(ledger, ("UNLINK", *names))


def write(file: IO[bytes], taken: str, items: Iterable[Item]) -> None:
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed:
        packed.write(orjson.dumps({"kind": _KIND, "format": FORMAT, "taken": taken}) + b"\n")
        for *head, value in items:
            packed.write(orjson.dumps([*head, base64.b64encode(value).decode()]) + b"\n")


def check(path: Path) -> str:
    """Read the whole archive, so that a damaged one changes nothing. Returns when it was taken."""
    try:
        with gzip.open(path) as packed:
            header = orjson.loads(packed.readline(1024))
            if not isinstance(header, dict) or header.get("kind") != _KIND:
                raise ValueError
            while packed.read(_BATCH_BYTES):
                pass
    except (OSError, EOFError, ValueError, zlib.error):
        raise InvalidRequest(
            f"{path} is damaged, or is not from `holdoutguard admin backup`. Nothing was changed."
        ) from None
    if header["format"] > FORMAT:
        raise ConfigurationError(
            f"{path} is in format {header['format']}, and this release reads up to {FORMAT}. "
            "Upgrade holdoutguard. Nothing was changed."
        )
    return str(header["taken"])


def read(path: Path) -> Iterator[Item]:
    with gzip.open(path) as packed:
        packed.readline()
        for ledger, part, lifetime_ms, value in map(orjson.loads, packed):
            yield Item(ledger, part, lifetime_ms, base64.b64decode(value))
