"""JSON Lines and CSV, a few rows at a time. The service and the command line both write with it."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import orjson

from holdoutguard_core.log.entries import summarise

Row = Mapping[str, Any]

MEDIA_TYPES = {"json": "application/x-ndjson", "csv": "text/csv"}
ENTRY_COLUMNS = (
    *("sequence", "time", "kind", "token", "token_id", "run", "answers"),
    *("unit", "cost", "spent", "total", "summary", "details", "model", "edition"),
)

_PIECE_BYTES = 1 << 16
_CELL_CHARACTERS = 32_000  # Excel spills what is past 32,767 into cells of its own
_TOO_LONG = "too long for a cell: see the JSON export"
_FORMULA = r'[\s"]*[=+@＝＋＠－-]'
_NUMBER_OR_DATE = r"[\d.][\d.,:/ eE%+-]*$"
_NOT_TEXT = re.compile(rf"['\t\r\n]|{_FORMULA}|{_NUMBER_OR_DATE}")
# Some spreadsheets split a line at these instead, whatever the quotes say.
_LATER_FORMULA = re.compile(rf"[;\t\r\n](?={_FORMULA})")


def entries_as(output_format: str, entries: Iterable[Row]) -> Iterator[bytes]:
    """Log entries as "json" or "csv"."""
    if output_format == "csv":
        entries = map(_with_columns, entries)
    return rows_as(output_format, ENTRY_COLUMNS, entries)


def _with_columns(entry: Row) -> Row:
    named = {name: entry["details"].get(name) for name in ("model", "edition")}
    return {**entry, **named, "summary": summarise(entry)}


def rows_as(output_format: str, columns: Sequence[str], rows: Iterable[Row]) -> Iterator[bytes]:
    """Pieces of a file in UTF-8. JSON Lines holds each row whole, and CSV its `columns`."""
    lines = _csv_lines(columns, rows) if output_format == "csv" else map(_json_line, rows)
    piece = bytearray()
    for line in lines:
        piece += line
        if len(piece) >= _PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


def _json_line(row: Row) -> bytes:
    return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)


def _csv_lines(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[bytes]:
    writer = csv.writer(SimpleNamespace(write=str.encode))  # so `writerow` returns the line
    yield writer.writerow(columns)
    for row in rows:
        yield writer.writerow([_cell(row[column]) for column in columns])


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _as_text(value[:_CELL_CHARACTERS])
    if isinstance(value, dict):
        text = orjson.dumps(value).decode().replace(";", "\\u003b")
        return text if len(text) <= _CELL_CHARACTERS else _TOO_LONG
    return value


def _as_text(text: str) -> str:
    """With an apostrophe wherever a spreadsheet would see a formula, a number or a date."""
    if _LATER_FORMULA.search(text):
        text = _LATER_FORMULA.sub(r"\g<0>'", text)
    return f"'{text}" if _NOT_TEXT.match(text) else text
