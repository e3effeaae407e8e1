"""Feature tables of any kind (frames, arrays, sparse): cutting them, and lining `X_holdout` up."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from holdoutguard.holdout import Holdout
from holdoutguard.inputs import containers
from holdoutguard.integrations.estimation import count_rows, require_holdout
from holdoutguard_core.errors import InvalidRequest, blaming

Rows = NDArray[np.intp]

_FEWEST_ROWS_TO_COMPARE, _MOST_ROWS_TO_COMPARE = 20, 1000
# A steady trend takes a later period one width past the training range for each period as long.
_FAR_WIDTHS = 3


def as_rows(X: Any) -> Any:
    """Something whose rows can be counted and taken. polars becomes pandas, with its categories."""
    if containers.is_polars(X):
        return X.to_pandas()
    return X if X is None or hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)


def is_sparse(table: Any) -> bool:
    """SciPy's own would narrow the type to a base class that has no methods."""
    return issparse(table)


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


@dataclass(frozen=True, repr=False)
class HoldoutFeatures:
    """Both are in the holdout's order, with the columns, categories and kind of `X`."""

    all_rows: Any
    search_rows: Any

    @classmethod
    def of(cls, holdout: Holdout, X: Any, X_holdout: Any, ids: Any, *, check_scale: bool) -> Self:
        """Raises InvalidRequest, and is free."""
        require_holdout(holdout)
        if X_holdout is None:
            raise InvalidRequest(
                "Pass the holdout's features as X_holdout=. In a Pipeline, pass STEP__X_holdout=."
            )
        table, order = _without_ids(holdout, X_holdout, ids)
        table = _like(X, table)
        if check_scale:
            _require_same_scale(X, table)
        if order is not None:
            table = take_rows(table, order)
        if not holdout.vault_rows:
            return cls(table, table)
        return cls(table, take_rows(table, np.flatnonzero(holdout.search_mask())))


def _without_ids(holdout: Holdout, table: Any, ids: Any) -> tuple[Any, Rows | None]:
    """The features alone, and the positions that put their rows in the holdout's order."""
    table = table if containers.is_polars(table) and containers.is_frame(table) else as_rows(table)
    if getattr(table, "shape", None) == ():
        raise InvalidRequest("X_holdout is not a table. Pass a frame, an array or a list of rows.")
    if count_rows(table) != holdout.rows:
        raise InvalidRequest(
            f"X_holdout has {count_rows(table):,} rows, but the holdout has {holdout.rows:,}. "
            "Pass the features of exactly the rows that were sealed."
        )
    names = [*getattr(table, "columns", ()), getattr(getattr(table, "index", None), "name", None)]
    if "id" in names and not holdout.description.has_ids:
        raise InvalidRequest(
            "X_holdout has ids, but the holdout was sealed without, so rows cannot be matched by "
            "them. If the rows are in the order sealed, drop `id`; if it is a feature, rename it."
        )
    aligner, is_series = holdout.aligner(None), containers.is_series(table)
    with blaming("X_holdout, matched by `holdout_ids`, its id column or else its index"):
        features, order = aligner.rows_of(table.to_frame(0) if is_series else table, ids)
    return table if is_series else as_rows(features), order


def _like(X: Any, table: Any) -> Any:
    """`table` with the columns and the kind of `X`. Texts, images and the like pass unchanged."""
    if containers.is_frame(X) and containers.is_frame(table):
        return _same_categories(X, _same_columns(X, table))
    if len(getattr(X, "shape", ())) != 2:
        return table
    table = table if hasattr(table, "shape") else np.asarray(table)
    if table.shape[1:] != X.shape[1:]:
        raise InvalidRequest(
            f"X has {X.shape[1]:,} columns and X_holdout has the shape {table.shape}, without its "
            "ids. Give both the same features, with no label or id among them."
        )
    if is_sparse(X):
        return type(X)(table)
    dense = table.toarray() if is_sparse(table) else table
    if containers.is_frame(X):
        return _same_categories(X, pd.DataFrame(dense, columns=X.columns).infer_objects())
    return np.asarray(dense)


def _same_columns(X: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    if not (X.columns.is_unique and frame.columns.is_unique):
        raise InvalidRequest("Two columns have the same name. Rename one.")
    missing = X.columns.difference(frame.columns, sort=False)
    if len(missing):
        raise InvalidRequest(
            f"X has the column {missing[0]!r:.80}, which is not among the features of X_holdout. "
            "If it is the label or the id, drop it from X. Otherwise add it to X_holdout."
        )
    return frame[X.columns]


def _same_categories(X: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Some estimators read a category's code, which must mean the same on both sides."""
    frame = frame.copy(deep=False)
    for name, dtype in X.dtypes.items():
        given = frame[name]
        if isinstance(dtype, pd.CategoricalDtype):
            categories = given.astype("category").cat
            frame[name] = categories.set_categories(dtype.categories, ordered=dtype.ordered)
            if _holds_text(dtype.categories) != _holds_text(categories.categories) and (
                given.notna().any() and frame[name].isna().all()
            ):
                raise InvalidRequest(
                    f"The categories of {name!r:.80} are text on one side only, of X and "
                    "X_holdout. Read both files with the same types."
                )
        elif isinstance(given.dtype, pd.CategoricalDtype):
            frame[name] = np.asarray(given)
    return frame


def _holds_text(categories: "pd.Index[Any]") -> bool:
    return categories.inferred_type == "string"


def _require_same_scale(X: Any, table: Any) -> None:
    """If only `X` went through a scaler, as in a Pipeline, a search would pay for nonsense."""
    is_dense = containers.is_frame(X) or (isinstance(X, np.ndarray) and X.ndim == 2)
    if not is_dense or min(len(X), len(table)) < _FEWEST_ROWS_TO_COMPARE:
        return
    ends = [
        pd.DataFrame(each[:: len(each) // _MOST_ROWS_TO_COMPARE + 1])
        .select_dtypes("number")
        .astype(float)
        .quantile([0.05, 0.95], interpolation="nearest")
        for each in (X, table)
    ]
    train, held = (each.to_numpy() for each in ends[0].align(ends[1], join="inner", axis=1))
    with np.errstate(all="ignore"):
        width = train[1] - train[0]
        beyond = np.maximum(train[0] - held[0], held[1] - train[1])
    if np.mean([False, *(beyond > _FAR_WIDTHS * width)[width > 0]]) > 0.5:
        raise InvalidRequest(
            "Most columns of X_holdout lie far outside the range of those of X, as if only X had "
            "been scaled. Prepare both alike, or put the preprocessing inside the estimator. If "
            "the features really have moved that far, pass check_scale=False."
        )
