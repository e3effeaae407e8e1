"""Lists, numpy, pandas and polars, as arrays. It imports only the library that it is handed."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays, ids
from holdoutguard_core.wire import ARRAY_TYPES, Categorical, Texts


def is_polars(values: Any) -> bool:
    return type(values).__module__.startswith("polars.")


def is_frame(values: Any) -> bool:
    return hasattr(values, "columns") and hasattr(values, "dtypes")


def is_series(values: Any) -> bool:
    """Whether it is a pandas Series, and so has an index."""
    return hasattr(values, "iloc") and not is_frame(values)


def named_columns(table: Any) -> list[tuple[Any, Any]]:
    """The names and columns of a dict, or of a pandas or polars frame."""
    if is_polars(table):
        return [(column.name, column) for column in table.get_columns()]
    return list(table.items())


def without_column(frame: Any, name: str) -> Any:
    return frame.drop(name) if is_polars(frame) else frame.drop(columns=name)


def to_values(values: Any) -> Any:
    """One value for each row, as a list, an array or categories."""
    if isinstance(values, np.ndarray):
        return values if type(values) is np.ndarray else _plain_array(values)
    if isinstance(values, (list, *ARRAY_TYPES)):
        return values
    if is_polars(values) and not is_frame(values):
        return _polars_values(values)
    if hasattr(values, "factorize"):  # a pandas Series, Index or array
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            return values.to_numpy()
        if values.dtype.kind in "iuf":
            return values.to_numpy(
                *((float, False, np.nan) if values.isna().any() else (values.dtype.numpy_dtype,))
            )
        return _pandas_categories(values)
    if hasattr(values, "__array__"):
        return np.asarray(values)
    if isinstance(values, Iterable) and not isinstance(values, (str, bytes, set, Mapping)):
        return list(values)
    raise InvalidRequest(
        f"A {type(values).__name__} is not a column. Pass a list, an array or a Series."
    )


def _plain_array(values: Any) -> Any:
    """A matrix, or a masked array, whose masked cells are missing values."""
    if np.ma.is_masked(values):
        return values.tolist()
    return np.asarray(values)


def _pandas_categories(series: Any) -> Categorical | list[Any]:
    try:
        codes, distinct = series.factorize()
    except TypeError:  # its rows are lists or arrays
        return [np.asarray(row).tolist() for row in series]
    found = arrays.to_categorical(distinct.tolist(), "values")
    return Categorical(codes.astype(arrays.code_type(len(distinct))), found.categories)


def _polars_values(series: Any) -> Any:
    import polars as pl  # loaded already, since `series` exists

    kind = series.dtype
    if kind.is_decimal():
        return series.cast(pl.Float64).to_numpy()
    if kind.is_numeric() or kind == pl.Array or (kind == pl.Boolean and not series.has_nulls()):
        return series.to_numpy()
    if not (kind in (pl.String, pl.Categorical, pl.Enum) or kind.is_temporal()):
        return series.to_list()
    return categorical(series.dt.to_string() if kind.is_temporal() else series.cast(pl.String))


def categorical(cells: Any) -> Categorical:
    """A polars column of strings as codes, in order of first appearance. Null is missing."""
    import polars as pl

    distinct = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Categorical(codes.astype(arrays.code_type(len(distinct))), distinct.to_list())


def to_column(values: Any, subject: str) -> arrays.Column:
    """A column to send, such as labels. A frame or an array with one column counts as one."""
    if is_frame(values) and values.shape[1] == 1:
        values = named_columns(values)[0][1]
    values = to_values(values)
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    if isinstance(values, list) and values and isinstance(values[0], np.number):
        values = np.asarray(values)
    return arrays.to_column(values, subject)


def to_columns(table: Any) -> dict[str, arrays.Column]:
    """A frame or a dict of columns, by name. Dates become text."""
    if not (is_frame(table) or isinstance(table, Mapping)):
        raise InvalidRequest("Pass named columns: a DataFrame, or a dict of lists or arrays.")
    columns = {}
    for name, values in named_columns(table):
        if str(name) in columns:
            raise InvalidRequest(f"Two columns are named {name!r}. Rename one.")
        if is_series(values) and _holds_dates(values):
            values = values.astype(str).where(values.notna())
        columns[str(name)] = to_column(values, f"column {name!r}")
    return columns


def _holds_dates(series: Any) -> bool:
    from pandas.api.types import infer_dtype  # loaded already, since `series` exists

    kind = infer_dtype(getattr(series.dtype, "categories", series))
    return kind.startswith(("date", "time", "period", "interval"))


def to_ids(values: Any) -> Any:
    """Ids as an array of integers, or else as a list."""
    if is_polars(values) and not is_frame(values):
        whole = values.dtype.is_integer() and not values.has_nulls()
        return values.to_numpy() if whole else values.to_list()
    if hasattr(values, "factorize") and values.dtype.kind not in "iu":
        return values.tolist()
    values = to_values(values)
    if isinstance(values, list) and values and isinstance(values[0], np.generic):
        return np.asarray(values)
    return values


def ids_to_seal(values: Any) -> Any:
    spelt = ids.as_integers_or_text(to_ids(values))
    return Texts(spelt) if isinstance(spelt, list) else spelt
