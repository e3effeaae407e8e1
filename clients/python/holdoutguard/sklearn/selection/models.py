"""Fits the user's estimator on any subset of the columns, and the same way each time."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import (
    _safe_indexing,  # public and documented, despite its name
    column_or_1d,
)

from holdoutguard.inputs import containers
from holdoutguard.integrations.estimation import checked_weights
from holdoutguard.integrations.feature_tables import (
    Rows,
    by_column,
    is_sparse,
    require_one_per_row,
    take_rows,
)
from holdoutguard_core.errors import InvalidRequest

# Parameters of scikit-learn, LightGBM, XGBoost and CatBoost that refer to columns.
_LISTS_OF_COLUMNS = ("categorical_features", "categorical_feature", "cat_features")
_VALUES_BY_COLUMN = ("monotonic_cst", "monotone_constraints", "feature_types")
_SETS_OF_COLUMNS = ("interaction_cst", "interaction_constraints")


def seeded(estimator: Any, seed: int) -> Any:
    """A clone with `seed` wherever it had none, so that only columns set candidates apart."""
    model = clone(estimator)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def reads_only_numbers(estimator: Any) -> bool:
    """Whether it is one of scikit-learn's own with no parts, to which column names mean nothing."""
    return type(estimator).__module__.startswith("sklearn.") and all(
        value is None or np.isscalar(value) for value in estimator.get_params(deep=False).values()
    )


def weight_argument(estimator: Any) -> str:
    """The name under which `fit` takes sample weights."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{weight_argument(last)}"
    return "sample_weight"


class Template:
    """Clones an estimator, so that its first step refers only to the columns that are present."""

    def __init__(self, estimator: Any, X: Any) -> None:
        self._estimator = estimator
        # An unfitted estimator of scalars needs no deep copy, which costs a tenth of a small fit.
        self._copy = copy.copy if reads_only_numbers(estimator) else clone
        self._names = X.columns.tolist() if containers.is_frame(X) else None
        first = _first_step(estimator)
        given = first.get_params(deep=False) if hasattr(first, "get_params") else {}
        self._about_columns = {
            name: value
            for name in (*_LISTS_OF_COLUMNS, *_VALUES_BY_COLUMN, *_SETS_OF_COLUMNS)
            if (value := given.get(name)) is not None and not isinstance(value, str)
        }
        parts = first.transformers if isinstance(first, ColumnTransformer) else []
        self._wanted = [self._positions(wanted, X) for _, _, wanted in parts]

    def for_columns(self, columns: list[int]) -> Any:
        """An unfitted model, or None if it would read none of these columns."""
        model = self._copy(self._estimator)
        transformer = _first_step(model)
        present = {column: position for position, column in enumerate(columns)}
        for name, value in self._about_columns.items():
            transformer.set_params(**{name: self._narrowed(name, value, present)})
        if not isinstance(transformer, ColumnTransformer):
            return model if columns else None
        unclaimed, parts = set(columns), []
        for (name, part, _), wanted in zip(transformer.transformers, self._wanted, strict=True):
            found = [column for column in np.ravel(wanted).tolist() if column in present]
            unclaimed.difference_update(found)
            if found:
                keys = [self._key(column, present) for column in found]
                parts.append((name, part, keys if np.ndim(wanted) else keys[0]))
        reads_rest = unclaimed and transformer.remainder != "drop"
        if not reads_rest and all(part == "drop" for _, part, _ in parts):
            return None
        transformer.transformers = parts or [("nothing", "drop", [])]
        if transformer.transformer_weights:
            weights = transformer.transformer_weights
            transformer.transformer_weights = {name: weights.get(name, 1) for name, _, _ in parts}
        return model

    def _narrowed(self, name: str, value: Any, present: Mapping[int, int]) -> Any:
        if name in _SETS_OF_COLUMNS:
            return [kept for each in value if (kept := self._those_present(each, present))] or None
        if name in _LISTS_OF_COLUMNS:
            is_mask = np.asarray(value).dtype == bool
            return self._those_present(np.flatnonzero(value) if is_mask else value, present) or None
        if isinstance(value, Mapping):
            return {key: value[key] for key in self._those_present(value, present)} or None
        kept = [value[column] for column in present]
        return tuple(kept) if isinstance(value, tuple) else kept

    def _those_present(self, keys: Any, present: Mapping[int, int]) -> list[Any]:
        """Names stay names, and positions are counted anew."""
        names = {self._names[column] for column in present} if self._names else set()
        return [
            key if isinstance(key, str) else present[key]
            for key in keys
            if key in (names if isinstance(key, str) else present)
        ]

    def _key(self, column: int, present: Mapping[int, int]) -> Any:
        name = self._names and self._names[column]
        return name if isinstance(name, str) else present[column]

    def _positions(self, wanted: Any, X: Any) -> Any:
        """One position if the transformer takes a single column as a vector, and else a list."""
        positions = pd.DataFrame([range(X.shape[1])], columns=self._names)
        chosen = _safe_indexing(positions, wanted(X) if callable(wanted) else wanted, axis=1)
        return chosen.to_numpy(int)[0].tolist()


def _first_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    return estimator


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
    if is_sparse(table):
        return np.ravel(~np.isfinite(table.sum(axis=0)))
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return np.asarray(~np.isfinite(table).all(axis=0))
    frame = pd.DataFrame(table)
    return np.asarray((frame.isna() | frame.isin([np.inf, -np.inf])).any())


def is_constant(table: Any) -> bool:
    if is_sparse(table):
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
