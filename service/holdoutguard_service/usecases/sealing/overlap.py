"""Finds the holdouts and tables, retired ones too, that share rows with new data."""

import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from holdoutguard_core import limits, wire
from holdoutguard_core.hashing import Hashes
from holdoutguard_service.analyses import row_keys
from holdoutguard_service.analyses.row_keys import (
    Flags,
    Identity,
    Index,
    Integers,
    Matches,
    have_new_keys,
)
from holdoutguard_service.store.ledger.changes import PIECE_BYTES, Effect, Write
from holdoutguard_service.store.ledger.registry import MARKS
from holdoutguard_service.usecases.service import Service

_MOST_OVERLAPS = 1_000
_MARKS_IN_PIECE = PIECE_BYTES // 8 - 128


@dataclass(repr=False)
class Overlap:
    """What one earlier ledger shares with the new data, first in its edition `since`.

    `rows` flags the new rows whose keys it has had. `parts[part]` flags those which it dealt to
    that part, themselves or their groups. Both miss some shared rows if those were `renumbered`,
    or if only a `sample` of its keys is known.
    """

    rows: Flags
    parts: Flags
    since: int
    has_keys: bool = False
    renumbered: bool = False
    sample: bool = False
    duplicate: bool = False

    @property
    def is_matched(self) -> bool:
        return self.has_keys and not self.renumbered

    @property
    def is_complete(self) -> bool:
        return self.is_matched and not self.sample


class _Catalogue:
    """A worker's copy of all stored marks. None ever changes, so it reads each once."""

    def __init__(self, service: Service) -> None:
        self._service, self.lock = service, threading.Lock()
        self._empty()

    def _empty(self) -> None:
        self.batches: set[str] = set()
        self.index = Index()
        self.owners: dict[str, int] = {}
        self.counts: dict[str, Counter[int]] = defaultdict(Counter)
        self.highest: dict[str, int] = defaultdict(int)

    def update(self) -> None:
        registry, cipher = self._service.registry, self._service.own_cipher()
        stored = registry.batches()
        if not self.batches <= stored:  # the store went back
            self._empty()
        for name in stored - self.batches:
            batch = wire.decode(cipher.decrypt(name, registry.batch(name)))
            ledger, edition, _ = name.split()
            owner = self.owners.setdefault(ledger, len(self.owners))
            self.index.add(batch["marks"].view(np.uint64), owner, int(edition))
            for kind, (count, highest) in batch["kinds"].items():
                self.counts[kind][owner] += count
                self.highest[kind] = max(self.highest[kind], int(highest))
            self.batches.add(name)


_catalogue = lru_cache(maxsize=1)(_Catalogue)


class OverlapFinder:
    """Compares again only if more has been sealed since. `own` is the data's own ledger."""

    def __init__(self, service: Service, identity: Identity, own: str = "") -> None:
        self._service, self.identity, self._own = service, identity, own
        self._catalogue, cipher = _catalogue(service), service.own_cipher()
        self._wholes = whole_marks([cipher.fingerprint(each) for each in identity.wholes])
        self._compared: set[str] | None = None
        self._overlaps: dict[str, Overlap] = {}
        self._own_matches: dict[str, Matches] = {}

    def find(self) -> dict[str, Overlap]:
        """By ledger, `own` among them if this is a refresh."""
        with self._catalogue.lock:
            self._catalogue.update()
            if self._compared != self._catalogue.batches:
                self._overlaps, self._compared = self._compare(), set(self._catalogue.batches)
        return dict(self._overlaps)

    def _compare(self) -> dict[str, Overlap]:
        identity, catalogue, index = self.identity, self._catalogue, self._catalogue.index
        ledgers, own = list(catalogue.owners), catalogue.owners.get(self._own)
        rows = len(identity.rows.order) if identity.rows else 0
        overlaps: dict[str, Overlap] = {}

        def each(kind: str, found: Matches) -> Iterator[tuple[int, Overlap, Matches]]:
            for owner, shared in found.by_owner():
                since, flags = int(shared.editions.min()), np.zeros((5, rows), bool)
                overlap = overlaps.setdefault(ledgers[owner], Overlap(flags[4], flags[:4], since))
                if kind == "group" or not overlap.is_matched:  # some stretches match by chance
                    overlap.since = min(overlap.since, since)
                limits.check(len(overlaps), _MOST_OVERLAPS, "sealings of these rows", "Refresh.")
                if owner == own:
                    self._own_matches[kind] = shared
                yield owner, overlap, shared

        for keys in filter(None, (identity.rows, identity.groups)):
            for _, overlap, shared in each(keys.kind, keys.find(index, len(ledgers), own)):
                parts = np.zeros((4, len(keys.order)), bool)
                parts[row_keys.parts_of(shared.marks), keys.order[shared.items]] = True
                overlap.has_keys = True
                overlap.sample |= bool(row_keys.is_short(shared.marks).any())
                if keys is identity.rows:
                    overlap.parts[:], overlap.rows[:] = parts, parts.any(0)
                else:
                    overlap.parts |= parts[:, identity.group_of_row]
                    overlap.rows |= overlap.parts.any(0) & overlap.sample  # all that is known
                if keys is identity.given:
                    overlap.renumbered = keys.were_renumbered(shared)
        for stretches in identity.stretches:
            highest = np.uint64(catalogue.highest[stretches.kind]) | row_keys.LOW_HALF
            found = index.find(stretches.marks[: stretches.marks.searchsorted(highest)])
            stored, counts = np.zeros(len(ledgers)), catalogue.counts[stretches.kind]
            stored[list(counts)] = list(counts.values())
            moved = found.take(have_new_keys(found.marks, stretches.marks[found.items]))
            renumbered = stretches.are_many(moved, stored)
            found = found.take(stretches.are_many(found, stored)[found.owners])
            for owner, overlap, _ in each(stretches.kind, found):
                overlap.renumbered |= bool(renumbered[owner])
        for _, overlap, _ in each("whole", index.find(self._wholes)):
            overlap.duplicate = True
        return overlaps

    def remember(self, edition: int, parts: Integers) -> list[Effect]:
        """Effects that store the marks which its own ledger lacks. `parts` are the rows'."""
        by_kind = self.identity.to_marks(parts) | {"whole": self._wholes}
        for kind, found in self._own_matches.items():
            new = by_kind[kind]
            known = found.take((found.items < len(new)) & ~row_keys.is_short(found.marks))
            same_part = row_keys.parts_of(known.marks ^ new[known.items]) == 0
            by_kind[kind] = np.delete(new, known.items[same_part])
        return store_marks(self._service, self._own, edition, by_kind)


def whole_marks(fingerprints: list[str]) -> Hashes:
    """From keyed hashes of all labels."""
    numbers = np.array([int(each[:16], 16) for each in fingerprints], np.uint64)
    return np.unique(row_keys.hash_keys("whole", numbers))


def store_marks(
    service: Service, ledger: str, edition: int, by_kind: Mapping[str, Hashes]
) -> list[Effect]:
    """In pieces, since Redis serves nobody else while it copies out one value."""
    joined, cipher = np.sort(np.concatenate(list(by_kind.values()))), service.own_cipher()
    kinds = {kind: (len(each), str(each.max(initial=0))) for kind, each in by_kind.items()}
    effects: list[Effect] = []
    for start in range(0, len(joined), _MARKS_IN_PIECE):
        name = f"{ledger} {edition} {secrets.token_hex(4)}"
        piece = joined[start : start + _MARKS_IN_PIECE].view(np.int64)
        frame = wire.encode({"marks": piece, "kinds": {} if start else kinds})
        effects.append(Write("HSET", MARKS, (name, cipher.encrypt(name, b"".join(frame)))))
    return effects
