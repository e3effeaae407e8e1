"""Puts columns in a holdout's row order."""

from collections.abc import Mapping

from holdoutguard_core.inputs.arrays import Column, refusal
from holdoutguard_core.inputs.ids import Order
from holdoutguard_core.wire import Categorical


def reordered(columns: Mapping[str, Column], order: Order | None) -> dict[str, Column]:
    """`order` gives each holdout row's position in the columns, or is None if they agree."""
    if order is None:
        return dict(columns)
    return {name: _take(name, column, order) for name, column in columns.items()}


def _take(name: str, column: Column, order: Order) -> Column:
    if len(column) != len(order):
        problem = f"it has {len(column):,} rows for {len(order):,} ids. Give each row one value."
        raise refusal(f"column {name!r}", None, problem)
    if isinstance(column, Categorical):
        return Categorical(column.codes[order], column.categories)
    return column[order]
