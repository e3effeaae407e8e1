"""Reads a user's file for every command: CSV, JSON Lines or Parquet, plain or compressed."""

import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from holdoutguard.files.dialect import Dialect
from holdoutguard.files.table_file import GAP_MARKS, UNNAMED, TableFile
from holdoutguard.results.display import listed
from holdoutguard_core.errors import InvalidRequest, LimitExceeded
from holdoutguard_core.extras import requires

with requires("files"):
    import polars as pl

FILE_LIMITS = {"rows": 20_000_000, "cells": 250_000_000, "bytes of text": 1 << 31}

_START, _PIECE = 1 << 22, 1 << 16  # characters: more than any header has, and what a cache holds
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OTHER_FORMATS = (".zst", ".7z", ".tar", ".xls", ".xlsx", ".feather", ".pkl", ".npy", ".npz")
_DAMAGED = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError)
_UNPARSED = (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error)
_PANDAS_INDEX = "__index_level_0__"
_SNIFFED_LINES = 20
_ROWS_COMPARED_WITH_HEADER = 1000
_FEW_LINES_OFF = (
    "Give each a line, with no title or total. If the first line does not name the columns, pass "
    "--no-header."
)
_OTHER_ROWS = "Give each a line. If the holdout was refreshed, use the features of its new edition."


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def is_json_lines(path: Path) -> bool:
    return any(suffix.lower() in (".jsonl", ".ndjson") for suffix in path.suffixes[-2:])


def read_table(path: Path, dialect: Dialect, *, rows: int | None = None) -> TableFile:
    """The file, less its empty rows. `rows` is the holdout's size, if the file must match it."""
    text = not (is_parquet(path) or is_json_lines(path))
    try:
        frame, first_line = _read_csv(path, dialect) if text else (_read_typed(path, dialect), [])
    except UnicodeError:
        raise InvalidRequest(
            f"{path} is not {dialect.encoding} text. Name its encoding, as in --encoding cp1252 "
            "or --encoding utf-16."
        ) from None
    except _DAMAGED as error:
        raise InvalidRequest(
            f"Cannot read {path}: {error!s:.200}. If it is damaged or cut short, save it again."
        ) from None
    except _UNPARSED as error:
        raise _unparsed(path, str(error), text) from None
    table = _without_empty_rows(TableFile(path, frame, np.arange(1, len(frame) + 1)))
    table = replace(table, decimal=dialect.decimal if text else ".", typed=not text)
    # One line more than the holdout has rows leaves no doubt that the first is a header.
    if text and dialect.header is None and len(table) != rows:
        _require_names(table, first_line)
    if rows is not None and len(table) != rows:
        remedy = _FEW_LINES_OFF if abs(len(table) - rows) <= 2 else _OTHER_ROWS
        raise InvalidRequest(
            f"{path} has {len(table):,} rows, but the holdout has {rows:,}. {remedy}"
        )
    if not len(table):
        raise InvalidRequest(f"{path} has no rows. Check that it was written in full.")
    return table


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InvalidRequest(
            f"{path}: {suffix} files are not read. Save it as Parquet, or as CSV or JSON Lines, "
            "which may be compressed as .gz, .bz2, .xz or .zip."
        )
    encoding = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    if suffix != ".zip":
        with _OPENERS.get(suffix, open)(path, "rt", encoding=encoding) as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InvalidRequest(f"{path} must hold one file, not {len(names)}. Unpack it.")
        yield io.TextIOWrapper(archive.open(names[0]), encoding)


def _as_utf8(path: Path, start: str, rest: IO[str], columns: int = 1) -> io.BytesIO:
    """polars reads only UTF-8. A small compressed file may be huge, so this checks as it goes."""
    buffer, lines = io.BytesIO(), 0
    for piece in itertools.chain([start], iter(lambda: rest.read(_PIECE), "")):
        encoded = piece.encode()
        lines += int(np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n")))
        buffer.write(encoded)
        _require_size(path, lines - 1, columns, buffer.tell())
    buffer.seek(0)
    return buffer


def _require_size(path: Path, rows: int, columns: int, size: int = 0) -> None:
    sizes = {"rows": rows, "cells": rows * columns, "bytes of text": size}
    for what, most in FILE_LIMITS.items():
        if sizes[what] > most:
            raise LimitExceeded(f"{path} has over {most:,} {what}, the limit. Use a sample of it.")


def _read_typed(path: Path, dialect: Dialect) -> pl.DataFrame:
    if is_parquet(path):
        # polars knows no time zone such as +05:30, which pandas writes. This keeps it as it is.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        scan = pl.scan_parquet(path, glob=False)
        _require_size(path, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return _with_pandas_index(scan.collect(), path)
    with _open_text(path, dialect.encoding) as stream:
        return pl.read_ndjson(_as_utf8(path, "", stream), infer_schema_length=None)


def _with_pandas_index(frame: pl.DataFrame, path: Path) -> pl.DataFrame:
    """An index may hold the ids. pandas stores an evenly spaced one only as a note on the file."""
    with path.open("rb") as stream:
        note = json.loads(pl.read_parquet_metadata(stream).get("pandas", "{}"))
    for index in note.get("index_columns", []):
        if isinstance(index, dict):
            rows, name = range(index["start"], index["stop"], index["step"]), index["name"]
            by_default = name is None and rows == range(len(frame))
            name = _PANDAS_INDEX if name is None else str(name)
            if not by_default and len(rows) == len(frame) and name not in frame:
                frame = frame.with_columns(pl.Series(name, rows))
    unnamed = f"{UNNAMED}0"
    return frame if unnamed in frame else frame.rename({_PANDAS_INDEX: unnamed}, strict=False)


def _read_csv(path: Path, dialect: Dialect) -> tuple[pl.DataFrame, list[str]]:
    """The rows, and the cells of the first line."""
    with _open_text(path, dialect.encoding) as stream:
        start = io.StringIO(stream.read(_START))
        lines = itertools.dropwhile(lambda line: not line.strip(",;\t \n"), start)
        head = list(itertools.islice(lines, _SNIFFED_LINES))
        if not head:
            raise InvalidRequest(f"{path} is empty. Check that it was written in full.")
        if "\0" in head[0]:
            raise UnicodeError
        separator = dialect.separator or _sniff(head, dialect)
        parser = csv.reader(head, delimiter=separator, skipinitialspace=separator != " ")
        first_line = [cell.strip() for cell in next(parser)]
        body = head if dialect.header is False else head[parser.line_num :]
        if dialect.header is not False and _has_row_names(body, len(first_line), separator):
            first_line.insert(0, "")
        # Our own header has a spare column, for a separator at the end of each row.
        numbered = separator.join(f'"{place}"' for place in range(len(first_line) + 1))
        source = _as_utf8(
            path, "".join([numbered, "\n", *body, start.read()]), stream, len(first_line)
        )
    frame = pl.read_csv(source, separator=separator, infer_schema=False, null_values="")
    surplus = frame.drop_in_place(frame.columns[-1]).str.strip_chars() != ""
    if surplus.any():
        raise _too_many_cells(f"{path}, data row {surplus.arg_true()[0] + 1},")
    frame.columns = _names(path, first_line, dialect)
    unused = [name for name in frame.columns if name.startswith(UNNAMED)]
    return frame.drop(name for name in unused if frame[name].null_count() == len(frame)), first_line


def _has_row_names(lines: list[str], names: int, separator: str) -> bool:
    """R's write.table starts each row with its name in quotes, and gives that no header."""
    rows = list(csv.reader(lines, delimiter=separator))
    quoted = all(line.startswith('"') for line in lines)
    longer = all(len(row) == names + 1 and row[-1] for row in rows)
    return names > 1 and quoted and longer and len({row[0] for row in rows}) == len(rows) > 1


def _sniff(head: list[str], dialect: Dialect) -> str:
    # Quotes are left out of the sample, since the sniffer trusts whatever stands next to one.
    outside = "".join("".join(head).split('"')[::2]).replace("'", "").splitlines()
    possible = "".join(mark for mark in ",;\t|" if mark in "".join(outside[:1]))
    if dialect.decimal == "," and (dialect.header is False or possible != ","):
        possible = possible.replace(",", "")
    if len(possible) > 1:
        with suppress(csv.Error):
            return csv.Sniffer().sniff("\n".join(outside), possible).delimiter
    return possible[:1] or (";" if dialect.decimal == "," else ",")


def _names(path: Path, first_line: list[str], dialect: Dialect) -> list[str]:
    if dialect.header is False:
        return [f"column{place + 1}" for place in range(len(first_line))]
    names = [name or f"{UNNAMED}{place}" for place, name in enumerate(first_line)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InvalidRequest(
            f"{path} has two columns {twice[0]!r:.60}. Rename or remove one; or if the first line "
            "does not name the columns, pass --no-header."
        )
    return names


def _without_empty_rows(table: TableFile) -> TableFile:
    empty = pl.repeat(True, len(table), eager=True)
    for cells in table.frame:
        blank = cells.str.strip_chars().replace("", None) if cells.dtype == pl.String else cells
        empty &= blank.is_null()
        if not empty.any():
            return table
    return table.take((~empty).arg_true().to_numpy())


def _require_names(table: TableFile, first_line: list[str]) -> None:
    """Refuses a first line that may be a row, which would otherwise be lost without a word."""
    top = table.head(_ROWS_COMPARED_WITH_HEADER)
    like_data = False
    for name in filter(set(first_line).__contains__, top.names):
        cells = top.text(name)
        wordless = name in GAP_MARKS or not any(map(str.isalpha, name.replace("e", "", 1) or name))
        if not wordless and top.parsed(name).count() > cells.count() / 2:
            return  # a word above numbers is a name
        like_data |= wordless or (cells == name).any()
    if like_data:
        raise InvalidRequest(
            f"The first line of {table.path} looks like data: {listed(first_line)}. Pass "
            "--no-header if it is, or --header if it names the columns."
        )


def _too_many_cells(where: str) -> InvalidRequest:
    return InvalidRequest(
        f"{where} has more cells than the first line. If that line is a title, remove it. "
        "Otherwise quote the cells that hold the separator, or pass --separator or --decimal."
    )


def _unparsed(path: Path, reason: str, text: bool) -> InvalidRequest:
    if not text:
        kind = "Parquet" if is_parquet(path) else "JSON Lines, one object on each line"
        return InvalidRequest(f"Cannot read {path} as {kind}: {reason.splitlines()[0]:.200}")
    if "more fields" in reason:
        return _too_many_cells(f"A row of {path}")
    return InvalidRequest(
        f'Cannot read {path} as CSV: a quote (") is left open, or stands inside a cell. Put such '
        'a cell in quotes, with each of its own doubled, as in "5"" pipe".'
    )
