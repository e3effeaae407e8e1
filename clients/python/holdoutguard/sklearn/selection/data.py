"""Checks a fit's training rows and holdout features, and cuts them without changing their kind."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import model_selection
from sklearn.utils import column_or_1d

from holdoutguard import inputs
from holdoutguard.holdout import Holdout
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays

Rows = NDArray[np.intp]
Fold = tuple[Rows, Rows]

_ROWS_TO_COMPARE = 20, 1000
_FAR_MEANS, _FAR_SPREADS = 2, 5  # in training standard deviations; sampling gives neither


class Sample(NamedTuple):
    """Training rows to fit on, all of them if `rows` is None, with their labels and weights."""

    rows: Rows | None
    y: NDArray[Any]
    weights: NDArray[Any] | None

    def of(self, table: Any) -> Any:
        return table if self.rows is None else take_rows(table, self.rows)


@dataclass(frozen=True, repr=False)
class Data:
    """`X` and `X_holdout` are of one kind, and `X_holdout` is in the holdout's row order."""

    X: Any
    y: NDArray[Any]
    weights: NDArray[Any] | None
    X_holdout: Any

    @classmethod
    def of(cls, holdout: Holdout, X: Any, y: Any, weights: Any, X_holdout: Any, ids: Any) -> Self:
        """Raises InvalidRequest if the parts do not fit together."""
        if y is None or X_holdout is None:
            raise InvalidRequest(
                "Call fit(X, y, X_holdout=...) with the training rows, their labels, and the "
                "holdout's features. In a Pipeline, pass `STEP__X_holdout`."
            )
        X = as_table(X, "X")
        X_holdout, order = holdout.aligner(None).rows_of(X_holdout, ids)
        X_holdout = _like(X, as_table(X_holdout, "X_holdout"))
        if X_holdout.shape[0] != holdout.rows:
            raise InvalidRequest(
                f"X_holdout has {X_holdout.shape[0]:,} rows, but the holdout has {holdout.rows:,}. "
                "Pass the features of exactly the rows that were sealed."
            )
        _require_same_scale(X, X_holdout)
        if order is not None:
            X_holdout = as_table(take_rows(X_holdout, order), "X_holdout")
        labels = _per_row(column_or_1d(y, warn=True), "y", X)
        return cls(X, labels, None if weights is None else _weights(weights, X), X_holdout)

    def sample(self, rows: Rows | None) -> Sample:
        if rows is None:
            return Sample(None, self.y, self.weights)
        return Sample(rows, self.y[rows], None if self.weights is None else self.weights[rows])

    def columns_with_gaps(self) -> list[int]:
        """Those that hold a missing or an infinite value, on either side."""
        return np.flatnonzero(_has_gaps(self.X) | _has_gaps(self.X_holdout)).tolist()

    def folds(self, cv: Any, groups: Any, stratify: bool, seed: int) -> list[Fold] | None:
        """A number of folds is shuffled, since training rows often come sorted."""
        if cv is None:
            return None
        if groups is not None:
            groups = _per_row(np.asarray(groups), "groups", self.X)
        try:
            if isinstance(cv, Integral):
                kind = ("Stratified" if stratify else "") + ("" if groups is None else "Group")
                cv = getattr(model_selection, f"{kind}KFold")(cv, shuffle=True, random_state=seed)
            splits = model_selection.check_cv(cv).split(self.X, self.y, groups)
            rows = np.arange(len(self.y))
            folds = [(rows[train], rows[test]) for train, test in splits]
        except ValueError as error:
            raise InvalidRequest(f"`cv` cannot split these rows: {error}") from None
        if not folds:
            raise InvalidRequest("`cv` gave no folds. A generator lasts for one fit: pass a list.")
        return folds


def as_table(X: Any, subject: str) -> Any:
    """A DataFrame, or an array or a sparse matrix that is stored by column."""
    if inputs.is_frame(X):
        table = inputs.without_polars(X)
    else:
        table = X if _is_sparse(X) else np.asarray(X, order="F")
    if table.ndim != 2 or 0 in table.shape:
        raise InvalidRequest(f"{subject} has the shape {table.shape}. Pass rows and columns.")
    return table.tocsc() if _is_sparse(table) else table


def take_columns(table: Any, columns: list[int]) -> Any:
    """Stored by row, which is how folds are cut and how most estimators read."""
    if isinstance(table, np.ndarray):
        return np.ascontiguousarray(table[:, columns])
    return table.iloc[:, columns] if inputs.is_frame(table) else table[:, columns].tocsr()


def take_rows(table: Any, rows: Rows) -> Any:
    return table[rows] if _is_sparse(table) else table.take(rows, axis=0)


def is_constant(table: Any) -> bool:
    if _is_sparse(table):
        return bool((table.max(axis=0) != table.min(axis=0)).nnz == 0)
    values = np.asarray(table)
    return values.dtype.kind in "biuf" and bool((values == values[0]).all())


def _is_sparse(table: Any) -> bool:
    return sparse.issparse(table)


def _like(X: Any, X_holdout: Any) -> Any:
    """`X_holdout` with the columns and the kind of `X`."""
    if inputs.is_frame(X) and inputs.is_frame(X_holdout):
        return _same_columns(X, X_holdout)
    if X_holdout.shape[1] != X.shape[1]:
        raise InvalidRequest(
            f"X has {X.shape[1]:,} columns and X_holdout has {X_holdout.shape[1]:,}. Pass the "
            'same for both; in a Pipeline, set transform_input=["X_holdout"].'
        )
    if _is_sparse(X):
        return type(X)(X_holdout)
    dense = X_holdout.toarray() if _is_sparse(X_holdout) else X_holdout
    if inputs.is_frame(X):
        return pd.DataFrame(dense, columns=X.columns).infer_objects()
    return np.asarray(dense, order="F")


def _same_columns(X: pd.DataFrame, X_holdout: pd.DataFrame) -> pd.DataFrame:
    if not (X.columns.is_unique and X_holdout.columns.is_unique):
        raise InvalidRequest("Two columns have the same name. Rename one.")
    missing = X.columns.difference(X_holdout.columns, sort=False)
    if len(missing):
        raise InvalidRequest(
            f"X_holdout has no feature {missing[0]!r:.80}. Add it, or drop it from X if it is "
            "the label or the id."
        )
    # Some estimators read a category's code, which must mean the same on both sides.
    return X_holdout[X.columns].assign(
        **{
            name: X_holdout[name].astype("category").cat.set_categories(dtype.categories)
            for name, dtype in X.dtypes.items()
            if isinstance(name, str) and isinstance(dtype, pd.CategoricalDtype)
        }
    )


def _require_same_scale(X: Any, X_holdout: Any) -> None:
    """A Pipeline transforms X alone unless told otherwise, and a search would pay for nonsense."""
    least, most = _ROWS_TO_COMPARE
    if _is_sparse(X) or min(len(X), len(X_holdout)) < least:
        return
    samples = [table[:: len(table) // most + 1] for table in (X, X_holdout)]
    if inputs.is_frame(X):
        numeric = samples[0].select_dtypes("number").columns
        shared = samples[1][numeric].select_dtypes("number").columns
        samples = [sample[shared].to_numpy(float, na_value=np.nan) for sample in samples]
    train, held = samples
    if train.dtype.kind not in "iuf" or held.dtype.kind not in "iuf":
        return
    with np.errstate(all="ignore"):
        spread = train.std(axis=0)
        far = np.abs(held.mean(axis=0) - train.mean(axis=0)) > _FAR_MEANS * spread
        far |= held.std(axis=0) > _FAR_SPREADS * spread
    if np.sum(far & (spread > 0)) > max(np.sum(spread > 0) / 2, 1):
        raise InvalidRequest(
            "Most columns of X_holdout are on another scale than those of X. Prepare both alike: "
            "put the preprocessing inside the selector's estimator, or give the outer Pipeline "
            'transform_input=["X_holdout"].'
        )


def _per_row(values: NDArray[Any], subject: str, X: Any) -> NDArray[Any]:
    if values.shape != X.shape[:1]:
        raise InvalidRequest(
            f"X has {X.shape[0]:,} rows and {subject} has {values.size:,} values. "
            "Give one for each row."
        )
    return values


def _weights(given: Any, X: Any) -> NDArray[Any]:
    weights = arrays.to_floats(inputs.to_values(given), "sample_weight")
    arrays.require_finite(_per_row(weights, "sample_weight", X), "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise InvalidRequest("sample_weight is negative somewhere, or all zero. Correct it.")
    return weights


def _has_gaps(table: Any) -> NDArray[np.bool_]:
    if _is_sparse(table):
        return np.ravel(~np.isfinite(table.sum(axis=0)))
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return np.asarray(~np.isfinite(table).all(axis=0))
    frame = pd.DataFrame(table)
    return np.asarray((frame.isna() | frame.isin([np.inf, -np.inf])).any())
