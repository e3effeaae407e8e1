"""The selector as a scikit-learn citizen: frames, pipelines, ids, weights, pickles, bad input."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from holdoutguard import InvalidRequest
from holdoutguard.http.transport import Transport


def names(selector):
    return selector.get_feature_names_out().tolist()


def mixed(X):
    """`a` as categories and `b` as text, with gaps in `c`."""
    return X[["a", "b", "c", "d"]].assign(
        a=pd.cut(X["a"], [-9, 0.3, 0.9, 1.5, 9], labels=list("wxyz")),
        b=np.where(X["b"] > 0.75, "very high", "low"),
        c=X["c"].where(X["d"] < 1.5),
    )


@pytest.mark.parametrize(
    "parts",
    [
        [(OneHotEncoder(), ["a"]), (CountVectorizer(), "b"), (SimpleImputer(), ["c", "d"])],
        [(OneHotEncoder(), [0, 1]), (SimpleImputer(), slice(2, 3))],
        [
            (OneHotEncoder(), make_column_selector(dtype_exclude="number")),
            (SimpleImputer(), make_column_selector(dtype_include="number")),
        ],
    ],
    ids=["names", "positions, with a column unread", "selectors"],
)
def test_a_column_transformer_is_narrowed_to_each_candidates_columns(problem, parts):
    estimator = make_pipeline(make_column_transformer(*parts), RidgeClassifier())
    problem = problem.framed().changed(mixed)

    selector = problem.fit(estimator, n_features_to_select=3, cv=None).set_output(
        transform="pandas"
    )

    assert names(selector) == ["a", "b", "c"]
    pd.testing.assert_frame_equal(selector.transform(problem.X), problem.X[["a", "b", "c"]])
    assert selector.estimator_.score(selector.transform(problem.X_holdout), problem.y_holdout) > 0.8


@pytest.mark.parametrize(
    "about_columns",
    [
        {"categorical_features": ["c"], "monotonic_cst": {"b": 1}},
        {"categorical_features": [2], "monotonic_cst": [0, 1, 0], "interaction_cst": [{0, 2}]},
        {"categorical_features": [False, False, True]},
    ],
    ids=["names", "positions", "mask"],
)
def test_parameters_that_refer_to_columns_are_narrowed_too(problem, about_columns):
    problem = problem.framed().changed(lambda X: X[["d", "b"]].assign(c=(X["a"] > 0.9) * 1))
    estimator = HistGradientBoostingClassifier(max_iter=3, learning_rate=0.5, **about_columns)

    selector = problem.fit(estimator, n_features_to_select=2, cv=2)

    assert names(selector) == ["b", "c"]
    assert selector.estimator_.is_categorical_.tolist() == [False, True]


def test_a_remainder_still_passes_through(problem):
    transformer = make_column_transformer((StandardScaler(), [1]), remainder="passthrough")

    selector = problem.fit(
        make_pipeline(transformer, GaussianNB()), n_features_to_select=2, cv=None
    )

    assert names(selector) == ["x0", "x1"]


@pytest.mark.parametrize(
    ("change", "estimator"),
    [
        (sparse.csr_array, DecisionTreeClassifier(max_depth=3)),
        (sparse.coo_matrix, DecisionTreeClassifier(max_depth=3)),
        (lambda X: np.where(X > 2.8, np.nan, X), DecisionTreeClassifier(max_depth=3)),
        (np.ndarray.tolist, GaussianNB()),
        (lambda X: pl.DataFrame(X, schema=[f"x{i}" for i in range(7)]), GaussianNB()),
        (lambda X: X * [1, 1, 1, 0, 1, 1, 1], GaussianNB()),
        (lambda X: X * [1, 1, 1, 0, 1, 1, 1], LinearDiscriminantAnalysis()),
    ],
    ids=["csr", "coo", "nan", "lists", "polars", "constant, NaN out", "constant, fit fails"],
)
def test_inputs_pass_through_to_an_estimator_that_takes_them(problem, change, estimator):
    problem = problem.changed(change)

    selector = problem.fit(estimator, n_features_to_select=1)

    assert names(selector) == ["x0"]
    assert selector.transform(problem.X).shape == (600, 1)


def test_a_missing_value_that_the_estimator_refuses_costs_nothing(problem):
    problem.X_holdout[5, 2] = np.nan

    with pytest.raises(ValueError, match="NaN"):
        problem.fit()

    assert problem.holdout.budget().spent == 0


def test_the_estimators_own_parameters_are_checked(problem):
    with pytest.raises(ValueError, match="var_smoothing"):
        problem.fit(GaussianNB(var_smoothing=-1))


@pytest.mark.parametrize("given_as", ["index", "column", "argument"])
def test_holdout_rows_are_aligned_by_id(problem, seal, rng, given_as):
    ids = rng.permutation(600) + 1000
    problem = replace(problem.framed(), holdout=seal(problem.y_holdout, ids=ids, vault=0))
    shuffled = problem.X_holdout.set_index(ids).sample(frac=1, random_state=0).iloc[:, ::-1]
    arguments = {
        "index": {"X_holdout": shuffled},
        "column": {"X_holdout": shuffled.reset_index(names="id")},
        "argument": {"X_holdout": shuffled.iloc[:, ::-1].to_numpy(), "holdout_ids": shuffled.index},
    }[given_as]

    selector = problem.selector(n_features_to_select=3).fit(problem.X, problem.y, **arguments)

    in_order = selector.estimator_.predict(problem.X_holdout[["a", "b", "c"]])
    assert selector.certificate_.digest == problem.holdout.digest(in_order)


def test_an_index_that_is_not_the_ids_is_refused(problem, seal):
    problem = replace(
        problem.framed(), holdout=seal(problem.y_holdout, ids=np.arange(600) + 1000, vault=0)
    )

    with pytest.raises(InvalidRequest, match="no id 0"):
        problem.fit()


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_groups_move_together_and_kept_features_stay(problem, direction):
    selector = problem.framed().fit(
        feature_groups={"pair": ["a", "e"]}, keep="g", n_features_to_select=2, direction=direction
    )

    assert names(selector) == ["a", "e", "g"]
    assert selector.history_["features"].iloc[-1] == ("pair", "g")


def test_keeping_everything_leaves_only_the_certificate(problem):
    selector = problem.fit(keep=range(7), direction="backward")

    assert selector.support_.all()
    assert selector.cost_bits_ == selector.certificate_.cost_bits


@pytest.mark.parametrize("estimator", [GaussianNB(), make_pipeline(StandardScaler(), GaussianNB())])
def test_rows_of_no_weight_do_not_count(problem, estimator):
    X, y = np.vstack([problem.X] * 3), np.append(problem.y, [1 - problem.y] * 2)
    selector = problem.selector(estimator, n_features_to_select=1)

    selector.fit(X, y, X_holdout=problem.X_holdout, sample_weight=np.arange(1800) < 600)

    assert names(selector) == ["x0"]
    assert selector.history_["estimate"][1] < 0.16


def test_groups_keep_twin_rows_out_of_each_others_folds(problem):
    X, y = np.vstack([problem.X] * 2), np.tile(problem.y, 2)
    selector = problem.selector(KNeighborsClassifier(1), n_features_to_select=1)

    selector.fit(X, y, X_holdout=problem.X_holdout, groups=np.tile(np.arange(600), 2))

    assert selector.history_["estimate"][1] > 0.2  # with twins apart it would be about 0.09


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_give_the_same_search(problem, backend):
    alone = problem.fit(n_features_to_select=2)
    with parallel_config(backend):
        together = problem.fit(n_features_to_select=2, n_jobs=2)

    pd.testing.assert_frame_equal(alone.history_, together.history_)


def test_it_works_first_in_a_pipeline(problem):
    steps = [("select", problem.selector(n_features_to_select=3)), ("model", GaussianNB())]

    pipeline = clone(Pipeline(steps)).fit(problem.X, problem.y, select__X_holdout=problem.X_holdout)

    assert pipeline.score(problem.X_holdout, problem.y_holdout) > 0.85


def test_after_a_scaler_the_holdout_must_be_scaled_too(problem):
    problem = problem.changed(lambda X: 100 * X + 50)
    steps = [("scale", StandardScaler()), ("select", problem.selector(n_features_to_select=3))]

    with pytest.raises(InvalidRequest, match="only X had been scaled"):
        Pipeline(steps).fit(problem.X, problem.y, select__X_holdout=problem.X_holdout)
    with config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, transform_input=["X_holdout"])
        pipeline.fit(problem.X, problem.y, X_holdout=problem.X_holdout)

    assert names(pipeline) == ["x0", "x1", "x2"]


def test_a_fitted_selector_pickles_without_its_token_and_needs_no_service(
    problem, service, monkeypatch
):
    saved = pickle.dumps(problem.fit(n_features_to_select=3))
    monkeypatch.delattr(Transport, "request")

    assert service.admin_token.encode() not in saved
    assert np.array_equal(pickle.loads(saved).transform(problem.X), problem.X[:, :3])


def test_a_clone_is_unfitted_and_shares_the_holdout(problem):
    copy = clone(problem.fit(n_features_to_select=1))

    assert copy.holdout is problem.holdout
    with pytest.raises(NotFittedError):
        copy.transform(problem.X)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"direction": "up"}, "forward, backward, floating"),
        ({"mechanism": "ladder"}, "aat, veto"),
        ({"metric": "mse"}, "not a classification metric"),
        ({"certificate_metric": "r2"}, "not a classification metric"),
        ({"estimator": RidgeClassifier(), "certificate_metric": "brier"}, "needs predict_proba"),
        ({"estimator": LinearRegression()}, "estimator for classification"),
        ({"n_features_to_select": 8}, "from 1 to 7"),
        ({"n_features_to_select": 1, "keep": [0, 1]}, "from 2 to 7"),
        ({"patience": 0}, "patience"),
        ({"tol": -1}, "tol"),
        ({"keep": ["age"]}, "'age', which is no column"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "twice"),
        ({"cv": 1}, "cannot split"),
        ({"run_options": {"name": "x"}}, "among threshold"),
        ({"run_options": {"threshold": 0.1}}, "veto run has no `threshold`"),
        ({"checkpoint": "no/such/folder/file"}, "cannot be used"),
    ],
)
def test_a_bad_parameter_is_named_and_costs_nothing(problem, options, words):
    with pytest.raises(InvalidRequest, match=words):
        problem.fit(**options)

    assert problem.holdout.budget().spent == 0


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        ("X_holdout", lambda X: None, "X_holdout="),
        ("X_holdout", lambda X: X[1:], "599 rows"),
        ("X_holdout", lambda X: X.drop(columns="c"), "X has the column 'c'"),
        ("X_holdout", lambda X: X.to_numpy()[:, 1:], "7 columns"),
        ("X", lambda X: X["a"], "rows and columns"),
        ("y", lambda y: y[1:], "one for each row"),
        ("y", lambda y: y + 1, "training labels"),
    ],
)
def test_bad_data_is_named_and_costs_nothing(problem, part, change, words):
    problem = problem.framed()

    with pytest.raises(InvalidRequest, match=words):
        replace(problem, **{part: change(getattr(problem, part))}).fit()

    assert problem.holdout.budget().spent == 0
