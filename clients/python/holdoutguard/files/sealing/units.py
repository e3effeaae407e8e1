"""Which rows of a file belong together, as a key for each row that ignores its label."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from holdoutguard.files.sealing import id_columns
from holdoutguard.files.sealing.copies import are_copies
from holdoutguard.files.sealing.keys import (
    any_repeat,
    content_keys,
    copy_keys,
    first_rows,
    id_keys,
    numbered_apart,
)
from holdoutguard.files.sealing.labelled import LabelledFile
from holdoutguard_core.inputs.ids import Keys


@dataclass(frozen=True)
class Units:
    """Rows with one key are one unit. `copies` counts the rows that repeat an earlier one."""

    keys: Keys
    copies: int


def find_units(data: LabelledFile, *, independent: bool, duplicates: bool | None) -> Units:
    """`duplicates` says if equal rows are copies. Raises InvalidRequest where the user must say."""
    table, roles = data.table, data.roles
    features = [name for name in data.others if name not in (*data.row_ids, *data.withheld)]
    content = content_keys(table, features)
    groups = id_keys(table, roles.group) if roles.group else None
    originals = np.arange(len(table))
    if (
        features
        and duplicates is not False
        and any_repeat(equal := copy_keys(table, features, content))
    ):
        # Equal rows within a group are together already, and say nothing about the others.
        rows = originals if groups is None else np.unique(first_rows(equal ^ groups))
        if duplicates or are_copies(table.take(rows), features, equal[rows]):
            originals = first_rows(equal)
    distinct = np.flatnonzero(originals == np.arange(len(table)))
    copies = len(table) - len(distinct)
    if groups is not None:
        return Units(groups[_joined(first_rows(groups), originals)], copies)
    once = table.take(distinct)
    if not independent:
        id_columns.require_no_repeated_id(once, features, data.symbols[distinct])
    # An id that only copies share still names its row.
    row_ids = data.row_ids or (id_columns.row_id_columns(once, features) if copies else [])
    lasting = (name for name in row_ids if not id_columns.is_counter(once, name))
    if id_column := roles.id or next(lasting, None):
        return Units(id_keys(table, id_column)[originals], copies)
    # With the withheld columns too, so that withholding one moves no row to the other side.
    content = content + content_keys(table, set(data.others) - {*features, *data.row_ids})
    return Units((numbered_apart(content) if any_repeat(content) else content)[originals], copies)


def _joined(leaders: NDArray[np.intp], originals: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each row, the first row that it is tied to through groups and copies."""
    firsts = leaders
    while not np.array_equal(firsts, firsts[originals]):
        lowest = np.arange(len(firsts))
        np.minimum.at(lowest, firsts, firsts[originals])
        np.minimum.at(lowest, firsts[originals], firsts)
        while not np.array_equal(lowest, lowest[lowest]):
            lowest = lowest[lowest]
        firsts = lowest[firsts]
    return firsts
