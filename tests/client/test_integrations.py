"""What all four integrations promise alike: the data that they read, and their certificate."""

import pickle
from types import SimpleNamespace

import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, matthews_corrcoef, roc_auc_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from holdoutguard import Client, InvalidRequest, Metric
from holdoutguard.flaml import GuardedAutoML
from holdoutguard.optuna import GuardedObjective
from holdoutguard.sklearn import GuardedFeatureSelector, GuardedSearchCV

# Each fits `task`, and returns the certificate, the winning model and its estimate.


def grid_search(task, model, given=(), cap=None, **options):
    run = task.holdout.start_run(cap=cap, **options) if cap else None
    search = GuardedSearchCV(model, task.holdout, {}, cv=2, run=run, **options)
    search.fit(task.X, task.y, X_holdout=task.X_holdout, **dict(given))
    estimate = abs(search.cv_results_["mean_test_score"][0])
    return SimpleNamespace(certificate=search.certificate_, model=search, estimate=estimate)


def study(task, model, given=(), cap=None, **options):
    run = task.holdout.start_run(cap=cap, **options) if cap else None
    options |= {"X_holdout": task.X_holdout, "cv": 2, "run": run, **dict(given)}
    objective = GuardedObjective(lambda _: model, task.holdout, task.X, task.y, **options)
    trials = optuna.create_study(direction=objective.direction)
    trials.optimize(objective, 1)
    winner, certificate = objective.certify(trials)
    estimate = trials.best_trial.user_attrs["holdoutguard"]["estimate"]
    return SimpleNamespace(certificate=certificate, model=winner, estimate=estimate)


def automl(task, model, given=(), cap=None, **options):
    """FLAML brings its own models."""
    run = task.holdout.start_run(cap=cap, **options) if cap else None
    learner = "kneighbor" if isinstance(model, KNeighborsRegressor) else "lgbm"
    quick = {"estimator_list": [learner], "max_iter": 2, "n_splits": 2, "n_jobs": 1, "verbose": 0}
    search = GuardedAutoML(task.holdout, run=run, **quick, **options)
    search.fit(task.X, task.y, X_holdout=task.X_holdout, **dict(given))
    estimate = search.metrics_for_best_config[1]["estimate"]
    return SimpleNamespace(certificate=search.certificate_, model=search, estimate=estimate)


def selection(task, model, given=(), cap=None, **options):
    options |= {"certificate_metric": options.get("metric", "auto"), "n_features_to_select": 1.0}
    selector = GuardedFeatureSelector(
        model, task.holdout, cv=2, run_options=cap and {"cap": cap}, **options
    )
    selector.fit(task.X, task.y, X_holdout=task.X_holdout, **dict(given))
    estimate = selector.history_["estimate"].dropna().iloc[-1]
    model = make_pipeline(selector.set_output(transform="pandas"), selector.estimator_)
    return SimpleNamespace(certificate=selector.certificate_, model=model, estimate=estimate)


pytestmark = pytest.mark.filterwarnings("ignore:The holdout vetoed")
each_integration = pytest.mark.parametrize("fit", [grid_search, study, automl, selection])
each_with_our_model = pytest.mark.parametrize("fit", [grid_search, study, selection])


class CodeReader(ClassifierMixin, BaseEstimator):
    """Reads columns by position and categories by code, as boosting libraries do."""

    def fit(self, X, y):
        self.tree_ = DecisionTreeClassifier(max_depth=4, random_state=0).fit(self._codes(X), y)
        self.classes_ = self.tree_.classes_
        return self

    def predict(self, X):
        return self.tree_.predict(self._codes(X))

    def _codes(self, X):
        return np.column_stack(
            [each.cat.codes if each.dtype == "category" else each for _, each in X.items()]
        )


@each_integration
@pytest.mark.parametrize("ids", ["index", "column", "argument"])
def test_rows_columns_and_categories_are_lined_up(problem, fit, ids):
    task = problem(with_ids=True, vault=0.5)
    train, held = (
        X[["b"]].assign(a=np.where(X["a"] > 0, "up", "down")) for X in (task.X, task.X_holdout)
    )
    train.iloc[:2, 1] = "a rare value that the holdout lacks"
    task.X = train.astype({"a": "category"})
    shuffled = held.astype({"a": "category"})[["a", "b"]].sample(frac=1, random_state=0)
    task.X_holdout = (
        shuffled if ids == "index" else shuffled.reset_index(names="id", drop=ids == "argument")
    )

    found = fit(task, CodeReader(), {"holdout_ids": shuffled.index} if ids == "argument" else ())

    right = found.model.predict(held.astype(task.X.dtypes))
    assert found.certificate.digest == task.holdout.digest(right)
    assert found.certificate.value < 0.4


@each_integration
def test_polars_frames_are_lined_up_too(problem, fit):
    task = problem()
    in_order = task.X_holdout
    task.X, task.X_holdout = pl.from_pandas(task.X), pl.from_pandas(in_order[list("dcba")])

    found = fit(task, GaussianNB())

    assert found.certificate.digest == task.holdout.digest(found.model.predict(in_order))


@each_integration
@pytest.mark.parametrize(
    ("change", "given", "words"),
    [
        (lambda X: X.reset_index(names="id"), (), "sealed without"),
        (lambda X: X.rename_axis("id"), (), "sealed without"),
        (lambda X: X, {"holdout_ids": range(600)}, "without ids"),
        (lambda X: X.drop(columns="c"), (), "X has the column 'c'"),
        (lambda X: 100 * X + 50, (), "far outside"),
        (lambda X: "holdout.csv", (), "not a table"),
    ],
)
def test_features_that_cannot_be_lined_up_are_refused_for_free(problem, fit, change, given, words):
    task = problem()
    task.X_holdout = change(task.X_holdout)

    with pytest.raises(InvalidRequest, match=words):
        fit(task, GaussianNB(), given)
    assert task.holdout.budget().spent == 0


def test_categories_read_as_text_on_one_side_are_refused(problem):
    task = problem()
    task.X = task.X.assign(a=(task.X["a"] > 0).astype(int).astype("category"))
    task.X_holdout = task.X_holdout.assign(a=np.where(task.X_holdout["a"] > 0, "1", "0"))

    with pytest.raises(InvalidRequest, match="text on one side"):
        grid_search(task, CodeReader())


@pytest.mark.parametrize("fit", [grid_search, study])
def test_a_series_of_texts_is_matched_by_its_index(problem, fit):
    task = problem(with_ids=True)
    task.X, in_order = (
        X["a"].map(lambda a: "good news" if a > 0 else "bad news") for X in (task.X, task.X_holdout)
    )
    task.X_holdout = in_order.sample(frac=1, random_state=0)

    found = fit(task, make_pipeline(CountVectorizer(), MultinomialNB()))

    assert found.certificate.digest == task.holdout.digest(found.model.predict(in_order))


@each_with_our_model
def test_free_text_answers_are_scored_by_exact_match(problem, seal, fit):
    task = problem(("Lima", "Oslo", "Pune"))
    task.holdout = seal(task.y_holdout, task="text", vault=0)

    found = fit(task, GaussianNB(), metric="accuracy")

    exact = found.model.score(task.X_holdout, task.y_holdout)
    assert (found.estimate, found.certificate.value) == pytest.approx((exact, exact), abs=0.1)


@each_integration
@pytest.mark.parametrize("metric", ["mcc", "roc_auc"])
def test_the_metrics_for_many_classes_steer_a_search(problem, fit, metric):
    task = problem(("c", "a", "b"))

    found = fit(task, GaussianNB(), metric=metric)

    if metric == "mcc":
        exact = matthews_corrcoef(task.y_holdout, found.model.predict(task.X_holdout))
    else:
        probabilities = found.model.predict_proba(task.X_holdout)
        exact = roc_auc_score(task.y_holdout, probabilities, multi_class="ovr")
    assert found.certificate.value == pytest.approx(exact, abs=0.06)
    assert found.estimate == pytest.approx(exact, abs=0.2)


@pytest.mark.parametrize("kind", [GuardedSearchCV, GuardedFeatureSelector])
def test_after_a_scaler_a_search_is_right_or_refused(problem, kind):
    task = problem(with_ids=True)
    X, shuffled = (
        10 * each + 40 for each in (task.X, task.X_holdout.sample(frac=1, random_state=0))
    )
    arguments = [{}] if kind is GuardedSearchCV else []
    search = kind(GaussianNB(), task.holdout, *arguments, cv=2)
    steps = [("scale", StandardScaler()), ("search", search)]

    with pytest.raises(InvalidRequest, match="only X had been scaled"):
        Pipeline(steps).fit(X, task.y, search__X_holdout=shuffled)
    assert task.holdout.budget().spent == 0
    with config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, transform_input=["X_holdout"])
        pipeline.fit(X, task.y, X_holdout=shuffled, holdout_ids=shuffled.index)

    assert pipeline[-1].certificate_.value < 0.25


@pytest.mark.filterwarnings("ignore::holdoutguard.guard.ShiftWarning")
def test_a_later_period_with_trending_features_is_accepted(problem):
    task = problem(())
    task.X, task.X_holdout = (X.add(X.index / 10, axis=0) for X in (task.X, task.X_holdout))

    assert grid_search(task, LinearRegression()).certificate.value < task.y.var()


@each_integration
@pytest.mark.filterwarnings("ignore::holdoutguard.guard.ShiftWarning")
def test_the_scale_check_can_be_turned_off(problem, fit):
    task = problem()
    task.X_holdout = task.X_holdout + 50

    assert fit(task, GaussianNB(), check_scale=False).certificate.value > 0.3


@each_integration
@pytest.mark.parametrize(
    ("metric", "exact"),
    [
        (Metric("recall", threshold=0.2, pos_label="no"), lambda no, p: (p >= 0.2)[no].mean()),
        ("precision:top=0.6", lambda no, p: (~no)[p <= np.quantile(p, 0.6)].mean()),
        (
            Metric("cost", matrix=[[0, 1], [3, 0]]),
            lambda no, p: np.where(no, p < 0.5, 3 * (p >= 0.5)).mean(),
        ),
    ],
    ids=["threshold", "top", "cost"],
)
def test_a_metric_keeps_its_parameters(problem, fit, metric, exact):
    task = problem()

    found = fit(task, LogisticRegression(), metric=metric)

    chance_of_no = found.model.predict_proba(task.X_holdout)[:, 0]
    value = exact(task.y_holdout.to_numpy() == "no", chance_of_no)
    assert found.certificate.parameters == Metric.parse(metric).parameters
    assert found.certificate.value == pytest.approx(value, abs=0.06)
    assert found.estimate == pytest.approx(value, abs=0.2)


@pytest.mark.parametrize("kind", [GuardedSearchCV, GuardedFeatureSelector])
def test_a_metric_and_a_models_name_survive_cloning_and_pickling(problem, kind):
    task, metric = problem(()), Metric("pinball", quantile=0.9)
    arguments = [{}] if kind is GuardedSearchCV else []
    search = clone(kind(LinearRegression(), task.holdout, *arguments, metric=metric, model="v42"))

    fitted = pickle.loads(pickle.dumps(search.fit(task.X, task.y, X_holdout=task.X_holdout)))

    assert fitted.metric == metric
    assert (fitted.certificate_.model, fitted.certificate_.parameters) == ("v42", {"quantile": 0.9})


def test_a_checkpoint_belongs_to_its_metrics_parameters(problem, tmp_path):
    task, path = problem(()), tmp_path / "checkpoint"
    low, high = (Metric("pinball", quantile=each) for each in (0.1, 0.9))
    first, again = (selection(task, LinearRegression(), metric=low, checkpoint=path) for _ in "12")

    assert again.certificate.id == first.certificate.id
    with pytest.raises(InvalidRequest, match="other data, settings"):
        selection(task, LinearRegression(), metric=high, checkpoint=path)


@each_integration
def test_a_searcher_gets_its_winner_and_no_certificate(problem, service, fit):
    task = problem(vault=0.5)
    token = task.holdout.issue_token("agent", role="searcher")
    task.holdout = Client(service.url, token).holdout(task.holdout.name)

    with pytest.warns(UserWarning, match="may not ask the vault"):
        found = fit(task, GaussianNB())

    assert found.certificate is None
    assert (found.model.predict(task.X_holdout) == task.y_holdout).mean() > 0.7


@each_with_our_model
def test_groups_are_routed_to_an_estimator_that_requests_them(problem, fit):
    class Grouped(GaussianNB):
        def fit(self, X, y, groups=None):
            assert len(groups) == len(y)
            return super().fit(X, y)

    with config_context(enable_metadata_routing=True):
        model = Grouped().set_fit_request(groups=True)
        assert fit(problem(), model, {"groups": np.arange(400) // 10}).estimate < 0.3


@each_with_our_model
def test_only_the_winner_is_predicted_on_the_vault(problem, fit):
    task, seen = problem(vault=2 / 3), []

    class Spy(GaussianNB):
        def predict(self, X):
            seen.append(len(X))
            return super().predict(X)

    task.X, task.y = task.X[:300], task.y[:300]
    fit(task, Spy(), metric="error")

    assert seen.pop() == 600
    assert set(seen) == {150, task.holdout.search_rows}


@each_integration
@pytest.mark.parametrize("metric", ["f1", "average_precision"])
def test_pos_label_holds_for_the_estimate_and_the_certificate(problem, seal, fit, metric):
    task = problem(())
    task.y, labels = (pd.Series(np.where(y > 1, 1, 2)) for y in (task.y, task.y_holdout))
    task.holdout = seal(labels, vault=0)

    found = fit(task, LogisticRegression(), metric=metric, pos_label=1)

    if metric == "f1":
        exact = f1_score(labels, found.model.predict(task.X_holdout))
    else:
        exact = average_precision_score(labels, found.model.predict_proba(task.X_holdout)[:, 0])
    assert found.certificate.value == pytest.approx(exact, abs=0.1)
    assert found.certificate.pos_label == 1
    assert found.estimate == pytest.approx(exact, abs=0.2)


@each_integration
@pytest.mark.parametrize("cap", [None, 0.25])
def test_a_certificate_is_capped_only_if_the_user_chose_a_cap(problem, fit, cap):
    task = problem(())
    task.X_holdout = task.X_holdout.assign(a=task.X_holdout["a"].where(np.arange(600) > 5, 40))

    found = fit(task, LinearRegression(), metric="mae", cap=cap)

    errors = np.abs(found.model.predict(task.X_holdout) - task.y_holdout).clip(upper=cap)
    assert found.certificate.chosen_cap == cap
    assert found.certificate.value == pytest.approx(errors.mean(), abs=1.5 * errors.sem())


@each_integration
def test_groups_keep_copied_rows_in_one_fold(problem, fit, rng):
    task = problem(())
    task.X = pd.concat([task.X[:50]] * 12, ignore_index=True)
    task.y = pd.concat([task.y[:50]] * 12, ignore_index=True)

    found = fit(task, KNeighborsRegressor(1), {"groups": np.tile(np.arange(50), 12)})

    assert found.estimate > 0.4  # with the copies apart it would be 0
