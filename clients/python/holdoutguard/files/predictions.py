"""A user's file of predictions, lined up with a holdout: rows by id, and columns by class."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import is_json_lines, is_parquet, read_table
from holdoutguard.files.table_file import UNNAMED, TableFile
from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import ID_COLUMN, Aligner, Predictions
from holdoutguard.inputs.prediction_columns import Chosen, ColumnChooser, class_named
from holdoutguard.results.display import listed
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.extras import requires
from holdoutguard_core.inputs.ids import Order
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.wire import Categorical, Label

with requires("files"):
    import polars as pl

_TRUTH_VALUES = {"true": "1", "false": "0"}
_NOUNS = {"labels": "classes", "values": "values", "texts": "answers"}
_NAME_THE_IDS = (
    "The holdout has ids, and the file has no column 'id'. Name its ids with --id, or pass "
    "--by-position if its rows are in the holdout's order."
)


@dataclass(frozen=True)
class ReadFile:
    """`account` tells the user which columns were scored, as what, and how rows were matched."""

    predictions: Predictions
    account: str


def read_file(
    aligner: Aligner,
    path: Path,
    *,
    id_: str | None,
    by_position: bool,
    columns: Sequence[str],
    dialect: Dialect,
) -> ReadFile:
    """Checked predictions in the holdout's order. This is free."""
    if id_ and by_position:
        raise InvalidRequest("Pass --id or --by-position, not both.")
    expected = aligner.expected
    if path.suffix.lower() == ".npy":
        table = _read_array(path, expected)
    else:
        table = read_table(path, dialect, rows=expected.rows)
    id_column = table.column(id_) if id_ else table.find(ID_COLUMN)
    names = [name for name in table.names if name != id_column]
    needs_ids = aligner.row_ids is not None and not (id_column or by_position)
    chosen = _choose(table, expected, names, columns, needs_ids)
    unused = [name for name in names if name not in chosen]
    if needs_ids and unused:
        raise InvalidRequest(f"{path} has other columns: {listed(unused)}. {_NAME_THE_IDS}")
    if not by_position and aligner.row_ids is None:
        _require_no_ids(aligner, table, id_column)
    matched_by = None if by_position or aligner.row_ids is None else id_column
    order = None if matched_by is None else _order_of(aligner, table, matched_by)
    values = [_values(table, name, expected) for name in chosen]
    classes = [label for label in chosen.values() if label is not None]
    try:
        given = values[0] if len(values) == 1 else np.column_stack(values)
        predictions = aligner.in_order(given, classes or None, order)
    except InvalidRequest as error:
        raise _in_file(table, error) from None
    rows = f"by the ids in {matched_by!r:.60}" if matched_by else "by position"
    meaning = _meaning(expected, classes, given)
    account = f"{path}: scored {listed(list(chosen))} as {meaning}; rows matched {rows}."
    return ReadFile(predictions, account + (f" Not used: {listed(unused)}." if unused else ""))


def _order_of(aligner: Aligner, table: TableFile, id_column: str) -> Order | None:
    """For each row wanted, its position in the file. None if nothing moves."""
    ids = table.ids(id_column)
    try:
        return aligner.order(ids)
    except InvalidRequest as error:
        raise _in_file(table, error) from None


def _in_file(table: TableFile, error: InvalidRequest) -> InvalidRequest:
    return InvalidRequest(f"{table.path}: {error}") if error.row is None else table.located(error)


def _read_array(path: Path, expected: PredictionFormat) -> TableFile:
    """A .npy file as a table of one column, whose cells are lists if the array is a matrix."""
    try:
        array = np.lib.format.open_memmap(path, "r")  # never unpickles, and checks the size first
    except (ValueError, OSError) as error:
        raise InvalidRequest(
            f"Cannot read {path}: {error!s:.200} Save numbers or strings with numpy.save."
        ) from None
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
    try:
        if not chosen:
            # pandas and R write their row names under an empty header.
            return chooser.choose([name for name in names if not name.startswith(UNNAMED)] or names)
        return chooser.lone(*chosen) if None in chosen.values() else chosen
    except InvalidRequest as error:
        raise _in_file(table, error) from None


def _parse_option(
    option: str, table: TableFile, expected: PredictionFormat
) -> tuple[str, Label | None]:
    if "=" not in option or table.find(option) is not None:
        return table.column(option), None
    # A class such as <=50K holds the sign too, and so may a column that is named after it.
    for place in (place for place, sign in enumerate(option) if sign == "="):
        label = class_named(option[:place], expected.classes)
        if label is not None and expected.by_class:
            return table.column(option[place + 1 :]), label
    raise InvalidRequest(
        f"--column {option:.80} must name one of the holdout's classes, "
        f"{expected.classes[:10]}, and goes with a --metric on probabilities."
    )


def _require_no_ids(aligner: Aligner, table: TableFile, id_column: str | None) -> None:
    """The holdout has none, so a file's ids could hide that its rows are in another order."""
    if id_column is None:
        id_column = table.find(f"{UNNAMED}0")
        if id_column is None or not aligner.are_row_numbers(table.ids(id_column), shuffled=True):
            return
    if not aligner.are_row_numbers(table.ids(id_column)):
        raise InvalidRequest(
            f"The holdout was sealed without ids, so the column {id_column!r:.60} of {table.path} "
            "cannot be matched. Pass --by-position if the rows are in the holdout's order."
        )


def _values(table: TableFile, name: str, expected: PredictionFormat) -> Any:
    """The cells as the holdout needs them, since only it knows whether 007 or NA is a class."""
    cells = table.frame[name]
    if expected.takes == "texts":
        typed = is_parquet(table.path) or is_json_lines(table.path)  # these never pad a cell
        answers = cells if typed and cells.dtype == pl.String else table.text(name)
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
        number = Decimal(_TRUTH_VALUES.get(cell.strip().lower(), cell.replace(decimal, ".")))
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
