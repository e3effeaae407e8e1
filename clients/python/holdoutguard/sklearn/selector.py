"""Stepwise feature selection that does not overfit the holdout."""

import os
import secrets
import warnings
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from holdoutguard.certificates import Certificate
from holdoutguard.estimation import predict
from holdoutguard.holdout import Holdout
from holdoutguard.run import Run
from holdoutguard.sklearn.selection import history, models, settings
from holdoutguard.sklearn.selection.data import Data, Fold, take_columns
from holdoutguard.sklearn.selection.evaluator import Evaluator
from holdoutguard.sklearn.selection.features import Features
from holdoutguard.sklearn.selection.journal import Journal
from holdoutguard.sklearn.selection.step_rules import StepRule, ThresholdReferee, VetoReferee
from holdoutguard.sklearn.selection.stepwise import Rules, Stepwise
from holdoutguard.sklearn.selection.trials import Trials
from holdoutguard_core.errors import BudgetExhausted


class GuardedFeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Adds or drops one feature at a time, checks each step on `holdout`, and certifies the result.

    docs/feature-selection.md explains each parameter. After `fit`:

    - `support_` marks the columns chosen, and `estimator_` is fitted on them.
    - `certificate_` is that model's score to report.
    - `history_` is a DataFrame of the steps, and `cost_bits_` their cost with the certificate's.
    - `stop_reason_` is "size", "patience", "candidates" or "budget".
    - `mechanism_`, `metric_` and `run_name_` say how the holdout was asked.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"X_holdout": True, "holdout_ids": True}

    def __init__(
        self,
        estimator: Any,
        holdout: Holdout,
        *,
        mechanism: str = "auto",
        direction: str = "forward",
        metric: str = "auto",
        n_features_to_select: int | float | str = "auto",
        patience: int = 3,
        tol: float | str = "auto",
        feature_groups: Any = None,
        keep: Any = None,
        cv: Any = 5,
        certificate_metric: str | None = "auto",
        run_options: Mapping[str, Any] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
        n_jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.mechanism = mechanism
        self.direction = direction
        self.metric = metric
        self.n_features_to_select = n_features_to_select
        self.patience = patience
        self.tol = tol
        self.feature_groups = feature_groups
        self.keep = keep
        self.cv = cv
        self.certificate_metric = certificate_metric
        self.run_options = run_options
        self.checkpoint = checkpoint
        self.progress = progress
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        X_holdout: Any = None,
        holdout_ids: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Select features. `X_holdout` holds the same columns as `X`, for the holdout's rows.

        If the holdout has ids, rows are aligned by `holdout_ids`, an `id` column or the index.
        `groups` keeps training rows in one fold. A veto step costs about 1 bit, any other 2 to 20,
        and the certificate 6 to 15. After an interruption, calling it again resumes.

        Raises InvalidRequest before anything is charged. If the budget runs out, it warns and keeps
        the best set so far; it raises BudgetExhausted if that left no room for a single step.
        """
        settings.check(self)
        self.mechanism_, self.metric_ = settings.mechanism(self), settings.ranking_metric(self)
        certified_on = settings.certified_metric(self)
        data = Data.of(self.holdout, X, y, sample_weight, X_holdout, holdout_ids)
        validate_data(self, data.X, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        features = Features.of(list(names), self.feature_groups, self.keep)
        rules = settings.rules(self, features, len(data.y))
        folds = data.folds(self.cv, groups, bool(self.holdout.classes), self.random_state)
        journal = self._open_journal(data, folds)
        with closing(self._trials(data, folds, features)) as trials:
            search = self._search(trials, journal, rules)
            self.estimator_ = trials.final_model(search.best)
        columns = features.columns(search.best)
        self.support_ = np.isin(np.arange(self.n_features_in_), columns)
        self.n_features_to_select_ = len(search.best)
        self.history_ = history.history_of(search, features)
        X_chosen = take_columns(data.X_holdout, columns)
        self.certificate_ = self._certify(X_chosen, certified_on, journal) if certified_on else None
        self.cost_bits_ = search.spent + (self.certificate_.cost_bits if self.certificate_ else 0)
        if search.refusal is None:
            del self._unfinished
        self._warn_if_short(search, rules)
        return self

    def plot_history(self, ax: Any = None) -> Any:
        """Draw the guarded value at each step on matplotlib axes, and return them."""
        check_is_fitted(self)
        return history.plot(self.history_, self.metric_, self.certificate_, ax)

    def _open_journal(self, data: Data, folds: list[Fold] | None) -> Journal:
        fingerprint = settings.fingerprint(self, data, folds)
        earlier: Journal | None = getattr(self, "_unfinished", None)
        if self.checkpoint is None and earlier and earlier.fingerprint == fingerprint:
            earlier.rewind()
        else:
            path = None if self.checkpoint is None else Path(self.checkpoint)
            self._unfinished = Journal(fingerprint, path)
        return self._unfinished

    def _trials(self, data: Data, folds: list[Fold] | None, features: Features) -> Trials:
        estimator = models.seeded(self.estimator, self.random_state)
        cap = (self.run_options or {}).get("cap")
        bench = Evaluator(estimator, data, folds, self.holdout, self.metric_, cap)
        bench.rehearse()
        return Trials(bench, features, self.n_jobs, self.progress)

    def _search(self, trials: Trials, journal: Journal, rules: Rules) -> Stepwise:
        self.run_name_ = journal.free(lambda: f"selection-{secrets.token_hex(5)}")
        run = self._start_run(trials.features)
        referee: StepRule = (VetoReferee if run.mechanism == "veto" else ThresholdReferee)(
            run, trials, journal
        )
        search = Stepwise(referee, rules)
        self.stop_reason_ = search.search()
        if search.refusal is not None and len(search.steps) == 1 and not search.spent:
            raise search.refusal
        return search

    def _start_run(self, features: Features) -> Run:
        if self.certificate_metric not in ("auto", None, self.metric_):
            # The service keeps back the price of a certificate for each metric that has a run.
            name = f"{self.run_name_}-certificate"
            self.holdout.start_run("ladder", self.certificate_metric, name=name)
        options = dict(self.run_options or {})
        if self.mechanism_ in ("autoset", "aat"):
            options["direction"] = "backward" if self.direction == "backward" else "forward"
        if self.mechanism_ == "aat":
            options["features"] = max(len(features.movable), 1)
        return self.holdout.start_run(self.mechanism_, self.metric_, name=self.run_name_, **options)

    def _certify(self, X: Any, metric: str, journal: Journal) -> Certificate | None:
        predictions, classes = predict(self.estimator_, X, self.holdout.metric(metric))
        predictions = np.asarray(predictions)
        if journal.resumed:
            digest = self.holdout.digest(predictions, metric, classes=classes)
            for earlier in self.holdout.certificates(digest=digest):
                if earlier.metric == metric:
                    return earlier
        try:
            return self.holdout.certify(predictions, metric, classes=classes)
        except BudgetExhausted as refusal:  # another job has used the bits that were kept back
            warnings.warn(f"The selection has no certificate. {refusal}", stacklevel=3)
            return None

    def _warn_if_short(self, search: Stepwise, rules: Rules) -> None:
        kept = f"Keeping the best set so far, of {len(search.best)} features."
        if search.refusal is not None:
            message = f"The budget ran out before the search ended. {kept} {search.refusal}"
        elif rules.size not in (None, len(search.best)) or not search.best:
            message = f"The holdout vetoed too many features. {kept}"
        else:
            return
        warnings.warn(message, stacklevel=3)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Columns pass through as they are: only the estimator may object to them.
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags
