"""The traits by which rows are recognised when they are sealed again.

No one trait survives every edit. Ids survive shuffling, positions survive corrected labels, runs
of labels survive dropped rows, and values survive all three if few of them repeat.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import label_leaks
from holdoutguard_core.hashing import Hashes, scramble
from holdoutguard_core.inputs import ids
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.groups import Groups
from holdoutguard_core.label_leaks import Symbols
from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses.sketches import (
    LabelledKeys,
    Lots,
    RareValues,
    Trait,
)

Traits = dict[str, Trait]

# Even coin flips repeat 24 runs by chance only once in 2^38. Where runs are few and long, as with
# a rare class, half as many tell as much.
_WINDOW, _SHORT_WINDOW, _FEW_RUNS = 24, 12, 0.08
_WINDOW_CHANCE = 0.001


def of_holdout(
    values: NDArray[Any], keys: ids.Keys | None, groups: Groups | None, lots: Lots
) -> Traits:
    """None of them depends on what the classes are called."""
    symbols = label_leaks.symbols(values)
    starts, gaps = _runs(symbols)
    traits: Traits = {"position": LabelledKeys(np.arange(len(values)), symbols, lots)}
    for length in (_WINDOW, _SHORT_WINDOW) if len(gaps) < _FEW_RUNS * len(values) else (_WINDOW,):
        windows = _windows(scramble(gaps), length)
        traits[f"{length} runs"] = RareValues(windows, lots[starts[: len(windows)]], _WINDOW_CHANCE)
    if keys is not None:
        traits["id"] = LabelledKeys(keys, symbols, lots)
    if groups is not None:
        group_lots = np.empty(len(groups), lots.dtype)
        group_lots[groups.codes] = lots
        commonest = label_leaks.commonest_in_group(symbols, groups.codes)
        traits["group"] = LabelledKeys(groups.keys, commonest, group_lots)
    if values.dtype.itemsize == 8:  # targets, or the hashes of texts
        traits["value"] = RareValues(_bits(values) if values.dtype.kind == "f" else values, lots)
    return traits


def of_table(columns: Mapping[str, Column]) -> Traits:
    """None of them depends on the order of the columns."""
    rows = np.zeros(len(next(iter(columns.values()))), np.uint64)
    for salt, column in zip(
        ids.to_keys(list(columns)).view(np.uint64), columns.values(), strict=True
    ):
        rows += scramble(_cell_keys(column), int(salt))
    measured = [np.empty(0, np.uint32), *_measurements(columns)]
    return {
        "table row": RareValues(rows),
        "table runs": RareValues(_windows(rows, _SHORT_WINDOW)),
        "table cell": RareValues(np.concatenate(measured)),
    }


def _runs(symbols: Symbols) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows where a class comes back, and for each, how far back it was last seen."""
    by_class = np.argsort(symbols, kind="stable")
    distances = np.zeros(len(symbols), np.intp)
    distances[by_class[1:]] = np.diff(by_class) * (np.diff(symbols[by_class]) == 0)
    starts = np.flatnonzero(distances > 1)
    return starts, distances[starts]


def _windows(hashes: Hashes, length: int) -> Hashes:
    """A hash of each `length` hashes in a row, which is 3 times a power of 2."""
    windows = scramble(scramble(hashes[:-2]) + hashes[1:-1]) + hashes[2:]
    span = 3
    while span < length:
        windows = scramble(windows[:-span], span) + windows[span:]
        span *= 2
    return windows


def _bits(numbers: NDArray[Any]) -> NDArray[np.uint32]:
    """As float32, which a copy of the data may have been through."""
    with np.errstate(over="ignore"):
        narrow = numbers.astype(np.float32) + np.float32(0)
    narrow[np.isnan(narrow)] = np.nan
    return narrow.view(np.uint32)


def _cell_keys(column: Column) -> NDArray[Any]:
    if not isinstance(column, Categorical):
        return _bits(column)
    return ids.to_keys([*map(str, column.categories), ""]).take(column.codes)


def _measurements(columns: Mapping[str, Column]) -> Iterator[NDArray[np.uint32]]:
    """Leaves out whole numbers and sorted columns: unrelated tables share ids and dates."""
    for column in columns.values():
        if not isinstance(column, Categorical):
            fractions = column[np.isfinite(column) & (column != np.round(column))]
            if (fractions[1:] < fractions[:-1]).any():
                yield _bits(fractions)
