"""The thesis's three models, compiled, since the benchmark fits them tens of millions of times.

Each function fits one model for each row of `masks`, on the columns that the row marks, and returns
the probabilities of class 1 on `X_new`. `disagreement` compares them with scikit-learn's.
"""

import numpy as np
from numba import njit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

LEAF_ROWS = 10
TOLERANCE = 1e-3
_SAFE_STEP = 0.25  # a shorter one needs no line search

ESTIMATORS = {
    "naive Bayes": GaussianNB(),
    "tree": DecisionTreeClassifier(min_samples_leaf=LEAF_ROWS),
    "logistic": LogisticRegression(solver="newton-cg", tol=TOLERANCE),
}


def naive_bayes(X, y, X_new, masks):
    return _naive_bayes(
        np.array([X[y == label].mean(axis=0) for label in (0, 1)]),
        np.array([X[y == label].var(axis=0) for label in (0, 1)]),
        1e-9 * (masks * X.var(axis=0)).max(axis=1),
        np.log(y.mean() / (1 - y.mean())),
        np.ascontiguousarray(X_new.T),
        masks,
    )


@njit(cache=True, error_model="numpy")
def _naive_bayes(means, variances, smoothing, prior, columns, masks):
    odds = np.full((len(masks), columns.shape[1]), prior)
    for model in range(len(masks)):
        for j in np.flatnonzero(masks[model]):
            for label in (0, 1):
                variance, sign = variances[label, j] + smoothing[model], 0.5 - label
                constant, weight, mean = sign * np.log(variance), sign / variance, means[label, j]
                for row in range(columns.shape[1]):
                    odds[model, row] += constant + weight * (columns[j, row] - mean) ** 2
    return 1 / (1 + np.exp(-odds))


@njit(cache=True, fastmath=True)
def logistic(X, y, X_new, masks):
    """Newton's method with a unit ridge. Each fit starts from the last one's shared weights."""
    X = np.vstack((X.T, np.ones((1, len(X)))))
    X_new = np.vstack((X_new.T, np.ones((1, len(X_new)))))
    probabilities, start = np.empty((len(masks), X_new.shape[1])), np.zeros(len(X))
    for model in range(len(masks)):
        used = np.append(np.flatnonzero(masks[model]), len(X) - 1)
        weights = _newton(X[used], y, start[used])
        probabilities[model] = 1 / (1 + np.exp(-weights @ X_new[used]))
        start[:] = 0
        start[used] = weights
    return probabilities


@njit(cache=True, fastmath=True)
def _newton(columns, y, weights):
    ridge = np.ones(len(weights))
    ridge[-1] = 0
    for _ in range(100):
        p = 1 / (1 + np.exp(-weights @ columns))
        gradient = columns @ (p - y) + ridge * weights
        if np.abs(gradient).max() < TOLERANCE * len(y):
            return weights
        step = np.linalg.solve((columns * (p * (1 - p))) @ columns.T + np.diag(ridge), gradient)
        if np.abs(step).max() > _SAFE_STEP:
            before = _objective(columns, y, weights)
            while _objective(columns, y, weights - step) > before:
                step /= 2
        weights = weights - step
    raise ArithmeticError("Newton's method did not converge.")


@njit(cache=True, fastmath=True)
def _objective(columns, y, weights):
    odds = weights @ columns
    return np.sum(np.logaddexp(0, odds) - y * odds) + np.sum(weights[:-1] ** 2) / 2


def tree(X, y, X_new, masks):
    order = np.ascontiguousarray(np.argsort(X, axis=0).T)
    return _trees(np.ascontiguousarray(X.T), y, np.ascontiguousarray(X_new.T), masks, order)


@njit(cache=True)
def _trees(columns, y, new_columns, masks, order):
    probabilities = np.empty((len(masks), new_columns.shape[1]))
    for model in range(len(masks)):
        used = np.flatnonzero(masks[model])
        nodes = [(np.ones(len(y), np.bool_), np.ones(new_columns.shape[1], np.bool_))]
        while nodes:
            inside, new_inside = nodes.pop()
            rows, ones = inside.sum(), (y * inside).sum()
            j, cut = _best_split(columns, y, order, used, inside, rows, ones)
            if j < 0:
                probabilities[model][new_inside] = ones / rows
                continue
            left, new_left = columns[j] <= cut, new_columns[j] <= cut
            nodes.append((inside & left, new_inside & new_left))
            nodes.append((inside & ~left, new_inside & ~new_left))
    return probabilities


@njit(cache=True, error_model="numpy")
def _best_split(columns, y, order, used, inside, rows, ones):
    """By Gini impurity. A tie goes to the first column, where scikit-learn draws lots."""
    best, column, cut = -1.0, -1, 0.0
    if rows < 2 * LEAF_ROWS or ones == 0 or ones == rows:
        return column, cut
    for j in used:
        left, left_ones, last = 0, 0, 0.0
        for row in order[j]:
            if not inside[row]:
                continue
            if left >= LEAF_ROWS and columns[j, row] > last:
                purity = left_ones**2 / left + (ones - left_ones) ** 2 / (rows - left)
                if purity > best:
                    best, column, cut = purity, j, (last + columns[j, row]) / 2
            left, left_ones, last = left + 1, left_ones + y[row], columns[j, row]
            if rows - left < LEAF_ROWS:
                break
    return column, cut


COMPILED = {"naive Bayes": naive_bayes, "tree": tree, "logistic": logistic}


def disagreement(model, X, y, X_new, masks):
    """The share of predicted labels that differ from scikit-learn's."""
    ours = COMPILED[model](X, y, X_new, masks) > 0.5
    theirs = [clone(ESTIMATORS[model]).fit(X[:, mask], y).predict(X_new[:, mask]) for mask in masks]
    return float(np.mean(ours != theirs))
