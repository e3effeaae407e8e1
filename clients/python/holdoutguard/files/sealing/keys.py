"""64-bit keys that know a row again in another copy of the file, whatever its label.

They decide which rows `split` holds out. To change them would put training rows in a holdout.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.table_file import GAP_MARKS, TableFile
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.ids import Keys, to_keys

_IGNORED_BITS = 24  # leaves eight digits, since pandas changes the last ones of a file it saves
_IGNORED_IN_COPIES = 8  # with only eight digits, a million measurements would not all differ
_NUMBER_SALT = 0x9E3779B97F4A7C15


def id_keys(table: TableFile, name: str) -> Keys:
    """A whole number is its own key, even in a column that has since gained an id in words."""
    ids = table.ids_to_seal(name)
    if not isinstance(ids, list):
        return ids
    cells = table.text(name)
    whole = cells.cast(pl.Int64, strict=False)
    plain = (whole.cast(pl.String) == cells).fill_null(False).to_numpy()
    return np.where(plain, whole.fill_null(0).to_numpy(), to_keys(ids))


def cell_keys(table: TableFile, name: str, ignored: int = _IGNORED_BITS) -> Keys:
    """Equal for equal cells, such as 2 and 2.0, and 0 for a gap."""
    cells = table.frame[name]
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return _text_keys(pl.Series([repr(cell) for cell in cells.to_list()]))
    values = table.parsed(name)
    numbers = values.to_numpy() + 0.0  # which turns -0.0 into 0.0
    bits = numbers.view(np.int64)
    rounded = (bits + (1 << ignored - 1)) >> ignored << ignored
    keys = scramble(np.where(numbers == np.round(numbers), bits, rounded), _NUMBER_SALT)
    others = np.flatnonzero(np.isnan(numbers))
    if len(others):
        keys[others] = _text_keys(table.text(name).gather(others)).view(np.uint64)
    return keys.view(np.int64)


def _text_keys(cells: pl.Series) -> Keys:
    distinct = cells.drop_nulls().unique()
    distinct = distinct.filter(~distinct.is_in(GAP_MARKS))
    if distinct.is_empty():
        return np.zeros(len(cells), np.int64)
    hashes = pl.Series(to_keys(distinct.to_list()))
    return cells.replace_strict(distinct, hashes, default=0, return_dtype=pl.Int64).to_numpy()


def content_keys(table: TableFile, names: Iterable[str], ignored: int = _IGNORED_BITS) -> Keys:
    """A key for each row's cells in these columns. The keys of two sets of columns add up."""
    total = np.zeros(len(table), np.uint64)
    for name in names:
        keys, salt = (
            cell_keys(table, name, ignored),
            int(to_keys([name.casefold()]).view(np.uint64)[0]),
        )
        total += scramble(keys, salt) * (keys != 0)
    return total.view(np.int64)


def copy_keys(table: TableFile, names: Iterable[str], content: Keys) -> Keys:
    """`content_keys` made finer, so that only equal rows share one."""
    if not any_repeat(content):
        return content
    firsts, keys = first_rows(content), content.copy()
    rows = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
    keys[rows] = content_keys(table.take(rows), names, _IGNORED_IN_COPIES)
    return keys


def first_rows(keys: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, the first row with the same key."""
    rows = pl.DataFrame({"key": keys}).with_row_index()
    return rows.select(pl.first("index").over("key")).to_series().to_numpy().astype(np.intp)


def numbered_apart(keys: Keys) -> Keys:
    """Each repeat gets a key of its own, by how many came before it. The first keeps its key."""
    firsts, keys = first_rows(keys), keys.copy()
    repeats = np.flatnonzero(firsts != np.arange(len(keys)))
    repeats = repeats[np.argsort(firsts[repeats], kind="stable")]
    before = 1 + np.arange(len(repeats)) - firsts[repeats].searchsorted(firsts[repeats])
    keys[repeats] += scramble(before).view(np.int64)
    return keys


def any_repeat(keys: Keys) -> bool:
    ordered = np.sort(keys)
    return bool((ordered[1:] == ordered[:-1]).any())
