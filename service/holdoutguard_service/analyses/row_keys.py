"""Recognises rows that were sealed before: by their keys, and failing that by their order.

What is kept of them is marks. A mark is 64 bits: 57 of a hash, a flag, 4 for a tag, and 2 for the
part that its row was dealt to. Unrelated data give b bits of evidence with a chance of about 2^-b.
"""

import math
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from holdoutguard_core import label_leaks
from holdoutguard_core.hashing import Hashes, scramble
from holdoutguard_core.inputs import ids
from holdoutguard_core.inputs.arrays import Column, Floats
from holdoutguard_core.inputs.groups import Groups
from holdoutguard_core.label_leaks import Names
from holdoutguard_core.wire import Categorical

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
_RARE_KEY_BYTES, _ZLIB_OVERHEAD = 6.5, 11
# The bits of evidence that the labels on shared keys must give. Unrelated files often share
# numbers, and sometimes text. On rare keys, the labels need only not contradict them.
_FOR_NUMBERS, _FOR_TEXT, _FOR_RARE_KEYS = 24, 12, -4
_GLANCE = 256
_MOST_STRETCHES = 16_384
_FEW_REPEATS = 0.02
_SHORT, _LONG = 12, 24
_TOP_CELLS, _COMMONEST_SHARE = 1024, 0.7
_TAILS = (64, 256, 4096)
_OF_ROW, _OF_GROUP = 0b0011, 0b1100  # the bits of a stretch's tag that come from each key


def hash_keys(kind: str, keys: NDArray[Any]) -> Hashes:
    """Keys of two kinds, such as a row's and a group's, never match."""
    return (scramble(keys, 1) ^ salt_of(kind)) & ~_PAYLOAD | _WHOLE_HASH


def salt_of(kind: str) -> np.uint64:
    return np.uint64(xxh3_64_intdigest(kind.encode()))


def to_marks(hashes: Hashes, tags: Any, parts: Any = 0) -> Hashes:
    marks: Hashes = hashes | (np.asarray(tags, np.uint8) % TAGS << 2 | np.asarray(parts, np.uint8))
    return marks


def _tags_of(marks: Hashes) -> Integers:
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


class Keys:
    """The keys of rows or of groups, in the order of their hashes, with their labels as tags.

    `names` are the keys as they were given. Rows of one of the `groups` may all have one label,
    so only one of them counts as evidence.
    """

    def __init__(
        self, kind: str, keys: ids.Keys, names: Names, labels: Integers, groups: Any = None
    ) -> None:
        hashes = hash_keys(kind, keys)
        self.kind, self.keys, self.order = kind, keys, np.argsort(hashes)
        self.hashes, self._tags = hashes[self.order], labels[self.order] % TAGS
        # Counters and dates compress well. Hashes and UUIDs, which no other file has, do not.
        some = names[:_GLANCE]
        text = "".join(some).encode() if isinstance(some, list) else some.tobytes()
        self._rare = len(zlib.compress(text)) - _ZLIB_OVERHEAD > _RARE_KEY_BYTES * len(some)
        usual = _FOR_TEXT if isinstance(some, list) else _FOR_NUMBERS
        self._needed_bits = _FOR_RARE_KEYS if self._rare else usual
        self._counts = np.full(len(keys), groups is None)
        if groups is not None:
            firsts = np.empty(groups.max() + 1, np.intp)
            firsts[groups[self.order[::-1]]] = np.arange(len(keys))[::-1]
            self._counts[firsts] = True

    def to_marks(self, parts: Integers) -> Hashes:
        """`parts` are in the order in which the keys were given."""
        return to_marks(self.hashes, self._tags, parts[self.order])

    def find(self, index: Index, owners: int, own: int | None) -> Matches:
        """The matches of all owners whose labels agree with these, and those of `own`."""
        # A glance rules out most of those who merely count their rows in the same way.
        _, differ = self._compare(index.find(self.hashes[:_GLANCE]), owners)
        found = index.find(self.hashes, set(np.flatnonzero(differ).tolist()) - {own})
        short = is_short(found.marks)  # a few of those match by chance
        found = found.take(~short | (np.bincount(found.owners, short) >= 5)[found.owners])
        agree, _ = self._compare(found, owners)
        return found.take(agree[found.owners] | (found.owners == own))

    def were_renumbered(self, found: Matches) -> bool:
        """Whether one owner's last keys have other labels, as when rows are counted afresh."""
        if self._rare:
            return False
        keys = self.keys[self.order][found.items]
        longest = np.argpartition(keys, -min(len(keys), _TAILS[-1]))[-_TAILS[-1] :]
        tails = [longest[np.argsort(keys[longest])][-length:] for length in _TAILS]
        numbers = np.repeat(np.arange(len(tails)), list(map(len, tails)))
        last = found.take(np.concatenate(tails))._replace(owners=numbers)
        return bool(self._compare(last, len(tails))[1].any())

    def _compare(self, found: Matches, owners: int) -> tuple[Flags, Flags]:
        found = found if self._counts.all() else found.take(self._counts[found.items])
        before, now = _tags_of(found.marks), self._tags[found.items]
        return _compare_labels(found.owners, before, now, owners, self._needed_bits)


class Stretches:
    """Hashes of `length` items in a row. Only those that occur once identify rows.

    How often they repeat here says how often unrelated data of this sort would match one.
    """

    def __init__(
        self, kind: str, items: NDArray[Any], length: int, tags: Any = None, floor: float = 0
    ) -> None:
        hashes = hash_keys(kind, _joined(items, length))
        ordered = np.sort(to_marks(hashes, 0 if tags is None else tags[: len(hashes)]))
        differs = np.diff(ordered >> np.uint64(6), prepend=~np.uint64(0), append=~np.uint64(0)) != 0
        self.kind, self.marks = kind, ordered[differs[1:] & differs[:-1]]
        count = len(ordered) + 2
        # A few repeats may be missing by luck, unless even three items in a row seldom repeat.
        threes = np.unique(_joined(scramble(items[:4096]), 3), return_counts=True)[1]
        alike = (threes @ threes + 1) / (threes.sum() ** 2 + 1)
        unseen = min(2 / count, count * alike ** (length / 3 - 1))
        self.repeats = (len(ordered) - len(self.marks)) / count + unseen
        self._chance = floor + 1.5 * self.repeats  # with room for the error of that estimate
        self._extension = min(0.9, max(0.01, (self._chance / count) ** (1 / length)))

    def are_many(self, found: Matches, stored: NDArray[Any]) -> Flags:
        """For each owner, whether more were `found` than chance explains, given those `stored`."""
        counts = np.bincount(found.owners, minlength=len(stored))
        return _beyond_chance(counts, self._chance * stored, self._extension)


@dataclass(repr=False)
class Identity:
    """All by which new data is compared with earlier data. `kept` says how many stretches to store.

    `wholes` are forms in which exactly the same labels are recognised. `given` are the rows' keys,
    or the groups' if the rows' are made from those.
    """

    stretches: list[Stretches]
    kept: dict[str, int]
    wholes: list[bytes] = field(default_factory=list)
    rows: Keys | None = None
    groups: Keys | None = None
    group_of_row: Any = None
    given: Keys | None = None

    def to_marks(self, parts: Integers) -> dict[str, Hashes]:
        """What to store, by kind, given each row's part."""
        by_kind = {each.kind: each.marks[: self.kept.get(each.kind, 0)] for each in self.stretches}
        if self.rows:
            by_kind["row"] = self.rows.to_marks(parts)
        if self.groups:
            of_group = np.empty(len(self.groups.order), np.uint8)
            of_group[self.group_of_row] = parts
            by_kind["group"] = self.groups.to_marks(of_group)
        return by_kind


def of_holdout(
    values: NDArray[Any], keys: ids.Keys | None, names: Names | None, groups: Groups | None
) -> Identity:
    """Without `keys`, a row is known by its group and its place in it, or else by its position."""
    symbols, named = label_leaks.symbols(values), keys is not None
    if keys is None:
        keys = groups.keys[groups.codes] if groups else np.arange(len(values))
    tags: Integers = scramble(keys).astype(np.uint8)
    if groups:
        tags = tags & _OF_ROW | scramble(groups.keys).astype(np.uint8)[groups.codes] & _OF_GROUP
    if names is None:
        names = groups.names if groups else keys
    starts, gaps = _runs(symbols)
    stretches = []
    if values.dtype.itemsize == 8:  # targets, or the hashes of texts
        stretches.append(Stretches("value", _bits(values), 1, tags, floor=0.01))
    elif values.max() > 1:  # with many classes, a few runs would already span many rows
        stretches += [Stretches(f"{n} labels", scramble(values), n, tags) for n in (_SHORT, _LONG)]
    stretches += [Stretches(f"{n} runs", scramble(gaps), n, tags[starts]) for n in (_SHORT, _LONG)]
    # Short stretches best survive dropped rows, so keep most of the shortest that seldom repeat.
    # A few of the longest are kept too, since those seldom repeat in any file.
    best = next((each for each in stretches if each.repeats < _FEW_REPEATS), stretches[-1])
    kept = {stretches[-1].kind: min(_GLANCE, len(values) // 16)}
    kept[best.kind] = min(_MOST_STRETCHES, len(values) * 3 // 8)
    rows = Keys("row", ids.numbered_apart(keys), names, symbols, groups.codes if groups else None)
    identity = Identity(stretches, kept, list(_wholes(values, rows.order)), rows, given=rows)
    if groups and (named or len(groups) < len(values)):
        commonest = label_leaks.commonest_in_group(symbols, groups.codes)
        known_as = np.arange(len(groups)) if groups.are_periods else groups.names
        identity.groups = Keys("group", groups.keys, known_as, commonest)
        identity.group_of_row, identity.given = groups.codes, rows if named else identity.groups
    return identity


def of_table(columns: Mapping[str, Column], whole: bytes) -> Identity:
    """A table has no keys, so its rows are known by what they hold, in any order of columns."""
    rows = np.zeros(len(next(iter(columns.values()))), np.uint64)
    for salt, column in zip(ids.to_keys(list(columns)), columns.values(), strict=True):
        rows += scramble(_cell_keys(column), int(salt.view(np.uint64)))
    measured = np.concatenate([np.empty(0, np.uint32), *_measurements(columns)])
    varied = np.concatenate([np.zeros(_LONG, np.int64), *_tops_of_varied(columns)])
    stretches = [
        Stretches("table row", rows, 1, floor=0.01),
        Stretches("table runs", rows, _SHORT, floor=0.01),
        Stretches("table cell", measured, 1, floor=0.01),
        Stretches("table column", scramble(varied), _LONG, floor=0.01),
    ]
    kept = min(_MOST_STRETCHES, len(rows) * 2 // 3)
    return Identity(stretches, {each.kind: kept for each in stretches}, [whole])


def have_new_keys(before: Hashes, now: Hashes) -> Flags:
    """For pairs of marks of one stretch: whether its first row has a new key and a new group."""
    changed = _tags_of(before ^ now)
    new: Flags = (changed & _OF_ROW > 0) & (changed & _OF_GROUP > 0) & ~is_short(before)
    return new


def _wholes(values: NDArray[Any], by_key: Integers) -> Iterator[bytes]:
    """Forms of all labels that survive renaming classes, or moving rows along with their keys."""
    if values.dtype.itemsize == 8:
        if len(np.unique(values)) > min(64, len(values) / 2):
            yield (np.sort(values) + 0.0).tobytes()
            return
        values = np.unique(values, return_inverse=True)[1]
    for ordered in (values, values[by_key]):
        class_codes = ordered.astype(np.uint16)
        present, first_rows = np.unique(class_codes, return_index=True)
        by_appearance = np.zeros(present[-1] + 1, "<u2")
        by_appearance[present[np.argsort(first_rows)]] = np.arange(len(present))
        yield by_appearance[class_codes].tobytes()


def _runs(symbols: Integers) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows where a class comes back, and for each, how far back it was last seen."""
    by_class = np.argsort(symbols, kind="stable")
    distances = np.zeros(len(symbols), np.intp)
    distances[by_class[1:]] = np.diff(by_class) * (np.diff(symbols[by_class]) == 0)
    starts = np.flatnonzero(distances > 1)
    return starts, distances[starts]


def _joined(hashes: Hashes, length: int) -> Hashes:
    """A hash of each `length` hashes in a row, which is 1, or 3 times a power of 2."""
    if length == 1:
        return hashes
    joined = scramble(scramble(hashes[:-2]) + hashes[1:-1]) + hashes[2:]
    span = 3
    while span < length:
        joined = scramble(joined[:-span], span) + joined[span:]
        span *= 2
    return joined


def _bits(numbers: NDArray[Any]) -> NDArray[Any]:
    """Floats as float32, which a copy of the data may have been through."""
    if numbers.dtype.kind != "f":
        return numbers
    with np.errstate(over="ignore"):
        narrow = numbers.astype(np.float32) + np.float32(0)
    narrow[np.isnan(narrow)] = np.nan
    return narrow.view(np.uint32)


def _cell_keys(column: Column, rows: int | None = None) -> NDArray[Any]:
    """Of all the cells, or of the first `rows`."""
    if not isinstance(column, Categorical):
        return _bits(column[:rows])
    return ids.to_keys([*map(str, column.categories), ""]).take(column.codes[:rows])


def _measurements(columns: Mapping[str, Column]) -> Iterator[NDArray[np.uint32]]:
    """Leaves out whole numbers and sorted columns: unrelated tables share ids and dates."""
    for column in columns.values():
        if not isinstance(column, Categorical):
            fractions = column[np.isfinite(column) & (column != np.round(column))]
            if (fractions[1:] < fractions[:-1]).any():
                yield _bits(fractions)


def _tops_of_varied(columns: Mapping[str, Column]) -> Iterator[NDArray[np.int64]]:
    """The first cells of each column that is neither sorted nor mostly one value.

    They find a table again after columns were added or dropped, even if it has no measurements.
    """
    for column in columns.values():
        top = (column.codes if isinstance(column, Categorical) else column)[:_TOP_CELLS]
        cells = _cell_keys(column, _TOP_CELLS).astype(np.int64)
        steps = np.diff(top.astype(np.float64))
        is_varied = np.unique_counts(cells).counts.max() < _COMMONEST_SHARE * len(cells)
        if is_varied and (steps > 0).any() and (steps < 0).any():
            yield cells


def _compare_labels(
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
    shared = _entropy(old) + _entropy(new) - _entropy(tables.reshape(count, size * size))
    freedom = ((old > 0).sum(1) - 1) * ((new > 0).sum(1) - 1)
    by_chance, usual = (
        (np.sqrt(freedom) + math.sqrt(bits)) ** 2 for bits in (_EVIDENCE_BITS, _DOUBT_BITS)
    )
    agree = shared > np.maximum(by_chance, _LEAST_SHARE_EXPLAINED * _entropy(new))
    agree |= won >= needed_bits
    varied = np.minimum(_entropy(old), _entropy(new)) > by_chance
    return agree, varied & (won < -_EVIDENCE_BITS) & (shared < usual)


def _entropy(counts: Integers) -> Floats:
    """The entropy of each row of counts, times its total."""
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(1, keepdims=True), 1)
    bits: Floats = -(counts * np.log2(shares)).sum(1)
    return bits


def _beyond_chance(found: Integers, expected: Floats, extension: float) -> Flags:
    """Whether so many stretches would hardly match by chance, by Chernoff's bound.

    Stretches overlap, so chance matches come in clumps. `extension` is the chance that a clump
    goes on by one more.
    """
    bases = np.geomspace(1.01, min(0.99 / extension, 50), 20)[:, None]
    per_clump = (1 - extension) * bases / (1 - extension * bases) - 1
    nats = found * np.log(bases) - expected * (1 - extension) * per_clump
    beyond: Flags = nats.max(0) > _EVIDENCE_BITS * math.log(2)
    return beyond
