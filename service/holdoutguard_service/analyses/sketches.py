"""Small samples of sealed rows, and the tests that find them again among new rows.

A sample takes the items with the lowest hashes, and so is the same after any reordering. Each test
gives its evidence in bits: unrelated data reach b bits with a chance of about 2^-b at most.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.label_leaks import Symbols

Lots = NDArray[np.uint16]
"""The number by which each item's unit was dealt to the search rows or the vault."""
Indices = NDArray[np.integer[Any]]
Sample = NDArray[np.int64]
"""Each item is its key's hash in the high 32 bits, then its label's symbol, then its lot."""

_SAMPLES_AT_ONCE = 64
_EVIDENCE_BITS = 30
_LABELLED_SAMPLE = 256
_VALUES_SAMPLE = 128
_PAIRS_AGREEING = 0.8


class Trait(ABC):
    """One way to recognise rows: the items of new data whose key occurs once, by its hash."""

    def __init__(self, keys: NDArray[Any], lots: Lots | None) -> None:
        packed = scramble(keys, 1)
        halves = packed.view("<u4").reshape(-1, 2)
        halves[:, 0] = np.arange(len(keys), dtype=np.uint32)
        packed.sort()  # several times as fast as an argsort
        single = np.ones(len(keys) + 1, bool)
        single[1:-1] = halves[1:, 1] != halves[:-1, 1]
        single = single[1:] & single[:-1]
        self._hashes, self._items = halves[:, 1][single], halves[:, 0][single]
        self._lots = np.zeros(len(keys), np.uint16) if lots is None else lots

    @abstractmethod
    def sample(self) -> Sample:
        """What to keep, so that later data can be compared with these."""

    @abstractmethod
    def _evidence(self, found: Sample, items: Indices, owners: Indices, sizes: Indices) -> Floats:
        """For each earlier sample. `found` is what they share with `items`, sample by sample."""

    def compare(self, samples: Sequence[Sample]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each earlier sample: is it of these rows, and were they all dealt as they are now?"""
        same, alike = np.zeros((2, len(samples)), bool)
        # Blocks stay in the processor's cache, however many holdouts there are.
        for start in range(0, len(samples) if len(self._hashes) else 0, _SAMPLES_AT_ONCE):
            block = slice(start, start + _SAMPLES_AT_ONCE)
            same[block], alike[block] = self._compare_block(samples[block])
        return same, alike

    def _compare_block(self, samples: Sequence[Sample]) -> tuple[Any, Any]:
        sizes = np.array([len(sample) for sample in samples])
        joined = np.concatenate(samples)
        hashes = (joined >> 32).astype(np.uint32)
        places = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        hit = self._hashes[places] == hashes
        found, items = joined[hit], self._items[places[hit]]
        owners = np.repeat(np.arange(len(samples)), sizes)[hit]
        moved = owners[found.astype(np.uint16) != self._lots[items]]
        evidence = self._evidence(found, items, owners, sizes)
        return evidence >= _EVIDENCE_BITS, np.bincount(moved, minlength=len(samples)) == 0

    def _sample_at(self, places: Indices) -> Sample:
        sample: Sample = self._hashes[places].astype(np.int64) << 32
        sample |= self._lots[self._items[places]]
        return sample


class LabelledKeys(Trait):
    """Ids, groups or positions. Unrelated data share those, so their labels must agree too."""

    def __init__(self, keys: NDArray[Any], symbols: Symbols, lots: Lots) -> None:
        super().__init__(keys, lots)
        self._symbols, self._alphabet = symbols, int(symbols.max()) + 1

    def sample(self) -> Sample:
        """As many of each class, since a rare one tells most."""
        symbols = self._symbols[self._items]
        counts = np.bincount(symbols)
        each = max(4, _LABELLED_SAMPLE // max(1, int(np.count_nonzero(counts))))
        by_class = np.argsort(symbols, kind="stable")
        classes = np.split(by_class, np.cumsum(counts)[:-1])
        places = np.concatenate([rows[:each] for rows in classes])[:_LABELLED_SAMPLE]
        sample: Sample = self._sample_at(places) | symbols[places].astype(np.int64) << 16
        return sample

    def _evidence(self, found: Sample, items: Indices, owners: Indices, sizes: Indices) -> Floats:
        """Bets that rows which shared a class then share one now, whatever it is called."""
        before, now = (found >> 16).astype(np.uint16), self._symbols[items]
        cells = owners * self._alphabet + now
        odds = np.bincount(owners)[owners[1:]] / np.bincount(cells)[cells[1:]]
        paired = (owners[1:] == owners[:-1]) & (before[1:] == before[:-1])
        gains = 1 - _PAIRS_AGREEING + _PAIRS_AGREEING * (now[1:] == now[:-1]) * odds
        bits = paired * np.log2(gains, dtype=np.float32)
        return np.bincount(owners[1:], bits, len(sizes)).astype(float)


class RareValues(Trait):
    """Values that occur once. `chance` is how often unrelated data would share one."""

    def __init__(
        self, values: NDArray[Any], lots: Lots | None = None, chance: float | None = None
    ) -> None:
        super().__init__(values, lots)
        # Values that repeat here would turn up elsewhere too, as rounded prices do. But under any
        # distribution, the chance that a given value occurs just once is at most about 1/e.
        repeated = (len(values) - len(self._hashes) + 3) / (len(values) + 3)
        self._chance = chance or min(1 / math.e, 0.01 + 4 * repeated)

    def sample(self) -> Sample:
        return self._sample_at(np.arange(min(_VALUES_SAMPLE, len(self._hashes))))

    def _evidence(self, found: Sample, items: Indices, owners: Indices, sizes: Indices) -> Floats:
        """Chernoff's bound on finding so many."""
        chance = self._chance
        share = np.bincount(owners, minlength=len(sizes)) / np.maximum(sizes, 1)
        share = share.clip(chance, 1 - 1e-9)
        each = share * np.log2(share / chance) + (1 - share) * np.log2((1 - share) / (1 - chance))
        evidence: Floats = sizes * each
        return evidence
