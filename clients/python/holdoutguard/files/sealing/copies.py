"""Whether rows with equal features are copies of one case, or cases that chance made equal.

Copies must stay on one side, or a training row gives its copy away. Chance repeats must not, or
the holdout would have only combinations that no model has seen. Labels play no part in this.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.sealing.keys import any_repeat, cell_keys, first_rows, most_varied
from holdoutguard.files.sealing.recipe import Question
from holdoutguard.files.table_file import TableFile
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.ids import Keys
from holdoutguard_core.wording import counted

# Of the rows that equal another, the share that chance must account for.
_SURELY_CHANCE = 0.75
_SURELY_NOT_CHANCE = 0.15
_FEW = 0.02  # of all rows: so few equal rows change no score by much, whichever they are
_LARGEST_SET = 0.05  # of all rows
_MANY_COPIES = 50
_FEW_LEVELS = 50
_NEAR_STEPS = 8
_SURE_STEPS = 20  # so many equal smallest gaps show that numbers were rounded


def find_originals(
    table: TableFile, features: Sequence[str], duplicates: bool | None, groups: Keys | None = None
) -> tuple[NDArray[np.intp], bool | None]:
    """For each row, the first row that it copies, or itself; and whether equal rows are copies.

    `duplicates` is the user's word on that. It stays None if no rows are equal.
    """
    rows = np.arange(len(table))
    firsts = _first_equal_rows(table, features) if features and duplicates is not False else rows
    if duplicates is None and (firsts != rows).any():
        # Equal rows within a group are together already, and say nothing about the others.
        apart = (
            rows
            if groups is None
            else np.unique(first_rows(scramble(groups).view(np.int64) + firsts))
        )
        if any_repeat(firsts[apart]):
            duplicates = _are_copies(table.take(apart), features, firsts[apart])
    return firsts if duplicates else rows, duplicates


def joined(groups: Keys, originals: NDArray[np.intp]) -> Keys:
    """For each row, the group of the first row that it is tied to through groups and copies."""
    if np.array_equal(groups, groups[originals]):
        return groups
    firsts = first_rows(groups)
    while not np.array_equal(firsts, firsts[originals]):
        lowest = np.arange(len(firsts))
        np.minimum.at(lowest, firsts, firsts[originals])
        np.minimum.at(lowest, firsts[originals], firsts)
        while not np.array_equal(lowest, lowest[lowest]):
            lowest = lowest[lowest]
        firsts = lowest[firsts]
    return groups[firsts]


def remarks(originals: NDArray[np.intp]) -> list[str]:
    """What to tell the user about the copies, if there are any."""
    copies = int(np.count_nonzero(originals != np.arange(len(originals))))
    remark = (
        f"Found {counted(copies, 'repeat')} of another row. Equal rows are kept together, as "
        "copies of one record. If they are separate, pass --ignore-duplicates."
    )
    return [remark] if copies else []


def _first_equal_rows(table: TableFile, features: Sequence[str]) -> NDArray[np.intp]:
    """Reads each column only for the rows that the columns before it could not tell apart."""
    firsts = np.arange(len(table))
    rows, so_far = firsts.copy(), np.zeros(len(table), np.int64)
    for name in most_varied(table, features):
        cells = cell_keys(table.only([name]).take(rows), name, for_copies=True)
        so_far = scramble(so_far + cells).view(np.int64)
        shared = pl.Series(so_far).is_duplicated().to_numpy()
        rows, so_far = rows[shared], so_far[shared]
        if not len(rows):
            return firsts
    firsts[rows] = rows[first_rows(so_far)]
    return firsts


def _are_copies(table: TableFile, features: Sequence[str], keys: Keys) -> bool:
    """`keys` are equal where `features` are. Raises a Question if the file cannot tell."""
    sizes = np.bincount(first_rows(keys))
    distinct = np.flatnonzero(sizes)
    sizes = sizes[distinct]
    equal = int(sizes[sizes > 1].sum())
    expected = _equal_by_chance(table.only(features).take(distinct), sizes)
    if expected >= _SURELY_CHANCE * equal or equal <= expected + 3 * math.sqrt(2 * expected):
        _require_written_once(table, sizes)
        return False
    crowded = sizes.max() > max(_MANY_COPIES, _LARGEST_SET * len(keys))
    if equal <= _FEW * len(keys) or (expected <= _SURELY_NOT_CHANCE * equal and not crowded):
        return True
    raise Question(
        f"{equal:,} rows of {table.path} have the same features as another, and chance would "
        f"explain about {expected:,.0f}. Pass --group-duplicates if they are copies of one record, "
        "or --ignore-duplicates if they are separate records.",
        duplicates=True,
    )


def _require_written_once(table: TableFile, sizes: NDArray[Any]) -> None:
    """Chance hides copies of common rows, but does not give all counts a common factor."""
    times = int(np.gcd.reduce(sizes))
    if times > 1 and len(sizes) > _FEW_LEVELS and np.ptp(sizes):
        raise Question(
            f"{table.path} seems to hold each row {times} times. Remove the copies, or pass "
            "--ignore-duplicates if they are separate records.",
            duplicates=False,
        )


def _equal_by_chance(distinct: TableFile, sizes: NDArray[Any]) -> float:
    """How many rows would equal another if all were separate cases. Row i occurs `sizes[i]` times.

    Column by column, it thins out the rows that could match, by how common the cell is. It never
    goes below the number of other rows that do match so far, since columns depend on each other.
    """
    rows = int(sizes.sum())
    could_match = np.full(len(sizes), rows - 1.0)
    so_far, kinds = np.zeros(len(sizes), np.int64), 1
    for name in reversed(most_varied(distinct, distinct.names)):
        keys = cell_keys(distinct, name, for_copies=True)
        so_far = scramble(so_far + keys).view(np.int64)
        matching, kinds_now = _totals(so_far, sizes)
        if kinds_now == kinds:  # the columns before it tell this one
            continue
        alike, levels = _totals(keys, sizes)
        if _is_discrete(distinct, name, levels):
            share = (alike - 1) / (rows - 1)
        else:  # copies alone would make a measurement look common, so only other rows count
            is_shared = levels < len(sizes)
            others = alike - sizes if is_shared else _rows_per_step(distinct, name, sizes)
            share = others / (rows - sizes)
        could_match = np.maximum(could_match * share, matching - sizes)
        if (kinds := kinds_now) == len(sizes):
            break
    return float(sizes @ -np.expm1(-could_match))


def _totals(keys: Keys, sizes: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """For each key, the sum of the sizes that share it; and the number of distinct keys."""
    firsts = first_rows(keys)
    totals = np.bincount(firsts, sizes)
    return totals[firsts], int(np.count_nonzero(totals))


def _is_discrete(table: TableFile, name: str, levels: int) -> bool:
    """Whether its values are a few words or whole numbers, or lie side by side on a grid."""
    if not table.is_plain(name):
        return False
    values = table.parsed(name).drop_nans().drop_nulls().unique().sort().to_numpy()
    if levels <= _FEW_LEVELS and (values == np.round(values)).all():
        return True
    gaps = np.diff(values)
    return len(gaps) >= 4 and bool(np.median(gaps) < 1.5 * gaps.min())


def _rows_per_step(table: TableFile, name: str, sizes: NDArray[Any]) -> NDArray[np.float64]:
    """How many rows each value near a row's own has, if the column is rounded to a step.

    About as many would share its own value by chance. It is 0 for unrounded numbers.
    """
    values = table.parsed(name).to_numpy() if table.is_plain(name) else np.empty(0)
    known, found = np.flatnonzero(np.isfinite(values)), np.zeros(len(sizes))
    levels, level_of = np.unique(values[known], return_inverse=True)
    gaps = np.sort(np.diff(levels))
    if len(gaps) > _SURE_STEPS and gaps[_SURE_STEPS] < 1.01 * gaps[0]:
        counts, reach = np.bincount(level_of, sizes[known]), (_NEAR_STEPS + 0.5) * gaps[0]
        ends = levels.searchsorted([levels - reach, levels + reach])
        below, above = np.append(0, counts.cumsum())[ends]
        found[known] = ((above - below - counts) / (2 * _NEAR_STEPS))[level_of]
    return found
