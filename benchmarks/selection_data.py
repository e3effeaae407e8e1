"""The data of the feature-selection benchmark, split as in the thesis: 50%, 25% and 25%."""

import zlib
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

DATA_SETS = ("ionosphere", "sani", "heart13", "wdbc", "synthetic")


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    y: np.ndarray
    X_holdout: np.ndarray
    y_holdout: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


@cache
def _read(folder, name):
    """Text becomes its rank in the alphabet, and a missing value its column's median."""
    frame = pd.read_csv(folder / f"{name}.csv")
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = pd.factorize(frame[column], sort=True)[0]
    y = frame.pop("label").to_numpy()
    return frame.fillna(frame.median()).to_numpy(float), y


def synthetic(rng, rows=300, features=60, useful=20):
    """Digits. A useful one is 0 in 70% of class 0 and in 30% of class 1, and else uniform."""
    y = rng.integers(0, 2, rows)
    X = rng.integers(0, 10, (rows, features))
    is_zero = rng.random((rows, useful)) < np.where(y, 0.3, 0.7)[:, np.newaxis]
    X[:, :useful] = np.where(is_zero, 0, rng.integers(1, 10, (rows, useful)))
    return X.astype(float), y


def split(folder, name, seed):
    """Columns are shuffled as well as rows, so that no tie favours a column."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    X, y = synthetic(rng) if name == "synthetic" else _read(folder, name)
    rows = rng.permutation(len(y))
    X, y = X[rows][:, rng.permutation(X.shape[1])], y[rows]
    return divided(X, y)


def divided(X, y):
    """Standardised on the training rows."""
    half, three_quarters = len(y) // 2, 3 * len(y) // 4
    spread = X[:half].std(axis=0)
    X = np.ascontiguousarray((X - X[:half].mean(axis=0)) / np.where(spread > 0, spread, 1))
    parts = slice(half), slice(half, three_quarters), slice(three_quarters, None)
    return Split(*(values[part] for part in parts for values in (X, y)))


def with_leaks(clean, noise, seed):
    """Three more columns: the label plus `noise` on training rows, and unrelated elsewhere."""
    rng = np.random.default_rng([seed, 1])

    def widened(X, labels):
        leaks = labels + noise * rng.normal(size=(len(X), 3))
        return np.hstack([X, (leaks - clean.y.mean()) / np.sqrt(clean.y.var() + noise**2)])

    def unrelated(X):
        return widened(X, rng.choice(clean.y, (len(X), 1)))

    return replace(
        clean,
        X=widened(clean.X, clean.y[:, np.newaxis]),
        X_holdout=unrelated(clean.X_holdout),
        X_test=unrelated(clean.X_test),
    )
