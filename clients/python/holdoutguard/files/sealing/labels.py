"""A file's label column as classes, targets or texts. What could be misread is refused."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.table_file import GAP_MARKS, NUMBER_LIKE, TableFile, categorical
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.labels import read_labels

_NO_LABEL = "is missing. Drop the rows that have no label"
_ZERO_PADDED = r"^0\d"


def label_column(table: TableFile, name: str, task: str | None, *, keep_na: bool) -> Column:
    """The labels as `Client.seal` takes them. `keep_na` says that NA and the like are classes."""
    cells = table.frame[name]
    if task != "text" and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        return _numbers(table, name)
    cells = table.text(name)
    table.refuse(name, cells.is_null(), _NO_LABEL)
    if task == "text" or (table.typed and task != "regression"):
        return categorical(cells)
    table.refuse(name, cells == name, "repeats the header. Remove that line")
    if not keep_na:
        problem = (
            "may mean that it is missing. Drop those rows, or pass --na value if it is a class"
        )
        table.refuse(name, cells.is_in(GAP_MARKS), problem)
    values = table.parsed(name).fill_nan(None)
    if task == "regression" or not values.has_nulls():
        numbers = _numbers(table, name)
        return categorical(cells) if _are_codes(table, cells, numbers, task) else numbers
    distinct = cells.unique(maintain_order=True)
    if distinct.str.to_lowercase().is_in(["true", "false"]).all():
        return (cells.str.to_lowercase() == "true").cast(pl.Float64).to_numpy()
    if task is None and distinct.str.contains(NUMBER_LIKE).sum() > len(distinct) / 2:
        problem = f"{table.not_a_number}. For classes, pass --task classification"
        table.refuse(name, values.is_null(), problem)
    table.refuse_respelt(name, cells, ", or save the file as Parquet if they differ")
    return categorical(cells)


def _numbers(table: TableFile, name: str) -> NDArray[np.float64]:
    numbers = table.numbers(name)
    table.refuse(name, pl.Series(np.isnan(numbers)), _NO_LABEL)
    table.refuse(name, pl.Series(np.isinf(numbers)), "is infinite. Drop or correct that row")
    last, others = numbers[-1], numbers[:-1]
    if len(others) >= 3 and last > others.max() and math.isclose(last, others.sum(), rel_tol=1e-6):
        is_last = pl.Series(np.arange(len(numbers)) == len(others))
        table.refuse(name, is_last, "is the sum of the others. Remove the total")
    return numbers


def _are_codes(table: TableFile, cells: pl.Series, numbers: NDArray[Any], task: str | None) -> bool:
    """Whether these are classes that would lose something as numbers: 038, or 1.10 beside 1.1."""
    if task == "regression":
        return False
    padded = cells.str.contains(_ZERO_PADDED)
    if task is None and np.ptp(numbers) and not read_labels(numbers, None, None, None)[1]:
        problem = "may be a code or a number. Pass --task classification or --task regression"
        table.refuse(cells.name, padded, problem)
        return False
    merged = bool((numbers % 1).any()) and len(np.unique(numbers)) < cells.n_unique()
    return padded.any() or merged or np.abs(numbers).max() >= 2**53
