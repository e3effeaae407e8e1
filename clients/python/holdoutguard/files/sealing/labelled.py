"""A user's file with a label column, checked and ready to seal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.client import Client
from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import read_table
from holdoutguard.files.sealing import id_columns
from holdoutguard.files.sealing.keys import first_rows, id_keys
from holdoutguard.files.sealing.labels import label_column
from holdoutguard.files.table_file import TableFile
from holdoutguard.files.variables import variable
from holdoutguard.holdout import Holdout
from holdoutguard_core import label_leaks
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import Keys
from holdoutguard_core.inputs.labels import read_labels
from holdoutguard_core.wire import Categorical, Label


@dataclass(frozen=True)
class Roles:
    """The columns that the user named."""

    label: str
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    attributes: Sequence[str] = ()
    drop: Sequence[str] = ()

    def in_file(self, table: TableFile) -> "Roles":
        """The same, spelt as in the file."""
        single = (self.id, self.group, self.time, self.weight)
        id_, group, time, weight = (name and table.column(name) for name in single)
        attributes, drop = ([*map(table.column, names)] for names in (self.attributes, self.drop))
        label = table.column(self.label)
        if label in (id_, group, time, weight, *attributes, *drop):
            raise InvalidRequest(f"{label!r} is the label, and cannot serve as anything else.")
        if id_ in (*drop, *attributes):
            raise InvalidRequest(f"Analysts need the ids in {id_!r}. To hide them, leave --id out.")
        return Roles(label, id_, group, time, weight, attributes, drop)


class LabelledFile:
    def __init__(
        self, path: Path, dialect: Dialect, roles: Roles, task: str | None, na: str | None
    ) -> None:
        # Whoever names the label by a word has seen a header.
        if dialect.header is None and any(map(str.isalpha, roles.label)):
            dialect = replace(dialect, header=True)
        self.table = table = read_table(path, dialect)
        self.roles, self._na = roles.in_file(table), na
        self.labels = label_column(table, self.roles.label, task, keep_na=na == "value")
        with table.locating():
            # The whole file's classes, since a rare one may miss the holdout and be predicted.
            checked, classes = read_labels(self.labels, None, task, None)
        self.classes: list[Label] = classes
        self.task = task or ("classification" if classes else "regression")
        self.symbols = label_leaks.symbols(checked.values)
        if self.roles.id:
            repeats = first_rows(id_keys(table, self.roles.id)) != np.arange(len(table))
            problem = "repeats an earlier id. If rows share it, pass it as --group, not as --id"
            table.refuse(self.roles.id, pl.Series(repeats), problem)

    @cached_property
    def indexes(self) -> list[str]:
        """Unnamed row numbers, unless the user gave them a role."""
        named = (self.roles.label, self.roles.id, self.roles.group, self.roles.time)
        others = [name for name in self.table.names if name not in named]
        return [name for name in others if id_columns.is_index(self.table, name)]

    @cached_property
    def others(self) -> list[str]:
        """The columns that describe a row: all but its label, weight, group and number."""
        known = (self.roles.label, self.roles.weight, self.roles.group, *self.indexes)
        return [name for name in self.table.names if name not in known]

    @cached_property
    def row_ids(self) -> list[str]:
        """The column passed as --id, then any other that names each row."""
        others = [name for name in self.others if name not in (self.roles.id, self.roles.time)]
        return [*filter(None, [self.roles.id]), *id_columns.row_id_columns(self.table, others)]

    @property
    def withheld(self) -> list[str]:
        """The columns that analysts do not get, besides the holdout's labels."""
        return [*self.roles.attributes, *self.roles.drop, *self.indexes]

    @property
    def _groups_are_withheld(self) -> bool:
        """Whether rows may be grouped by a column that analysts do not get."""
        named = self.roles.group or self.roles.id
        return any(name in self.withheld for name in ([named] if named else self.row_ids))

    def seal(
        self, client: Client, name: str, rows: NDArray[Any], groups: Keys | None, **settings: Any
    ) -> Holdout:
        """Seals these rows, in this order. `groups` are for all rows of the file."""
        table, roles = self.table, self.roles
        attributes = {
            column: _take(variable(table, column, na=self._na or "value"), rows)
            for column in roles.attributes
        }
        if groups is not None and self._groups_are_withheld:
            groups = scramble(groups).view(np.int64)  # what these ids tell no longer matters
        with table.locating(rows):
            return client.seal(
                name,
                _take(self.labels, rows),
                task=self.task,
                classes=self.classes or None,
                ids=table.ids_to_seal(roles.id, rows) if roles.id else None,
                groups=None if groups is None else groups[rows],
                weights=table.numbers(roles.weight)[rows] if roles.weight else None,
                attributes=attributes or None,
                **settings,
            )


def _take(column: Column, rows: NDArray[Any]) -> Column:
    if not isinstance(column, Categorical):
        return column.take(rows)
    used, codes = np.unique(column.codes[rows], return_inverse=True)
    present = [column.categories[code] for code in used[used >= 0].tolist()]
    return Categorical((codes - (used[0] < 0)).astype(column.codes.dtype), present)
