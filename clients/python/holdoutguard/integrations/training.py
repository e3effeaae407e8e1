"""The analyst's side of a search: cuts folds, fits candidates and cross-validates them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import get_routing_for_object

from holdoutguard.integrations.estimation import Guard, count_rows
from holdoutguard.integrations.feature_tables import Rows, as_rows, require_one_per_row, take_rows
from holdoutguard_core.errors import InvalidRequest

Fold = tuple[Rows, Rows]
"""The rows to fit on, and those to score."""


def folds_for(
    cv: Any, X: Any, y: Any, groups: Any, *, stratify: bool, seed: int | None = None
) -> list[Fold]:
    """None for `cv=None`. A number of folds keeps `groups` whole, and is shuffled by a `seed`."""
    if cv is None:
        return []
    if groups is not None:
        require_one_per_row(groups, "groups", X)
    try:
        if isinstance(cv, Integral):
            kind = ("Stratified" if stratify else "") + ("" if groups is None else "Group")
            splitter = getattr(model_selection, f"{kind}KFold")
            cv = splitter(cv, shuffle=seed is not None, random_state=seed)
        rows, splits = np.arange(count_rows(X)), model_selection.check_cv(cv).split(X, y, groups)
        folds = [(rows[train], rows[test]) for train, test in splits]
    except ValueError as error:
        raise InvalidRequest(f"`cv` cannot split these rows: {error}") from None
    if not folds:
        raise InvalidRequest("`cv` gave no folds. A generator lasts for one fit: pass a list.")
    return folds


def routed_groups(estimator: Any, groups: Any) -> dict[str, Any]:
    """`groups` as a parameter of `fit`, if metadata routing is on and the estimator requests it."""
    is_routed = groups is not None and get_config()["enable_metadata_routing"]
    if is_routed and get_routing_for_object(estimator).consumes("fit", ["groups"]):
        return {"groups": groups}
    return {}


def cut_params(fit_params: Mapping[str, Any], rows: Rows, X: Any) -> dict[str, Any]:
    """As scikit-learn does, it cuts each parameter that has a value for every row of `X`."""

    def cut(value: Any) -> Any:
        is_column = isinstance(value, (list, tuple, range)) or len(getattr(value, "shape", ()))
        return take_rows(value, rows) if is_column and count_rows(value) == count_rows(X) else value

    return {name: cut(value) for name, value in fit_params.items()}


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
        self._fit_params, self._groups = fit_params, groups
        cv = None if guard.run.takes.estimates == "none" else cv
        self._folds = folds_for(cv, self._X, self._y, groups, stratify=bool(guard.holdout.classes))
        self._scorers = [
            guard.scorer(
                take_rows(self._y, test), None if weights is None else take_rows(weights, test)
            )
            for _, test in self._folds
        ]

    @property
    def folds(self) -> int:
        """How many there are: none with `cv=None`, or if the run takes no estimate."""
        return len(self._folds)

    def fit(self, estimator: Any) -> Any:
        """A copy of `estimator`, fitted on all the rows."""
        return clone(estimator).fit(self._X, self._y, **self._params(estimator))

    def estimate(self, estimator: Any) -> float | None:
        """The mean over the folds, as `cross_val_score` gives it but capped like the run's."""
        scores = [self.fold_score(estimator, fold) for fold in range(self.folds)]
        return float(np.mean(scores)) if scores else None

    def fold_score(self, estimator: Any, fold: int) -> float:
        train, test = self._folds[fold]
        X_train, X_test = take_rows(self._X, train), take_rows(self._X, test)
        if get_tags(estimator).input_tags.pairwise:
            X_train, X_test = (_safe_indexing(X, train, axis=1) for X in (X_train, X_test))
        fit_params = cut_params(self._params(estimator), train, self._X)
        model = clone(estimator).fit(X_train, take_rows(self._y, train), **fit_params)
        return self._scorers[fold].score(model, X_test)

    def _params(self, estimator: Any) -> dict[str, Any]:
        return {**routed_groups(estimator, self._groups), **self._fit_params}
