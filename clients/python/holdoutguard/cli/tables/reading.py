"""A user's file as a table to seal."""

from collections.abc import Sequence
from pathlib import Path

from holdoutguard.cli.dialect import Dialect
from holdoutguard.cli.reader import read_table
from holdoutguard.cli.sealing.id_columns import require_no_repeated_id
from holdoutguard.cli.sealing.keys import id_keys
from holdoutguard.cli.variables import variables
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import Keys


def read_columns(
    path: Path,
    dialect: Dialect,
    group: str | None,
    *,
    independent: bool,
    drop: Sequence[str],
    text: Sequence[str],
    na: str | None,
) -> tuple[dict[str, Column], Keys | None]:
    """The columns to seal, and each row's group, if the column `group` names it."""
    table = read_table(path, dialect)
    columns = variables(table, drop=[*drop, group] if group else drop, text=text, na=na)
    if len(columns) < 2:
        raise InvalidRequest(
            f"The first line of {path} must name 2 or more columns. If it is a title, remove it; "
            "if the columns ran together, pass --separator."
        )
    if group:
        return columns, id_keys(table, table.column(group))
    if not independent:
        require_no_repeated_id(table, table.names)
    return columns, None
