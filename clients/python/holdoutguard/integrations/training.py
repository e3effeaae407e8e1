"""The analyst's side of a search: fits candidates, and cross-validates them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable

from holdoutguard.integrations.estimation import count_rows
from holdoutguard.integrations.feature_tables import Rows, as_rows, require_one_per_row, take_rows
from holdoutguard.integrations.folds import folds_for
from holdoutguard.integrations.guard import Guard


class TrainingData:
    """Every candidate meets the same folds. `fit_params` go to each `fit`, cut to its rows.

    `weights` are for the estimates. It holds no handle, so worker processes never ask the service.
    """

    def __init__(
        self,
        guard: Guard,
        X: Any,
        y: Any,
        *,
        cv: Any,
        groups: Any,
        weights: Any,
        fit_params: Mapping[str, Any],
    ) -> None:
        y, weights = as_rows(y), as_rows(weights)
        guard.scorer(y, weights)  # refuses labels that are not the holdout's
        require_one_per_row(y, "y", X)
        self._X, self._y, weights = indexable(X, y, weights)
        self._fit_params = dict(fit_params)
        cv = None if guard.run.takes.estimates == "none" else cv
        self._folds = folds_for(cv, self._X, self._y, groups, stratify=bool(guard.holdout.classes))
        self._scorers = [
            guard.scorer(take_rows(self._y, test), self._cut(weights, test))
            for _, test in self._folds
        ]

    @property
    def folds(self) -> int:
        """How many there are: none with `cv=None`, or if the run takes no estimate."""
        return len(self._folds)

    def fit(self, estimator: Any) -> Any:
        """A copy of `estimator`, fitted on all the rows."""
        return clone(estimator).fit(self._X, self._y, **self._fit_params)

    def estimate(self, estimator: Any) -> float | None:
        """The mean over the folds, as `cross_val_score` gives it but capped like the run's."""
        scores = [self.fold_score(estimator, fold) for fold in range(self.folds)]
        return float(np.mean(scores)) if scores else None

    def fold_score(self, estimator: Any, fold: int) -> float:
        train, test = self._folds[fold]
        X_train, X_test = take_rows(self._X, train), take_rows(self._X, test)
        if get_tags(estimator).input_tags.pairwise:
            X_train, X_test = (_safe_indexing(X, train, axis=1) for X in (X_train, X_test))
        fit_params = {name: self._cut(value, train) for name, value in self._fit_params.items()}
        model = clone(estimator).fit(X_train, take_rows(self._y, train), **fit_params)
        return self._scorers[fold].score(model, X_test)

    def _cut(self, value: Any, rows: Rows) -> Any:
        is_column = isinstance(value, list) or len(getattr(value, "shape", ())) > 0
        has_our_rows = is_column and count_rows(value) == count_rows(self._X)
        return take_rows(value, rows) if has_our_rows else value
