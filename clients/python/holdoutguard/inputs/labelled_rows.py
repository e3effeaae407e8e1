"""The body of a request that seals labels, refreshes a holdout or looks rows up."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import in_order_of, listed
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.wire import Categorical, Texts

_MOST_CATEGORIES = 100_000


def labelled_rows(labels: Any, **options: Any) -> dict[str, Any]:
    """`options` are `Client.seal`'s. The service refuses those that a route does not take."""
    given = {name: value for name, value in options.items() if value is not None}
    if hasattr(labels, "iloc") and not given.keys() & {"ids", "keys", "groups"}:
        given["keys"] = _index_as_keys(labels.index)
    converters: dict[str, Callable[[Any], Any]] = {
        "classes": listed,
        "ids": containers.ids_to_seal,
        "keys": containers.ids_to_seal,
        "groups": groups_to_seal,
        "weights": lambda each: arrays.to_floats(containers.to_values(each), "weights"),
        "attributes": containers.to_columns,
        "period": lambda times: list(map(str, times)),
        "override": lambda checks: [checks] if isinstance(checks, str) else list(checks),
    }
    for name in given.keys() & converters.keys():
        given[name] = converters[name](in_order_of(labels, given[name]))
    return {"labels": _fit_header(containers.to_column(labels, "labels")), **given}


def _index_as_keys(index: Any) -> Any:
    if index.dtype.kind == "M":
        return index.as_unit("ms").asi8
    is_integer = index.dtype.kind in "iu" and not index.hasnans
    return index if is_integer else list(map(str, index.tolist()))


def groups_to_seal(groups: Any) -> Any:
    if groups is None:
        return None
    if isinstance(groups, str):
        raise InvalidRequest(f"groups: pass each row's group, such as frame[{groups!r}].")
    values = containers.to_columns({"groups": groups})["groups"]
    if isinstance(values, np.ndarray):
        # As floats, long integers have lost digits, which would merge groups.
        exact = np.asarray(groups)
        return exact.ravel() if exact.dtype.kind in "iu" else values
    return _fit_header(values)


def _fit_header(column: arrays.Column) -> arrays.Column | Texts:
    """Categories go in a request's header, which is too small for very many."""
    if not isinstance(column, Categorical) or len(column.categories) <= _MOST_CATEGORIES:
        return column
    if column.codes.min() < 0 or set(map(type, column.categories)) != {str}:
        return column
    return Texts(np.array(column.categories, object)[column.codes].tolist())
