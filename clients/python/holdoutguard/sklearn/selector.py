"""Stepwise feature selection that does not overfit the holdout."""

import os
import secrets
import warnings
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from holdoutguard.holdout import Holdout
from holdoutguard.integrations.estimation import certify
from holdoutguard.integrations.feature_tables import HoldoutFeatures, by_column, take_columns
from holdoutguard.integrations.training import Fold, folds_for
from holdoutguard.run import Run
from holdoutguard.sklearn.selection import models, settings
from holdoutguard.sklearn.selection.features import Features
from holdoutguard.sklearn.selection.models import Data
from holdoutguard.sklearn.selection.step_rules import Journal, StepRule, ThresholdRule, VetoRule
from holdoutguard.sklearn.selection.stepwise import (
    Goal,
    Stepwise,
    history_of,
    plain_tol,
    plot_history,
)
from holdoutguard.sklearn.selection.trials import Evaluator, Trials
from holdoutguard_core.errors import BudgetExhausted
from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_core.metrics.metric import Metric, MetricLike
from holdoutguard_core.wire import Label


class GuardedFeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Adds or drops one feature at a time, checks each step on `holdout`, and certifies the result.

    docs/feature-selection.md explains each parameter. After `fit`:

    - `support_` marks the columns chosen, and `estimator_` is fitted on them.
    - `certificate_` is that model's score to report.
    - `history_` is a DataFrame of the steps, and `cost_bits_` their cost with the certificate's.
    - `stop_reason_` is "size", "patience", "candidates", "budget" or "interrupted".
    - `mechanism_`, `metric_` and `run_name_` say how the holdout was asked.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = dict.fromkeys(
        ("X_holdout", "holdout_ids", "groups"), True
    )

    # For estimators that release 0.2.0 saved, which had neither.
    model: str | None = None
    check_scale = True

    def __init__(
        self,
        estimator: Any,
        holdout: Holdout,
        *,
        mechanism: str = "auto",
        direction: str = "forward",
        metric: MetricLike = "auto",
        pos_label: Label | None = None,
        n_features_to_select: int | float | str = "auto",
        patience: int = 3,
        tol: float | str = "auto",
        feature_groups: Any = None,
        keep: Any = None,
        cv: Any = 5,
        certificate_metric: MetricLike | None = "auto",
        model: str | None = None,
        check_scale: bool = True,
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
        self.pos_label = pos_label
        self.n_features_to_select = n_features_to_select
        self.patience = patience
        self.tol = tol
        self.feature_groups = feature_groups
        self.keep = keep
        self.cv = cv
        self.certificate_metric = certificate_metric
        self.model = model
        self.check_scale = check_scale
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
        `groups` keeps training rows in one fold. A veto step costs about 1 bit, and any other 2 to
        20. After an interruption, `support_` and `history_` hold the best set so far, and calling
        `fit` again resumes.

        Raises InvalidRequest before anything is charged. If the budget runs out, it warns and keeps
        the best set so far; it raises BudgetExhausted if that does not cover a single step.
        """
        settings.check(self)
        metric, certified_on = settings.metrics(self)
        self.mechanism_ = "veto" if self.mechanism == "auto" else self.mechanism
        self.metric_ = metric.name
        X = by_column(X, "X")
        held = HoldoutFeatures.of(
            self.holdout, X, X_holdout, holdout_ids, check_scale=self.check_scale
        )
        X_holdout = by_column(held.all_rows, "X_holdout")
        data = Data.of(X, y, sample_weight, groups, held.search_rows)
        validate_data(self, X, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        features = Features.of(list(names), self.feature_groups, self.keep)
        goal = settings.goal(self, features, metric, len(data.y))
        stratify = bool(self.holdout.classes)
        folds = folds_for(self.cv, X, data.y, groups, stratify=stratify, seed=self.random_state)
        journal = self._open_journal(settings.fingerprint(self, data, X_holdout, folds))
        if journal.has_first_format and goal.tol is None:
            goal = replace(goal, tol=plain_tol(len(data.y)))
        with closing(self._trials(data, X_holdout, folds, features, metric)) as trials:
            run = self._start_run(journal, features, metric, certified_on)
            rule: StepRule = (VetoRule if run.takes.vetoes else ThresholdRule)(run, trials, journal)
            search = self._search(rule, goal)
            columns = features.columns(search.best)
            self.estimator_ = trials.evaluator.final_model(columns)
        if certified_on:
            X_chosen = take_columns(X_holdout, columns)
            try:
                self.certificate_ = certify(
                    run, certified_on, self.estimator_, X_chosen, self.model
                )
            except BudgetExhausted as refusal:  # another job has used the bits that were kept back
                warnings.warn(f"The selection has no certificate. {refusal}", stacklevel=2)
        self.cost_bits_ += self.certificate_.cost_bits if self.certificate_ else 0
        if search.refusal is None:
            del self._unfinished
        self._warn_if_short(search, goal)
        return self

    def plot_history(self, ax: Any = None) -> Any:
        """Draw the guarded value at each step on matplotlib axes, and return them."""
        check_is_fitted(self)
        return plot_history(self.history_, self.metric_, self.certificate_, ax)

    def _open_journal(self, fingerprint: str) -> Journal:
        earlier: Journal | None = getattr(self, "_unfinished", None)
        if self.checkpoint is None and earlier and earlier.fingerprint == fingerprint:
            earlier.rewind()
        else:
            path = None if self.checkpoint is None else Path(self.checkpoint)
            self._unfinished = Journal(fingerprint, path)
        return self._unfinished

    def _trials(
        self, data: Data, X_holdout: Any, folds: list[Fold], features: Features, metric: Metric
    ) -> Trials:
        estimator = models.seeded(self.estimator, self.random_state)
        cap = (self.run_options or {}).get("cap")
        evaluator = Evaluator(estimator, data, folds, self.holdout, metric, cap)
        evaluator.check_gaps(X_holdout)
        return Trials(evaluator, features, self.n_jobs, self.progress)

    def _start_run(
        self, journal: Journal, features: Features, metric: Metric, certified_on: Metric | None
    ) -> Run:
        self.run_name_ = name = journal.free(lambda: f"selection-{secrets.token_hex(5)}")
        if (
            certified_on
            and self.certificate_metric != "auto"
            and certified_on != metric
            and not certified_on.definition.signed
        ):
            # The service keeps back the price of a certificate for each metric that has a run.
            self.holdout.start_run(metric=certified_on, name=f"{name}-certificate")
        known = {
            "direction": "backward" if self.direction == "backward" else "forward",
            "features": max(len(features.movable), 1),
        }
        options = {key: known[key] for key in INPUTS[self.mechanism_].settings if key in known}
        given: dict[str, Any] = {**(self.run_options or {}), **options}
        return self.holdout.start_run(self.mechanism_, metric, name=name, **given)

    def _search(self, rule: StepRule, goal: Goal) -> Stepwise:
        """However the search ends, the attributes then describe its best set so far."""
        search, features = Stepwise(rule, goal), rule.trials.features
        self.__dict__.pop("estimator_", None)
        self.certificate_ = None
        self.stop_reason_ = "interrupted"
        try:
            self.stop_reason_ = search.search()
        finally:
            self.support_ = np.isin(np.arange(self.n_features_in_), features.columns(search.best))
            self.n_features_to_select_, self.cost_bits_ = len(search.best), search.spent
            self.history_ = history_of(search, features)
        if search.refusal is not None and len(search.steps) == 1 and not search.spent:
            raise search.refusal
        return search

    def _warn_if_short(self, search: Stepwise, goal: Goal) -> None:
        kept = f"Keeping the best set so far, of {len(search.best)} features."
        if search.refusal is not None:
            message = f"The budget ran out before the search ended. {kept} {search.refusal}"
        elif goal.size not in (None, len(search.best)) or not search.best:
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
