"""Marks, by which sealed rows are recognised later, and the two tests that compare them.

A mark is 64 bits: 58 of a key's hash, 4 for a small tag, and 2 for the part that its row was dealt
to. Unrelated data pass either test with a chance of about 2^-24.
"""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from holdoutguard_core.hashing import Hashes, scramble
from holdoutguard_core.inputs.arrays import Floats

Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

SEARCHED, CERTIFIED = 1, 2
"""The bits of a part. With no vault, a row has both."""
TAGS = 16
LOW_HALF = np.uint64(0xFFFF_FFFF)

_PAYLOAD = np.uint64(63)
_EVIDENCE_BITS = 24
_DOUBT_BITS = 4
_LEAST_SHARE_EXPLAINED = 0.05
_LARGEST_MERGE = 1 << 21


def hash_keys(kind: str, keys: NDArray[Any]) -> Hashes:
    """Keys of two kinds, such as a row's and a group's, never match."""
    return (scramble(keys, 1) ^ salt_of(kind)) & ~_PAYLOAD


def salt_of(kind: str) -> np.uint64:
    return np.uint64(xxh3_64_intdigest(kind.encode()))


def to_marks(hashes: Hashes, tags: Any, parts: Any = 0) -> Hashes:
    marks: Hashes = hashes | (np.asarray(tags, np.uint8) % TAGS << 2 | np.asarray(parts, np.uint8))
    return marks


def tags_of(marks: Hashes) -> Integers:
    return marks.astype(np.uint8) >> 2 & TAGS - 1


def parts_of(marks: Hashes) -> Integers:
    return marks.astype(np.uint8) & (SEARCHED | CERTIFIED)


def is_short(marks: Hashes) -> Flags:
    """Whether only the high half of the hash is known. Such marks cover only a sample of rows."""
    short: Flags = marks & LOW_HALF <= _PAYLOAD
    return short


class Matches(NamedTuple):
    """Stored marks, who stored each and in which edition, and the item that it matched."""

    marks: Hashes
    owners: Integers
    editions: Integers
    items: Integers

    def take(self, chosen: Any) -> "Matches":
        return Matches._make(each[chosen] for each in self)

    def by_owner(self) -> Iterator[tuple[int, "Matches"]]:
        owners = np.flatnonzero(np.bincount(self.owners)).tolist()
        for owner in owners:
            yield owner, self.take(self.owners == owner) if len(owners) > 1 else self


class _Run(NamedTuple):
    marks: Hashes
    batches: Integers
    owners: frozenset[int]


class Index:
    """All stored marks, in sorted runs. Small runs are merged, so a search visits few of them."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []
        self._owners = self._editions = np.empty(0, np.intp)

    def add(self, marks: Hashes, owner: int, edition: int) -> None:
        """A batch of sorted marks. `owner` is a ledger's number."""
        run = _Run(marks, np.full(len(marks), len(self._owners), np.int32), frozenset([owner]))
        self._owners = np.append(self._owners, owner)
        self._editions = np.append(self._editions, edition)
        while self._runs and len(self._runs[-1].marks) <= 2 * len(run.marks) <= _LARGEST_MERGE:
            pair = self._runs.pop(), run
            joined = np.concatenate([each.marks for each in pair])
            order = np.argsort(joined, kind="stable")  # which merges sorted stretches
            batches = np.concatenate([each.batches for each in pair])
            run = _Run(joined[order], batches[order], pair[0].owners | run.owners)
        self._runs.append(run)

    def find(self, hashes: Hashes, ignored: Collection[int] = ()) -> Matches:
        """The marks with these hashes, which should be sorted. It may skip `ignored` owners."""
        found = [(hashes[:0], np.empty(0, np.int32), np.empty(0, np.intp))]
        lowest = hashes & ~LOW_HALF
        for run in (each for each in self._runs if each.owners.difference(ignored)):
            starts = run.marks.searchsorted(lowest)
            items = np.flatnonzero(run.marks.take(starts, mode="clip") ^ lowest <= LOW_HALF)
            ends = run.marks.searchsorted(lowest[items] | LOW_HALF, "right")
            counts = ends - starts[items]
            places = np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
            marks, items = run.marks[places], np.repeat(items, counts)
            same = (marks ^ hashes[items] <= _PAYLOAD) | is_short(marks)
            found.append((marks[same], run.batches[places[same]], items[same]))
        marks, batches, items = map(np.concatenate, zip(*found, strict=True))
        return Matches(marks, self._owners[batches], self._editions[batches], items)


def compare_labels(
    owners: Integers, before: Integers, now: Integers, count: int, *, rare_keys: bool
) -> tuple[Flags, Flags]:
    """For each of `count` owners: do the labels on shared keys agree, and do they clearly not?

    Unrelated files share counters, so those need agreement beyond chance. Keys that are too
    `rare` for that only need labels that do not contradict them.
    """
    size = int(max(before.max(initial=0), now.max(initial=0))) + 1
    cells = np.bincount((owners * size + before) * size + now, minlength=count * size * size)
    tables = cells.reshape(count, size, size)
    old, new, rows = tables.sum(2), tables.sum(1), tables.sum((1, 2))
    # What a gambler wins, in bits, by staking three quarters on each label being as it was.
    same, odds = tables.diagonal(axis1=1, axis2=2), rows[:, None] / np.maximum(new, 1)
    won = (same * np.log2(0.25 + 0.75 * odds + (new == 0))).sum(1) - 2 * (rows - same.sum(1))
    # Renamed classes show as shared information. By chance that has about a gamma distribution.
    shared = _bits(old) + _bits(new) - _bits(tables.reshape(count, size * size))
    freedom = ((old > 0).sum(1) - 1) * ((new > 0).sum(1) - 1)
    by_chance, usual = (
        (np.sqrt(freedom) + math.sqrt(bits)) ** 2 for bits in (_EVIDENCE_BITS, _DOUBT_BITS)
    )
    agree = shared > np.maximum(by_chance, _LEAST_SHARE_EXPLAINED * _bits(new))
    agree |= won >= (-_DOUBT_BITS if rare_keys else _EVIDENCE_BITS)
    varied = np.minimum(_bits(old), _bits(new)) > _EVIDENCE_BITS
    return agree, varied & (won < -_EVIDENCE_BITS) & (shared < usual)


def _bits(counts: Integers) -> Floats:
    """The entropy of each row of counts, times its total."""
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(1, keepdims=True), 1)
    bits: Floats = -(counts * np.log2(shares)).sum(1)
    return bits


def beyond_chance(found: Integers, expected: Floats, extension: float) -> Flags:
    """Whether so many stretches would hardly match by chance, by Chernoff's bound.

    Stretches overlap, so chance matches come in clumps. `extension` is the chance that a clump
    goes on by one more.
    """
    bases = np.geomspace(1.01, min(0.99 / extension, 50), 20)[:, None]
    per_clump = (1 - extension) * bases / (1 - extension * bases) - 1
    nats = found * np.log(bases) - expected * (1 - extension) * per_clump
    beyond: Flags = nats.max(0) > _EVIDENCE_BITS * math.log(2)
    return beyond
