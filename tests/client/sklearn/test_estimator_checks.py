"""scikit-learn's own checks. They call `fit(X, y)` alone, so the holdout here copies those rows."""

from functools import cache

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.estimator_checks import check_estimator

from holdoutguard.sklearn import GuardedFeatureSelector, GuardedSearchCV

HOLDOUT_ROWS = 100
DO_NOT_APPLY = {
    "check_fit2d_1sample": "One label cannot be sealed.",
    "check_estimators_empty_data_messages": "The refusal is in our words.",
}


class SealsItsOwn:
    def fit(self, X, y):
        try:
            (table,) = indexable(X if hasattr(X, "shape") else np.asarray(X))
            labels = np.ravel(np.asarray(y))
            rows = np.resize(np.arange(len(labels)), max(len(labels), HOLDOUT_ROWS))
            task = "classification" if is_classifier(self.estimator) else "regression"
            X_holdout = _safe_indexing(table, rows)
            holdout = self.seal(tuple(labels[rows].tolist()), task)
        except Exception:
            # No holdout can hold such data, so these checks do not apply to what guards it.
            clone(self.estimator).fit(X, y)
            raise
        given, self.holdout = self.holdout, holdout
        try:
            return super().fit(X, y, X_holdout=X_holdout)
        finally:
            self.holdout = given


class Search(SealsItsOwn, GuardedSearchCV):
    pass


class Selector(SealsItsOwn, GuardedFeatureSelector):
    pass


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "guarded",
    [
        Search(GaussianNB(), None, {}, cv=None, certify=False, metric="accuracy"),
        Selector(
            DecisionTreeRegressor(), None, cv=None, n_features_to_select=1, certificate_metric=None
        ),
    ],
    ids=["search", "selector"],
)
def test_scikit_learns_checks_pass(guarded, seal, monkeypatch):
    @cache
    def sealed(labels, task):
        return seal(list(labels), task=task, vault=0, override=("order", "duplicate"))

    monkeypatch.setattr(SealsItsOwn, "seal", staticmethod(sealed), raising=False)

    results = check_estimator(guarded, expected_failed_checks=DO_NOT_APPLY)

    assert sum(each["status"] == "passed" for each in results) >= 40
