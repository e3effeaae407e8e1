import warnings

import joblib
import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState, create_trial
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from holdoutguard import BudgetExhausted, InvalidRequest
from holdoutguard.guard import BudgetWarning, ShiftWarning
from holdoutguard.optuna import GuardedObjective, ask, best_trial
from tests.support.helpers import with_error


def build(trial):
    return DecisionTreeClassifier(max_depth=trial.suggest_int("depth", 1, 8), random_state=0)


def objective_for(task, **options):
    return GuardedObjective(
        build, task.holdout, task.X, task.y, X_holdout=task.X_holdout, **{"cv": 2} | options
    )


def study_for(direction="minimize", **options):
    sampler = optuna.samplers.RandomSampler(0)
    return optuna.create_study(direction=direction, sampler=sampler, **options)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_study_asks_once_a_trial_and_certifies_its_winner(problem, answers, n_jobs):
    task = problem()
    objective = objective_for(task, metric="accuracy")
    study = study_for(objective.direction)

    study.optimize(objective, n_trials=8, n_jobs=n_jobs)
    model, certificate = objective.certify(study)

    assert answers(task.holdout) == 8
    assert model.max_depth == study.best_params["depth"]
    assert study.best_trial.user_attrs["holdoutguard"]["estimate"] == pytest.approx(
        cross_val_score(model, task.X, task.y, cv=2).mean()
    )
    assert certificate.digest == task.holdout.digest(model.predict(task.X_holdout))
    assert task.holdout.certificate(study.user_attrs["holdoutguard_certificate"]) == certificate


def test_worker_processes_share_a_study_and_a_named_run(problem, tmp_path):
    task, storage = problem(), JournalStorage(JournalFileBackend(str(tmp_path / "journal")))
    study, objective = study_for(storage=storage, study_name="s"), objective_for(task, run="night")

    joblib.Parallel(2)(joblib.delayed(study.optimize)(objective, n_trials=3) for _ in range(2))

    assert [(each.name, each.answers) for each in task.holdout.totals("run")] == [("night", 6)]
    assert objective.certify(study)[1].value < 0.3


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_study_stops_when_the_budget_ends(problem, answers, n_jobs):
    task = problem(budget_bits=50)
    objective, study = objective_for(task, run=task.holdout.start_run(threshold=0)), study_for()

    with pytest.warns(BudgetWarning):
        study.optimize(objective, n_trials=100, n_jobs=n_jobs)

    states = [each.state for each in study.trials]
    assert set(states) == {TrialState.COMPLETE, TrialState.PRUNED}
    assert states.count(TrialState.COMPLETE) == answers(task.holdout)
    assert len(states) < 15
    assert objective.certify(study)[1].number == 1


def test_a_study_that_seeks_the_worst_model_is_refused_for_free(problem):
    task = problem()

    with pytest.raises(InvalidRequest, match="direction='maximize'"):
        study_for().optimize(objective_for(task, metric="roc_auc"), n_trials=1)
    assert task.holdout.budget().spent == 0


@pytest.mark.parametrize("directions", [["maximize", "minimize"], ["minimize", "minimize"]])
def test_a_study_of_several_objectives_is_refused_for_free(problem, directions):
    task = problem()
    objective, study = objective_for(task), optuna.create_study(directions=directions)

    with pytest.raises(InvalidRequest, match="2 objectives"):
        study.optimize(lambda trial: (objective(trial), 0.0), n_trials=1)
    assert task.holdout.budget().spent == 0


def test_a_finished_or_fixed_trial_can_be_scored_again(problem):
    task = problem()
    objective = objective_for(task, run=task.holdout.start_run(threshold=1, noise=0))
    study = study_for()
    study.optimize(objective, n_trials=2)

    assert objective(study.best_trial) == study.best_value
    assert objective(optuna.trial.FixedTrial(study.best_params)) == study.best_value


def test_with_no_folds_every_trial_has_a_value_and_the_best_wins(problem):
    task = problem(vault=0.5)
    objective, study = objective_for(task, cv=None), study_for()
    X, y = (each[task.holdout.search_mask()] for each in (task.X_holdout, task.y_holdout))

    study.optimize(objective, n_trials=12)

    scores = [build(each).fit(task.X, task.y).score(X, y) for each in study.trials]
    assert {each.state for each in study.trials} == {TrialState.COMPLETE}
    assert scores[best_trial(study).number] == max(scores)


@pytest.mark.parametrize("metric", ["error", "accuracy"])
def test_an_estimate_that_stood_before_the_shift_was_learnt_does_not_win_by_it(seal, rng, metric):
    labels = rng.integers(0, 2, 10_000)
    run = seal(labels, vault=0).start_run(metric=metric, threshold=0.05, noise=0)
    estimates, errors = [0.2, 0.3, 0.3, 0.3, 0.17], [0.245, 0.37, 0.37, 0.37, 0.24]
    study = study_for("maximize" if metric == "accuracy" else "minimize")

    def objective(trial):
        estimate = run.metric.from_loss(estimates[trial.number])
        return ask(trial, run, with_error(labels, errors[trial.number]), estimate)

    with pytest.warns(ShiftWarning) as warned:
        study.optimize(objective, 5)

    assert (study.best_trial.number, best_trial(study).number, len(warned)) == (0, 4, 1)


def test_certifying_an_unseeded_winner_again_is_free(problem):
    task, study = problem(), study_for()
    objective = GuardedObjective(
        lambda _: ExtraTreeClassifier(), task.holdout, task.X, task.y, X_holdout=task.X_holdout
    )
    study.optimize(objective, n_trials=1)

    first, again = (objective.certify(study)[1] for _ in range(2))

    assert (again.id, again.cost_bits) == (first.id, 0)


def test_a_study_without_answers_has_no_winner(problem):
    with pytest.raises(InvalidRequest, match="no winner"):
        objective_for(problem()).certify(study_for())


def test_under_the_ladder_the_last_new_best_wins_even_within_one_cell(seal, rng):
    labels = rng.integers(0, 2, 10_000)
    run, rates, study = (
        seal(labels, vault=0).start_run("ladder"),
        [0.4, 0.45, 0.3, 0.2997],
        study_for(),
    )

    study.optimize(lambda trial: ask(trial, run, with_error(labels, rates[trial.number])), 4)

    assert study.trials[1].state == TrialState.PRUNED
    assert study.trials[2].value == study.trials[3].value
    assert best_trial(study).number == 3


def test_a_loop_of_ask_and_tell_gets_the_refusal(seal, labels):
    run = seal(labels, budget_bits=12).start_run()

    with pytest.raises(BudgetExhausted):
        ask(study_for().ask(), run, labels, 0.1)


def shallow_enough(trial):
    return [trial.params["depth"] - 2]


@pytest.mark.parametrize("cv", [2, None])
@pytest.mark.skipif(not hasattr(optuna.Trial, "set_constraint"), reason="needs set_constraint")
def test_the_winner_meets_its_constraints_as_optunas_does(problem, cv):
    def constrained(trial):
        model = build(trial)
        trial.set_constraint("depth", *shallow_enough(trial))
        return model

    task, sampler = problem(), optuna.samplers.GridSampler({"depth": [1, 2, 4, 5]})
    objective = GuardedObjective(
        constrained, task.holdout, task.X, task.y, X_holdout=task.X_holdout, cv=cv
    )
    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, n_trials=4)

    with warnings.catch_warnings(action="error"):
        model, certificate = objective.certify(study, model="v2")

    assert model.max_depth == study.best_params["depth"] <= 2
    assert certificate.model == "v2"


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
@pytest.mark.parametrize("seed", range(5))
def test_best_trial_is_optunas_whatever_the_states_ties_and_constraints(direction, seed):
    rng, study = np.random.default_rng(seed), optuna.create_study(direction=direction)
    for state in rng.choice([TrialState.COMPLETE] * 3 + [TrialState.PRUNED, TrialState.FAIL], 20):
        broken = float(rng.integers(-1, 2))
        # A sampler's constraints_func stores a list, and set_constraint a key for each.
        attributes = {"constraints": [broken]} if seed % 2 else {"constraints:size": broken}
        value = None if state == TrialState.FAIL else rng.choice([-np.inf, 0, 1, 2, np.inf])
        trial = create_trial(state=TrialState(state), value=value, system_attrs=attributes)
        study.add_trial(trial)

    assert best_trial(study) == study.best_trial


def test_there_is_no_winner_if_every_trial_breaks_a_constraint():
    study = optuna.create_study()
    study.add_trial(create_trial(value=0.1, system_attrs={"constraints": [1.0]}))

    with pytest.raises(InvalidRequest, match="No trial meets its constraints"):
        best_trial(study)


def test_a_trial_with_only_a_placeholder_does_not_win(holdout, labels):
    run, study = holdout.start_run(), study_for()
    run.query_many([labels] * 10)

    study.optimize(lambda trial: ask(trial, run, with_error(labels, 0.3)), n_trials=2)

    with pytest.raises(InvalidRequest, match="another study"):
        best_trial(study)
