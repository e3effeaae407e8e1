"""Whether labels can be read from something that is not sealed: order, ids, groups or weights."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.label_facts import entropy_bits

Symbols = NDArray[np.integer[Any]]
Names = NDArray[Any] | list[str]
"""Ids or the like: an array of numbers, or a list of strings."""

_BINS = 4
_HASH_BINS = 16
_EVIDENCE_BITS = 10  # chance gives away this much at most once in 1,024 times, and mostly far less
_ORDER_SHARE = 0.05
_MOST = 0.5
_FEW_LEVELS = 64
_PERIODS = (2, 3, 4, 5, 6, 7, 8, 10, 12)
_SAMPLE_ROWS = 100_000
_PLACES_IN_GROUP = 8
_LAST_DIGITS = re.compile(r"([0-9]{1,18})[^0-9]{0,16}$")


def symbols(values: NDArray[Any], bins: int = _BINS) -> Symbols:
    """Labels as a few small integers: classes by code, numbers by quantile, texts by hash."""
    if values.dtype.kind != "f":
        hashed = values.min() < 0 or values.max() > np.iinfo(np.int16).max
        return (values % _HASH_BINS if hashed else values).astype(np.int16)
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins))
    # A value on an edge gets a bin of its own, so that a common value stays apart.
    below = edges.searchsorted(values, "left").astype(np.int8)
    return below + edges.searchsorted(values, "right").astype(np.int8)


def commonest_in_group(labels: Symbols, groups: NDArray[Any]) -> Symbols:
    """Each group's most common symbol. `groups` number the rows' groups from 0, with no gaps."""
    size = int(labels.max()) + 1
    pairs, counts = np.unique(groups.astype(np.int64) * size + labels, return_counts=True)
    best = np.zeros(int(groups.max()) + 1, np.int64)
    np.maximum.at(best, pairs // size, counts * size + pairs % size)
    return (best % size).astype(labels.dtype)


def order_gives_away(labels: Symbols) -> bool:
    """Whether each of these symbols helps to guess the next, as in sorted or alternating rows."""
    return _share_saved(labels, np.concatenate((labels[:1], labels[:-1]))) > _ORDER_SHARE


def names_give_away(labels: Symbols, names: Names) -> bool:
    """Whether these ids, one for each symbol, tell it by their order or their last digits.

    That finds ids that were given out to sorted or alternating rows, also in a shuffled sample.
    """
    if len(labels) > _SAMPLE_ROWS:
        rows = np.random.default_rng(0).choice(len(labels), _SAMPLE_ROWS, replace=False)
        names = [names[row] for row in rows.tolist()] if isinstance(names, list) else names[rows]
        labels = labels[rows]
    if isinstance(names, list):
        order = np.array(sorted(range(len(names)), key=names.__getitem__))
        found = (_LAST_DIGITS.search(name[-40:]) for name in names)
        numbers = np.array([int(digits[1]) if digits else 0 for digits in found])
    else:
        order, numbers = np.argsort(names, kind="stable"), names
    periods = {*_PERIODS, np.count_nonzero(np.bincount(labels))}
    return order_gives_away(labels[order]) or any(
        _share_saved(labels, numbers % period) > _ORDER_SHARE for period in periods
    )


def place_in_group_gives_away(labels: Symbols, groups: NDArray[Any]) -> bool:
    """Whether a row's place tells most of its label, as when each case precedes its control."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    places = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # Groups of one label would otherwise count many times over.
    mixed = np.bincount(groups, labels != commonest_in_group(labels, groups)[groups]) > 0
    rows = np.repeat(mixed, sizes)
    if 2 * np.count_nonzero(rows) < len(rows):
        return False
    places = np.minimum(places[rows], _PLACES_IN_GROUP)
    return _share_saved(labels[order][rows], places) > _MOST


def weights_give_away(labels: Symbols, weights: Floats) -> bool:
    """Whether the weights say most of what there is to know, as class weights do."""
    levels = np.unique(weights)
    few = len(levels) <= _FEW_LEVELS
    contexts = levels.searchsorted(weights) if few else symbols(weights, 2 * _BINS)
    return _share_saved(labels, contexts) > _MOST


def _share_saved(labels: Symbols, contexts: NDArray[Any]) -> float:
    """The share of the labels' bits that a code saves by learning from `contexts`."""
    totals, contexts = np.bincount(labels), contexts.astype(np.int64)
    size, alphabet = len(totals), np.count_nonzero(totals)
    pairs = np.bincount(contexts * size + labels)
    plain = entropy_bits(totals) * len(labels)
    informed = _log_gammas(np.bincount(contexts), alphabet / 2) - _log_gammas(pairs, 0.5)
    saved = plain - informed / math.log(2)
    return saved / plain if saved > _EVIDENCE_BITS else 0.0


def _log_gammas(counts: NDArray[Any], prior: float) -> float:
    """A Krichevsky-Trofimov code's length is a difference of two such sums."""
    return sum(
        math.lgamma(count + prior) - math.lgamma(prior) for count in counts[counts > 0].tolist()
    )
