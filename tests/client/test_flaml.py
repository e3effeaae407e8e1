import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import get_scorer, log_loss, roc_auc_score

from holdoutguard import BudgetExhausted, InvalidRequest
from holdoutguard.flaml import GuardedAutoML, _GuardedMetric
from holdoutguard.guard import BudgetWarning
from holdoutguard.integrations.estimation import Guard
from tests.support.helpers import with_error

QUICK = {"estimator_list": ["lgbm"], "max_iter": 4, "n_splits": 3, "n_jobs": 1, "verbose": 0}


def fitted(task, **options):
    return GuardedAutoML(task.holdout, **QUICK | options).fit(
        task.X, task.y, X_holdout=task.X_holdout
    )


def untidy(X):
    """Columns that FLAML drops, reorders, fills and recodes."""
    sign = np.where(X["a"] > 0, "up", "down")
    return X.assign(same=1, b=X["b"].mask(X["c"] > 1.5), sign=sign).drop(columns="a")


@pytest.mark.parametrize("eval_method", ["cv", "holdout"])
@pytest.mark.parametrize(
    ("classes", "metric"),
    [
        ((2, 1), "accuracy"),
        (("yes", "no"), "roc_auc"),
        (("c", "a", "b"), "neg_log_loss"),
        ((), "r2"),
    ],
)
def test_it_asks_once_a_candidate_in_the_users_own_terms(
    problem, answers, classes, metric, eval_method
):
    task = problem(classes, with_ids=True)
    in_order = untidy(task.X_holdout)
    task.X, task.X_holdout = untidy(task.X), in_order.sample(frac=1, random_state=0)
    always_corrected = task.holdout.start_run(metric=metric, threshold=0)

    automl = fitted(task, run=always_corrected, eval_method=eval_method)

    if metric == "roc_auc":  # scikit-learn's scorers do not see that AutoML is a classifier
        exact = roc_auc_score(task.y_holdout, automl.predict_proba(in_order)[:, 1])
    elif metric == "neg_log_loss":
        exact = -log_loss(task.y_holdout, automl.predict_proba(in_order))
    else:
        exact = get_scorer(metric)(automl, in_order, task.y_holdout)
    best = automl.metrics_for_best_config[1]
    assert answers(task.holdout) == automl.modelcount == 4
    assert automl.certificate_.value == pytest.approx(exact, abs=0.04)
    # The model that was asked about saw fewer rows than the final one.
    assert best["value"] == pytest.approx(exact, abs=0.08)
    assert best["estimate"] == pytest.approx(exact, abs=0.2)
    assert automl.best_loss == pytest.approx(always_corrected.metric.to_loss(best["value"]))


def test_the_estimate_is_flamls_own_cross_validated_loss(problem):
    from flaml import AutoML

    task = problem((0, 1))
    task.X, task.X_holdout = task.X.to_numpy(), task.X_holdout.to_numpy()
    never_corrected = task.holdout.start_run(metric="accuracy", threshold=1, noise=0)
    plain = AutoML(**QUICK, metric="accuracy", eval_method="cv")
    plain.fit(task.X, task.y)

    guarded = fitted(task, run=never_corrected, eval_method="cv")

    assert guarded.best_loss == pytest.approx(plain.best_loss)
    assert guarded.best_config == plain.best_config


@pytest.mark.parametrize("limit", [{"max_iter": 500}, {"max_iter": None, "time_budget": 200}])
def test_it_stops_with_a_certificate_when_the_budget_ends(problem, answers, limit):
    task = problem(budget_bits=50)

    with pytest.warns(BudgetWarning):
        automl = fitted(task, run=task.holdout.start_run(threshold=0), **limit)

    assert automl.stopped_early_
    assert automl.modelcount == answers(task.holdout) + 1
    assert automl.certificate_.digest == task.holdout.digest(automl.predict(task.X_holdout))


def test_groups_and_weights_may_be_series_with_any_index(problem, rng):
    task = problem()
    index = rng.permutation(400) + 5000
    groups, weights = (pd.Series(rng.integers(1, 9, 400), index) for _ in range(2))
    automl = GuardedAutoML(task.holdout, **QUICK, eval_method="holdout")

    automl.fit(
        task.X.set_axis(index),
        task.y.set_axis(index),
        X_holdout=task.X_holdout,
        groups=groups,
        sample_weight=weights,
    )

    assert automl.certificate_.value < 0.35


def test_a_leader_from_before_the_shift_can_still_be_beaten(seal, rng):
    labels = rng.integers(0, 2, 10_000)
    run = seal(labels, vault=0).start_run(threshold=0.05, noise=0)
    metric = _GuardedMetric(None, None, Guard(run.holdout, None, None, run), None)

    told = [
        metric._loss_to_tell(run.query(with_error(labels, error), estimate))
        for estimate, error in [(0.2, 0.245), *[(0.3, 0.37)] * 3, (0.17, 0.24)]
    ]

    assert told[4] == pytest.approx(told[0] - 0.03)


def test_an_empty_budget_is_an_error(problem):
    with pytest.raises(BudgetExhausted):
        fitted(problem(budget_bits=12))


def test_worker_processes_share_one_named_run(problem):
    task = problem()
    automl = GuardedAutoML(task.holdout, **QUICK, run="night", certify=False)

    joblib.Parallel(2)(
        joblib.delayed(automl.fit)(task.X, task.y, X_holdout=task.X_holdout, seed=seed)
        for seed in (1, 2)
    )

    assert [(each.name, each.answers) for each in task.holdout.totals("run")] == [("night", 8)]


def test_it_can_be_cloned_and_is_saved_without_the_holdouts_features(problem):
    task = problem()
    automl = fitted(task, metric="brier")

    saved = pickle.dumps(automl)

    assert task.X_holdout["a"].to_numpy()[:3].tobytes() not in saved
    assert task.X_holdout.to_numpy()[0].tobytes() not in saved
    assert (pickle.loads(saved).predict(task.X) == automl.predict(task.X)).all()
    assert clone(automl).get_params()["metric"] == "brier"


def test_what_it_cannot_guard_is_refused_for_free(problem):
    task = problem()

    with pytest.raises(InvalidRequest, match="Use thresholdout"):
        fitted(task, run=task.holdout.start_run("ladder"))
    with pytest.raises(InvalidRequest, match="cv_score_agg_func"):
        fitted(task, cv_score_agg_func=max)
    with pytest.raises(InvalidRequest, match="roc_auc"):
        fitted(task, metric="ap")
    assert task.holdout.budget().spent == 0
