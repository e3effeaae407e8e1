"""A file's columns as numbers or categories. Once they are sealed, nobody can look for a slip."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from holdoutguard.files.table_file import (
    GAP_MARKS,
    NUMBER_LIKE,
    UNNAMED,
    TableFile,
    has_fractions,
)
from holdoutguard.inputs.containers import categorical
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column

_DATE = r"^\d{1,4}\.\d\d?\.\d{1,2}(\d\d)?$"


def variables(
    table: TableFile, *, drop: Sequence[str], text: Sequence[str], na: str | None
) -> dict[str, Column]:
    """All columns but `drop`. Those in `text` are categories, whatever they look like."""
    dropped, as_text = set(map(table.column, drop)), set(map(table.column, text))
    names = [name for name in table.names if name not in dropped]
    for name in names:
        if name.startswith(UNNAMED):
            raise InvalidRequest(
                f"{table.path} has a column with no name. If its first line is a title, remove "
                f"that; otherwise name the column, or pass --drop {name!r}."
            )
    return {
        name: categorical(_words(table, name, na or "value"))
        if name in as_text
        else variable(table, name, na=na, remedy=f", or pass --text {name!r} for categories")
        for name in names
    }


def variable(table: TableFile, name: str, *, na: str | None, remedy: str | None = None) -> Column:
    """Numbers if each cell is one, and otherwise categories.

    `na` says whether NA among words is "missing" or a "value". With a `remedy`, cells that look
    like slips are refused.
    """
    kind = table.cells(name).dtype
    if kind.is_numeric() or kind == pl.Boolean:
        return table.numbers(name)
    if table.typed:
        return categorical(_words(table, name, na or "value"))
    values = table.parsed(name)
    if values.null_count() > table.frame[name].null_count():
        present = _words(table, name, "missing")
        if present.count() and present.str.to_lowercase().is_in(["true", "false"]).all():
            return (present.str.to_lowercase() == "true").cast(pl.Float64).to_numpy()
        if present.count() > values.fill_nan(None).count():
            if remedy:
                _refuse_slips(table, name, present, values, remedy)
            return categorical(_words(table, name, na))
    if _has_codes(table.frame[name], values):
        return categorical(_words(table, name, "missing"))
    return values.to_numpy()


def _words(table: TableFile, name: str, na: str | None) -> pl.Series:
    cells = table.text(name).str.normalize("NFC")
    marks = cells.is_in(GAP_MARKS).fill_null(False)
    if na is None:
        problem = "may be a gap or a value. Say which, with --na missing or --na value"
        table.refuse(name, marks, problem)
    return cells.set(marks, None) if na == "missing" else cells


def _has_codes(cells: pl.Series, values: pl.Series) -> bool:
    """Whether it has codes such as 038 that would merge with others, such as 38, as numbers."""
    if has_fractions(values) or not cells.str.contains(r"^\s*0\d").any():
        return False
    return cells.filter(values.is_not_null()).n_unique() > values.drop_nulls().n_unique()


def _refuse_slips(
    table: TableFile, name: str, cells: pl.Series, values: pl.Series, remedy: str
) -> None:
    """One stray cell would turn a column of numbers into categories too rare to test."""
    table.refuse(name, cells == name, f"repeats the header. Remove that line{remedy}")
    numeric = cells.str.contains(NUMBER_LIKE) & ~cells.str.contains(_DATE)
    if numeric.sum() > cells.count() / 2:
        # Numbers with the other decimal mark must not be offered as categories.
        other = replace(table, decimal="." if table.decimal == "," else ",").parsed(name)
        problem = table.not_a_number + ("" if other.count() > values.count() else remedy)
        table.refuse(name, values.is_null() & cells.is_not_null(), problem)
    table.refuse_respelt(name, cells, remedy)
