"""A user's table, with each cell as it was written until a command says what it must be."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard.inputs.containers import categorical
from holdoutguard.results.display import listed
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.extras import requires
from holdoutguard_core.inputs.arrays import Column

with requires("files"):
    import polars as pl

GAP_MARKS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null")
"""Gaps among numbers. Among words they may be values, as NA is Namibia."""

NUMBER_LIKE = r"^[-+−(]?[$€£]?\s*\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s*[%$€£)]?$"
"""A number as a spreadsheet may show it."""

UNNAMED = "Unnamed: "
"""With its position from 0, the name of a column that has none."""

_DATE = r"^\d{1,4}\.\d\d?\.\d{1,2}(\d\d)?$"


@dataclass(frozen=True)
class TableFile:
    """A text file's columns are all strings. Parquet and JSON Lines keep their own types."""

    path: Path
    frame: pl.DataFrame
    data_rows: NDArray[Any]
    """Each row's place in the file, from 1 and counting the empty rows."""
    decimal: str = "."
    typed: bool = False
    """Whether the format tells strings from numbers and gaps, so that "7" and "NA" are words."""

    def __len__(self) -> int:
        return len(self.data_rows)

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    def take(self, rows: NDArray[Any]) -> "TableFile":
        """These rows alone. They must be in the file's order."""
        if len(rows) == len(self):
            return self
        kept = np.zeros(len(self), bool)
        kept[rows] = True
        return replace(self, frame=self.frame.filter(kept), data_rows=self.data_rows[rows])

    def only(self, names: Iterable[str]) -> "TableFile":
        return replace(self, frame=pl.DataFrame([self.frame[name] for name in names]))

    def head(self, rows: int) -> "TableFile":
        return replace(self, frame=self.frame.head(rows), data_rows=self.data_rows[:rows])

    def find(self, name: str) -> str | None:
        """The column called `name`, whatever its letter case or the spaces around it."""
        if name in self.frame:
            return name
        alike = [each for each in self.names if each.strip().casefold() == name.strip().casefold()]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str) -> str:
        """As `find`, but a missing column is an error."""
        if (found := self.find(name)) is None:
            remedy = "Name one of those, or add it to the file."
            if len(self.names) == 1 or self.names[-1].startswith(UNNAMED):
                remedy = "If that is a title, remove it; if columns ran together, pass --separator."
            raise InvalidRequest(
                f"{self.path} has no column {name!r}. It has: {listed(self.names)}. {remedy}"
            )
        return found

    def cells(self, name: str) -> pl.Series:
        """The column in one of polars' own types. pandas' periods, for one, are numbers."""
        cells = self.frame[name]
        kind = cells.dtype
        if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
            return cells.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
        return cells.ext.storage() if isinstance(kind, pl.BaseExtension) else cells

    def is_plain(self, name: str) -> bool:
        """Whether each cell is one value, and no list, record or run of bytes."""
        kind = self.cells(name).dtype
        return not (kind.is_nested() or kind == pl.Binary)

    def text(self, name: str) -> pl.Series:
        """The cells as strings, less the spaces around them. An empty cell is null."""
        cells = self.cells(name)
        if not self.is_plain(name):
            raise InvalidRequest(
                f"{self.path}: each cell of {name!r} must be one value, but it is a {cells.dtype}."
            )
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        elif cells.dtype == pl.Duration:
            cells = cells.dt.to_string()
        cells = cells.cast(pl.String).str.strip_chars()
        return cells.replace("", None) if (cells == "").any() else cells

    def parsed(self, name: str) -> pl.Series:
        """The cells as floats, with null for each that is not a number."""
        cells = self.cells(name)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64)
        if cells.dtype == pl.String and self.decimal == ".":
            plain = cells.cast(pl.Float64, strict=False)
            if plain.null_count() == cells.null_count():
                return plain
        cells = self.text(name)
        if self.decimal == ",":  # swapped, so that 1.234 is refused and not read as a fraction
            cells = cells.str.replace_many([",", "."], [".", ","])
        return cells.cast(pl.Float64, strict=False)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """The cells as floats, with NaN for gaps. Lists of one length give a matrix."""
        if isinstance(self.frame[name].dtype, (pl.List, pl.Array)):
            return self._matrix(name)
        values = self.parsed(name)
        if values.has_nulls():
            cells = self.text(name)
            self.refuse(name, values.is_null() & ~cells.is_in(GAP_MARKS), self.not_a_number)
        return values.to_numpy()

    @property
    def not_a_number(self) -> str:
        """What is wrong with a cell that `parsed` could not read, and the remedy."""
        other = "," if self.decimal == "." else "."
        return (
            f"is not a plain number. Write numbers like 1234{self.decimal}5 and leave gaps empty; "
            f"for numbers like 1234{other}5, pass --decimal '{other}'"
        )

    def _matrix(self, name: str) -> NDArray[np.float64]:
        try:
            lists = self.frame[name].cast(pl.List(pl.Float64))
            width = lists.list.len().fill_null(0)
            self.refuse(name, width != width[0], "is not as long as the first row's list")
            return lists.list.to_array(width[0]).to_numpy()
        except pl.exceptions.PolarsError:
            raise InvalidRequest(f"{self.path}: the lists in {name!r} must hold numbers.") from None

    def ids(self, name: str) -> NDArray[np.int64] | list[str]:
        """Integers if each is a whole number, even as 12.0 or 1e+05. Otherwise text, as is 007."""
        ids = self._ids(name, r"(0|[1-9]\d*)")
        return ids.to_list() if ids.dtype == pl.String else ids.to_numpy()

    def ids_to_seal(self, name: str) -> pl.Series:
        """The same, but 007 is 7 unless that merges two ids, since pandas will send back 7."""
        return self._ids(name, r"\d+")

    def _ids(self, name: str, digits: str) -> pl.Series:
        cells = self.frame[name]
        if not cells.dtype.is_integer():
            cells = self.text(name)
        self.refuse(name, cells.is_null(), "is empty. Fill it in")
        whole = cells.cast(pl.Int64, strict=False)
        if cells.dtype.is_integer() or whole.cast(pl.String).equals(cells):
            return cells.cast(pl.String) if whole.has_nulls() else whole
        pattern = rf"^-?({digits}(\.0+)?|[1-9](\.\d+)?[eE]\+\d\d)$"
        if cells.head(100).str.contains(pattern).all() and cells.str.contains(pattern).all():
            floats = cells.cast(pl.Float64, strict=False)
            exact = floats.set((floats % 1 != 0) | (floats.abs() >= 2**53), None)
            whole = whole.fill_null(exact.cast(pl.Int64))
            if not whole.has_nulls() and whole.n_unique() == cells.n_unique():
                return whole
        return cells

    def refuse(self, name: str, wrong: pl.Series, problem: str) -> None:
        """Raises for the first row that `wrong` marks in the column `name`, if there is one."""
        if wrong.any():
            row = wrong.arg_true()[0]
            cell = self.cells(name).slice(row, 1).to_list()[0]
            shown = "the cell" if cell is None else f"{cell!r:.40}"
            raise InvalidRequest(
                f"{self.path}, data row {self.data_rows[row]}: {shown} in the column "
                f"{name!r:.60} {problem}."
            )

    def refuse_respelt(self, name: str, cells: pl.Series, remedy: str) -> None:
        """Raises at the rarer spelling, if the column's `cells` have one value typed two ways."""
        distinct = cells.drop_nulls().value_counts(sort=True, name=f"{name} count").to_series()
        plain = distinct.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        respelt = cells.is_in(distinct.filter(~plain.is_first_distinct()).to_list())
        problem = "respells another value, as by letter case or a full stop. Spell them alike"
        self.refuse(name, respelt, problem + remedy)

    @contextmanager
    def locating(self, sent: NDArray[Any] | None = None) -> Iterator[None]:
        """Makes refusals name the file and its row. `sent` are the rows sent, if not all."""
        try:
            yield
        except InvalidRequest as error:
            if error.row is None:
                raise type(error)(f"{self.path}: {error}", **error.details) from None
            row = self.data_rows[error.row if sent is None else sent[error.row]]
            where = f"data row {row} of {self.path}"
            raise InvalidRequest(str(error).replace(f"row {error.row}", where, 1)) from None


def has_fractions(values: pl.Series) -> bool:
    numbers = values.to_numpy()  # polars takes 0.1 ms a step, which adds up over many columns
    return bool((numbers > np.floor(numbers)).any())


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

    `na` says whether NA among words is "missing" or a "value". Two spellings of one category are
    refused, and with a `remedy`, so are other cells that look like slips.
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
            table.refuse_respelt(name, present, remedy or ", or save as Parquet to keep them apart")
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
