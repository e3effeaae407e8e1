"""Holds out a file's latest rows, with blocks of time as groups."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.table_file import TableFile
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.ids import Keys

_YEAR_FIRST = r"^\d{4}[-/]\d\d?[-/]\d"


def read_times(table: TableFile, name: str) -> NDArray[Any]:
    """A number for each row, greater for a later one."""
    cells = table.frame[name]
    times = cells.to_physical() if cells.dtype.is_temporal() else table.parsed(name).fill_nan(None)
    if not cells.dtype.is_temporal() and times.count() < len(times) / 2:
        times = _dates(table.text(name)).to_physical()
    problem = (
        "is not a time. Write a number, or the year first, as in 2024-03-01 or 2024-03-01 14:30"
    )
    table.refuse(name, times.is_null(), problem)
    return times.to_numpy()


def _dates(cells: pl.Series) -> pl.Series:
    """Only those with the year first, since 01/02/2024 has two readings."""
    cells = cells.str.replace(r"^(\d{4}-\d\d)$", "${1}-01")
    cells = cells.set(~cells.str.contains(_YEAR_FIRST).fill_null(False), None)
    try:
        return cells.str.to_datetime(time_zone="UTC", strict=False)
    except pl.exceptions.ComputeError:
        return pl.Series([None] * len(cells), dtype=pl.Int64)


def latest(times: NDArray[Any], fraction: float) -> Any:
    """The time from which on the share of rows is nearest to `fraction`, leaving some before."""
    moments, counts = np.unique(times, return_counts=True)
    shares = 1 - np.cumsum(counts)[:-1] / len(times)
    return moments[1 + np.argmin(np.abs(shares - fraction))] if len(shares) else moments[0]


def blocks(times: NDArray[Any], held_rows: int, block_rows: int | None) -> Keys:
    """A key for each row's block of time. Rows of one moment share a block.

    By default a block has about as many rows as the holdout has blocks. They are counted from the
    file's start, in powers of two, so that a file that has grown mostly keeps them.
    """
    size = block_rows or 2 ** round(math.log2(held_rows) / 2)
    moments, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    numbers = (np.cumsum(counts) - counts) // size
    starts = moments[numbers.searchsorted(numbers)].astype(np.float64)
    return (scramble(starts.view(np.int64), size) ^ scramble(numbers)).view(np.int64)[places]
