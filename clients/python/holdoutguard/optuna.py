"""Optuna studies whose trials are scored through a guard."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, Literal

from holdoutguard.guard import warn_of_shift, warn_of_stop
from holdoutguard.holdout import Holdout
from holdoutguard.integrations.estimation import Guard, certify
from holdoutguard.results.certificates import Certificate
from holdoutguard.run import Run
from holdoutguard_core import extras
from holdoutguard_core.errors import BudgetExhausted, InvalidRequest
from holdoutguard_core.metrics.metric import Metric, MetricLike
from holdoutguard_core.pricing.shift import Shift
from holdoutguard_core.wire import Label

with extras.requires("optuna"):
    import optuna
    from optuna.trial import BaseTrial, FrozenTrial, Trial, TrialState

    from holdoutguard.integrations.feature_tables import HoldoutFeatures, as_rows
    from holdoutguard.integrations.training import TrainingData

__all__ = ["GuardedObjective", "ask", "best_trial"]

Direction = Literal["minimize", "maximize"]

_ANSWER, _SHIFT = "holdoutguard", "holdoutguard_shift"  # user attributes of a trial, and a study


def ask(
    trial: BaseTrial, run: Run, predictions: Any, estimate: float | None = None, **layout: Any
) -> float:
    """Ask the run about a trial, and return the value for your objective to return.

    It costs one query, and takes `ids` and `classes` as `Run.query` does. When the budget ends, it
    prunes the trial and stops the study with a BudgetWarning; outside `Study.optimize` it raises
    BudgetExhausted. Under the Ladder, which gives no value to a trial that is not a new best, it
    prunes such trials.

    A trial that has no estimate and already breaks a constraint gets the worst value, free. Were it
    asked about, it could become the best that all the others are measured against.
    """
    if not isinstance(trial, Trial):  # a finished or a fixed trial, which has no study to steer
        return run.query(predictions, estimate, **layout).value
    _require_direction(trial.study, run.metric)
    if estimate is None and _breaks_constraints(trial):
        return run.metric.from_loss(run.metric.worst_loss)
    try:
        answer = run.query(predictions, estimate, **layout)
    except BudgetExhausted as refusal:
        try:
            trial.study.stop()
        except RuntimeError:  # the caller drives the loop, so only the caller can end it
            raise refusal from None
        warn_of_stop(refusal)
        raise optuna.TrialPruned("The holdout's budget has ended.") from None
    trial.set_user_attr(_ANSWER, answer._asdict())
    if estimate is not None and (answer.shift or answer.source == "holdout"):
        _note_shift(trial.study, run.shift())
    if run.takes.estimates == "none" and not answer.improved:
        raise optuna.TrialPruned("It is no new best.")
    return answer.value


def _note_shift(study: optuna.Study, shift: Shift) -> None:
    """The study keeps it, so that `best_trial` needs no service."""
    is_first = _SHIFT not in study.user_attrs
    if shift or not is_first:
        noted = {
            "metric": shift.metric.to_json(),
            "amount": shift.amount,
            "relative": shift.relative,
        }
        study.set_user_attr(_SHIFT, noted)
    if is_first:
        warn_of_shift(shift)


def best_trial(study: optuna.Study) -> FrozenTrial:
    """The best trial that meets its constraints, which `study.best_trial` can miss.

    Trials are ranked by `Run.comparable`. Where rounding gave several the same value, the last one
    that was a new best wins. Raises InvalidRequest if there is no winner.
    """
    complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    if not complete:
        raise InvalidRequest(
            "No trial has been answered, so there is no winner. Run the study, and if its trials "
            "are all pruned, check the holdout's budget."
        )
    _require_one_objective(study)
    feasible = [trial for trial in complete if not _breaks_constraints(trial)]
    if not feasible:
        raise InvalidRequest("No trial meets its constraints. Run more trials, or relax them.")
    sign = 1 if study.direction == optuna.study.StudyDirection.MINIMIZE else -1
    noted = study.user_attrs.get(_SHIFT)
    shift = noted and Shift(Metric.parse(noted["metric"]), noted["amount"], noted["relative"])

    def merit(trial: FrozenTrial) -> tuple[bool, float, float]:
        answer, value = trial.user_attrs.get(_ANSWER, {}), trial.values[0]
        if shift is not None and answer.get("source") == "estimate":
            value += shift.of(answer["estimate"]) - answer.get("shift", 0.0)
        ended = trial.datetime_complete
        lateness = ended.timestamp() if ended and answer.get("improved") else 0.0
        return answer.get("placeholder", False), sign * value, -lateness

    best = min(feasible, key=merit)
    if best.user_attrs.get(_ANSWER, {}).get("placeholder"):
        raise InvalidRequest(
            "The run's best candidate breaks a constraint or belongs to another study, and no "
            "other trial came near it. Search again in a new run, and call trial.set_constraint "
            "before asking, or cross-validate."
        )
    return deepcopy(best)


def _breaks_constraints(trial: Trial | FrozenTrial) -> bool:
    values = list(getattr(trial, "constraints", {}).values())
    if isinstance(trial, FrozenTrial):  # where Optuna 4 keeps them
        values += trial.system_attrs.get("constraints") or ()
    return any(value > 0 for value in values)


class GuardedObjective:
    """An objective for `Study.optimize`. `build` makes a trial's scikit-learn estimator, unfitted.

    Each trial is cross-validated on `X` and `y`, or with `cv=None` fitted once, and costs one
    query. Threads may share the objective; processes share a run by giving one name as `run`.
    """

    def __init__(
        self,
        build: Callable[[Any], Any],
        holdout: Holdout,
        X: Any,
        y: Any,
        *,
        X_holdout: Any,
        holdout_ids: Any = None,
        metric: MetricLike | None = None,
        pos_label: Label | None = None,
        cv: Any = 5,
        groups: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        run: Run | str | None = None,
        check_scale: bool = True,
    ) -> None:
        X, fit_params = as_rows(X), fit_params or {}
        self._build = build
        self._features = HoldoutFeatures.of(
            holdout, X, X_holdout, holdout_ids, check_scale=check_scale
        )
        self._guard = Guard(holdout, metric, pos_label, run)
        weights = self._guard.sample_weight(fit_params)
        self._data = TrainingData(
            self._guard, X, y, cv=cv, groups=groups, weights=weights, fit_params=fit_params
        )
        self._winner: tuple[object, Any] | None = None
        self.run = self._guard.run
        self.direction = _direction(self.run.metric)
        """For `optuna.create_study`."""

    def __call__(self, trial: BaseTrial) -> float:
        if isinstance(trial, Trial):
            _require_direction(trial.study, self.run.metric)
        estimator = self._build(trial)
        estimate, model = self._data.estimate(estimator), self._data.fit(estimator)
        predictions = self._guard.predictor.predictions(model, self._features.search_rows)
        return ask(trial, self.run, predictions, estimate)

    def certify(
        self, study: optuna.Study, *, model: str | None = None
    ) -> tuple[Any, Certificate | None]:
        """The best trial's estimator, fitted anew, and its certificate under the name `model`.

        The study records the certificate's id. Until another trial wins, calling this again is
        free. With a searcher's token, it warns and gives None for the certificate.
        """
        _require_direction(study, self.run.metric)
        trial = best_trial(study)
        identity = trial.number, trial.datetime_start
        trial.system_attrs = {}  # so that `build` may set its constraints again
        # An unseeded estimator would differ at each fit, and so pay for a new certificate.
        if self._winner is None or self._winner[0] != identity:
            self._winner = identity, self._data.fit(self._build(trial))
        winner = self._winner[1]
        certificate = certify(self.run, self.run.metric, winner, self._features.all_rows, model)
        if certificate:
            study.set_user_attr("holdoutguard_certificate", certificate.id)
        return winner, certificate


def _direction(metric: Metric) -> Direction:
    return "maximize" if metric.greater_is_better else "minimize"


def _require_one_objective(study: optuna.Study) -> None:
    if len(study.directions) > 1:
        raise InvalidRequest(
            f"This study has {len(study.directions)} objectives, and a guarded search has one. "
            "Create it with a single `direction`, and state other aims as constraints."
        )


def _require_direction(study: optuna.Study, metric: Metric) -> None:
    """Optuna minimises by default, and would find the least accurate model without a word."""
    _require_one_objective(study)
    wanted = _direction(metric)
    if study.direction.name.lower() != wanted:
        raise InvalidRequest(
            f"This study seeks the worst {metric.name}. Create it with direction={wanted!r}."
        )
