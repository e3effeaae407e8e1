"""FLAML's AutoML, with a custom metric that asks through a guard."""

import math
import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from holdoutguard.guard import warn_of_shift, warn_of_stop
from holdoutguard.holdout import Holdout
from holdoutguard.integrations.estimation import Guard, certify
from holdoutguard.results.answers import Answer
from holdoutguard.run import Run
from holdoutguard_core import extras
from holdoutguard_core.errors import BudgetExhausted, InvalidRequest
from holdoutguard_core.metrics.metric import MetricLike
from holdoutguard_core.wire import Label

with extras.requires("flaml"):
    from flaml.automl.automl import AutoML

    from holdoutguard.integrations.feature_tables import HoldoutFeatures, as_rows

__all__ = ["GuardedAutoML"]

Logged = dict[str, Any]


class GuardedAutoML(AutoML):
    """`AutoML`, whose `metric` is one of the holdout's. Its other `settings` are FLAML's own.

    `run` is a ThresholdOut run, or the name of one that several searches share. Fitting sets
    `run_`, `shift_`, `stopped_early_`, and unless `certify` is false, `certificate_`. Report that,
    since `best_loss` is a guarded value. `model` names the winner on its certificate.
    """

    def __init__(
        self,
        holdout: Holdout,
        *,
        metric: MetricLike | None = None,
        pos_label: Label | None = None,
        run: Run | str | None = None,
        certify: bool = True,
        model: str | None = None,
        check_scale: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)  # type: ignore[no-untyped-call]
        self._guarding: dict[str, Any] = {
            "holdout": holdout,
            "metric": metric,
            "pos_label": pos_label,
            "run": run,
            "certify": certify,
            "model": model,
            "check_scale": check_scale,
        }

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        return {**super().get_params(deep), **self._guarding}

    def fit(  # type: ignore[override]
        self,
        X_train: Any = None,
        y_train: Any = None,
        *,
        X_holdout: Any,
        holdout_ids: Any = None,
        **settings: Any,
    ) -> Self:
        """Search, at the cost of a query for each candidate and one certificate.

        If the budget ends on the way, it gives a BudgetWarning and the best so far wins. It raises
        BudgetExhausted if no candidate was answered, or if others took the last certificate.
        """
        self.__dict__.pop("certificate_", None)
        given = self.get_params() | settings
        holdout, X_train = self._guarding["holdout"], as_rows(X_train)
        X = _training_features(X_train, settings)
        features = HoldoutFeatures.of(
            holdout, X, X_holdout, holdout_ids, check_scale=self._guarding.get("check_scale", True)
        )
        guard = Guard(holdout, given["metric"], given["pos_label"], self._guarding["run"])
        if guard.run.takes.estimates == "none":
            raise InvalidRequest(
                f"{guard.run!r} gives most candidates no value, and FLAML needs one for each. "
                "Use thresholdout."
            )
        if given.get("cv_score_agg_func"):
            raise InvalidRequest("The guard averages the folds. Leave `cv_score_agg_func` out.")
        state: Any = self._state
        metric = _GuardedMetric(self, state, guard, features.search_rows)
        for name in ("groups", "sample_weight"):
            if settings.get(name) is not None:  # FLAML would look a Series' rows up by position
                settings[name] = np.asarray(settings[name])
        if settings.get("groups") is not None and given.get("split_type", "auto") == "auto":
            settings["split_type"] = "group"  # for regression, FLAML would ignore them
        settings |= {"metric": metric, "cv_score_agg_func": metric.after_folds}
        try:
            super().fit(X_train, y_train, **{"task": holdout.task, **settings})
        finally:
            # A saved model must not carry the holdout's features.
            state.metric = state.cv_score_agg_func = None
        if metric.refusal:
            if metric.leader is None:
                raise metric.refusal
            warn_of_stop(metric.refusal)
        self.run_, self.stopped_early_ = guard.run, metric.refusal is not None
        self.shift_ = guard.run.shift()
        warn_of_shift(self.shift_)
        if self.model is None:
            raise InvalidRequest("FLAML fitted no model. Raise `time_budget` or `max_iter`.")
        if self._guarding["certify"]:
            winner, model = _Decoded(self, self.model), self._guarding.get("model")
            self.certificate_ = certify(guard.run, guard.metric, winner, features.all_rows, model)
        return self


def _training_features(X_train: Any, settings: dict[str, Any]) -> Any:
    """FLAML also takes one `dataframe`, with the name of its `label`."""
    if X_train is not None:
        return X_train
    if settings.get("dataframe") is None or settings.get("label") is None:
        raise InvalidRequest("Pass `X_train` and `y_train`, or `dataframe` and `label`.")
    return settings["dataframe"].drop(columns=settings["label"])


@dataclass(frozen=True)
class _Decoded:
    """One of FLAML's models, which knows only its encodings, in the user's columns and labels."""

    automl: AutoML
    model: Any
    takes_encoded: bool = False

    @property
    def classes_(self) -> Any:
        return self.labels(self.model.classes_)

    def labels(self, codes: Any) -> Any:
        encoder = self.automl.label_transformer
        return encoder.classes_[np.asarray(codes, np.intp)] if encoder else np.asarray(codes)

    def predict(self, X: Any) -> Any:
        return self.labels(self.model.predict(self._encoded(X)))

    def predict_proba(self, X: Any) -> Any:
        return self.model.predict_proba(self._encoded(X))

    def _encoded(self, X: Any) -> Any:
        return X if self.takes_encoded else self.automl.preprocess(X)


class _GuardedMetric:
    """FLAML calls a metric on each fold, so under cross-validation the query waits for the last."""

    def __init__(self, automl: AutoML, state: Any, guard: Guard, X_search: Any) -> None:
        self._automl, self._state, self._guard, self._X_search = automl, state, guard, X_search
        self.leader: tuple[Answer, float] | None = None
        """The best answer so far, and the loss that FLAML was told for it."""
        self.refusal: BudgetExhausted | None = None

    def __call__(
        self,
        X_val: Any,
        y_val: Any,
        estimator: Any,
        labels: Any,
        X_train: Any,
        y_train: Any,
        weight_val: Any = None,
        *others: Any,
    ) -> tuple[float, Logged]:
        run, model = self._guard.run, _Decoded(self._automl, estimator, takes_encoded=True)
        predictor = self._guard.predictor
        scorer = self._guard.scorer(model.labels(y_val), weight_val)
        began = time.perf_counter()
        predictions, classes = predictor.raw(model, X_val)
        logged = {"pred_time": (time.perf_counter() - began) / len(y_val)}
        if predictions.dtype.kind == "f" and not np.isfinite(predictions).all():
            loss = math.inf  # the fit diverged
        else:
            loss = run.metric.to_loss(scorer.value(predictor.check(predictions, classes)))
        if self._state.eval_method == "cv":
            return loss, logged | {"estimator": estimator}
        return self._ask(estimator, loss, logged)

    def after_folds(self, losses: list[float], logs: list[Logged]) -> tuple[float, Logged]:
        """Asks about the last fold's model, which is the only one that FLAML keeps."""
        logged = {"pred_time": float(np.mean([each["pred_time"] for each in logs]))}
        return self._ask(logs[-1]["estimator"], float(np.mean(losses)), logged)

    def _ask(self, estimator: Any, loss: float, logged: Logged) -> tuple[float, Logged]:
        if self.refusal or math.isinf(loss):
            return math.inf, logged
        predictor, estimate = self._guard.predictor, self._guard.metric.from_loss(loss)
        predictions = predictor.predictions(_Decoded(self._automl, estimator), self._X_search)
        try:
            answer = self._guard.run.query(predictions, estimate)
        except BudgetExhausted as refusal:
            self.refusal = refusal
            # FLAML has no call to stop. Once its time is up, it retrains the best and returns.
            self._state.time_budget = 0
            return math.inf, logged
        return self._loss_to_tell(answer), logged | answer._asdict()

    def _loss_to_tell(self, answer: Answer) -> float:
        """FLAML keeps its leader's loss as told, though a later shift may have moved that.

        So each loss is told as the leader's, plus what parts the two under the latest shift.
        """
        metric = self._guard.metric
        loss = metric.to_loss(answer.value)
        if self.leader is not None:
            leading, told = self.leader
            loss += told - metric.to_loss(self._guard.run.comparable([leading])[0])
        if self.leader is None or loss < self.leader[1]:
            self.leader = answer, loss
        return loss
