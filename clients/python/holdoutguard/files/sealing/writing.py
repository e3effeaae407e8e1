"""Writes the training rows and the holdout's features, in the source's format."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from holdoutguard.files import reader
from holdoutguard.files.sealing.labelled import LabelledFile, Rows
from holdoutguard.files.table_file import GAP_MARKS
from holdoutguard_core.errors import HoldoutGuardError, InvalidRequest, Unavailable
from holdoutguard_core.wire import Categorical

# A large table is written in pieces, so that memory never holds it twice.
_MOST_PIECES, _CELLS_IN_A_PIECE = 12, 750_000


def output_paths(source: Path, out: Path) -> tuple[Path, Path]:
    kind = "parquet" if reader.is_parquet(source) else "csv"
    kind = "jsonl" if reader.is_json_lines(source) else kind
    paths = out / f"train.{kind}", out / f"holdout.{kind}"
    for path in filter(os.path.lexists, paths):
        raise InvalidRequest(f"{path} exists, and may belong to a holdout. Choose another --out.")
    return paths


@contextmanager
def written(
    data: LabelledFile, train: Rows, held: Rows, paths: tuple[Path, Path]
) -> Iterator[None]:
    """Writes both sides before sealing, since a holdout is useless without its features."""
    cells, sealing = _cells(data), False
    try:
        with ThreadPoolExecutor(2) as threads:
            both = (cells, cells.drop(data.recipe.label))
            list(threads.map(partial(_write, data.table.path), both, (train, held), paths))
        sealing = True
        yield
    except BaseException as error:
        # With no answer from the service, the holdout may have been sealed after all.
        refused = isinstance(error, HoldoutGuardError) and not isinstance(error, Unavailable)
        if refused or not sealing:
            for path in filter(Path.exists, paths):
                path.unlink()
        raise


def _cells(data: LabelledFile) -> pl.DataFrame:
    """As they were written, but with decimal points, and with labels and ids as they are sealed."""
    table = data.table
    cells = table.frame.drop(set(data.withheld))
    sealed_as_text = [data.recipe.id, isinstance(data.labels, Categorical) and data.recipe.label]
    for name in cells.columns:
        if name in (data.recipe.label, data.recipe.id) and cells[name].dtype == pl.String:
            cells = cells.with_columns(table.text(name))
        if table.decimal == "," and name not in sealed_as_text:
            words = table.parsed(name).is_null() & ~table.text(name).is_in(GAP_MARKS)
            if not words.any():
                cells = cells.with_columns(pl.col(name).str.replace(",", ".", literal=True))
    if not data.classes and cells[data.recipe.label].dtype in (pl.Categorical, pl.Enum):
        # Its list of categories would hold the holdout's answers too.
        cells = cells.with_columns(pl.col(data.recipe.label).cast(pl.String))
    return cells


def _write(source: Path, cells: pl.DataFrame, rows: Rows, path: Path) -> None:
    # A lone empty cell is quoted, or its row would be an empty line.
    gap = '""' if cells.width == 1 else ""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as stream:
            if reader.is_parquet(path):
                _write_parquet(source, cells[rows], stream)
                return
            pieces = min(_MOST_PIECES, 1 + len(rows) * cells.width // _CELLS_IN_A_PIECE)
            for number, some in enumerate(np.array_split(rows, pieces)):
                if reader.is_json_lines(path):
                    _gather(cells, some).write_ndjson(stream)
                else:
                    _gather(cells, some).write_csv(
                        stream, include_header=not number, null_value=gap
                    )
    except OSError as error:
        raise InvalidRequest(
            f"Cannot write {path}: {error.strerror or error}. Choose another --out."
        ) from None


def _write_parquet(source: Path, cells: pl.DataFrame, stream: IO[bytes]) -> None:
    """With the source's categories and pandas' types, both of which polars forgets."""
    import pyarrow as pa
    from pyarrow import compute, parquet

    categorical = [name for name, kind in cells.schema.items() if kind == pl.Categorical]
    table = cells.cast(dict.fromkeys(categorical, pl.String)).to_arrow()
    with parquet.ParquetFile(source) as file:
        originals = file.read(categorical).unify_dictionaries()
        note = file.schema_arrow.pandas_metadata
    for name in categorical:
        original = originals[name].chunk(0)
        levels, ordered = original.dictionary.cast(pa.large_string()), original.type.ordered
        # An order that nobody chose may be that of the source's rows, which can tell labels.
        levels = levels if ordered else levels.sort()
        codes = compute.index_in(table[name], levels).combine_chunks()
        column = pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)
        table = table.set_column(cells.columns.index(name), name, column)
    if note:
        kept = [each for each in note["columns"] if each["field_name"] in cells]
        types = {"columns": kept, "index_columns": [], "column_indexes": []}
        table = table.replace_schema_metadata({"pandas": json.dumps(types)})
    parquet.write_table(table, stream, compression="zstd")


def _gather(cells: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """`cells[rows]`, but that would first copy each whole column into one chunk."""
    wanted = np.zeros(len(cells), bool)
    wanted[rows] = True
    return cells.filter(wanted).rechunk()[np.argsort(np.argsort(rows))]
