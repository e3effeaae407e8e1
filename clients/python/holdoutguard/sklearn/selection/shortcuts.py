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

from holdoutguard.sklearn.selection.data import Sample

Shortcut = Callable[[list[int], NDArray[Any]], Any]
"""From some columns, and all rows of them, to a model that is fitted on one sample of the rows."""


def shortcuts_for(estimator: Any, X: Any, samples: Sequence[Sample]) -> list[Shortcut] | None:
    """One for each sample. A subclass may fit in its own way, and gets none."""
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "iuf":
        return None
    if type(estimator) is GaussianNB:
        return [_SlicedGaussians(estimator, X, sample) for sample in samples]
    is_tree = type(estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)
    if is_tree and estimator.criterion != "poisson":  # whose targets need the check as well
        return [partial(_unchecked_tree, estimator, sample) for sample in samples]
    return None


class _SlicedGaussians:
    """Naive Bayes treats each column alone, so one fit holds the parameters of every subset."""

    def __init__(self, estimator: Any, X: NDArray[Any], sample: Sample) -> None:
        rows = sample.of(X)
        clone(estimator).fit(rows[:, :1], sample.y)  # for its checks on the parameters
        self._whole = clone(estimator).set_params(var_smoothing=0)
        self._whole.fit(rows, sample.y, sample.weights)
        self._smoothing = estimator.var_smoothing * rows.var(axis=0)

    def __call__(self, columns: list[int], _: NDArray[Any]) -> Any:
        model = copy.copy(self._whole)
        model.n_features_in_, model.epsilon_ = len(columns), self._smoothing[columns].max()
        model.theta_, model.var_ = model.theta_[:, columns], model.var_[:, columns] + model.epsilon_
        return model


def _unchecked_tree(estimator: Any, sample: Sample, _: list[int], X: NDArray[Any]) -> Any:
    rows = sample.of(X).astype(np.float32, copy=False)
    return copy.copy(estimator).fit(rows, sample.y, sample.weights, check_input=False)
