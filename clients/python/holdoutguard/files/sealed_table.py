"""A user's file as a table to seal."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import read_table
from holdoutguard.files.sealing import copies, id_columns
from holdoutguard.files.sealing.keys import any_repeat, content_keys, copy_keys, first_rows, id_keys
from holdoutguard.files.table_file import TableFile
from holdoutguard.files.variables import variables
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import Keys


def read_columns(
    path: Path,
    dialect: Dialect,
    group: str | None,
    *,
    independent: bool,
    duplicates: bool | None,
    drop: Sequence[str],
    text: Sequence[str],
    na: str | None,
) -> tuple[dict[str, Column], Keys | None]:
    """The columns to seal, and each row's group: by the column `group`, or else its copies."""
    table = read_table(path, dialect)
    columns = variables(table, drop=[*drop, group] if group else drop, text=text, na=na)
    if len(columns) < 2:
        raise InvalidRequest(
            f"The first line of {path} must name 2 or more columns. If it is a title, remove it; "
            "if the columns ran together, pass --separator."
        )
    if group:
        return columns, id_keys(table, table.column(group))
    keys = None if duplicates is False else _copies(table, list(columns), duplicates)
    if not independent:
        once = table if keys is None else table.take(np.unique(first_rows(keys)))
        id_columns.require_no_repeated_id(once, table.names)
    if keys is not None:
        copies.report(len(keys) - len(np.unique(keys)))
    return columns, keys


def _copies(table: TableFile, names: list[str], duplicates: bool | None) -> Keys | None:
    """A key that copies share, if there are any. They would make any finding look surer."""
    row_ids = id_columns.row_id_columns(table, names)
    names = [name for name in names if name not in row_ids]
    keys = copy_keys(table, names, content_keys(table, names))
    if names and any_repeat(keys) and (duplicates or copies.are_copies(table, names, keys)):
        return keys
    return None
