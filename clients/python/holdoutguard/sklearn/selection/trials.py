"""Fits and scores candidates, on several cores and under a progress bar, and none twice."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from holdoutguard.holdout import Holdout
from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import Predictions
from holdoutguard.integrations.estimation import LocalScorer, Predictor
from holdoutguard.integrations.feature_tables import take_columns, take_rows
from holdoutguard.integrations.training import Fold, routed_groups
from holdoutguard.sklearn.selection import models
from holdoutguard.sklearn.selection.features import Features, Subset
from holdoutguard.sklearn.selection.models import (
    Data,
    FitRows,
    columns_with_gaps,
    is_constant,
    shortcuts_for,
)
from holdoutguard_core.metrics.metric import Metric

_ALL_ROWS = -1  # the last part; those before it are the folds'


class Trial(NamedTuple):
    """A candidate's estimate and its predictions for the search rows, each if it was asked for."""

    estimate: float | None
    predictions: Predictions | None


class Evaluator:
    """Tries one candidate, which is all that a worker process runs.

    Without `folds`, estimates come from the training rows themselves. Where columns give no model,
    as a constant one gives no Gaussian, the constant model is used.
    """

    def __init__(
        self,
        estimator: Any,
        data: Data,
        folds: list[Fold],
        holdout: Holdout,
        metric: Metric,
        cap: float | None,
    ) -> None:
        self._data, self._tests = data, [test for _, test in folds]
        self._metric = metric
        self._predictor = Predictor(metric, holdout.classes)
        self._template = models.Template(estimator, data.X)
        self._weight_argument = models.weight_argument(estimator)
        self._parts = [*(data.fit_rows(train) for train, _ in folds), data.fit_rows(None)]
        scored = data.fit_rows(np.concatenate(self._tests) if folds else None)
        self._scorer = LocalScorer(holdout, metric, scored.y, weights=scored.weights, cap=cap)
        self._X, self._X_search = data.X, data.X_search
        plain = models.reads_only_numbers(estimator)
        if plain and _are_numbers(data.X) and _are_numbers(data.X_search):
            # scikit-learn would make this conversion at every fit, and it can cost more than one.
            self._X, self._X_search = (
                np.asarray(frame, order="F") for frame in (data.X, data.X_search)
            )
        self._gaps = np.flatnonzero(
            columns_with_gaps(data.X) | columns_with_gaps(data.X_search)
        ).tolist()
        self._known_finite = plain and not self._gaps
        self._shortcuts = (
            shortcuts_for(estimator, self._X, self._parts) if self._known_finite else None
        )

    def check_gaps(self, X_holdout: Any) -> None:
        """Have the estimator refuse missing values now, if it will, before anything is paid."""
        columns = sorted({*self._gaps, *np.flatnonzero(columns_with_gaps(X_holdout)).tolist()})
        if columns:
            with np.errstate(divide="ignore", invalid="ignore"):
                self._predictor.raw(self.final_model(columns), take_columns(X_holdout, columns))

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
        return self._fit(columns, take_columns(self._data.X, columns), self._parts[_ALL_ROWS])

    def _trial(self, columns: list[int], estimate: bool, predict: bool) -> Trial:
        X = take_columns(self._X, columns)
        model = self._model(columns, X, _ALL_ROWS) if predict or not self._tests else None
        value = predictions = None
        if estimate:
            folds = [
                self._predict(self._model(columns, X, fold), take_rows(X, test), fold)
                for fold, test in enumerate(self._tests)
            ] or [self._predict(model, X, _ALL_ROWS)]
            value = self._scorer.value(np.concatenate(folds))
        if predict:
            X_search = take_columns(self._X_search, columns)
            predictions = self._to_send(self._predict(model, X_search, _ALL_ROWS))
        return Trial(value, predictions)

    def _model(self, columns: list[int], X: Any, part: int) -> Any:
        if self._shortcuts and columns:
            return self._shortcuts[part](columns, X)
        return self._fit(columns, X, self._parts[part])

    def _fit(self, columns: list[int], X: Any, part: FitRows) -> Any:
        model = self._template.for_columns(columns)
        if model is None:
            return self._constant_model(part)
        weights = {} if part.weights is None else {self._weight_argument: part.weights}
        try:
            return model.fit(part.of(X), part.y, **weights, **routed_groups(model, part.groups))
        except (ValueError, IndexError):
            if not is_constant(part.of(X)):
                raise
            return self._constant_model(part)

    def _predict(self, model: Any, X: Any, part: int) -> NDArray[Any]:
        values, classes = self._predictor.raw(model, X)
        values = np.asarray(values)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            values, classes = self._predictor.raw(self._constant_model(self._parts[part]), X)
        return self._predictor.check(values, classes)

    def _constant_model(self, part: FitRows) -> Any:
        quantile = self._metric.parameters.get(
            "quantile", 0.5 if self._metric.loss == "mae" else None
        )
        model = DummyClassifier()
        if self._metric.takes == "values":
            model = DummyRegressor(strategy="quantile" if quantile else "mean", quantile=quantile)
        return model.fit(np.empty((len(part.y), 0)), part.y, sample_weight=part.weights)

    def _to_send(self, checked: NDArray[Any]) -> Predictions:
        if self._metric.takes == "probabilities":
            checked = checked.astype(np.float32)
        return self._predictor.sendable(checked)


def _are_numbers(table: Any) -> bool:
    return containers.is_frame(table) and all(
        isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in table.dtypes
    )


class Trials:
    """Only the latest batch is remembered: a search's next candidates are new ones."""

    def __init__(
        self, evaluator: Evaluator, features: Features, n_jobs: int | None, progress: bool | None
    ) -> None:
        self.evaluator, self.features, self._n_jobs = evaluator, features, n_jobs
        self._latest: dict[Subset, Trial] = {}
        self._bar = tqdm(unit=" candidates", disable=None if progress is None else not progress)

    def estimates(self, subsets: Sequence[Subset], *, also_predict: bool) -> list[float]:
        """`also_predict` gets the holdout's predictions ready on the way."""
        if not self._latest.keys() >= set(subsets):
            found = self._run(subsets, estimate=True, predict=also_predict)
            self._latest = dict(zip(subsets, found, strict=True))
        return [value for each in subsets if (value := self._latest[each].estimate) is not None]

    def predictions(self, subsets: Sequence[Subset]) -> list[Predictions]:
        """For the search rows, in the holdout's order."""
        ready = {subset: trial.predictions for subset, trial in self._latest.items()}
        wanted = [subset for subset in subsets if ready.get(subset) is None]
        found = self._run(wanted, estimate=False, predict=True)
        ready.update(zip(wanted, (trial.predictions for trial in found), strict=True))
        return [value for each in subsets if (value := ready[each]) is not None]

    def announce(self, status: str) -> None:
        self._bar.set_description(status, refresh=False)

    def close(self) -> None:
        self._bar.close()

    def _run(self, subsets: Sequence[Subset], *, estimate: bool, predict: bool) -> Iterator[Trial]:
        calls = (
            (
                self.features.columns(each),
                {"estimate": estimate, "predict": predict, "validate": not i},
            )
            for i, each in enumerate(subsets)
        )
        trial = self.evaluator.trial
        if len(subsets) < 2 or effective_n_jobs(self._n_jobs) == 1:
            results = (trial(columns, **options) for columns, options in calls)
        else:
            results = Parallel(self._n_jobs, return_as="generator")(
                delayed(trial)(columns, **options) for columns, options in calls
            )
        if estimate:
            self._bar.total = self._bar.n + len(subsets)
        for result in results:
            self._bar.update(estimate)
            yield result
