"""Feature tables of any kind (frames, arrays, sparse matrices), cut without changing their kind."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from holdoutguard.inputs import containers
from holdoutguard.integrations.estimation import count_rows
from holdoutguard_core.errors import InvalidRequest

Rows = NDArray[np.intp]


def as_rows(X: Any) -> Any:
    """Something whose rows can be counted and taken. polars becomes pandas, with its categories."""
    if containers.is_polars(X):
        return X.to_pandas()
    return X if X is None or hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)


def is_sparse(table: Any) -> bool:
    return sparse.issparse(table)


def take_rows(table: Any, rows: Rows) -> Any:
    """It takes a column too, such as a list of texts."""
    if isinstance(table, np.ndarray) or hasattr(table, "iloc"):
        return table.take(rows, axis=0)
    return table.tocsr()[rows] if is_sparse(table) else _safe_indexing(table, rows)


def take_columns(table: Any, columns: list[int]) -> Any:
    """Stored by row, which is how folds are cut and how most estimators read."""
    if isinstance(table, np.ndarray):
        return np.ascontiguousarray(table[:, columns])
    return table.iloc[:, columns] if containers.is_frame(table) else table[:, columns].tocsr()


def by_column(X: Any, subject: str) -> Any:
    """A DataFrame, or an array or a sparse matrix that is stored by column."""
    table: Any = as_rows(X) if containers.is_frame(X) or is_sparse(X) else np.asarray(X, order="F")
    if table.ndim != 2 or 0 in table.shape:
        raise InvalidRequest(f"{subject} has the shape {table.shape}. Pass rows and columns.")
    return table.tocsc() if is_sparse(table) else table


def require_one_per_row(values: Any, subject: str, X: Any) -> None:
    if count_rows(values) != count_rows(X):
        raise InvalidRequest(
            f"X has {count_rows(X):,} rows and {subject} has {count_rows(values):,} values. "
            "Give one for each row."
        )
