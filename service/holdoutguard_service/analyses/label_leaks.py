"""Whether labels can be read from something that is not sealed: their order, or their weights."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.description import entropy_bits
from holdoutguard_core.inputs.arrays import Floats

_BINS = 4
_EVIDENCE_BITS = 10  # chance gives away this much at most once in 1,024 times, and mostly far less
_ORDER_SHARE = 0.05
_WEIGHT_SHARE = 0.5
_FEW_LEVELS = 64


def symbols(values: NDArray[Any], bins: int = _BINS) -> NDArray[Any]:
    """Class codes as they are; numbers by their quantile."""
    if values.dtype.kind != "f":
        return values.astype(np.int16)
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins))
    # A value on an edge gets a bin of its own, so that a common value stays apart.
    below = edges.searchsorted(values, "left").astype(np.int8)
    return below + edges.searchsorted(values, "right").astype(np.int8)


def order_gives_away(labels: NDArray[Any]) -> bool:
    """Whether each of these symbols helps to guess the next, as in sorted or alternating rows."""
    return _share_saved(labels, np.concatenate((labels[:1], labels[:-1]))) > _ORDER_SHARE


def weights_give_away(labels: NDArray[Any], weights: Floats) -> bool:
    """Whether the weights say most of what there is to know, as class weights do."""
    levels = np.unique(weights)
    few = len(levels) <= _FEW_LEVELS
    contexts = levels.searchsorted(weights) if few else symbols(weights, 2 * _BINS)
    return _share_saved(labels, contexts) > _WEIGHT_SHARE


def _share_saved(labels: NDArray[Any], contexts: NDArray[Any]) -> float:
    """The share of the labels' bits that a code saves by learning from `contexts`."""
    totals = np.bincount(labels)
    size, alphabet = len(totals), np.count_nonzero(totals)
    pairs = np.bincount(contexts.astype(np.int64) * size + labels)
    plain = entropy_bits(totals) * len(labels)
    informed = _log_gammas(np.bincount(contexts), alphabet / 2) - _log_gammas(pairs, 0.5)
    saved = plain - informed / math.log(2)
    return saved / plain if saved > _EVIDENCE_BITS else 0.0


def _log_gammas(counts: NDArray[Any], prior: float) -> float:
    """A Krichevsky-Trofimov code's length is a difference of two such sums."""
    return sum(
        math.lgamma(count + prior) - math.lgamma(prior) for count in counts[counts > 0].tolist()
    )


def canonical_forms(values: NDArray[Any], by_id: NDArray[np.intp] | None) -> Iterator[bytes]:
    """Forms in which the same labels are recognised after renaming classes or moving rows."""
    if values.dtype.kind == "f":
        distinctive = len(np.unique(values)) > min(_FEW_LEVELS, len(values) / 2)
        if distinctive:
            yield (np.sort(values) + 0.0).tobytes()
            return
        values = np.unique(values, return_inverse=True)[1]
    for ordered in (values,) if by_id is None else (values, values[by_id]):
        class_codes = ordered.astype(np.uint16)
        present, first_rows = np.unique(class_codes, return_index=True)
        by_appearance = np.zeros(present[-1] + 1, "<u2")
        by_appearance[present[np.argsort(first_rows)]] = np.arange(len(present))
        yield by_appearance[class_codes].tobytes()
