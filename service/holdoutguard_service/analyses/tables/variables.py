"""Turns sealed columns into the numeric variables that analyses may use.

Rare levels and nearly constant columns are dropped here, so that no analysis can report on them.
"""

import hmac
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses.multiple_testing import Floats

Columns = dict[str, Column]
RowGroups = NDArray[np.integer] | None

MIN_ROWS = 10  # present in a column, or in both columns of a pair
MIN_CELL = 5  # rows in a category, or away from a column's usual value
MAX_LEVELS = 50
FEW_GAPS = 0.05  # of the rows; up to this, a variable's gaps are filled
# Rows / kurtosis counts the rows that a variance rests on. Below this, one row holds 90% of it.
MIN_EFFECTIVE_ROWS = 1.25


@dataclass(frozen=True)
class Variables:
    """One row of `values` for each name. A variable that cannot be tested is all NaN.

    `groups` number each row's group from 0, and ascend. `secret` seeds the table's noise.
    """

    names: list[str]
    values: Floats = field(repr=False)
    of_column: dict[str, list[str]]
    groups: RowGroups = field(default=None, repr=False)
    secret: str = field(default="", repr=False)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Column], groups: RowGroups = None) -> "Variables":
        """Numbers stay as they are; a text column becomes 0/1 variables named `column=level`."""
        rows: Columns = {}
        of_column = {}
        for name, column in columns.items():
            made = _variables_of(name, column, groups)
            if taken := [each for each in made if each in rows]:
                raise InvalidRequest(
                    f"Two columns both give the variable {taken[0]!r}. Rename one."
                )
            of_column[name] = list(made)
            rows |= made
        values = only_testable(np.array(list(rows.values()), dtype=np.float64))
        if groups is None:
            return cls(list(rows), values, of_column)
        order = np.argsort(groups, kind="stable")
        return cls(list(rows), values.take(order, axis=1), of_column, groups[order])

    def secret_number(self, *purpose: str) -> int:
        """256 bits, the same for this table and `purpose` every time, and unknown outside."""
        return int.from_bytes(hmac.digest(self.secret.encode(), orjson.dumps(purpose), "sha256"))

    def noise(self, *purpose: str) -> np.random.Generator:
        """A generator that is seeded by that number."""
        return np.random.default_rng(self.secret_number(*purpose))

    @cached_property
    def position(self) -> dict[str, int]:
        """Each variable's row in `values`."""
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def missing(self) -> NDArray[np.intp]:
        """How many values each variable lacks."""
        return np.asarray(np.count_nonzero(np.isnan(self.values), axis=1))

    @cached_property
    def with_many_gaps(self) -> set[str]:
        """The testable variables that lack too many values to fill them."""
        rows = self.values.shape[1]
        return set(compress(self.names, (FEW_GAPS * rows < self.missing) & (self.missing < rows)))

    def filled(self, name: str) -> Floats:
        """Its values with the mean in each gap, so that every analysis reads the same rows.

        The others move away from the mean by just enough to leave covariances unbiased.
        """
        values = self.row(name)
        if self.is_empty(name) or not (missing := self.missing[self.position[name]]):
            return values
        mean = np.nanmean(values)
        return np.asarray(mean + np.nan_to_num(values - mean) / (1 - missing / len(values)))

    def is_empty(self, name: str) -> bool:
        """Whether this variable cannot be tested."""
        return bool(self.missing[self.position[name]] == self.values.shape[1])

    def rows(self, names: Iterable[str]) -> Floats:
        """A copy of these variables' values."""
        return self.values[[self.position[name] for name in names]]

    def row(self, name: str) -> Floats:
        """This variable's values, not copied."""
        return np.asarray(self.values[self.position[name]])

    def resolve(self, name: str) -> list[str]:
        """The variables of a column, or this one variable. Raises InvalidRequest if neither."""
        if name in self.of_column:
            return self.of_column[name]
        if name in self.position:
            return [name]
        close = get_close_matches(name, self.of_column, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Its description lists them."
        raise InvalidRequest(f"The table has no column {name!r}. {hint}")


def is_binary(values: Floats) -> bool:
    """Whether there are just two values, besides gaps."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return bool(low < high and not ((values > low) & (values < high)).any())


def group_summer(groups: RowGroups) -> Callable[[Floats], Floats]:
    """A function that sums by group along the last axis. With no groups, each row is its own."""
    if groups is None:
        return lambda values: values
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    return lambda values: np.add.reduceat(values, starts, axis=-1)


def typical_group_size(groups: RowGroups) -> float:
    """The size of the group that a random row is in, on average."""
    return 1.0 if groups is None else float(np.bincount(groups)[groups].mean())


def named_levels(column: Categorical, groups: RowGroups = None) -> list[int]:
    """The levels that enough rows, or groups, hold to be named; commonest first."""
    present, count = column.codes >= 0, len(column.categories)
    held = column.codes[present]
    if groups is not None and count:
        held = np.unique(groups[present].astype(np.int64) * count + held) % count
    counts = np.bincount(held, minlength=count)
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    return [int(level) for level in commonest if counts[level] >= MIN_CELL]


def _variables_of(name: str, column: Column, groups: RowGroups) -> Columns:
    if not isinstance(column, Categorical):
        return {name: column}
    levels = named_levels(column, groups)
    if not levels:
        return {name: np.full(len(column.codes), np.nan)}
    missing = column.codes < 0
    rare = ~missing & ~np.isin(column.codes, levels)
    # A few rare rows would be what is left when all the indicators are subtracted from 1.
    if (np.count_nonzero(rare) if groups is None else len(np.unique(groups[rare]))) < MIN_CELL:
        missing |= rare
        if len(levels) == 2:
            levels = [max(levels, key=lambda level: str(column.categories[level]))]
    return {
        f"{name}={column.categories[level]}": np.where(missing, np.nan, column.codes == level)
        for level in levels
    }


def only_testable(values: Floats) -> Floats:
    """Empties, in place, the rows of `values` that cannot be tested."""
    for row in values:
        if not _is_testable(row):
            row[:] = np.nan
    return values


def _is_testable(values: Floats) -> bool:
    """False if the values are too few, nearly constant, or ruled by one row."""
    present = values[~np.isnan(values)]
    if len(present) < MIN_ROWS:
        return False
    # A value that fills all but four rows is the median of any nine.
    usual = np.sort(present[: 2 * MIN_CELL - 1])[MIN_CELL - 1]
    if np.count_nonzero(present != usual) < MIN_CELL:
        return False
    deviations = present / np.abs(present).max()
    squares = np.square(deviations - deviations.mean())
    return bool(squares.sum() ** 2 > MIN_EFFECTIVE_ROWS * (squares @ squares))


class Standardized(NamedTuple):
    """Variables as z-scores, with 0 where a value is missing. An empty variable has scale 0."""

    scores: Floats
    center: Floats
    scale: Floats


def standardize(values: Floats) -> Standardized:
    """Standardizes each row of `values` over the entries that it has."""
    missing = np.isnan(values)
    count = np.maximum(values.shape[1] - np.count_nonzero(missing, axis=1), 1)
    scores = np.where(missing, 0.0, values)
    # Dividing by a power of two is exact, and keeps the squares of huge values finite.
    unit = np.ldexp(0.5, np.frexp(np.maximum(scores.max(axis=1), -scores.min(axis=1)))[1])
    scores /= unit[:, None]
    center = scores.sum(axis=1) / count
    scores -= center[:, None]
    scores[missing] = 0.0
    scale = np.sqrt(np.einsum("ij,ij->i", scores, scores) / count)
    scale[scale < 1e-14] = 0.0  # only rounding error is left of a constant
    scores /= np.where(scale > 0, scale, np.inf)[:, None]
    return Standardized(scores, center * unit, scale * unit)
