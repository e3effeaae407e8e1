"""Columns turned into a few values each, from which slices are built. No label is involved.

A numeric column is cut at values that many rows share, or at the roundest number in a stretch that
holds many rows. That makes bins easy to read, and keeps any one row's value out of their edges.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.inputs.arrays import Column, Floats
from holdoutguard_core.wire import Categorical, Label

Operator = Literal["=", "!=", "<", "<=", ">", ">=", "is missing", "is not missing"]

DEFAULT_BINS = 5
# Sealed attributes are always binned alike, so that varying a request cannot probe them.
SEALED_BINS = DEFAULT_BINS
SEALED_MIN_SIZE = 30
# A cut may stray from its quantile by this share of a bin, in search of a round number.
SLACK = 0.25


@dataclass(frozen=True)
class Condition:
    """One test of one attribute. A missing value meets only `is missing` and `!=`."""

    attribute: str
    operator: Operator
    value: Label | None = None

    def __str__(self) -> str:
        value = "" if self.value is None else f" {_spell(self.value)}"
        return f"{self.attribute} {self.operator}{value}"

    def negated(self) -> "Condition":
        """The opposite test."""
        return Condition(self.attribute, _OPPOSITE[self.operator], self.value)


_OPPOSITE: dict[Operator, Operator] = {
    "=": "!=",
    "<": ">=",
    "<=": ">",
    "is missing": "is not missing",
    "is not missing": "is missing",
}


def simplify(conditions: Iterable[Condition]) -> list[list[Condition]]:
    """The conditions on each attribute, by its name, without those that others imply."""
    groups: dict[str, list[Condition]] = {}
    for condition in conditions:
        groups.setdefault(condition.attribute, []).append(condition)
    return [_tightest(groups[name]) for name in sorted(groups)]


def describe(conditions: Iterable[Condition]) -> str:
    """The slice in words, such as `age in [40, 50) and sex = Male`."""
    return " and ".join(_describe_group(group) for group in simplify(conditions))


def _tightest(group: list[Condition]) -> list[Condition]:
    if exact := [c for c in group if c.operator in ("=", "is missing")]:
        return exact[:1]
    lower = [c for c in group if c.operator in (">", ">=")]
    upper = [c for c in group if c.operator in ("<", "<=")]
    bounds = sorted(lower, key=_position)[-1:] + sorted(upper, key=_position)[:1]
    if len(bounds) == 2 and bounds[0].value == bounds[1].value:
        return [Condition(bounds[0].attribute, "=", bounds[0].value)]
    return bounds or sorted(group, key=str)


def _position(bound: Condition) -> tuple[Label | None, bool]:
    """Where a bound cuts the number line: just before its value, or just after."""
    return bound.value, bound.operator in (">", "<=")


def _describe_group(group: list[Condition]) -> str:
    if len(group) == 2 and group[0].operator in (">", ">="):
        low, high = group
        opening = "[" if low.operator == ">=" else "("
        closing = "]" if high.operator == "<=" else ")"
        return f"{low.attribute} in {opening}{_spell(low.value)}, {_spell(high.value)}{closing}"
    return " and ".join(map(str, group))


def _spell(value: Label | None) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value) or '""'


class Cut(NamedTuple):
    """A point between numbers: just before `value`, or just after it."""

    value: float
    after: bool = False


@dataclass(frozen=True)
class Value:
    """A category, a bin or "missing", held by enough rows to be named."""

    cell: int
    conditions: tuple[Condition, ...]
    at_most: Condition | None = None  # for a bin: its rows and those of all lower bins


@dataclass(frozen=True)
class Attribute:
    """Each row's cell, and the cells that may be named. The last cell holds the missing rows."""

    name: str
    sealed: bool
    cell_count: int
    values: tuple[Value, ...] = field(repr=False)
    cells: NDArray[np.unsignedinteger] = field(repr=False)


def bin_sealed_attribute(
    name: str, column: Column, groups: NDArray[np.integer] | None = None
) -> Attribute:
    """An attribute that the analyst may not see. With `groups`, a value needs enough of those."""
    attribute = bin_attribute(name, column, bins=SEALED_BINS, min_size=SEALED_MIN_SIZE, sealed=True)
    if groups is None:
        return attribute
    held = np.unique(groups.astype(np.int64) * attribute.cell_count + attribute.cells)
    holders = np.bincount(held % attribute.cell_count, minlength=attribute.cell_count)
    common = (value for value in attribute.values if holders[value.cell] >= SEALED_MIN_SIZE)
    return replace(attribute, values=tuple(common))


def bin_attribute(
    name: str, column: Column, *, bins: int, min_size: int, sealed: bool = False
) -> Attribute:
    if isinstance(column, Categorical):
        cells, sizes, values = _categories(name, column, min_size)
    else:
        cells, sizes, values = _bins(
            name, column, choose_cuts(column, bins=bins, min_size=min_size)
        )
    values.append(Value(len(sizes) - 1, (Condition(name, "is missing"),)))
    named = tuple(v for v in values if min_size <= sizes[v.cell] <= len(cells) - min_size)
    return Attribute(name, sealed, len(sizes), named, cells)


_Cells = tuple[NDArray[np.unsignedinteger], NDArray[np.intp], list[Value]]


def _categories(name: str, column: Categorical, min_size: int) -> _Cells:
    """One cell for each common category, by name; then one for the rare ones, which has none."""
    categories = column.categories
    shifted = np.add(column.codes, 1, dtype=np.intp)
    counts = np.bincount(shifted, minlength=len(categories) + 1)
    common = np.flatnonzero(counts[1:] >= min_size).tolist()
    common.sort(key=lambda i: str(categories[i]))
    longest = max((len(str(categories[i])) for i in common), default=0)
    limits.check(longest, limits.TEXT_LENGTH, f"characters in a value of {name!r}", "Shorten it.")
    cell_of = np.full(len(counts), len(common), dtype=np.min_scalar_type(len(common) + 1))
    cell_of[np.array(common, dtype=np.intp) + 1] = np.arange(len(common))
    cell_of[0] = len(common) + 1
    sizes = np.bincount(cell_of, counts).astype(np.intp)
    values = [Value(cell, (Condition(name, "=", categories[i]),)) for cell, i in enumerate(common)]
    return cell_of.take(shifted), sizes, values


def _bins(name: str, numbers: Floats, cuts: list[Cut]) -> _Cells:
    """One cell for each stretch between cuts that holds any row, in ascending order."""
    missing = np.isnan(numbers)
    cells = np.zeros(len(numbers), dtype=np.uint8)
    sizes: list[int] = []
    values: list[Value] = []
    left = len(numbers) - int(np.count_nonzero(missing))
    lower: tuple[Condition, ...] = ()
    for cut in cuts:
        upper = Condition(name, "<=" if cut.after else "<", cut.value)
        above = numbers > cut.value if cut.after else numbers >= cut.value
        if size := left - int(np.count_nonzero(above)):
            values.append(Value(len(sizes), (*lower, upper), upper))
            sizes.append(size)
            cells += above.view(np.uint8)
            left -= size
        lower = (upper.negated(),)
    present = Condition(name, "is not missing")
    values.append(Value(len(sizes), lower or (present,), present))
    cells[missing] = len(sizes) + 1
    return cells, np.array([*sizes, left, np.count_nonzero(missing)]), values


def choose_cuts(values: Floats, *, bins: int, min_size: int) -> list[Cut]:
    """Ascending cuts: one bin for each dominant value, and even bins for the other rows."""
    ordered = np.sort(values)
    ordered = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    if len(ordered) < min_size:
        return []
    starts, ends = _dominant_runs(ordered, bins, min_size)
    # Through text, a float32 0.1 stays 0.1; adding zero clears the sign of -0.0.
    cuts = {Cut(float(str(v)) + 0.0, after) for v in ordered[starts] for after in (False, True)}
    others = np.concatenate(np.split(ordered, np.column_stack([starts, ends]).ravel())[::2])
    wanted = round(bins * len(others) / len(ordered))
    if len(others) >= 2 * min_size:
        cuts.update(_even_cuts(others, min(wanted, max(2, len(others) // (2 * min_size)))))
    return sorted(cuts)


def roundest(low: float, high: float, near: float) -> float:
    """The number in [low, high] with the fewest digits, and of those the closest to `near`."""
    if low <= 0 <= high:
        return 0.0
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(top, max(top - 17, -307), -1):
        for multiple in (10, 5):
            step = multiple * 10.0 ** (exponent - 1)
            nearest = round(near / step)
            # Parsed from decimal text, since 3 * 0.1 is not 0.3.
            options = (float(f"{(nearest + i) * multiple}e{exponent - 1}") for i in (0, -1, 1))
            for option in options:
                if low <= option <= high:
                    return option
    return near


def _dominant_runs(
    ordered: Floats, bins: int, min_size: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each value that deserves a bin of its own starts and ends in `ordered`."""
    repeated = ordered[: len(ordered) - min_size + 1] == ordered[min_size - 1 :]
    marks = np.flatnonzero(np.diff(repeated, prepend=False, append=False))
    starts, ends = marks[::2], marks[1::2] + min_size - 1
    sizes = ends - starts
    if len(sizes) <= 2 * bins and len(ordered) - sizes.sum() < 2 * min_size:
        return starts, ends  # a code or a count: a few values cover all but a handful of rows
    fills_a_bin = sizes * bins >= len(ordered)
    return starts[fills_a_bin], ends[fills_a_bin]


def _even_cuts(ordered: Floats, parts: int) -> list[Cut]:
    def at(part: float) -> float:
        return float(str(ordered[int(part * len(ordered) / parts)]))

    return [Cut(roundest(at(i - SLACK), at(i + SLACK), at(i))) for i in range(1, parts)]
