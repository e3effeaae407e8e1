"""Marks, by which sealed rows are recognised later, and the two tests that compare them.

A mark is 64 bits: 57 of a key's hash, a flag, 4 for a tag, and 2 for the part that its row was
dealt to. Unrelated data give b bits of evidence with a chance of about 2^-b at most.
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

_PAYLOAD, _WHOLE_HASH = np.uint64(63), np.uint64(64)
_EVIDENCE_BITS = 24
_DOUBT_BITS = 4
_LEAST_SHARE_EXPLAINED = 0.05
_LARGE_BATCH, _LARGEST_MERGE = 1 << 17, 1 << 21


def hash_keys(kind: str, keys: NDArray[Any]) -> Hashes:
    """Keys of two kinds, such as a row's and a group's, never match."""
    return (scramble(keys, 1) ^ salt_of(kind)) & ~_PAYLOAD | _WHOLE_HASH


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
    short: Flags = marks & _WHOLE_HASH == 0
    return short


class Matches(NamedTuple):
    """Stored marks, who stored each and in which edition, and the item that it matched."""

    marks: Hashes
    owners: Integers
    editions: Integers
    items: Integers

    def take(self, chosen: Any) -> "Matches":
        if chosen.dtype == bool and chosen.all():
            return self
        return Matches._make(each[chosen] for each in self)

    def by_owner(self) -> Iterator[tuple[int, "Matches"]]:
        for owner in np.flatnonzero(np.bincount(self.owners)).tolist():
            yield owner, self.take(self.owners == owner)


class _Run(NamedTuple):
    marks: Hashes
    batches: Integers
    owners: frozenset[int]


class Index:
    """All stored marks, in sorted runs. Small runs are merged, so a search visits few of them."""

    def __init__(self) -> None:
        self._stacks: dict[int | None, list[_Run]] = {}
        self._owners = self._editions = np.empty(0, np.intp)

    def add(self, marks: Hashes, owner: int, edition: int) -> None:
        """A batch of sorted marks. `owner` is a ledger's number."""
        run = _Run(marks, np.full(len(marks), len(self._owners), np.int32), frozenset([owner]))
        self._owners = np.append(self._owners, owner)
        self._editions = np.append(self._editions, edition)
        # A large holdout stays apart, so that a search which ignores it can skip it.
        runs = self._stacks.setdefault(owner if len(marks) > _LARGE_BATCH else None, [])
        while runs and len(runs[-1].marks) <= 2 * len(run.marks) <= _LARGEST_MERGE:
            pair = runs.pop(), run
            joined = np.concatenate([each.marks for each in pair])
            order = np.argsort(joined, kind="stable")  # which merges sorted stretches
            batches = np.concatenate([each.batches for each in pair])
            run = _Run(joined[order], batches[order], pair[0].owners | run.owners)
        runs.append(run)

    def find(self, hashes: Hashes, ignored: Collection[int] = ()) -> Matches:
        """The marks with these hashes, which should be sorted. It may skip `ignored` owners."""
        found: list[tuple[Any, ...]] = [(hashes[:0], np.empty(0, np.int32), np.empty(0, np.intp))]
        runs = (each for stack in self._stacks.values() for each in stack)
        for run in (each for each in runs if each.owners.difference(ignored)):
            places, items = _places(run.marks, hashes)
            found.append((run.marks[places], run.batches[places], items))
        marks, batches, items = map(np.concatenate, zip(*found, strict=True))
        matches = Matches(marks, self._owners[batches], self._editions[batches], items)
        return matches.take((marks ^ hashes[items] <= _PAYLOAD) | is_short(marks))


def _places(marks: Hashes, hashes: Hashes) -> tuple[Integers, Integers]:
    """All pairs of a mark and a hash that have the same high half, by their positions."""
    starts = marks.searchsorted(hashes & ~LOW_HALF)
    items = np.flatnonzero(marks.take(starts, mode="clip") ^ hashes <= LOW_HALF)
    starts, wanted = starts[items], hashes[items]
    counts = np.ones(len(items), np.intp)
    several = np.flatnonzero(marks.take(starts + 1, mode="clip") ^ wanted <= LOW_HALF)
    counts[several] = marks.searchsorted(wanted[several] | LOW_HALF, "right") - starts[several]
    places = np.repeat(starts + counts - counts.cumsum(), counts) + np.arange(counts.sum())
    return places, np.repeat(items, counts)


def compare_labels(
    owners: Integers, before: Integers, now: Integers, count: int, needed_bits: float
) -> tuple[Flags, Flags]:
    """For each of `count` owners: do the labels on shared keys agree, and do they clearly not?

    Labels that are mostly as they were agree once they give `needed_bits` of evidence.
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
    agree |= won >= needed_bits
    varied = np.minimum(_bits(old), _bits(new)) > by_chance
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
