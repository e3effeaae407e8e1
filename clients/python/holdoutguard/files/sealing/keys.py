"""64-bit keys that know a row again in another copy of the file, whatever its label.

They decide which rows `split` holds out. To change them would put training rows in a holdout.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from holdoutguard.files.table_file import GAP_MARKS, TableFile
from holdoutguard.inputs.containers import categorical
from holdoutguard_core.hashing import Hashes, scramble
from holdoutguard_core.inputs.ids import Keys

_IGNORED_BITS = 24  # leaves eight digits, since pandas changes the last ones of a file it saves
_IGNORED_IN_COPIES = 8  # with only eight digits, a million measurements would not all differ
_MIDNIGHT = r"[ t]00:00(:00(\.0+)?)?$"
_TOP_ROWS = 5000
_THREADS = min(pl.thread_pool_size(), 4)
_SIDE_SALT = 0x686F6C646F757421
_NUMBER_SALT = 0x9E3779B97F4A7C15


def id_keys(table: TableFile, name: str) -> Keys:
    """A whole number is its own key, even in a column that has since gained an id in words."""
    ids = table.ids_to_seal(name)
    if ids.dtype != pl.String:
        return ids.to_numpy()
    keys, whole = _hashes(ids), ids.cast(pl.Int64, strict=False)
    if not whole.count():
        return keys
    plain = (whole.cast(pl.String) == ids).fill_null(False).to_numpy()
    return np.where(plain, whole.fill_null(0).to_numpy(), keys)


def cell_keys(table: TableFile, name: str, *, for_copies: bool = False) -> Keys:
    """Equal for equal cells, such as 2 and 2.0, and 0 for a gap.

    `for_copies` compares more digits, and ignores letter case and a time of midnight.
    """
    cells = table.cells(name)
    if not table.is_plain(name):
        return _hashes(pl.Series([repr(cell) for cell in cells.to_list()]))
    if cells.dtype == pl.String and len(cells) > _TOP_ROWS > 2 * cells.head(_TOP_ROWS).n_unique():
        words = categorical(cells)  # each is then read only once
        distinct = replace(
            table, frame=pl.Series(name, [*words.categories, None], pl.String).to_frame()
        )
        return _cell_keys(distinct, name, for_copies).take(words.codes)
    return _cell_keys(table, name, for_copies)


def _cell_keys(table: TableFile, name: str, for_copies: bool) -> Keys:
    numbers = table.parsed(name).to_numpy() + 0.0  # which turns -0.0 into 0.0
    bits, ignored = numbers.view(np.int64), _IGNORED_IN_COPIES if for_copies else _IGNORED_BITS
    rounded = (bits + (1 << ignored - 1)) >> ignored << ignored
    keys = scramble(np.where(numbers == np.round(numbers), bits, rounded), _NUMBER_SALT)
    if (others := np.isnan(numbers)).any():
        words = table.text(name).filter(others)
        present = ~words.is_in(GAP_MARKS).fill_null(True)
        if for_copies:
            words = words.str.to_lowercase().str.replace(_MIDNIGHT, "")
        keys[others] = 0
        others[others] = present.to_numpy()
        keys[others] = _hashes(words.filter(present)).view(np.uint64)
    return keys.view(np.int64)


def _hashes(cells: pl.Series) -> Keys:
    """As `to_keys` hashes text, in half the time."""
    hashes = map(xxh3_64_intdigest, cells.cast(pl.Binary).to_list())
    return np.fromiter(hashes, np.uint64, len(cells)).view(np.int64)


def content_keys(table: TableFile, names: Iterable[str]) -> Keys:
    """A key for each row's cells in these columns, in whatever order the columns stand."""

    def salted(name: str) -> Hashes:
        keys, salt = cell_keys(table, name), xxh3_64_intdigest(name.casefold().encode())
        hashes: Hashes = scramble(keys, salt) * (keys != 0)
        return hashes

    total = np.zeros(len(table), np.uint64)
    with ThreadPoolExecutor(_THREADS) as threads:
        for hashes in threads.map(salted, names):
            total += hashes
    return total.view(np.int64)


def most_varied(table: TableFile, names: Iterable[str]) -> list[str]:
    """These columns, starting with those whose first rows have the most distinct values."""
    top = table.head(_TOP_ROWS)
    return sorted(names, key=lambda name: top.cells(name).n_unique())[::-1]


def draws(keys: Keys) -> NDArray[np.float64]:
    """A number from 0 to 1 for each key. Those below the holdout's fraction are held out."""
    return scramble(keys, _SIDE_SALT) / 2.0**64


def first_rows(keys: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, the first row with the same key."""
    rows = pl.DataFrame({"key": keys}).with_row_index()
    return rows.select(pl.first("index").over("key")).to_series().to_numpy().astype(np.intp)


def repeats(keys: Keys) -> NDArray[np.bool_]:
    """For each row, whether an earlier one has its key."""
    if not any_repeat(keys):
        return np.zeros(len(keys), bool)
    return ~pl.Series(keys).is_first_distinct().to_numpy()


def any_repeat(keys: NDArray[Any]) -> bool:
    ordered = np.sort(keys)
    return bool((ordered[1:] == ordered[:-1]).any())
