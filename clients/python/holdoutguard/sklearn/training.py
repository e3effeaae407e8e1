"""The analyst's side of a search: fits candidates, and cross-validates them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, get_tags, indexable

from holdoutguard.estimation import LocalScorer, predict
from holdoutguard.guard import Guard, count_rows
from holdoutguard_core.errors import InvalidRequest

Rows = NDArray[np.intp]


class TrainingData:
    """Every candidate meets the same folds. `fit_params` go to each `fit`, cut to its rows."""

    def __init__(
        self, guard: Guard, X: Any, y: Any, cv: Any, groups: Any, fit_params: Mapping[str, Any]
    ) -> None:
        self._X, self._y = indexable(X, y)
        self._fit_params, self._metric = dict(fit_params), guard.metric
        _require_same_columns(self._X, guard.features.X)
        holdout = guard.run.holdout
        # Weights that only steer the fit, such as class weights, must not bend the estimate.
        weights = fit_params.get("sample_weight") if holdout.description["weighted"] else None

        def scorer(rows: Rows) -> LocalScorer:
            return LocalScorer(
                holdout,
                guard.metric.name,
                _safe_indexing(self._y, rows),
                weights=None if weights is None else _safe_indexing(weights, rows),
                cap=guard.run.cap,
            )

        scorer(np.arange(count_rows(self._X)))  # refuses labels that are not the holdout's
        splitter = check_cv(cv, self._y, classifier=bool(holdout.classes))
        splits = splitter.split(self._X, self._y, groups) if guard.takes_estimates else ()
        self._folds = [(train, test, scorer(test)) for train, test in splits]
        if guard.takes_estimates and not self._folds:
            raise InvalidRequest("`cv` gives no folds. Pass a number, a splitter or fresh splits.")

    @property
    def folds(self) -> int:
        """How many there are: none under the Ladder, which takes no estimate."""
        return len(self._folds)

    def fit(self, estimator: Any) -> Any:
        """A copy of `estimator`, fitted on all the rows."""
        return clone(estimator).fit(self._X, self._y, **self._fit_params)

    def estimate(self, estimator: Any) -> float | None:
        """The mean over the folds, as `cross_val_score` gives it but capped like the holdout's."""
        scores = [self.fold_score(estimator, fold) for fold in range(self.folds)]
        return float(np.mean(scores)) if scores else None

    def fold_score(self, estimator: Any, fold: int) -> float:
        train, test, scorer = self._folds[fold]
        X_train, X_test = _safe_indexing(self._X, train), _safe_indexing(self._X, test)
        if get_tags(estimator).input_tags.pairwise:
            X_train, X_test = (_safe_indexing(X, train, axis=1) for X in (X_train, X_test))
        fit_params = {name: self._cut(value, train) for name, value in self._fit_params.items()}
        model = clone(estimator).fit(X_train, _safe_indexing(self._y, train), **fit_params)
        return scorer.value(*predict(model, X_test, self._metric))

    def _cut(self, value: Any, rows: Rows) -> Any:
        is_column = isinstance(value, list) or len(getattr(value, "shape", ())) > 0
        has_our_rows = is_column and count_rows(value) == count_rows(self._X)
        return _safe_indexing(value, rows) if has_our_rows else value


def _require_same_columns(X: Any, X_holdout: Any) -> None:
    ours, theirs = (getattr(each, "shape", ())[1:] for each in (X, X_holdout))
    if ours and theirs and ours != theirs:
        raise InvalidRequest(
            f"X has {ours[0]:,} columns and X_holdout has {theirs[0]:,}, not counting its ids. "
            "Give both the same features, with no label or id among them."
        )
