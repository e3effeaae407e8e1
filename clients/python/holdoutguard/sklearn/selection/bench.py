"""Fits and scores one candidate. This is all that a worker process runs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.dummy import DummyClassifier, DummyRegressor

from holdoutguard import inputs
from holdoutguard.alignment import listed
from holdoutguard.estimation import LocalScorer, predict
from holdoutguard.holdout import Holdout
from holdoutguard.protocol.predictions import Form
from holdoutguard.sklearn.selection import models
from holdoutguard.sklearn.selection.data import (
    Data,
    Fold,
    Rows,
    is_constant,
    take_columns,
    take_rows,
)


class Trial(NamedTuple):
    """What was asked for of a candidate's estimate and its predictions for the holdout."""

    estimate: float | None
    predictions: NDArray[Any] | None


class Bench:
    """Without `folds`, estimates come from the training rows themselves.

    Where columns give no model, as a constant one gives no Gaussian, the constant model stands in.
    """

    def __init__(
        self,
        estimator: Any,
        data: Data,
        folds: list[Fold] | None,
        holdout: Holdout,
        metric: str,
        cap: float | None,
    ) -> None:
        self.data, self.folds = data, folds
        self.metric, self._classes = holdout.metric(metric), holdout.classes
        self._template = models.Template(estimator, data.X)
        self._weight_argument = models.weight_argument(estimator)
        scored = slice(None) if folds is None else np.concatenate([test for _, test in folds])
        weights = None if data.weights is None else data.weights[scored]
        self._scorer = LocalScorer(holdout, metric, data.y[scored], weights=weights, cap=cap)
        self._X, self._X_holdout = data.X, data.X_holdout
        self._gaps = data.columns_with_gaps()
        plain = models.reads_only_numbers(estimator)
        self._known_finite = plain and not self._gaps
        if plain and _are_numbers(data.X) and _are_numbers(data.X_holdout):
            # scikit-learn would make this conversion at every fit, and it can cost more than one.
            self._X, self._X_holdout = (
                np.asarray(frame, order="F") for frame in (data.X, data.X_holdout)
            )

    def rehearse(self) -> None:
        """Have the estimator refuse missing values now, if it will, before anything is paid."""
        if self._gaps:
            self.trial(self._gaps, estimate=False, predict=True, validate=True)

    def trial(self, columns: list[int], *, estimate: bool, predict: bool, validate: bool) -> Trial:
        """`validate` checks the estimator's parameters, which are the same for every candidate."""
        options = {"skip_parameter_validation": not validate, "assume_finite": self._known_finite}
        with config_context(**options), np.errstate(divide="ignore", invalid="ignore"):
            try:
                return self._trial(columns, estimate, predict)
            except Exception as error:
                error.add_note(f"This was the candidate with the columns {columns!r:.200} of X.")
                raise

    def final_model(self, columns: list[int]) -> Any:
        """Fitted on all the training rows, as the user gave them."""
        return self._fit(columns, take_columns(self.data.X, columns), None)

    def _trial(self, columns: list[int], estimate: bool, predict: bool) -> Trial:
        X = take_columns(self._X, columns)
        model = self._fit(columns, X, None) if predict or self.folds is None else None
        value = predictions = None
        if estimate and self.folds is None:
            value = self._score([self._predict(model, X, None)])
        elif estimate and self.folds is not None:
            value = self._score([self._out_of_fold(columns, X, fold) for fold in self.folds])
        if predict:
            checked = self._predict(model, take_columns(self._X_holdout, columns), None)
            predictions = self._to_send(checked)
        return Trial(value, predictions)

    def _out_of_fold(self, columns: list[int], X: Any, fold: Fold) -> NDArray[Any]:
        train, test = fold
        model = self._fit(columns, take_rows(X, train), train)
        return self._predict(model, take_rows(X, test), train)

    def _score(self, parts: list[NDArray[Any]]) -> float:
        return self._scorer.values(np.concatenate(parts)[np.newaxis])[0]

    def _fit(self, columns: list[int], X: Any, rows: Rows | None) -> Any:
        model = self._template.for_columns(columns)
        if model is None:
            return self._constant_model(rows)
        y, weights = self._targets(rows)
        try:
            return model.fit(X, y, **({} if weights is None else {self._weight_argument: weights}))
        except (ValueError, IndexError):
            if not is_constant(X):
                raise
            return self._constant_model(rows)

    def _predict(self, model: Any, X: Any, fitted_on: Rows | None) -> NDArray[Any]:
        values, classes = predict(model, X, self.metric)
        values = np.asarray(values)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            values, classes = predict(self._constant_model(fitted_on), X, self.metric)
        if self.metric.takes == "probabilities":
            values = values.clip(0, 1)  # an average of probabilities can round past 1
        return Form(self.metric.takes, X.shape[0], self._classes).one(values, listed(classes))

    def _constant_model(self, rows: Rows | None) -> Any:
        y, weights = self._targets(rows)
        centre = "median" if self.metric.loss == "mae" else "mean"
        model = DummyClassifier() if self._classes else DummyRegressor(strategy=centre)
        return model.fit(np.empty((len(y), 0)), y, sample_weight=weights)

    def _targets(self, rows: Rows | None) -> tuple[NDArray[Any], NDArray[Any] | None]:
        y, weights = self.data.y, self.data.weights
        return (
            (y, weights) if rows is None else (y[rows], None if weights is None else weights[rows])
        )

    def _to_send(self, checked: NDArray[Any]) -> NDArray[Any]:
        if self.metric.takes == "labels":
            return np.asarray(self._classes).take(checked)
        return checked.astype(np.float32) if self.metric.takes == "probabilities" else checked


def _are_numbers(table: Any) -> bool:
    return inputs.is_frame(table) and all(
        isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in table.dtypes
    )
