from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def problem(seal, rng):
    """Makes a learnable task of 400 training rows and 600 sealed ones.

    Each service deals the vault differently, so there is none unless a test asks for one.
    """

    def make(classes=("no", "yes"), **sealing):
        X = pd.DataFrame(rng.normal(size=(1000, 4)), columns=list("abcd"))
        y = X["a"] + X["b"] + rng.normal(0, 0.5, 1000)
        if classes:
            y = pd.Series(np.array(classes)[pd.qcut(y, len(classes), labels=False)])
        if sealing.pop("with_ids", False):
            sealing["ids"] = X.index[400:]
        return SimpleNamespace(
            X=X[:400],
            y=y[:400],
            X_holdout=X[400:],
            y_holdout=y[400:],
            holdout=seal(y[400:], **{"vault": 0} | sealing),
        )

    return make


@pytest.fixture
def answers():
    """Counts the queries that a holdout has answered."""
    return lambda holdout: sum(entry.answers for entry in holdout.audit(kind="query"))
