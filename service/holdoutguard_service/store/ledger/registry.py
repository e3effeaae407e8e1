"""The service's list of holdouts: names, sketches, twins, and sealings in progress.

A holdout's keys and this list lie in different Cluster slots, so sealing takes two commits. The
id is pending until the second; `abandon` erases a holdout only while it still is.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import orjson

from holdoutguard_service.store.ledger.changes import Effect, Expect, Write
from holdoutguard_service.store.ledger.records import Grant
from holdoutguard_service.store.redis import keys
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE, Part, key

SKETCHES = "sketches"
"""A hash in the service's ledger: id -> an encrypted sample by which its rows are recognised."""

_STALLED_MS = 600_000
_SKETCHES_AT_ONCE = 500

T = TypeVar("T")


class Overlap(NamedTuple):
    """The traits in which two holdouts share rows, and whether those were surely dealt alike."""

    traits: list[str]
    same_parts: bool


class Registry:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._sketches: dict[bytes, Any] = {}

    def holdouts(self) -> dict[str, str]:
        """The name of every holdout, by id."""
        return self._all(Part.HOLDOUTS)

    def find(self, name_or_id: str) -> str | None:
        named, listed = self._backend.call(
            SERVICE,
            ("HGET", key(SERVICE, Part.NAMES), name_or_id),
            ("HEXISTS", key(SERVICE, Part.HOLDOUTS), name_or_id),
        )
        return name_or_id if listed else named and named.decode()

    def sealed_as(self, fingerprint: str) -> str:
        """The name of the first holdout with this fingerprint, or ""."""
        [name] = self._backend.call(SERVICE, ("HGET", key(SERVICE, Part.FINGERPRINTS), fingerprint))
        return (name or b"").decode()

    def sketches(self, parse: Callable[[str, bytes], T]) -> dict[str, T]:
        """Every holdout's sketch, by id. None ever changes, so a worker reads each once."""
        [ledgers] = self._backend.call(SERVICE, ("HKEYS", key(SERVICE, SKETCHES)))
        unread = [ledger for ledger in ledgers if ledger not in self._sketches]
        for start in range(0, len(unread), _SKETCHES_AT_ONCE):
            batch = unread[start : start + _SKETCHES_AT_ONCE]
            [stored] = self._backend.call(SERVICE, ("HMGET", key(SERVICE, SKETCHES), *batch))
            for ledger, ciphertext in zip(batch, stored, strict=True):
                if ciphertext:
                    self._sketches[ledger] = parse(ledger.decode(), ciphertext)
        return {each.decode(): self._sketches[each] for each in ledgers if each in self._sketches}

    def has_sketch(self, ledger: str) -> bool:
        [found] = self._backend.call(SERVICE, ("HEXISTS", key(SERVICE, SKETCHES), ledger))
        return bool(found)

    def add_sketch(self, ledger: str, sketch: bytes) -> None:
        command = ("HSETNX", key(SERVICE, SKETCHES), ledger, sketch)
        self._backend.call(SERVICE, command, durable=True)

    def all_sketched(self) -> bool:
        """Whether the holdouts that were stored in format 1 have their sketches."""
        return bool(self.amounts(SERVICE, "all_sketched")[0])

    def note_all_sketched(self) -> None:
        self._backend.call(SERVICE, ("HSET", key(SERVICE, Part.ACCOUNT), "all_sketched", 1))

    def twins(self, ledger: str) -> dict[str, Overlap]:
        return {
            twin: Overlap(*orjson.loads(overlap))
            for twin, overlap in self._all(_twins(ledger)).items()
        }

    def amounts(self, ledger: str, *names: str) -> list[int]:
        """Fields of a ledger's account, as they were at one moment."""
        [values] = self._backend.call(ledger, ("HMGET", key(ledger, Part.ACCOUNT), *names))
        return [int(value or 0) for value in values]

    def begin(self, ledger: str, now_ms: int) -> None:
        self._backend.call(SERVICE, ("HSET", key(SERVICE, Part.PENDING), ledger, now_ms))

    def claim(self, ledger: str, began_ms: int, name: str, holder: str | None) -> list[Effect]:
        """Lists the holdout, if `name` is still held by `holder`."""
        return [
            Expect(Part.PENDING, ledger, str(began_ms)),
            Expect(Part.NAMES, name, holder or ""),
            Write("HDEL", Part.PENDING, (ledger,)),
            Write("HSET", Part.NAMES, (name, ledger)),
            Write("HSET", Part.HOLDOUTS, (ledger, name)),
        ]

    def remember(
        self,
        ledger: str,
        name: str,
        fingerprints: list[str],
        sketch: bytes,
        twins: Mapping[str, Overlap],
    ) -> list[Effect]:
        """Keeps what recognises the holdout's rows, and overlaps it with its twins both ways."""
        effects: list[Effect] = [Write("HSET", SKETCHES, (ledger, sketch))]
        effects += [Write("HSETNX", Part.FINGERPRINTS, (each, name)) for each in fingerprints]
        for twin, overlap in twins.items():
            stored = orjson.dumps(tuple(overlap))
            effects.append(Write("HSET", _twins(ledger), (twin, stored)))
            effects.append(Write("HSET", _twins(twin), (ledger, stored)))
        return effects

    def abandon(self, ledger: str, author: Grant | None = None) -> None:
        [was_pending] = self._backend.call(
            SERVICE, ("HDEL", key(SERVICE, Part.PENDING), ledger), durable=True
        )
        if was_pending:
            tags = ["kind:seal", *([f"token:{author.name}"] if author else [])]
            parts = [*Part, *map(keys.index, tags)]
            self._backend.call(ledger, ("UNLINK", *(key(ledger, part) for part in parts)))

    def abandon_stalled(self, now_ms: int) -> None:
        """Erase what sealings left behind when their worker died between the commits."""
        for ledger, began_ms in self._all(Part.PENDING).items():
            if now_ms - int(began_ms) > _STALLED_MS:
                self.abandon(ledger)

    def _all(self, part: str) -> dict[str, str]:
        [flat] = self._backend.call(SERVICE, ("HGETALL", key(SERVICE, part)))
        return {a.decode(): b.decode() for a, b in zip(flat[::2], flat[1::2], strict=True)}


def _twins(ledger: str) -> str:
    """A hash in the service's ledger: the id of a twin -> its overlap."""
    return f"twins:{ledger}"
