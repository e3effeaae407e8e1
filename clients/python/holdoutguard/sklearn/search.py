"""Grid and randomised search over hyperparameters, with the holdout as a guarded referee."""

import warnings
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from holdoutguard.alignment import Predictions
from holdoutguard.estimation import LocalScorer, predict
from holdoutguard.guard import Guard, HoldoutFeatures, warn_of_stop
from holdoutguard.holdout import Holdout
from holdoutguard.run import Run
from holdoutguard.sklearn.scoreboard import Scoreboard
from holdoutguard.sklearn.training import TrainingData
from holdoutguard_core.errors import BudgetExhausted, InvalidRequest


def _delegated(name: str) -> Any:
    """The winner's method of this name, which the search has only if the winner has."""

    def method(self: "GuardedSearchCV", X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)(X)

    def winner_has_it(self: "GuardedSearchCV") -> bool:
        return hasattr(getattr(self, "best_estimator_", self.estimator), name)

    method.__name__, method.__doc__ = name, f"Call `{name}` on the best estimator."
    return available_if(winner_has_it)(method)


class GuardedSearchCV(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Tries all of `param_grid`, or with `n_iter` that many draws from its lists and distributions.

    Each candidate is cross-validated on the training rows, and then costs one query, the most
    promising first. `run` is a run, or the name of one that several searches share.

    Fitting sets `best_estimator_`, `best_params_`, `best_index_`, `cv_results_`, `run_`,
    `stopped_early_`, and unless `certify` is false, `certificate_` and its value `best_score_`.
    """

    def __init__(
        self,
        estimator: Any,
        holdout: Holdout,
        param_grid: Any,
        *,
        n_iter: int | None = None,
        metric: str | None = None,
        cv: Any = 5,
        run: Run | str | None = None,
        certify: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.param_grid = param_grid
        self.n_iter = n_iter
        self.metric = metric
        self.cv = cv
        self.run = run
        self.certify = certify
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, X_holdout: Any, groups: Any = None, **fit_params: Any) -> Self:
        """Search, at the cost of a query for each candidate and one certificate.

        If the budget ends on the way, it gives a BudgetWarning and the best so far wins. It raises
        BudgetExhausted if no candidate was answered, or if others took the last certificate; then
        the winner is kept. A candidate that fails to fit is skipped with a FitFailedWarning, but
        an error from the service is always raised.
        """
        self.__dict__.pop("certificate_", None)
        settings = self._settings()
        candidates = [
            clone(self.estimator).set_params(**clone(each, safe=False)) for each in settings
        ]
        guard = Guard(self.holdout, X_holdout, self.metric, self.run)
        data = TrainingData(guard, X, y, self.cv, groups, fit_params)
        board = Scoreboard(settings, guard.metric, data.folds)
        self._cross_validate(candidates, data, board)
        winner = self._ask(candidates, data, guard, board)
        if winner is None:
            raise board.why_no_winner()
        if board.failures:
            warnings.warn(board.describe_failures(), FitFailedWarning, stacklevel=2)
        if board.refusal:
            warn_of_stop(board.refusal)
        self.best_index_, self.best_estimator_, predictions = winner
        self.best_params_, self.cv_results_ = settings[self.best_index_], board.results()
        self.run_, self.stopped_early_ = guard.run, board.refusal is not None
        if self.certify:
            self.certificate_ = guard.certify(predictions)
        return self

    def _settings(self) -> list[dict[str, Any]]:
        try:
            if self.n_iter is None:
                settings = list(ParameterGrid(self.param_grid))
            else:
                seed = self.random_state
                settings = list(ParameterSampler(self.param_grid, self.n_iter, random_state=seed))
        except (TypeError, ValueError) as error:
            raise InvalidRequest(
                f"`param_grid` cannot be searched: {error} For distributions, set `n_iter`."
            ) from None
        if not settings:
            raise InvalidRequest("There are no candidates. Check `param_grid` and `n_iter`.")
        return settings

    def _cross_validate(self, candidates: list[Any], data: TrainingData, board: Scoreboard) -> None:
        tasks = list(np.ndindex(len(candidates), data.folds))
        scores = Parallel(self.n_jobs)(
            delayed(_attempt)(data.fold_score, candidates[index], fold) for index, fold in tasks
        )
        for (index, fold), score in zip(tasks, scores, strict=True):
            if isinstance(score, Exception):
                board.failures.setdefault(index, score)
            else:
                board.fold_scores[index, fold] = score

    def _ask(
        self, candidates: list[Any], data: TrainingData, guard: Guard, board: Scoreboard
    ) -> tuple[int, Any, Predictions] | None:
        """Workers only fit. This process asks, so that no refusal can be mistaken for a bad fit."""
        winner, queue = None, board.most_promising_first()
        fits = Parallel(self.n_jobs, return_as="generator")(
            delayed(_attempt)(_fit_and_predict, candidates[index], data, guard.features)
            for index in queue
            if board.refusal is None
        )
        with closing(fits):
            # After a refusal no more fits start, and those under way are left to end.
            for index, fitted in zip(queue, fits, strict=False):
                if isinstance(fitted, Exception):
                    board.failures[index] = fitted
                elif board.refusal is None:
                    model, predictions = fitted
                    try:
                        answer = guard.run.query(predictions, board.estimate(index))
                    except BudgetExhausted as refusal:
                        board.refusal = refusal
                    else:
                        if board.record(index, answer):
                            winner = index, model, predictions
        return winner

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")

    def score(self, X: Any, y: Any) -> float:
        """The winner's metric on your own rows, negated if it is a loss. This is free."""
        check_is_fitted(self)
        metric = self.run_.metric
        scorer = LocalScorer(self.holdout, metric.name, y, cap=self.run_.cap)
        value = scorer.value(*predict(self.best_estimator_, X, metric))
        return value if metric.greater_is_better else -value

    @property
    def best_score_(self) -> float:
        """The certified value. The best guarded value would be optimistic."""
        return self.certificate_.value

    @property
    def classes_(self) -> Any:
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.best_estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        return deepcopy(get_tags(self.estimator))


def _attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or the exception: a grid may hold settings that do not go together."""
    try:
        return work(*arguments)
    except Exception as error:
        return error


def _fit_and_predict(
    estimator: Any, data: TrainingData, features: HoldoutFeatures
) -> tuple[Any, Predictions]:
    model = data.fit(estimator)
    return model, features.predict(model)
