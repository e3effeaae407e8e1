"""Grid and randomised search over hyperparameters, checked on a sealed holdout."""

import math
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from copy import deepcopy
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from holdoutguard.guard import warn_of_shift, warn_of_stop
from holdoutguard.holdout import Holdout
from holdoutguard.inputs.alignment import Predictions
from holdoutguard.integrations.estimation import (
    Guard,
    LocalScorer,
    Predictor,
    certify,
    require_holdout,
)
from holdoutguard.integrations.feature_tables import HoldoutFeatures, as_rows, require_one_per_row
from holdoutguard.integrations.training import TrainingData
from holdoutguard.results.answers import Answer
from holdoutguard.run import Run
from holdoutguard_core.errors import BudgetExhausted, Conflict, InvalidRequest
from holdoutguard_core.metrics.metric import Metric, MetricLike
from holdoutguard_core.pricing.shift import Shift
from holdoutguard_core.wire import Label

_BATCH_SECONDS = 0.25


class _Fitted(NamedTuple):
    candidate: int
    model: Any
    predictions: Predictions


def sign_of(metric: Metric) -> int:
    """What turns the metric into one of scikit-learn's scores, for which greater is better."""
    return 1 if metric.greater_is_better else -1


class Scoreboard:
    """What is known of each candidate, by position. `refusal` is what ended the search early."""

    def __init__(self, settings: list[dict[str, Any]], run: Run, folds: int) -> None:
        self._settings, self._metric = settings, run.metric
        self.fold_values = np.full((len(settings), folds), np.nan)
        self.failures: dict[int, Exception] = {}
        self.refusal: BudgetExhausted | None = None
        self.leader: int | None = None
        self._answers: dict[int, Answer] = {}
        self._lowest_loss = np.inf
        self._estimate_stood = False

    @property
    def is_open(self) -> bool:
        """Whether to ask on. Once an estimate stands, a worse one that stood could not win.

        So the only estimate that stands is the last, and it has the latest shift.
        """
        return self.refusal is None and not self._estimate_stood

    def estimate(self, index: int) -> float | None:
        return float(self.fold_values[index].mean()) if self.fold_values.size else None

    def most_promising_first(self) -> list[int]:
        sound = [index for index in range(len(self._settings)) if index not in self.failures]
        return sorted(sound, key=lambda index: self._metric.to_loss(self.estimate(index) or 0.0))

    def record(self, index: int, answer: Answer) -> None:
        self._answers[index] = answer
        self._estimate_stood = answer.source == "estimate"
        loss = self._metric.to_loss(answer.value)
        if answer.improved or (loss < self._lowest_loss and not answer.placeholder):
            self.leader, self._lowest_loss = index, loss

    def why_no_winner(self) -> Exception:
        if self.refusal:
            return self.refusal
        if self._answers:
            return Conflict("No candidate beat this run's best so far. Keep that model.")
        failure = next(iter(self.failures.values()))
        failure.add_note(f"All {len(self._settings):,} candidates failed; this is the first error.")
        return failure

    def describe_failures(self) -> str:
        index, failure = next(iter(self.failures.items()))
        return (
            f"{len(self.failures):,} of {len(self._settings):,} candidates were skipped. "
            f"The first, {self._settings[index]}, raised {type(failure).__name__}: {failure}"
        )

    def results(self, shift: Shift) -> dict[str, Any]:
        """Columns for a DataFrame. The `test` scores are cross-validated, as in scikit-learn."""
        names = sorted({name for each in self._settings for name in each})
        columns: dict[str, Any] = {
            f"param_{name}": [each.get(name) for each in self._settings] for name in names
        }
        columns["params"] = self._settings
        sign = sign_of(self._metric)
        if self.fold_values.size:
            for fold, values in enumerate(self.fold_values.T):
                columns[f"split{fold}_test_score"] = sign * values
            columns["mean_test_score"] = sign * self.fold_values.mean(axis=1)
            columns["std_test_score"] = self.fold_values.std(axis=1)
        answers = [self._answers.get(index) for index in range(len(self._settings))]
        guarded = [each.value if each and not each.placeholder else np.nan for each in answers]
        return columns | {
            "rank_test_score": self._ranks(shift),
            "guarded_score": sign * np.array(guarded),
            "source": [each.source if each else None for each in answers],
            "cost_bits": np.array([each.cost_bits if each else 0.0 for each in answers]),
        }

    def _ranks(self, shift: Shift) -> NDArray[np.int32]:
        """The winner and its equals are first: no candidate that was left unasked can pass it."""
        losses = np.array([self._loss(index, shift) for index in range(len(self._settings))])
        losses[losses == losses[self.leader]] = -np.inf
        return rankdata(losses, "min").astype(np.int32)

    def _loss(self, index: int, shift: Shift) -> float:
        answer, estimate = self._answers.get(index), self.estimate(index)
        if answer is not None and not answer.placeholder:
            return self._metric.to_loss(answer.value)
        if estimate is None or index in self.failures:
            return np.inf
        return self._metric.to_loss(estimate + shift.of(estimate))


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
    """Like GridSearchCV, or RandomizedSearchCV with `n_iter`, and it certifies its winner.

    Candidates are cross-validated on the training rows. The holdout is then asked about them, best
    estimate first, until it agrees with one. With `cv=None`, each is fitted once and asked about.
    `run` is a run, or the name of one that several searches share. `model` names the winner on its
    certificate.

    Fitting sets `best_estimator_`, `best_params_`, `best_index_`, `cv_results_`, `run_`, `shift_`,
    `stopped_early_`, and unless `certify` is false, `certificate_` and `best_score_`. As in
    scikit-learn, a greater score is always better, so a loss is negated.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = dict.fromkeys(
        ("X_holdout", "holdout_ids", "groups", "sample_weight"), True
    )
    __metadata_request__score: ClassVar[dict[str, bool]] = {"sample_weight": True}

    # For estimators that release 0.2.0 saved, which had neither.
    model: str | None = None
    check_scale = True

    def __init__(
        self,
        estimator: Any,
        holdout: Holdout,
        param_grid: Any,
        *,
        n_iter: int | None = None,
        metric: MetricLike | None = None,
        pos_label: Label | None = None,
        cv: Any = 5,
        run: Run | str | None = None,
        certify: bool = True,
        model: str | None = None,
        check_scale: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.param_grid = param_grid
        self.n_iter = n_iter
        self.metric = metric
        self.pos_label = pos_label
        self.cv = cv
        self.run = run
        self.certify = certify
        self.model = model
        self.check_scale = check_scale
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        X_holdout: Any = None,
        holdout_ids: Any = None,
        groups: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Search, at the cost of a query for each candidate that may win, and one certificate.

        If the budget ends on the way, it gives a BudgetWarning and the best so far wins. It raises
        BudgetExhausted if no candidate was answered, or if others took the last certificate; then
        the winner is kept. A candidate that fails to fit is skipped with a FitFailedWarning, but
        an error from the service is always raised.
        """
        self.__dict__.pop("certificate_", None)
        require_holdout(self.holdout)  # first, as GridSearchCV has `param_grid` in its place
        settings = self._settings()
        candidates = [
            clone(self.estimator).set_params(**clone(each, safe=False)) for each in settings
        ]
        X = as_rows(X)
        features = HoldoutFeatures.of(
            self.holdout, X, X_holdout, holdout_ids, check_scale=self.check_scale
        )
        guard = Guard(self.holdout, self.metric, self.pos_label, self.run)
        weights = guard.sample_weight(fit_params)
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **fit_params)
            fit_params, groups = routed.estimator.fit, routed.splitter.split.get("groups", groups)
        data = TrainingData(
            guard, X, y, cv=self.cv, groups=groups, weights=weights, fit_params=fit_params
        )
        board = Scoreboard(settings, guard.run, data.folds)
        self._cross_validate(candidates, data, board)
        winner = self._ask(candidates, data, guard, features.search_rows, board)
        if board.leader is None:
            raise board.why_no_winner()
        self.best_index_, self.best_estimator_ = board.leader, winner
        self.run_, self.shift_ = guard.run, guard.run.shift()
        self.best_params_, self.cv_results_ = settings[board.leader], board.results(self.shift_)
        self.stopped_early_, self.n_splits_ = board.refusal is not None, data.folds
        if board.failures:
            warnings.warn(board.describe_failures(), FitFailedWarning, stacklevel=2)
        if board.refusal:
            warn_of_stop(board.refusal)
        warn_of_shift(self.shift_)
        if self.certify:
            self.certificate_ = certify(
                guard.run, guard.metric, winner, features.all_rows, self.model
            )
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
                board.fold_values[index, fold] = score

    def _ask(
        self, candidates: list[Any], data: TrainingData, guard: Guard, X: Any, board: Scoreboard
    ) -> Any:
        """The winning model. Workers only fit, so no refusal can be mistaken for a bad fit."""
        fitted = self._fit_in_turn(candidates, data, guard, X, board)
        winner = None
        with closing(fitted):
            # With estimates, each answer decides whether the next fit is needed.
            for batch in _batches(fitted, 0 if data.folds else _BATCH_SECONDS):
                estimates = (
                    [board.estimate(each.candidate) for each in batch] if data.folds else None
                )
                try:
                    answers = guard.run.query_many([each.predictions for each in batch], estimates)
                except BudgetExhausted as refusal:
                    answers, board.refusal = refusal.answers, refusal
                for each, answer in zip(batch, answers, strict=False):
                    board.record(each.candidate, answer)
                    winner = each.model if board.leader == each.candidate else winner
        return winner

    def _fit_in_turn(
        self, candidates: list[Any], data: TrainingData, guard: Guard, X: Any, board: Scoreboard
    ) -> Generator[_Fitted, None, None]:
        """Once the board closes no more fits start, and those under way are left to end."""
        queue = board.most_promising_first()
        fits = Parallel(self.n_jobs, return_as="generator", pre_dispatch="n_jobs")(
            delayed(_attempt)(_fit_and_predict, candidates[index], data, guard.predictor, X)
            for index in queue
            if board.is_open
        )
        with closing(fits):
            for index, result in zip(queue, fits, strict=False):
                if isinstance(result, Exception):
                    board.failures[index] = result
                elif board.is_open:
                    yield _Fitted(index, *result)

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The winner's metric on your own rows, negated if it is a loss. This is free."""
        check_is_fitted(self)
        run, cap = self.run_, self.run_.chosen_cap or math.inf
        require_one_per_row(y, "y", X)
        scorer = LocalScorer(run.holdout, run.metric, y, weights=sample_weight, cap=cap)
        return sign_of(run.metric) * scorer.score(self.best_estimator_, X)

    @property
    def best_score_(self) -> float:
        """The certified value, negated if it is a loss. A guarded value would be optimistic."""
        if self.certificate_ is None:
            raise AttributeError("There is no best_score_, since the token could not certify.")
        return sign_of(self.run_.metric) * self.certificate_.value

    @property
    def classes_(self) -> Any:
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.best_estimator_.feature_names_in_

    def get_metadata_routing(self) -> Any:
        """With scikit-learn's metadata routing on, the estimator gets only what it requests."""
        fit_to_fit = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        return router.add(estimator=self.estimator, method_mapping=fit_to_fit)

    def __sklearn_tags__(self) -> Any:
        tags = deepcopy(get_tags(self.estimator))
        # A holdout has one column of labels, and predictions travel as numpy arrays.
        tags.array_api_support = tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


def _batches(fitted: Iterable[_Fitted], seconds: float) -> Iterator[list[_Fitted]]:
    """Quick fits share a request. Slow ones, whose models may be large, do not pile up."""
    batch, due = [], time.monotonic() + seconds
    for each in fitted:
        batch.append(each)
        if time.monotonic() >= due:
            yield batch
            batch, due = [], time.monotonic() + seconds
    if batch:
        yield batch


def _attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or the exception: a grid may hold settings that do not go together."""
    try:
        return work(*arguments)
    except Exception as error:
        return error


def _fit_and_predict(
    estimator: Any, data: TrainingData, predictor: Predictor, X: Any
) -> tuple[Any, Predictions]:
    model = data.fit(estimator)
    return model, predictor.predictions(model, X)
