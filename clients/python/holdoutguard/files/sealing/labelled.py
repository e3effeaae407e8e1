"""A user's file with a label column, checked and ready to seal."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import read_table
from holdoutguard.files.sealing import id_columns, keys
from holdoutguard.files.sealing.recipe import Recipe
from holdoutguard.files.sealing.times import Times, read_times
from holdoutguard.files.table_file import GAP_MARKS, NUMBER_LIKE, TableFile, variable
from holdoutguard.inputs.containers import categorical
from holdoutguard_core import label_leaks
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import Keys, numbered_apart, to_keys
from holdoutguard_core.inputs.labels import read_labels
from holdoutguard_core.wire import Categorical

Rows = NDArray[np.intp]

_FEW_CLASSES = 20
_DIGITS = list("0123456789")


class LabelledFile:
    """The rows that have a label. `recipe` starts as the user's choices, and is then completed."""

    def __init__(
        self, path: Path, dialect: Dialect, recipe: Recipe, task: str | None, na: str | None
    ) -> None:
        # Whoever names the label by a word has seen a header.
        if dialect.header is None and any(map(str.isalpha, recipe.label)):
            dialect = replace(dialect, header=True)
        table = read_table(path, dialect)
        self.recipe, self.na = recipe.in_file(table), na
        self.table = table.take(labelled_rows(table, self.recipe.label, task, na))
        self.unlabelled = len(table) - len(self.table)
        self.labels = label_column(self.table, self.recipe.label, task)
        with self.table.locating():
            # The whole file's classes, since a rare one may miss the holdout and be predicted.
            checked, self.classes = read_labels(self.labels, None, task, None)
        self.task = task or ("classification" if self.classes else "regression")
        self.symbols = label_leaks.symbols(checked.values)
        self._keys: dict[tuple[Any, ...], Keys] = {}
        self._times: dict[str, Times] = {}

    @property
    def indexes(self) -> list[str]:
        """Unnamed row numbers, unless the user gave them a role."""
        named = (self.recipe.label, self.recipe.id, self.recipe.group, self.recipe.time)
        others = [name for name in self.table.names if name not in named]
        return [name for name in others if id_columns.is_index(self.table, name)]

    @property
    def others(self) -> list[str]:
        """The columns that describe a row: all but its label, weight and number."""
        known = (self.recipe.label, self.recipe.weight, *self.indexes)
        return [name for name in self.table.names if name not in known]

    @property
    def withheld(self) -> list[str]:
        """The columns that analysts do not get, besides the holdout's labels."""
        return [*self.recipe.attributes, *self.recipe.drop, *self.indexes]

    @property
    def shown(self) -> list[str]:
        withheld = self.withheld
        return [name for name in self.others if name not in withheld]

    @cached_property
    def row_ids(self) -> list[str]:
        """The column passed as --id, then any other that names each row."""
        others = [name for name in self.others if name not in (self.recipe.id, self.recipe.time)]
        return [*filter(None, [self.recipe.id]), *id_columns.row_id_columns(self.table, others)]

    def keys(self, names: Sequence[str], *, are_ids: bool | None = False) -> Keys:
        """Each row's key by these columns. Equal rows share theirs, and a missing id is 0."""
        spelt, table = [*map(self.table.column, names)], self.table
        if (asked := (bool(are_ids), *spelt)) not in self._keys:
            if are_ids:
                given = np.flatnonzero(~_gaps(table, spelt[0], "value"))
                self._keys[asked] = np.zeros(len(table), np.int64)
                self._keys[asked][given] = keys.id_keys(table.only(spelt).take(given), spelt[0])
            else:
                self._keys[asked] = keys.content_keys(table, spelt)
        return self._keys[asked]

    def row_keys(self, recipe: Recipe) -> Keys:
        """What `recipe` knows each row by. No two rows share a key."""
        return numbered_apart(self.keys(recipe.key, are_ids=recipe.key_is_id))

    def keys_to_send(self, recipe: Recipe, rows: Rows) -> Keys | pl.Series | None:
        """`row_keys`, or the text that they are hashes of: from C001 the service sees a counter."""
        are_ids = recipe.key_is_id and not keys.any_repeat(self.keys(recipe.key, are_ids=True))
        if are_ids and (names := self._as_words(recipe.key[0])) is not None:
            return names.gather(rows)
        if not recipe.key:
            return None
        found = self.row_keys(recipe)[rows]
        if not recipe.key_is_id:  # an empty row's key is 0, which is also the first of any counter
            empty = self.keys(recipe.key)[rows] == 0
            found[empty] += to_keys([" ".join(recipe.key).casefold()])
        return found

    def groups_to_send(self, column: str | None, groups: Keys, rows: Rows) -> Keys | pl.Series:
        """As for rows: only from their names can the service tell C001 from a unique id."""
        names = self._as_words(column) if column else None
        if names is None or not np.array_equal(groups, self.keys([names.name], are_ids=True)):
            return groups[rows]
        return names.gather(rows)

    def _as_words(self, column: str) -> pl.Series | None:
        """A column of ids, unless any is missing or a number."""
        ids = self.table.text(self.table.column(column))
        return None if ids.has_nulls() or ids.cast(pl.Float64, strict=False).count() else ids

    def side_keys(self, recipe: Recipe) -> Keys:
        """What `recipe` deals each row by: its group, or its own key if it has none."""
        if recipe.group:
            groups = self.keys([recipe.group], are_ids=True)
            gaps = _gaps(self.table, self.table.column(recipe.group), self.na)
            return np.where(gaps, self.row_keys(recipe), groups) if gaps.any() else groups
        copies = self.recipe.duplicates if recipe.duplicates is None else recipe.duplicates
        if recipe.key_is_id or copies:
            return self.keys(recipe.key, are_ids=recipe.key_is_id)
        return self.row_keys(recipe)

    def times(self, recipe: Recipe) -> Times:
        name = self.table.column(recipe.time or "")
        if name not in self._times:
            form = self.recipe.time_format if name == self.recipe.time else None
            self._times[name] = read_times(self.table, name, form or recipe.time_format)
        return self._times[name]

    def to_seal(self, rows: Rows, groups: Keys | None) -> dict[str, Any]:
        """The arguments that seal these rows, in this order. `groups` are for all rows."""
        table, recipe = self.table, self.recipe
        if recipe.key_is_id and not (recipe.group or recipe.key[0] == recipe.id):
            table.ids_to_seal(recipe.key[0])  # which refuses a gap
        ids = table.ids_to_seal(recipe.id).gather(rows) if recipe.id else None
        if recipe.id:
            repeats = keys.repeats(self.keys([recipe.id], are_ids=True))
            problem = "repeats an earlier id. If rows share it, pass it as --group, not as --id"
            table.refuse(recipe.id, pl.Series(repeats), problem)
        if groups is not None and recipe.group in self.withheld:
            groups = scramble(groups).view(np.int64)  # what these ids tell no longer matters
        known = self.keys_to_send(recipe, rows)
        attributes = {
            column: take(variable(table, column, na=self.na or "value"), rows)
            for column in recipe.attributes
        }
        return {
            "labels": take(self.labels, rows),
            "classes": self.classes or None,
            "ids": ids,
            "keys": None if isinstance(known, pl.Series) and known.name == recipe.id else known,
            "groups": None if groups is None else self.groups_to_send(recipe.group, groups, rows),
            "weights": table.numbers(recipe.weight)[rows] if recipe.weight else None,
            "attributes": attributes or None,
            "recipe": recipe.to_json(),
        }


def take(column: Column, rows: Rows) -> Column:
    if not isinstance(column, Categorical):
        return column.take(rows)
    used, codes = np.unique(column.codes[rows], return_inverse=True)
    present = [column.categories[code] for code in used[used >= 0].tolist()]
    return Categorical((codes - (used[0] < 0)).astype(column.codes.dtype), present)


def _gaps(table: TableFile, name: str, na: str | None) -> NDArray[np.bool_]:
    """Empty cells, and NA and the like if they stand among numbers or `na` says so."""
    cells = table.text(name)
    marks = cells.is_in(GAP_MARKS).fill_null(False)
    if na is None and not table.typed and marks.any():
        words = table.parsed(name).is_null() & cells.is_not_null() & ~marks
        na = "value" if words.any() else "missing"
    return (cells.is_null() | marks if na == "missing" else cells.is_null()).to_numpy()


def labelled_rows(table: TableFile, name: str, task: str | None, na: str | None) -> Rows:
    """The rows that have a label. `na` says whether NA among words is "missing" or a "value"."""
    gaps = _gaps(table, name, na)
    if task != "text" and not table.typed and table.parsed(name).has_nulls():
        cells = table.text(name).set(pl.Series(gaps), None)
        table.refuse(name, cells == name, "repeats the header. Remove that line")
        marks = cells.is_in(GAP_MARKS)
        if table.parsed(name).count() > cells.count() / 2:
            marks |= ~cells.str.contains(r"\w")  # such as ? or - among numbers
        if na is None:
            problem = "may be a gap or a class. Say which, with --na missing or --na value"
            table.refuse(name, marks, problem)
        gaps = gaps | (marks.fill_null(False).to_numpy() & (na == "missing"))
    if gaps.all():
        raise InvalidRequest(f"{table.path} has no label in {name!r}. Name another column.")
    return np.flatnonzero(~gaps)


def label_column(table: TableFile, name: str, task: str | None) -> Column:
    """The labels as `Client.seal` takes them. What could be misread is refused."""
    kind = table.cells(name).dtype
    digits = kind == pl.String and not table.typed and table.cells(name).is_in(_DIGITS).all()
    if task != "text" and (kind.is_numeric() or digits):
        return _numbers(table, name)
    cells, values = table.text(name), table.parsed(name).fill_nan(None)
    if task == "regression" or not (values.has_nulls() or table.typed or task == "text"):
        numbers = _numbers(table, name)
        return categorical(cells) if _are_codes(table, cells, numbers, task) else numbers
    distinct = cells.unique()
    if task != "text" and distinct.str.to_lowercase().is_in(["true", "false"]).all():
        truths = (cells.str.to_lowercase() == "true").cast(pl.Int8).to_numpy()
        return Categorical(truths, [False, True])
    if task is None and not table.typed:
        as_classes = "pass --task classification"
        if distinct.str.contains(NUMBER_LIKE).sum() > len(distinct) / 2:
            remedy = f". For classes, {as_classes}" * (len(distinct) <= _FEW_CLASSES)
            table.refuse(name, values.is_null(), table.not_a_number + remedy)
        table.refuse_respelt(name, cells, f", or if they are different classes, {as_classes}")
    return categorical(cells)


def _numbers(table: TableFile, name: str) -> NDArray[np.float64]:
    numbers = table.numbers(name)
    table.refuse(name, pl.Series(~np.isfinite(numbers)), "is not finite. Drop or correct that row")
    last, others = numbers[-1], numbers[:-1]
    if len(others) >= 3 and last > others.max() and math.isclose(last, others.sum(), rel_tol=1e-6):
        is_last = pl.Series(np.arange(len(numbers)) == len(others))
        table.refuse(name, is_last, "is the sum of the others. Remove the total")
    return numbers


def _are_codes(table: TableFile, cells: pl.Series, numbers: NDArray[Any], task: str | None) -> bool:
    """Whether these are classes that would lose something as numbers: 038, or 1.10 beside 1.1."""
    if task == "regression":
        return False
    padded = cells.str.contains(r"^0\d")
    if task is None and np.ptp(numbers) and not read_labels(numbers, None, None, None)[1]:
        problem = "may be a code or a number. Pass --task classification or --task regression"
        table.refuse(cells.name, padded, problem)
        return False
    merged = bool((numbers % 1).any()) and len(np.unique(numbers)) < cells.n_unique()
    return padded.any() or merged or np.abs(numbers).max() >= 2**53
