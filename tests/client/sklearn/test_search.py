import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, SGDClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from holdoutguard import BudgetExhausted, Client, Conflict, HoldoutRetired, InvalidRequest
from holdoutguard.guard import BudgetWarning, ShiftWarning
from holdoutguard.sklearn import GuardedSearchCV

TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 4]}


def fitted(task, estimator=TREE, grid=DEPTHS, **options):
    search = GuardedSearchCV(estimator, task.holdout, grid, **{"cv": 3, **options})
    return search.fit(task.X, task.y, X_holdout=task.X_holdout)


@pytest.mark.parametrize(
    ("classes", "metric"),
    [
        (("no", "yes"), "accuracy"),
        ((7, 3), "roc_auc"),
        ((0, 1), "f1"),
        ((0, 1), "precision"),
        ((0, 1), "average_precision"),
        ((2, 0, 1), "matthews_corrcoef"),
        (("c", "a", "b"), "roc_auc_ovr"),
        (("c", "a", "b"), "neg_log_loss"),
        ((), "neg_mean_absolute_percentage_error"),
        ((2, 0, 1), "f1_macro"),
        ((), "r2"),
        ((), "neg_root_mean_squared_error"),
    ],
)
def test_it_agrees_with_scikit_learn(problem, seal, classes, metric):
    task = problem(classes)
    if "percentage" in metric:  # it needs targets away from zero
        task.y, task.y_holdout = task.y + 10, task.y_holdout + 10
        task.holdout = seal(task.y_holdout, vault=0)
    estimator, name = (LogisticRegression(), "C") if classes else (Ridge(), "alpha")
    grid = {name: [0.001, 1, 100]}

    search = fitted(task, estimator, grid, metric=metric)

    plain = GridSearchCV(estimator, grid, scoring=metric, cv=3).fit(task.X, task.y)
    for column in ("mean_test_score", "std_test_score", "split2_test_score"):
        assert search.cv_results_[column] == pytest.approx(plain.cv_results_[column])
    assert search.best_index_ == np.nanargmax(search.cv_results_["guarded_score"])
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1
    exact = get_scorer(metric)(search.best_estimator_, task.X_holdout, task.y_holdout)
    assert search.best_score_ == search.certificate_.value
    assert search.best_score_ == pytest.approx(exact, abs=0.08)
    assert search.score(task.X_holdout, task.y_holdout) == pytest.approx(exact)


def test_every_score_has_scikit_learns_sign_and_ranks(problem, rng):
    task, weights = problem(), rng.random(400)
    run = task.holdout.start_run(threshold=1, noise=0)

    search = fitted(task, run=run)

    plain = GridSearchCV(TREE, DEPTHS, cv=3).fit(task.X, task.y)
    results, expected = search.cv_results_, plain.cv_results_
    assert results["mean_test_score"] == pytest.approx(expected["mean_test_score"] - 1)
    assert results["rank_test_score"].tolist() == expected["rank_test_score"].tolist()
    assert results["guarded_score"][search.best_index_] == pytest.approx(plain.best_score_ - 1)
    assert search.best_score_ == -search.certificate_.value
    accuracy = plain.best_estimator_.score(task.X, task.y, weights)
    assert search.score(task.X, task.y, sample_weight=weights) == pytest.approx(accuracy - 1)


@pytest.mark.parametrize("metric", ["neg_mean_squared_error", "r2"])
def test_score_is_the_plain_metric_however_wild_a_prediction(problem, metric):
    task = problem(())
    search = fitted(task, Ridge(), {}, metric=metric)
    wild = task.X.assign(a=task.X["a"].mask(task.X.index < 3, 100))

    expected = get_scorer(metric)(search.best_estimator_, wild, task.y)
    assert search.score(wild, task.y) == pytest.approx(expected)


class CountedTree(DecisionTreeClassifier):
    fitted_rows: ClassVar[list] = []

    def fit(self, X, y):
        self.fitted_rows.append(len(X))
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("cv", "fits", "queries"), [(2, [200] * 6 + [400], 1), (None, [400] * 3, 3)]
)
def test_only_candidates_that_can_win_are_fitted_on_all_rows(problem, answers, cv, fits, queries):
    task = problem()
    CountedTree.fitted_rows.clear()

    fitted(task, CountedTree(), cv=cv, run=task.holdout.start_run(threshold=1, noise=0))

    assert (CountedTree.fitted_rows, answers(task.holdout)) == (fits, queries)


def test_with_no_folds_the_winner_is_a_plain_validation_sets(problem):
    task, grid = problem(vault=0.5), {"max_depth": range(1, 9), "min_samples_leaf": [1, 30]}
    mask = task.holdout.search_mask()

    search = fitted(task, grid=grid, cv=None)

    models = [clone(TREE).set_params(**each) for each in search.cv_results_["params"]]
    scores = [
        each.fit(task.X, task.y).score(task.X_holdout[mask], task.y_holdout[mask])
        for each in models
    ]
    assert scores[search.best_index_] == max(scores)
    assert not search.cv_results_["source"].count(None)


def test_a_shift_is_learnt_reported_and_soon_costs_nothing(problem, seal, rng, answers):
    task = problem((0, 1))
    task.holdout = seal(task.y_holdout ^ (rng.random(600) < 0.35), vault=0)

    with pytest.warns(ShiftWarning, match=r"error differs from the estimates by \+0\.[23]"):
        search = fitted(task, LogisticRegression(), {"C": np.geomspace(0.1, 10, 40)})

    assert search.shift_.amount == pytest.approx(0.25, abs=0.08)
    assert answers(task.holdout) <= 6


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipelines_weights_enter_the_estimate(problem, rng, routing):
    task, weights = problem(weights=rng.uniform(0.5, 1, 600)), rng.random(400)
    bare = GuardedSearchCV(TREE, task.holdout, {}, cv=2)
    bare.fit(task.X, task.y, X_holdout=task.X_holdout, sample_weight=weights)

    with config_context(enable_metadata_routing=routing):
        tree = clone(TREE).set_fit_request(sample_weight=True) if routing else TREE
        search = GuardedSearchCV(Pipeline([("tree", tree)]), task.holdout, {}, cv=2)
        given = {"sample_weight" if routing else "tree__sample_weight": weights}
        search.fit(task.X, task.y, X_holdout=task.X_holdout, **given)

    assert search.cv_results_["mean_test_score"] == bare.cv_results_["mean_test_score"]


def test_routed_weights_reach_the_search_through_a_pipeline(problem, rng):
    task, weights = problem(weights=rng.uniform(0.5, 1, 600)), rng.random(400)

    with config_context(enable_metadata_routing=True):
        unweighted = clone(TREE).set_fit_request(sample_weight=False)
        pipeline = Pipeline([("search", GuardedSearchCV(unweighted, task.holdout, DEPTHS, cv=2))])
        pipeline.fit(task.X, task.y, X_holdout=task.X_holdout, sample_weight=weights)
        score = pipeline.score(task.X, task.y, sample_weight=weights)

    winner = pipeline[-1].best_estimator_
    assert winner.tree_.weighted_n_node_samples[0] == 400
    assert score == pytest.approx(winner.score(task.X, task.y, weights) - 1)


def test_steps_with_different_weights_are_refused(problem, rng):
    task = problem(weights=rng.uniform(0.5, 1, 600))
    search = GuardedSearchCV(Pipeline([("s", StandardScaler()), ("t", TREE)]), task.holdout, {})
    weights = {f"{step}__sample_weight": rng.random(400) for step in "st"}

    with pytest.raises(InvalidRequest, match="either could weight"):
        search.fit(task.X, task.y, X_holdout=task.X_holdout, **weights)


def test_a_randomised_search_draws_what_scikit_learn_draws(problem):
    task, space = problem(), {"var_smoothing": stats.loguniform(1e-9, 1)}

    search = fitted(task, GaussianNB(), space, n_iter=4, random_state=3)

    plain = RandomizedSearchCV(GaussianNB(), space, n_iter=4, cv=2, random_state=3)
    assert search.cv_results_["params"] == plain.fit(task.X, task.y).cv_results_["params"]


def test_a_model_that_works_only_on_the_training_rows_loses(problem, rng):
    task = problem()
    task.X = task.X.assign(d=(task.y == "yes") * 1.0)
    task.X_holdout = task.X_holdout.assign(d=rng.integers(0, 2, 600) * 1.0)
    grid = {"model": [TREE, LogisticRegression(C=0.01)]}

    search = fitted(task, Pipeline([("model", TREE)]), grid)

    assert search.cv_results_["mean_test_score"][0] == 0
    assert search.cv_results_["source"][0] == "holdout"
    assert search.best_index_ == 1


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_it_stops_with_a_certificate_when_the_budget_ends(problem, answers, n_jobs):
    task = problem(budget_bits=50)
    run = task.holdout.start_run(threshold=0)

    with pytest.warns(BudgetWarning, match="stopped early"):
        search = fitted(task, grid={"max_depth": range(1, 13)}, run=run, n_jobs=n_jobs)

    results = pd.DataFrame(search.cv_results_).sort_values(
        "mean_test_score", ascending=False, kind="stable"
    )
    asked = answers(task.holdout)
    assert search.stopped_early_
    assert 0 < asked < 12
    assert results["guarded_score"].notna().tolist() == [True] * asked + [False] * (12 - asked)
    assert search.certificate_.digest == task.holdout.digest(search.predict(task.X_holdout))


def test_an_empty_budget_is_an_error_and_no_nan(problem):
    with pytest.raises(BudgetExhausted):
        fitted(problem(budget_bits=12))


def test_an_error_of_the_service_is_never_taken_for_a_failed_fit(problem):
    task = problem()
    run = task.holdout.start_run()
    task.holdout.retire()

    with pytest.raises(HoldoutRetired):
        fitted(task, run=run)


def test_analysts_share_one_named_run(problem, service):
    task = problem()

    def work(index):
        holdout = Client(service.url, task.holdout.issue_token(f"w{index}")).holdout(
            task.holdout.name
        )
        search = GuardedSearchCV(TREE, holdout, DEPTHS, cv=None, run="nightly", certify=False)
        return search.fit(task.X, task.y, X_holdout=task.X_holdout)

    with ThreadPoolExecutor(2) as pool:
        searches = list(pool.map(work, range(2)))

    assert [(each.name, each.answers) for each in task.holdout.totals("run")] == [("nightly", 6)]
    assert not hasattr(searches[0], "best_score_")
    assert not list(task.holdout.certificates())


def test_the_ladder_needs_no_cross_validation(problem):
    task = problem()
    run = task.holdout.start_run("ladder", name="board").name
    grid = {"priors": [(0.999, 0.001), (0.5, 0.5), (0.001, 0.999)]}

    search = fitted(task, GaussianNB(), grid, run=run)

    assert search.best_params_ == {"priors": (0.5, 0.5)}
    assert "mean_test_score" not in search.cv_results_
    with pytest.raises(Conflict, match="No candidate beat"):
        fitted(task, GaussianNB(), grid, run=run)


def test_candidates_that_fail_are_skipped_for_free(problem, answers):
    task = problem()

    with pytest.warns(FitFailedWarning, match="1 of 2 .*'max_depth': -1"):
        search = fitted(task, grid={"max_depth": [-1, 2]})

    assert (search.best_index_, answers(task.holdout)) == (1, 1)


@pytest.mark.parametrize("layout", ["index", "column"])
def test_shuffled_rows_are_matched_by_id(problem, layout):
    task = problem(with_ids=True)
    in_order, shuffled = task.X_holdout, task.X_holdout.sample(frac=1, random_state=0)
    task.X_holdout = shuffled if layout == "index" else shuffled.reset_index(names="id")

    search = fitted(task)

    assert search.certificate_.digest == task.holdout.digest(search.predict(in_order))


@pytest.mark.parametrize("weighted", [True, False])
def test_weights_count_in_the_estimate_only_if_the_holdout_has_them(problem, rng, weighted):
    task = problem(weights=rng.uniform(0.5, 1, 600) if weighted else None)
    weights, groups, cv = rng.random(400), np.arange(400) % 7, GroupKFold(2)

    search = GuardedSearchCV(TREE, task.holdout, {"max_depth": [3]}, cv=cv)
    search.fit(task.X, task.y, X_holdout=task.X_holdout, groups=groups, sample_weight=weights)

    train, test = next(cv.split(task.X, groups=groups))
    model = clone(search.best_estimator_).fit(task.X.iloc[train], task.y[train], weights[train])
    accuracy = model.score(task.X.iloc[test], task.y[test], weights[test] if weighted else None)
    assert search.cv_results_["split0_test_score"] == pytest.approx([accuracy - 1])


def test_sparse_features_and_precomputed_kernels_work(problem):
    task = problem()
    X, X_holdout = task.X.to_numpy(), task.X_holdout.to_numpy()
    task.X, task.X_holdout = sparse.csr_array(X), sparse.csr_array(X_holdout)
    linear = fitted(task, SVC(kernel="linear"), {"C": [1]})
    task.X, task.X_holdout = X @ X.T, X_holdout @ X.T
    kernel = fitted(task, SVC(kernel="precomputed"), {"C": [1]})

    assert kernel.certificate_.digest == linear.certificate_.digest


def test_it_behaves_as_an_estimator(problem):
    task = problem()
    search = fitted(task, run=task.holdout.start_run())

    restored, fresh = pickle.loads(pickle.dumps(search)), clone(search)

    assert is_classifier(search)
    assert not hasattr(search, "decision_function")
    assert (restored.predict_proba(task.X) == search.best_estimator_.predict_proba(task.X)).all()
    assert fresh.run.name == search.run_.name
    with pytest.raises(NotFittedError):
        fresh.predict(task.X)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: {"X_holdout": t.X_holdout[1:]}, {}, "599 rows"),
        (lambda t: {"X": t.X.assign(id=1)}, {}, "X has the column 'id'"),
        (lambda t: {"y": t.y == "yes"}, {}, "training labels"),
        (lambda t: {"holdout": "churn"}, {}, "client.holdout"),
        (lambda t: {}, {"metric": "r2"}, "not a classification metric"),
        (lambda t: {}, {"grid": {"max_depth": stats.randint(1, 5)}}, "n_iter"),
        (lambda t: {}, {"estimator": SVC(), "grid": {}, "metric": "brier"}, "needs predict_proba"),
    ],
)
def test_bad_input_is_refused_for_free(problem, change, options, message):
    task = problem()
    holdout = task.holdout
    vars(task).update(change(task))

    with pytest.raises(InvalidRequest, match=message):
        fitted(task, **options)
    assert holdout.budget().spent == 0


def test_a_run_must_suit_the_search(problem):
    task = problem()

    for run, message in [
        (problem().holdout.start_run(), "is not on"),
        (task.holdout.start_run(metric="brier"), "does not measure"),
        (task.holdout.start_run("veto"), "thresholdout or ladder"),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            fitted(task, run=run, metric="error")


WEIGHTS, GROUPS = np.linspace(0.1, 2, 400), np.arange(400) % 20
HUBER = SGDClassifier(loss="modified_huber", random_state=0)  # its probabilities are clipped
STRENGTHS = {"C": [0.001, 1]}


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::holdoutguard.guard.ShiftWarning")
@pytest.mark.parametrize(
    ("estimator", "grid", "metric", "cv", "params", "routing"),
    [
        (HUBER, {"alpha": [1e-5, 1e-2]}, "roc_auc", 3, {}, False),
        (HUBER, {"alpha": [1e-5, 1e-2]}, "average_precision", 3, {}, False),
        (SVC(), STRENGTHS, "roc_auc", ShuffleSplit(2, random_state=0), {}, False),
        (TREE, [{"max_depth": [3]}, {"max_depth": [1, 3]}], "accuracy", 3, {}, False),
        (LogisticRegression(), STRENGTHS, "f1", 3, {"sample_weight": tuple(WEIGHTS)}, False),
        (LogisticRegression(), STRENGTHS, "f1", GroupKFold(3), {"groups": list(GROUPS)}, False),
        (
            LogisticRegressionCV(Cs=2, cv=GroupKFold(2)),
            {},
            "f1",
            GroupKFold(3),
            {"groups": GROUPS},
            True,
        ),
        (TREE, DEPTHS, "accuracy", GroupKFold(3), {"site": GROUPS}, True),
    ],
    ids=["auc", "precision", "no probabilities", "ties", "tuple", "groups", "routed", "alias"],
)
def test_it_agrees_with_grid_search_across_its_options(
    problem, seal, estimator, grid, metric, cv, params, routing
):
    task = problem((0, 1))
    holdout = seal(task.y_holdout, weights=np.arange(600) % 2 + 1, vault=0)
    run = holdout.start_run(metric=metric, threshold=1)

    with config_context(enable_metadata_routing=routing):
        cv = GroupKFold(3).set_split_request(groups="site") if "site" in params else cv
        theirs = GridSearchCV(estimator, grid, scoring=metric, cv=cv).fit(task.X, task.y, **params)
        ours = GuardedSearchCV(estimator, holdout, grid, cv=cv, run=run, certify=False)
        ours.fit(task.X, task.y, X_holdout=task.X_holdout, **params)

    for column in ("mean_test_score", "std_test_score", "rank_test_score"):
        assert ours.cv_results_[column] == pytest.approx(theirs.cv_results_[column])
    assert (ours.best_index_, ours.n_splits_) == (theirs.best_index_, theirs.n_splits_)
    assert np.array_equal(ours.predict(task.X), theirs.predict(task.X))
