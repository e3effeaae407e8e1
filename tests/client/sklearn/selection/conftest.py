"""Small problems in which the first three of seven columns matter."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from holdoutguard.sklearn import GuardedFeatureSelector


@dataclass
class Problem:
    X: Any
    y: Any
    X_holdout: Any
    y_holdout: Any
    holdout: Any

    def selector(self, estimator=None, **options):
        estimator = GaussianNB() if estimator is None else estimator
        return GuardedFeatureSelector(estimator, self.holdout, **{"cv": 3} | options)

    def fit(self, estimator=None, **options):
        return self.selector(estimator, **options).fit(self.X, self.y, X_holdout=self.X_holdout)

    def changed(self, change):
        return replace(self, X=change(self.X), X_holdout=change(self.X_holdout))

    def framed(self):
        return self.changed(lambda X: pd.DataFrame(X, columns=list("abcdefg")))


@pytest.fixture
def problem(rng, seal):
    y = rng.integers(0, 2, 1200)
    X = rng.normal(size=(1200, 7)) + np.outer(y, [1.8, 1.5, 1.3, 0, 0, 0, 0])
    return Problem(X[:600], y[:600], X[600:], y[600:], seal(y[600:], budget_bits=5000, vault=0))


@pytest.fixture
def regression(rng, seal):
    X = rng.normal(size=(800, 7))
    y = X[:, :3] @ [3, 2, 1] + rng.normal(size=800)
    return Problem(X[:400], y[:400], X[400:], y[400:], seal(y[400:], budget_bits=5000, vault=0))
