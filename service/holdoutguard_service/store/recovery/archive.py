"""A backup's file: gzipped JSON lines, with a header and then one item on each line."""

import base64
import gzip
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import hiredis
import orjson

from holdoutguard_core.errors import ConfigurationError, InvalidRequest
from holdoutguard_service.store.format import FORMAT

_KIND = "holdoutguard backup"
_DAMAGE = (OSError, EOFError, ValueError, zlib.error)
_PIECE_BYTES = 16 << 20


class Item(NamedTuple):
    """A key, or a piece of one. `lifetime_ms` is 0 for a key that does not expire.

    `kind` is its type in Redis, "none" to delete it, or "dump" for a whole key as Redis's DUMP
    gave it. Each of `writes` holds the arguments of one command that adds to it.
    """

    ledger: str
    part: str
    lifetime_ms: int
    kind: str
    writes: Sequence[Sequence[Any]]

    @property
    def size(self) -> int:
        return sum(sum(map(len, words)) for words in self.writes)


def write(file: IO[bytes], stored_format: int, taken: str, items: Iterable[Item]) -> None:
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed:
        packed.write(orjson.dumps({"kind": _KIND, "format": stored_format, "taken": taken}) + b"\n")
        synced = 0
        for *head, writes in items:
            arrays = b"".join(hiredis.pack_command(tuple(words)) for words in writes)
            packed.write(orjson.dumps([*head, base64.b64encode(arrays).decode()]) + b"\n")
            # One large sync at the end would hold up Redis's own, if they share a disk.
            if file.tell() - synced > _PIECE_BYTES:
                synced = file.tell()
                os.fsync(file)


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
            while packed.read(_PIECE_BYTES):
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
        _header(packed)
        for ledger, part, lifetime_ms, *kind, text in map(orjson.loads, packed):
            value = base64.b64decode(text)
            if not kind:
                yield Item(ledger, part, lifetime_ms, "dump", [(b"0", value, b"REPLACE")])
            else:
                parser = hiredis.Reader()
                parser.feed(value)
                yield Item(ledger, part, lifetime_ms, kind[0], list(iter(parser.gets, False)))
