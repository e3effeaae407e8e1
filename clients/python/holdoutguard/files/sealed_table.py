"""A user's file as a table to seal."""

from collections.abc import Sequence
from pathlib import Path

from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import read_table
from holdoutguard.files.sealing import copies, id_columns
from holdoutguard.files.sealing.keys import content_keys, id_keys
from holdoutguard.files.table_file import variables
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import Keys


def read_columns(
    path: Path,
    dialect: Dialect,
    group: str | None,
    *,
    independent: bool | None,
    duplicates: bool | None,
    drop: Sequence[str],
    text: Sequence[str],
    na: str | None,
) -> tuple[dict[str, Column], Keys | None, list[str]]:
    """The columns to seal, and each row's group or set of copies, and what to tell the user."""
    table = read_table(path, dialect)
    columns = variables(table, drop=[*drop, group] if group else drop, text=text, na=na)
    if len(columns) < 2:
        raise InvalidRequest(
            f"The first line of {path} must name 2 or more columns. If it is a title, remove it; "
            "if the columns ran together, pass --separator."
        )
    if group:
        return columns, id_keys(table, table.column(group)), []
    features = set(columns) - set(id_columns.row_id_columns(table, columns))
    originals, _ = copies.find_originals(table, sorted(features), duplicates)
    if not independent:
        id_columns.require_unrelated(table, table.names, None, originals)
    remarks = copies.remarks(originals)
    groups = content_keys(table, features)[originals] if remarks else None
    return columns, groups, remarks
