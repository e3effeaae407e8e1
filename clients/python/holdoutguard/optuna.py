"""Optuna studies whose trials are scored through a guard."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from holdoutguard import extras
from holdoutguard.certificates import Certificate
from holdoutguard.guard import Guard, warn_of_stop
from holdoutguard.holdout import Holdout
from holdoutguard.run import Run
from holdoutguard_core.errors import BudgetExhausted, InvalidRequest
from holdoutguard_core.metrics.names import Metric

with extras.requires("optuna"):
    import optuna
    from optuna.trial import FrozenTrial, Trial, TrialState

    from holdoutguard.sklearn.training import TrainingData

__all__ = ["GuardedObjective", "ask", "best_trial"]

Direction = Literal["minimize", "maximize"]


def ask(
    trial: Trial, run: Run, predictions: Any, estimate: float | None = None, **layout: Any
) -> float:
    """The value for an objective to return, at the cost of one query. `layout` is ids and classes.

    When the budget ends, it prunes the trial and stops the study with a BudgetWarning; outside
    `Study.optimize` it raises BudgetExhausted. Under the Ladder, which gives no value to a trial
    that is not a new best, it prunes such trials.
    """
    _require_direction(trial.study, run.metric)
    try:
        answer = run.query(predictions, estimate, **layout)
    except BudgetExhausted as refusal:
        try:
            trial.study.stop()
        except RuntimeError:  # the caller drives the loop, so only the caller can end it
            raise refusal from None
        warn_of_stop(refusal)
        raise optuna.TrialPruned("The holdout's budget has ended.") from None
    noted = {"estimate": None if estimate is None else float(estimate), **answer._asdict()}
    trial.set_user_attr("holdoutguard", noted)
    if answer.improved is False:
        raise optuna.TrialPruned("It is no new best.")
    return answer.value


def best_trial(study: optuna.Study) -> FrozenTrial:
    """`study.best_trial`, except under the Ladder, where a new best may be rounded to the last."""
    complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    if not complete:
        raise InvalidRequest(
            "No trial has been answered, so there is no winner. Run the study, and if its trials "
            "are all pruned, check the holdout's budget."
        )
    best = study.best_trial
    if not best.user_attrs.get("holdoutguard", {}).get("improved"):
        return best
    ties = [each for each in complete if each.value == best.value]
    return max(ties, key=lambda each: each.datetime_complete or each.number)


class GuardedObjective:
    """An objective for `Study.optimize`. `build` makes a trial's scikit-learn estimator, unfitted.

    Each trial is cross-validated on `X` and `y`, and costs one query. Threads may share the
    objective; processes share a run by giving the same name as `run`.
    """

    def __init__(
        self,
        build: Callable[[Any], Any],
        holdout: Holdout,
        X: Any,
        y: Any,
        *,
        X_holdout: Any,
        metric: str | None = None,
        cv: Any = 5,
        groups: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        run: Run | str | None = None,
    ) -> None:
        self._build = build
        self._guard = Guard(holdout, X_holdout, metric, run)
        self._data = TrainingData(self._guard, X, y, cv, groups, fit_params or {})
        self.run = self._guard.run
        self.direction = _direction(self.run.metric)
        """For `optuna.create_study`."""

    def __call__(self, trial: Trial) -> float:
        _require_direction(trial.study, self.run.metric)
        estimator = self._build(trial)
        estimate = self._data.estimate(estimator)
        predictions = self._guard.features.predict(self._data.fit(estimator))
        return ask(trial, self.run, predictions, estimate)

    def certify(self, study: optuna.Study) -> tuple[Any, Certificate]:
        """The best trial's model, fitted anew, and its certificate, which the study records too.

        Runs leave enough of the budget for one certificate; a second may raise BudgetExhausted.
        """
        model = self._data.fit(self._build(best_trial(study)))
        certificate = self._guard.certify(self._guard.features.predict(model))
        study.set_user_attr("holdoutguard_certificate", certificate.id)
        return model, certificate


def _direction(metric: Metric) -> Direction:
    return "maximize" if metric.greater_is_better else "minimize"


def _require_direction(study: optuna.Study, metric: Metric) -> None:
    """Optuna minimises by default, and would find the least accurate model without a word."""
    wanted = _direction(metric)
    if wanted not in (each.name.lower() for each in study.directions):
        raise InvalidRequest(
            f"This study seeks the worst {metric.name}. Create it with direction={wanted!r}."
        )
