"""Which of the rows that were sent stands for which row of a holdout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column, refusal
from holdoutguard_core.inputs.ids import Order, RowIds, as_integers_or_text
from holdoutguard_core.wire import Categorical

Mask = NDArray[np.bool_]


def require_rows(given: int, rows: int, search_rows: int | None, subject: str) -> None:
    """Refuses any count but all of a holdout's `rows`, or its `search_rows` if those will do."""
    if given not in (rows, search_rows):
        part = "" if search_rows in (None, rows) else f", of which {search_rows:,} are search rows"
        problem = f"{given:,} rows, but the holdout has {rows:,}{part}. Give each row once."
        raise refusal(subject, None, problem)


@dataclass(frozen=True)
class RowMatcher:
    """Finds all of a holdout's rows, or with `search_mask`, just its search rows.

    `row_ids` and `search_mask` fetch theirs when first needed. `row_ids` is None with no ids.
    """

    rows: int
    row_ids: Callable[[], RowIds] | None = None
    search_rows: int | None = None
    search_mask: Callable[[], Mask | None] | None = None

    def order(self, ids: Any, given: int | None = None) -> Order | None:
        """For each row wanted, its position among the `given` rows. None if nothing moves."""
        if ids is None:
            return None if given in (None, self.search_rows) else self._search_positions
        if self.row_ids is None:
            raise InvalidRequest("This holdout was sealed without ids. Send rows in its order.")
        ids, search = as_integers_or_text(ids), self._search_positions
        if given not in (None, len(ids)):
            problem = f"there are {len(ids):,} for {given:,} rows. Give each row one."
            raise refusal("ids", None, problem)
        if search is not None and len(ids) == self.search_rows:
            return self.row_ids().of_search_rows(search).order_of(ids)
        order = self.row_ids().order_of(ids)
        if order is None or search is None:
            return search if order is None else order
        return order[search]

    def columns(self, columns: Mapping[str, Column], ids: Any) -> dict[str, Column]:
        """The rows wanted, in the holdout's order, of columns of other data."""
        for name, column in columns.items():
            require_rows(len(column), self.rows, self.search_rows, f"column {name!r}")
        orders = {given: self.order(ids, given) for given in set(map(len, columns.values()))}
        return {name: _take_column(column, orders[len(column)]) for name, column in columns.items()}

    @cached_property
    def _search_positions(self) -> Order | None:
        mask = self.search_mask and self.search_mask()
        return None if mask is None else np.flatnonzero(mask)


def take(checked: NDArray[Any], order: Order | None, axis: int = 0) -> NDArray[Any]:
    return checked if order is None else checked.take(order, axis)


def _take_column(column: Column, order: Order | None) -> Column:
    if isinstance(column, Categorical):
        return Categorical(take(column.codes, order), column.categories)
    return take(column, order)
