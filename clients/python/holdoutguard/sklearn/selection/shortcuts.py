"""Cheaper ways to the very models that `fit` would give, for arrays of finite numbers."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from holdoutguard.sklearn.selection.data import FitRows

Shortcut = Callable[[list[int], NDArray[Any]], Any]
"""From some columns, and all rows of them, to a model that is fitted on one part of the rows."""


def shortcuts_for(estimator: Any, X: Any, parts: Sequence[FitRows]) -> list[Shortcut] | None:
    """One for each part. A subclass may fit in its own way, and gets none."""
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
