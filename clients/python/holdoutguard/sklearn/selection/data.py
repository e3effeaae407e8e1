"""A selection's rows, stored by column, and cheaper ways to fit some models on them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import column_or_1d

from holdoutguard.integrations.estimation import checked_weights
from holdoutguard.integrations.feature_tables import (
    Rows,
    by_column,
    require_one_per_row,
    take_rows,
)
from holdoutguard_core.errors import InvalidRequest


class FitRows(NamedTuple):
    """Training rows to fit on, all of them if `rows` is None, with what `fit` needs for them."""

    rows: Rows | None
    y: NDArray[Any]
    weights: NDArray[Any] | None
    groups: Any

    def of(self, table: Any) -> Any:
        return table if self.rows is None else take_rows(table, self.rows)


@dataclass(frozen=True, repr=False)
class Data:
    """`X_search` holds the features of the holdout's search rows, and is of the kind of `X`."""

    X: Any
    y: NDArray[Any]
    weights: NDArray[Any] | None
    groups: Any
    X_search: Any

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any, groups: Any, X_search: Any) -> Self:
        """Raises InvalidRequest if the parts do not fit together."""
        if y is None:
            raise InvalidRequest("This requires y to be passed, but the target y is None.")
        labels = column_or_1d(y, warn=True)
        require_one_per_row(labels, "y", X)
        weights = None if weights is None else checked_weights(weights, len(labels))
        return cls(X, labels, weights, groups, by_column(X_search, "X_holdout"))

    def fit_rows(self, rows: Rows | None) -> FitRows:
        def cut(column: Any) -> Any:
            return column if rows is None or column is None else take_rows(column, rows)

        return FitRows(rows, cut(self.y), cut(self.weights), cut(self.groups))


def columns_with_gaps(table: Any) -> NDArray[np.bool_]:
    """For each column, whether it holds a missing or an infinite value."""
    if issparse(table):
        return np.ravel(~np.isfinite(table.sum(axis=0)))
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return np.asarray(~np.isfinite(table).all(axis=0))
    frame = pd.DataFrame(table)
    return np.asarray((frame.isna() | frame.isin([np.inf, -np.inf])).any())


def is_constant(table: Any) -> bool:
    if issparse(table):
        return bool((table.max(axis=0) != table.min(axis=0)).nnz == 0)
    values = np.asarray(table)
    return values.dtype.kind in "biuf" and bool((values == values[0]).all())


Shortcut = Callable[[list[int], NDArray[Any]], Any]
"""From some columns, and all rows of them, to a model that is fitted on one part of the rows."""


def shortcuts_for(estimator: Any, X: Any, parts: Sequence[FitRows]) -> list[Shortcut] | None:
    """For each part, a way to the very model that `fit` would give. A subclass gets none."""
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "iuf":
        return None
    if type(estimator) is GaussianNB:
        return [_SlicedGaussians(estimator, X, part) for part in parts]
    is_tree = type(estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)
    if is_tree and estimator.criterion != "poisson":  # whose targets need the check as well
        return [partial(_unchecked_tree, estimator, part) for part in parts]
    return None


class _SlicedGaussians:
    """Naive Bayes treats each column alone, so one fit holds the parameters of every subset."""

    def __init__(self, estimator: Any, X: NDArray[Any], part: FitRows) -> None:
        rows = part.of(X)
        clone(estimator).fit(rows[:, :1], part.y)  # for its checks on the parameters
        self._whole = clone(estimator).set_params(var_smoothing=0)
        self._whole.fit(rows, part.y, part.weights)
        self._smoothing = estimator.var_smoothing * rows.var(axis=0)

    def __call__(self, columns: list[int], _: NDArray[Any]) -> Any:
        model = copy.copy(self._whole)
        model.n_features_in_, model.epsilon_ = len(columns), self._smoothing[columns].max()
        model.theta_, model.var_ = model.theta_[:, columns], model.var_[:, columns] + model.epsilon_
        return model


def _unchecked_tree(estimator: Any, part: FitRows, _: list[int], X: NDArray[Any]) -> Any:
    rows = part.of(X).astype(np.float32, copy=False)
    return copy.copy(estimator).fit(rows, part.y, part.weights, check_input=False)
