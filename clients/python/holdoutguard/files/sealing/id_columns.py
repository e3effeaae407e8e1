"""Finds the columns that name rows or groups, and checks that they do not give labels away."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.table_file import GAP_MARKS, UNNAMED, TableFile, has_fractions
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.label_leaks import Symbols, names_give_away

_OWNERS = (
    "customer|cust|client|patient|user|subject|subj|person|participant|member|account|session"
    "|household|device|student|speaker|author"
)
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|guid|pid|mrn)( \d)?|id .*"
    rf"|({_OWNERS}) ?(id|no|nr|nbr|num|number|key|code|name)?"
)
_ROW_NAME = re.compile(r"(.* )?(no|nr|nbr|number|key|row|rownames|rowid|index|idx)|unnamed \d+")
_CODE = r"^\S*(\pL\S*\d|\d\S*\pL|@)\S*$"
_DATE = r"^\d{4}-\d\d-\d\d"
_SAMPLE = 1000
_ROWS_CHECKED = 30_000
_SPARSEST_COUNTER = 10  # row numbers, of which a filter may have kept a tenth
_FEWEST_NAMED, _FEWEST_UNNAMED = 5, 30  # distinct values, below which a column is a category
_LARGEST_GROUP = 0.05  # of all rows
_FEW_REPEATS = 0.01


def is_index(table: TableFile, name: str) -> bool:
    """Whether it holds the row numbers that pandas and R write under no name."""
    return name.startswith(UNNAMED) and _is_whole(table, name)


def row_id_columns(table: TableFile, names: Iterable[str]) -> list[str]:
    """Those of `names` that look like ids and have a value of its own for each row."""
    top = replace(table, frame=table.frame.head(_SAMPLE))
    found = [
        name
        for name in names
        if _may_be_id(top, name)
        and top.frame[name].n_unique() == len(top)
        and (
            _is_named(name, _ID_NAME, _ROW_NAME) or _holds_codes(top, name) or _counts(table, name)
        )
        and (cells := table.text(name)).drop_nulls().n_unique() == len(cells)
    ]
    return sorted(found, key=lambda name: (not _is_named(name, _ID_NAME), name))


def is_counter(table: TableFile, name: str) -> bool:
    """Whether this column of row ids only counts the rows, and so may differ in the next export."""
    return not _is_named(name, _ID_NAME) and _counts(table, name)


def require_no_repeated_id(
    table: TableFile, names: Iterable[str], labels: Symbols | None = None
) -> None:
    if name := _repeated_id(table, names, labels):
        raise InvalidRequest(
            f"The column {name!r} of {table.path} looks like an id that rows share: it has "
            f"{table.frame[name].n_unique():,} values in {len(table):,} rows. Related rows make "
            f"results look surer than they are. Pass --group {name!r} to keep them together, or "
            "--independent if each row is a separate case."
        )


def _repeated_id(table: TableFile, names: Iterable[str], labels: Symbols | None) -> str | None:
    """A column that seems to say which rows belong together: by name, by look or by its labels."""
    top = replace(table, frame=table.frame.head(_SAMPLE))
    for name in filter(lambda name: _may_be_id(top, name), names):
        named, cells = _is_named(name, _ID_NAME), table.frame[name]
        if cells.n_unique() < (_FEWEST_NAMED if named else max(_FEWEST_UNNAMED, len(cells) / 200)):
            continue
        cells = table.text(name).replace(GAP_MARKS, None)
        sizes = cells.drop_nulls().unique_counts().to_numpy()
        if sizes.sum() - len(sizes) <= _FEW_REPEATS * len(cells):
            continue
        if named or (
            sizes.max() <= _LARGEST_GROUP * len(cells)
            and (
                _holds_codes(top, name)
                or (labels is not None and _shares_labels(table, name, labels))
            )
        ):
            return name
    return None


def named_id_columns(table: TableFile, names: Iterable[str]) -> list[str]:
    """Those of `names` that are called ids and have many values, even with repeats or gaps."""
    fewest = max(_FEWEST_UNNAMED, len(table) / 200)
    named = (name for name in names if _is_named(name, _ID_NAME) and _may_be_id(table, name))
    return [name for name in named if table.frame[name].n_unique() >= fewest]


def gives_labels_away(table: TableFile, name: str, labels: Symbols, rows: NDArray[Any]) -> bool:
    """Whether ids tell labels, as when a sorted file was numbered. `rows` are in random order."""
    rows = rows[:_ROWS_CHECKED]
    sample = replace(table, frame=table.frame[[name]][rows])
    cells = sample.text(name)
    # Each id once, since its rows may well share a label.
    kept = (cells.is_first_distinct() & ~cells.is_in(GAP_MARKS)).arg_true().to_numpy()
    return len(kept) > 1 and names_give_away(
        labels[rows[kept]], sample.take(kept).ids_to_seal(name)
    )


def _is_named(name: str, *patterns: re.Pattern[str]) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    return any(pattern.fullmatch(words) for pattern in patterns)


def _may_be_id(table: TableFile, name: str) -> bool:
    """Fractions, lists and Parquet's dates are not."""
    kind = table.frame[name].dtype
    if not (kind.is_numeric() or kind in (pl.String, pl.Categorical, pl.Enum)):
        return False
    return _is_named(name, _ID_NAME) or not has_fractions(table.parsed(name))


def _is_whole(table: TableFile, name: str) -> bool:
    values = table.parsed(name)
    return not (values.has_nulls() or has_fractions(values))


def _counts(table: TableFile, name: str) -> bool:
    if not _is_whole(table, name):
        return False
    return bool(np.ptp(table.parsed(name).to_numpy()) < _SPARSEST_COUNTER * len(table))


def _holds_codes(table: TableFile, name: str) -> bool:
    """Such as C00123, a UUID or an e-mail address."""
    cells = table.text(name)
    codes = cells.str.contains(_CODE) & ~cells.str.contains(_DATE) & table.parsed(name).is_null()
    return codes.sum() > 0.9 * cells.count()


def _shares_labels(table: TableFile, name: str, labels: Symbols) -> bool:
    """Whether rows with one value agree on the label far more than rows with the next value do.

    That tells an id from a measurement, whose near values have much the same labels.
    """
    values = table.parsed(name)
    values = values if values.count() > len(values) / 2 else table.text(name)
    # Shuffled, since rows of one value in a sorted file would agree by being neighbours.
    rows = pl.DataFrame({"value": values, "label": labels}).drop_nulls()
    rows = rows.sample(fraction=1, shuffle=True, seed=0).sort("value", maintain_order=True)
    same = (rows["value"][1:] == rows["value"][:-1]).to_numpy()
    differ = np.diff(rows["label"].to_numpy()) != 0
    if same.all() or not same.any():
        return False
    within, between, overall = differ[same].mean(), differ[~same].mean(), differ.mean()
    noise = math.sqrt(overall * (1 - overall) * (1 / same.sum() + 1 / (~same).sum()))
    return bool(within < 0.8 * between and between - within > 4 * noise)
