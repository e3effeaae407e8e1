"""A mark is the furthest position of a ledger that the service has answered from.

Marks are files in the state folder, so they show when Redis has gone backwards. A mark is written
only after Redis holds its entry durably. A crash can thus leave it behind Redis, and never ahead,
and it needs no sync unless the budget rose.

A ledger's file has one slot for each process, so writers need no common lock.
"""

import fcntl
import io
import itertools
import os
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from holdoutguard_service.store.ledger.records import Position

_SLOT = struct.Struct("<48sI12x")  # a position and its CRC-32, which a half-written one fails
_POSITION = struct.Struct("<6q")
_MOST_BYTES = 1 << 14
_OPEN_FILES = 128


class Marks:
    """For one process: make another after a fork."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "marks"
        self._file = lru_cache(maxsize=_OPEN_FILES)(self._open)
        self._written: dict[str, Position] = {}
        self._writing = threading.Lock()
        self._slot: tuple[int, io.FileIO] | None = None

    def holdouts(self) -> dict[str, Position]:
        """The mark of each that has one, by id."""
        ledgers = sorted(path.name for path in self._folder.glob("h-*") if not path.suffix)
        return {ledger: mark for ledger in ledgers if (mark := self.read(ledger))}

    def read(self, ledger: str) -> Position | None:
        try:
            file = self._file(ledger)  # held, since it closes with its last reference
        except FileNotFoundError:
            return None
        slots = os.pread(file.fileno(), _MOST_BYTES, 0)
        whole = slots[: len(slots) - len(slots) % _SLOT.size]
        valid = [
            _POSITION.unpack(packed)
            for packed, checksum in _SLOT.iter_unpack(whole)
            if zlib.crc32(packed) == checksum
        ]
        return Position._make(max(valid)) if valid else None

    def advance(self, ledger: str, position: Position) -> None:
        """Raises OSError if the disk is full."""
        if position <= self._written.get(ledger, ()):
            return
        with self._writing:
            # The slot's last owner may have got further.
            before = self._written.get(ledger) or self.read(ledger)
            if before is None:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                (self._folder / ledger).touch(mode=0o600)
            elif position <= before:
                self._written[ledger] = before
                return
            packed, file = _POSITION.pack(*position), self._file(ledger)
            offset = self._own_slot() * _SLOT.size
            os.pwrite(file.fileno(), _SLOT.pack(packed, zlib.crc32(packed)), offset)
            if before is None or position.total > before.total:
                os.fsync(file)  # the budget bounds what a loss can hide
            self._written[ledger] = position

    def add_note(self, ledger: str, subject: str, note: Any) -> None:
        """Keep something that must be done again if the store forgets it."""
        with suppress(OSError):  # a full disk must not fail a revocation
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with (self._folder / f"{ledger}.{subject}").open("ab", buffering=0) as file:
                file.write(b"\n" + orjson.dumps(note))
                os.fsync(file)

    def notes(self, ledger: str, subject: str) -> Iterator[Any]:
        with suppress(FileNotFoundError):
            for line in (self._folder / f"{ledger}.{subject}").read_bytes().splitlines():
                with suppress(orjson.JSONDecodeError):  # cut short by a crash
                    yield orjson.loads(line)

    def _open(self, ledger: str) -> io.FileIO:
        return _SelfClosingFile(self._folder / ledger, "r+")

    def _own_slot(self) -> int:
        """The first that no living process has locked."""
        if self._slot is None:
            for number in itertools.count():
                lock = _SelfClosingFile(self._folder / f"slot.{number}", "w")
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._slot = number, lock
                    break
        assert self._slot is not None
        return self._slot[0]


class _SelfClosingFile(io.FileIO):
    """It closes once no cache and no thread holds it."""

    def __del__(self) -> None:
        self.close()
