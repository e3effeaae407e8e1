"""A user's file of predictions, lined up with a holdout: rows by id, and columns by class."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import read_table
from holdoutguard.files.table_file import UNNAMED, TableFile, variable, variables
from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import Aligner, Predictions
from holdoutguard.inputs.prediction_columns import TRUTH_VALUES, Chosen, ColumnChooser, class_named
from holdoutguard.results.display import listed
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.extras import requires
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import Ids
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.wire import Categorical, Label

with requires("files"):
    import polars as pl

_NOUNS = {"labels": "classes", "values": "values", "texts": "answers"}
_NAME_THE_IDS = (
    "The holdout has ids, and the file has no column of them. Name its ids with --id, or pass "
    "--by-position if its rows are in the holdout's order."
)
_GIVE_BOTH_IDS = "Give both files their ids."


@dataclass(frozen=True)
class ReadFile:
    """`account` tells the user which columns were scored, as what, and how rows were matched."""

    predictions: Predictions
    account: str
    ids: Ids | None
    """Those that its rows were matched by, in the file's order."""
    by: Column | None = None


@dataclass(frozen=True)
class FileAligner:
    """Reads files and puts their rows in the holdout's order. This is free."""

    aligner: Aligner
    dialect: Dialect
    id_: str | None = None
    by_position: bool = False

    def models(
        self,
        path: Path,
        baseline: Path | None = None,
        *,
        columns: Sequence[str] = (),
        baseline_columns: Sequence[str] = (),
        by: str | None = None,
    ) -> list[ReadFile]:
        """A model's predictions, with its column `by`, and then the baseline's if there is one."""
        if baseline_columns and baseline is None:
            raise InvalidRequest("--baseline-column needs --baseline, which may be FILE again.")
        model = self._predictions(path, columns, by)
        if baseline is None:
            return [model]
        other = self._predictions(baseline, baseline_columns or columns, by, read_by=False)
        self.aligner.require_one_order(model.ids, other.ids, _GIVE_BOTH_IDS)
        return [model, other]

    def as_written(self, path: Path) -> Self:
        """One that takes this file's rows as they stand, for a holdout whose rows are gone."""
        is_array = path.suffix.lower() == ".npy"
        rows = _open_array(path) if is_array else read_table(path, self.dialect)
        expected = replace(self.aligner.expected, rows=len(rows))
        aligner = replace(self.aligner, expected=expected, id_name=self.id_ or self.aligner.id_name)
        return replace(self, aligner=aligner, id_=None, by_position=True)

    def attributes(
        self, path: Path, beside: ReadFile, *, drop: Sequence[str], text: Sequence[str]
    ) -> dict[str, Column]:
        """The columns of a file that describes the rows which were predicted in `beside`."""
        table = read_table(path, self.dialect, rows=self.aligner.expected.rows)
        id_column = self._id_column(table) if self.aligner.row_ids else None
        if self._lacks_ids(id_column):
            raise InvalidRequest(f"{path}: {_NAME_THE_IDS}")
        # NA names the same rows whether it is a gap or a value.
        columns = variables(table, drop=[*drop, *filter(None, [id_column])], text=text, na="value")
        ids = table.ids(id_column) if id_column and not self.by_position else None
        with table.locating():
            found = self.aligner.columns(columns, ids)
        self.aligner.require_one_order(beside.ids, ids, _GIVE_BOTH_IDS)
        return found

    def _predictions(
        self, path: Path, columns: Sequence[str], by: str | None, *, read_by: bool = True
    ) -> ReadFile:
        aligner, expected = self.aligner, self.aligner.expected
        if path.suffix.lower() == ".npy":
            table = _read_array(path, expected)
        else:
            table = read_table(path, self.dialect, rows=expected.rows)
        id_column = self._id_column(table)
        by = by and (table.column(by) if read_by else table.find(by))
        names = [name for name in table.names if name not in (id_column, by)]
        chosen = _choose(table, expected, names, columns, self._lacks_ids(id_column))
        unused = [name for name in names if name not in chosen]
        if unused and self._lacks_ids(id_column):
            raise InvalidRequest(f"{path} has other columns: {listed(unused)}. {_NAME_THE_IDS}")
        values = [_values(table, name, expected) for name in chosen]
        given = values[0] if len(values) == 1 else np.column_stack(values)
        classes = [label for label in chosen.values() if label is not None]
        ids = self._ids(table, id_column)
        segments = {"by": variable(table, by, na="value")} if by and read_by else {}
        with table.locating():
            predictions = aligner.in_order(given, classes or None, aligner.order(ids))
            segments = aligner.columns(segments, ids)
        rows = "by position" if ids is None else f"by the ids in {id_column!r:.60}"
        meaning = _meaning(expected, classes, given)
        account = f"{path}: scored {listed(list(chosen))} as {meaning}; rows matched {rows}."
        account += f" Not used: {listed(unused)}." if unused else ""
        return ReadFile(predictions, account, ids, segments.get("by"))

    def _id_column(self, table: TableFile) -> str | None:
        if self.id_ and self.by_position:
            raise InvalidRequest("Pass --id or --by-position, not both.")
        return table.column(self.id_) if self.id_ else self.aligner.id_column(table.names)

    def _lacks_ids(self, id_column: str | None) -> bool:
        return self.aligner.row_ids is not None and not (id_column or self.by_position)

    def _ids(self, table: TableFile, id_column: str | None) -> Ids | None:
        # pandas' and R's row numbers show it if the rows were put in another order.
        name = id_column or table.find(f"{UNNAMED}0")
        if self.by_position or name is None:
            return None
        ids: Ids = table.ids(name)
        if id_column is None and not self.aligner.are_row_numbers(ids, shuffled=True):
            return None
        with table.locating():
            usable: Ids | None = self.aligner.usable_ids(ids, "pass --by-position")
        return usable


def _open_array(path: Path) -> NDArray[Any]:
    try:
        return np.atleast_1d(np.lib.format.open_memmap(path, "r"))  # which never unpickles
    except (ValueError, OSError) as error:
        raise InvalidRequest(
            f"Cannot read {path}: {error!s:.200} Save numbers or strings with numpy.save."
        ) from None


def _read_array(path: Path, expected: PredictionFormat) -> TableFile:
    """A .npy file as a table of one column, whose cells are lists if the array is a matrix."""
    array = _open_array(path)
    if array.ndim not in (1, 2) or len(array) != expected.rows or array.dtype.kind not in "biufU":
        raise InvalidRequest(
            f"{path} holds {array.dtype} in the shape {array.shape}. Save numbers or strings, with "
            f"a row for each of the holdout's {expected.rows:,}."
        )
    plain = np.array(
        array, np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    )
    cells = pl.Series("array", plain[:, 0] if plain.shape[1:] == (1,) else plain)
    return TableFile(path, cells.to_frame(), np.arange(1, len(array) + 1))


def _choose(
    table: TableFile,
    expected: PredictionFormat,
    names: list[str],
    options: Sequence[str],
    needs_ids: bool,
) -> Chosen:
    remedy = (
        "Pass --column CLASS=COLUMN, for one class of two or for each."
        if expected.by_class
        else "Pass --column, or for probabilities, a --metric that takes them."
    )
    if needs_ids and len(names) > 1:
        remedy = f"{_NAME_THE_IDS} {remedy}"
    chooser = ColumnChooser(expected, remedy)
    chosen = dict(_parse_option(option, table, expected) for option in options)
    if len(options) > 1 and (None in chosen.values() or len(chosen) < len(options)):
        raise InvalidRequest(
            "Several --column options are for probabilities, each as CLASS=COLUMN. "
            "Name each one's class, or give one column."
        )
    # pandas and R write their row names under an empty header.
    named = [name for name in names if not name.startswith(UNNAMED)] or names
    with table.locating():
        if not chosen:
            return chooser.choose({name: table.frame[name] for name in named})
        return chooser.lone(*chosen) if None in chosen.values() else chosen


def _parse_option(
    option: str, table: TableFile, expected: PredictionFormat
) -> tuple[str, Label | None]:
    if "=" not in option or table.find(option) is not None:
        return table.column(option), None
    if not expected.by_class:
        raise InvalidRequest(
            f"--column {option:.80} gives a class's probabilities. Pass a --metric that takes them."
        )
    # A class such as <=50K holds the sign too, and so may a column that is named after it.
    for place in (place for place, sign in enumerate(option) if sign == "="):
        label = class_named(option[:place], expected.classes)
        if label is not None:
            return table.column(option[place + 1 :]), label
    raise InvalidRequest(
        f"--column {option:.80} must name one of the holdout's classes: {expected.classes[:10]}."
    )


def _values(table: TableFile, name: str, expected: PredictionFormat) -> Any:
    """The cells as the holdout needs them, since only it knows whether 007 or NA is a class."""
    cells = table.frame[name]
    if expected.takes == "texts":
        padded = not (table.typed and cells.dtype == pl.String)
        answers = table.text(name) if padded else cells
        return containers.to_values(answers.fill_null(""))
    if expected.takes != "labels":
        return table.numbers(name)
    if cells.dtype != pl.String:
        return containers.to_values(cells)
    written, classes = containers.to_values(cells), set(expected.classes)
    if isinstance(expected.classes[0], str):
        labels = [cell if cell in classes else _tidy(cell) for cell in written.categories]
    else:
        labels = [_as_number(cell, table.decimal) for cell in written.categories]
    return Categorical(written.codes, labels)


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def _as_number(cell: str, decimal: str) -> Label:
    """The number that a cell spells, or else the cell, to be refused with its row."""
    try:
        number = Decimal(TRUTH_VALUES.get(cell.strip().lower(), cell.replace(decimal, ".")))
        return int(number) if number % 1 == 0 else float(number)
    except ArithmeticError:
        return cell


def _meaning(expected: PredictionFormat, classes: list[Label], given: Any) -> str:
    if not expected.by_class:
        return f"predicted {_NOUNS[expected.takes]}"
    if given.size == len(given):
        noun = "scores" if expected.takes == "scores" else "probabilities"
        return f"{noun} of the class {(classes or [expected.classes[expected.positive]])[0]!r:.40}"
    named: list[Any] = classes or expected.classes
    return f"probabilities of the classes {listed(named)}"
