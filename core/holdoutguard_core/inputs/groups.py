"""Which rows belong together, such as those of one customer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.inputs import arrays, ids
from holdoutguard_core.inputs.arrays import first_row, refusal
from holdoutguard_core.wire import Categorical, Texts


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """`codes` number each row's group from 0, in the order in which the groups first appear.

    `keys` and `names` have one item for each group. A key is the same in any holdout. Groups
    that `are_periods` are blocks of time, which unrelated data about the same days share too.
    """

    codes: NDArray[np.int32]
    keys: ids.Keys
    names: NDArray[Any] | list[str]
    are_periods: bool = False

    def __len__(self) -> int:
        return len(self.keys)


def read_groups(given: Any, rows: int) -> Groups:
    """From a string or a number for each of `rows` rows."""
    names, positions = _names_and_positions(given)
    keys = ids.to_keys(names) if isinstance(names, list) else _number_keys(names)
    row_keys = keys if positions is None else keys[positions]
    if len(row_keys) != rows:
        raise refusal("groups", None, f"{len(row_keys):,} for {rows:,} rows. Give each row one.")
    distinct, sorted_codes = np.unique(row_keys, return_inverse=True)
    if len(distinct) < 2:
        problem = "all rows are in one group, so none is independent of the rest. Seal more groups."
        raise refusal("groups", None, problem)
    first_rows = np.full(len(distinct), rows)
    np.minimum.at(first_rows, sorted_codes, np.arange(rows))
    by_appearance = np.argsort(first_rows)
    renumbered = np.empty(len(distinct), np.int32)
    renumbered[by_appearance] = np.arange(len(distinct))
    firsts = first_rows[by_appearance] if positions is None else positions[np.sort(first_rows)]
    kept = [names[first] for first in firsts.tolist()] if isinstance(names, list) else names[firsts]
    return Groups(renumbered[sorted_codes], distinct[by_appearance], kept)


def _names_and_positions(given: Any) -> tuple[NDArray[Any] | list[str], NDArray[Any] | None]:
    """Names, and each row's position among them, unless each row has its own."""
    items = given.items if isinstance(given, Texts) else given
    kinds = set(map(type, items)) if isinstance(items, list) else None
    if kinds == {str}:
        return items, None
    if kinds == {int} or (isinstance(items, np.ndarray) and items.dtype.kind in "iu"):
        return _integers(items), None
    column = arrays.to_column(items, "groups")
    missing = column.codes < 0 if isinstance(column, Categorical) else ~np.isfinite(column)
    if missing.any():
        problem = "it is missing. Give each row a group; a row that stands alone gets its own."
        raise refusal("groups", first_row(missing), problem)
    if not isinstance(column, Categorical):
        return column, None
    kinds = set(map(type, column.categories))
    if str in kinds and len(kinds) > 1:
        raise refusal("groups", None, "they mix strings and numbers. Convert them to one kind.")
    names = column.categories if kinds in ({str}, {int}) else np.array(column.categories, float)
    return _names_and_positions(names)[0], column.codes


def _integers(items: Any) -> NDArray[Any]:
    try:
        integers = np.asarray(items, np.int64 if isinstance(items, list) else None)
    except OverflowError:
        raise refusal("groups", None, "an integer is beyond 64 bits. Use strings.") from None
    if integers.ndim != 1:
        raise refusal("groups", None, "send a flat list with one value for each row.")
    return integers


def _number_keys(numbers: NDArray[Any]) -> ids.Keys:
    """7.0 is the group 7, since pandas turns integers into floats at the least excuse."""
    if numbers.dtype.kind != "f":
        return numbers.astype(np.int64, copy=False)
    floats = numbers.astype(np.float64)
    whole = (floats == np.round(floats)) & (np.abs(floats) < 2.0**63)
    return np.where(whole, np.where(whole, floats, 0).astype(np.int64), floats.view(np.int64))
