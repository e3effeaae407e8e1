"""Lists, numpy, pandas and polars, as arrays. It imports neither pandas nor polars."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays, ids
from holdoutguard_core.wire import ARRAY_TYPES, Categorical, Texts


def _library(values: Any) -> str:
    return str(type(values).__module__.partition(".")[0])


def is_frame(values: Any) -> bool:
    return hasattr(values, "columns") and hasattr(values, "dtypes")


def is_series(values: Any) -> bool:
    return hasattr(values, "iloc") and not is_frame(values)


def without_polars(values: Any) -> Any:
    """polars data as pandas data, which then has an index that nobody chose."""
    return values.to_pandas() if _library(values) == "polars" else values


def to_values(values: Any) -> Any:
    """One value for each row, as a list, an array or categories."""
    if isinstance(values, (list, *ARRAY_TYPES)):
        return values
    values = without_polars(values)
    if hasattr(values, "factorize"):  # a pandas Series, Index or array
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            return values.to_numpy()
        if values.dtype.kind in "iuf":
            return values.to_numpy(
                *((float, False, np.nan) if values.isna().any() else (values.dtype.numpy_dtype,))
            )
        return _categories(values)
    if hasattr(values, "__array__"):
        return np.asarray(values)
    if isinstance(values, Iterable) and not isinstance(values, (str, bytes, set, Mapping)):
        return list(values)
    raise InvalidRequest(
        f"A {type(values).__name__} is not a column. Pass a list, an array or a Series."
    )


def _categories(series: Any) -> Categorical | list[Any]:
    try:
        codes, distinct = series.factorize()
    except TypeError:  # its rows are lists or arrays
        return [np.asarray(row).tolist() for row in series]
    found = arrays.to_categorical(distinct.tolist(), "values")
    return Categorical(codes.astype(arrays.code_type(len(distinct))), found.categories)


def to_column(values: Any, subject: str) -> arrays.Column:
    """A column to send, such as labels. A frame or an array with one column counts as one."""
    values = without_polars(values)
    values = to_values(values.iloc[:, 0] if is_frame(values) and values.shape[1] == 1 else values)
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    if isinstance(values, list) and values and isinstance(values[0], np.number):
        values = np.asarray(values)
    return arrays.to_column(values, subject)


def to_columns(table: Any) -> dict[str, arrays.Column]:
    """A frame or a dict of columns, by name. Dates become text."""
    table = without_polars(table)
    if not (is_frame(table) or isinstance(table, Mapping)):
        raise InvalidRequest("Pass named columns: a DataFrame, or a dict of lists or arrays.")
    columns = {}
    for name, values in table.items():
        if str(name) in columns:
            raise InvalidRequest(f"Two columns are named {name!r}. Rename one.")
        if is_series(values) and _holds_other_objects(values):
            values = values.astype(str).where(values.notna())
        columns[str(name)] = to_column(values, f"column {name!r}")
    return columns


def _holds_other_objects(series: Any) -> bool:
    from pandas.api.types import infer_dtype  # loaded already, since `series` exists

    kind = infer_dtype(getattr(series.dtype, "categories", series))
    return kind.startswith(("date", "time", "period", "interval"))


def to_ids(values: Any) -> Any:
    """Ids as an array of integers or a list of strings, for `protocol.ids`."""
    values = without_polars(values)
    if hasattr(values, "factorize") and values.dtype.kind not in "iu":
        return values.tolist()
    values = to_values(values)
    if isinstance(values, list) and values and isinstance(values[0], np.generic):
        return np.asarray(values)
    return values


def ids_to_seal(values: Any) -> Any:
    given = to_ids(values)
    items = (
        given.tolist() if isinstance(given, np.ndarray) and given.dtype.kind not in "iu" else given
    )
    if isinstance(items, list) and set(map(type, items)) == {str}:
        return Texts(items)
    return ids.to_keys(items)
