"""What the selector chooses, what it pays, and how it stops."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from holdoutguard import BudgetExhausted
from holdoutguard.sklearn.selection import step_rules
from holdoutguard_core.log.entries.vault import reserve_for
from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_core.pricing.codes import UNIT


def chosen(selector):
    return selector.get_support(indices=True).tolist()


def test_the_default_finds_the_useful_features_for_at_most_a_bit_each(problem):
    selector = problem.fit()

    assert chosen(selector)[:3] == [0, 1, 2]
    assert selector.n_features_to_select_ <= 4
    assert (selector.mechanism_, selector.metric_) == ("veto", "brier")
    assert selector.history_["cost_bits"][:4].sum() <= 3
    assert selector.cost_bits_ == pytest.approx(problem.holdout.budget().spent)


def test_the_certificate_is_for_the_error_of_the_fitted_model(problem):
    selector = problem.fit()

    predictions = selector.estimator_.predict(selector.transform(problem.X_holdout))
    certificate = selector.certificate_
    assert (certificate.metric, certificate.digest) == (
        "error",
        problem.holdout.digest(predictions),
    )
    assert certificate.value == pytest.approx(np.mean(predictions != problem.y_holdout), abs=0.05)


@pytest.mark.parametrize("direction", ["forward", "backward", "floating"])
@pytest.mark.parametrize("mechanism", ["veto", "aat", "autoset", "thresholdout"])
def test_every_search_works_under_every_mechanism(regression, direction, mechanism):
    selector = regression.fit(
        LinearRegression(),
        direction=direction,
        mechanism=mechanism,
        n_features_to_select=3,
        cv=None,
    )

    assert chosen(selector) == [0, 1, 2]
    assert (selector.stop_reason_, selector.certificate_.metric) == ("size", "mse")
    assert selector.cost_bits_ == pytest.approx(regression.holdout.budget().spent)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("size", [1, 5, 0.6])
def test_unchallenged_estimates_choose_as_scikit_learn_does(regression, direction, size):
    shared = {"direction": direction, "n_features_to_select": size, "cv": KFold(2)}
    theirs = SequentialFeatureSelector(
        LinearRegression(), scoring="neg_mean_squared_error", **shared
    ).fit(regression.X, regression.y)

    ours = regression.fit(
        LinearRegression(),
        mechanism="thresholdout",
        run_options={"threshold": 1e6, "noise": 0},
        **shared,
    )

    assert chosen(ours) == chosen(theirs)


def test_estimates_are_scikit_learns_out_of_fold_scores(problem):
    folds = StratifiedKFold(4)
    history = problem.fit(cv=folds, n_features_to_select=3).history_

    probabilities = cross_val_predict(
        GaussianNB(), problem.X[:, :3], problem.y, cv=folds, method="predict_proba"
    )
    assert history["estimate"][3] == pytest.approx(brier_score_loss(problem.y, probabilities[:, 1]))


def test_folds_need_not_cover_every_row(problem):
    assert chosen(problem.fit(cv=TimeSeriesSplit(2), n_features_to_select=3)) == [0, 1, 2]


def test_floating_search_drops_a_feature_that_later_ones_made_useless(regression, rng):
    def with_proxy(X):
        return np.column_stack([X[:, :3] @ [3, 2, 1] + 1.5 * rng.normal(size=len(X)), X[:, :4]])

    problem = regression.changed(with_proxy)
    options = {"n_features_to_select": 5}

    forward = problem.fit(LinearRegression(), **options).history_
    floating = problem.fit(LinearRegression(), direction="floating", **options).history_

    assert ("x1", "x2", "x3") not in forward["features"].tolist()
    assert ("x1", "x2", "x3") in floating["features"].tolist()


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(8),
        HistGradientBoostingClassifier(max_iter=6, learning_rate=0.5, max_leaf_nodes=8),
        KNeighborsClassifier(1),
        RidgeClassifier(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_default_serves_models_that_memorise_or_give_no_probabilities(problem, estimator):
    selector = problem.changed(lambda X: X[:, [0, 1, 4, 5]]).fit(estimator, patience=1)

    assert chosen(selector)[:2] == [0, 1]
    assert selector.certificate_.value < 0.22


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc", "neg_log_loss"])
def test_a_metric_may_rise_or_fall_with_quality(problem, metric):
    selector = problem.fit(metric=metric, certificate_metric=metric, n_features_to_select=3)

    assert chosen(selector) == [0, 1, 2]
    assert selector.certificate_.metric == metric


@pytest.mark.parametrize("metric", ["auto", "error"])
def test_classes_may_be_many_and_named(problem, seal, metric):
    names = np.array(["low", "high", "middle"])
    y, sealed = (names[np.digitize(X[:, 4], [-0.5, 0.5])] for X in (problem.X, problem.X_holdout))
    holdout = seal(sealed, classes=names, vault=0)

    selector = replace(problem, y=y, holdout=holdout).fit(metric=metric, n_features_to_select=1)

    assert chosen(selector) == [4]
    assert selector.certificate_.value < 0.1


def with_leaks(problem, rng, columns):
    X = problem.X.copy()
    X[:, columns] = 4 * (problem.y[:, np.newaxis] - 0.5) + rng.normal(size=(600, len(columns)))
    return replace(problem, X=X)


@pytest.mark.parametrize("direction", ["forward", "backward", "floating"])
def test_columns_that_work_on_training_rows_alone_are_vetoed_for_good(problem, rng, direction):
    selector = with_leaks(problem, rng, [4, 5, 6]).fit(direction=direction)

    assert sorted(selector.history_["vetoed"].sum()) == ["x4", "x5", "x6"]
    assert chosen(selector)[:3] == [0, 1, 2]
    assert not selector.support_[4:].any()
    assert selector.cost_bits_ == pytest.approx(problem.holdout.budget().spent)


def test_a_backward_search_ends_short_of_its_size_rather_than_keep_a_leak(problem, rng):
    with pytest.warns(UserWarning, match="vetoed too many"):
        selector = with_leaks(problem, rng, [4, 5, 6]).fit(
            direction="backward", n_features_to_select=6
        )

    assert chosen(selector) == [0, 1, 2, 3]


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_if_every_feature_is_vetoed_the_constant_model_is_certified(problem, rng, direction):
    leaky = with_leaks(problem, rng, [4, 5, 6]).changed(lambda X: X[:, 4:])

    with pytest.warns(UserWarning, match="vetoed too many"):
        selector = leaky.fit(direction=direction)

    assert chosen(selector) == []
    assert selector.certificate_.low < 0.5 < selector.certificate_.high
    assert selector.cost_bits_ == pytest.approx(problem.holdout.budget().spent)


def test_a_vetoed_drop_does_not_cost_a_better_feature_its_place(regression):
    """Column 3 is useless on the training rows, and helps the same model on the holdout."""
    X, y = regression.X[:, :4].copy(), regression.y
    rest = y - LinearRegression().fit(X[:, :3], y).predict(X[:, :3])
    X[:, 3] -= (X[:, 3] @ rest / (rest @ rest) - 0.005) * rest
    model = LinearRegression().fit(X, y)
    X_holdout = regression.X_holdout[:, :4].copy()
    X_holdout[:, 3] = np.sign(model.coef_[3]) * (regression.y_holdout - model.predict(X_holdout))
    problem = replace(regression, X=X, X_holdout=X_holdout)

    selector = problem.fit(LinearRegression(), direction="backward", n_features_to_select=3)

    assert selector.history_["vetoed"][1] == ("x3",)
    assert chosen(selector) == [0, 1, 2]


@pytest.mark.parametrize(("cv", "metric"), [(None, "auto"), (2, "auto"), (None, "error")])
def test_of_two_real_columns_among_a_hundred_few_others_are_kept(problem, seal, rng, cv, metric):
    X = rng.normal(size=(800, 100))
    y = (X[:, 0] + X[:, 1] > 0).astype(int)
    problem = replace(
        problem, X=X[:400], y=y[:400], X_holdout=X[400:], holdout=seal(y[400:], vault=0)
    )

    selector = problem.fit(cv=cv, metric=metric)

    assert chosen(selector)[:2] == [0, 1]
    assert selector.n_features_to_select_ <= 5


@pytest.mark.parametrize("mechanism", ["veto", "thresholdout"])
def test_many_weak_columns_are_added_at_once(problem, seal, rng, mechanism):
    y = rng.integers(0, 2, 300)
    X = rng.normal(size=(300, 40)) + np.outer(y, [0.6] * 25 + [0] * 15)
    problem = replace(
        problem, X=X[:200], y=y[:200], X_holdout=X[200:], holdout=seal(y[200:], vault=0)
    )
    options = {"threshold": 1, "noise": 0} if mechanism == "thresholdout" else None

    selector = problem.fit(patience=1, mechanism=mechanism, run_options=options)

    last = selector.history_.iloc[-1]
    assert (last["move"], last["best"]) == ("widen", True)
    assert set(last["feature"].split(", ")) < set(last["features"])
    assert selector.support_[:25].sum() >= 22
    assert selector.support_[25:].sum() <= 4


def test_a_backward_search_serves_a_model_that_needs_several_columns(problem):
    estimator = make_pipeline(PCA(2), GaussianNB())

    selector = problem.fit(estimator, direction="backward", patience=1, cv=2)

    assert chosen(selector)[:3] == [0, 1, 2]


def test_with_no_folds_columns_that_a_tree_memorises_are_not_added_at_once(problem, seal, rng):
    X = rng.normal(size=(800, 60))
    y = (X[:, 0] + X[:, 1] > 0).astype(int)
    holdout = seal(y[400:], vault=0)
    problem = replace(problem, X=X[:400], y=y[:400], X_holdout=X[400:], holdout=holdout)

    selector = problem.fit(DecisionTreeClassifier(min_samples_leaf=10), cv=None, patience=1)

    assert "widen" not in selector.history_["move"].tolist()
    assert chosen(selector)[:2] == [0, 1]


def test_copies_of_a_chosen_column_are_not_added(regression):
    copies = regression.changed(lambda X: X[:, [0, 1, 2, 0, 1, 2, 0]])

    selector = copies.fit(Ridge())

    assert sorted(column % 3 for column in chosen(selector)) == [0, 1, 2]


def test_patience_and_tol_decide_when_to_stop(problem):
    selector = problem.fit(tol=10, patience=2)

    assert chosen(selector) == [0]
    assert (selector.stop_reason_, len(selector.history_)) == ("patience", 4)


@pytest.mark.parametrize(
    ("direction", "mechanism", "left"),
    [("forward", "veto", 3.5), ("backward", "veto", 1.5), ("backward", "aat", 18)],
)
def test_when_the_budget_ends_it_says_so_and_certifies_the_best_set(
    problem, direction, mechanism, left
):
    problem.holdout.start_run("veto", "brier")
    problem.holdout.set_budget(problem.holdout.budget().reserve + left)

    with pytest.warns(UserWarning, match="budget ran out.*raise the budget"):
        selector = problem.fit(direction=direction, mechanism=mechanism, patience=7)

    history = selector.history_
    assert selector.stop_reason_ == "budget"
    assert history["features"][history["best"]].item() == tuple(selector.get_feature_names_out())
    assert selector.support_[:3].sum() >= 2
    assert selector.certificate_.value < 0.25


def test_bits_are_kept_back_for_a_dearer_certificate(problem):
    problem.holdout.set_budget(reserve_for(problem.holdout.description, METRICS["f1"]) / UNIT + 3.5)

    with pytest.warns(UserWarning, match="budget ran out"):
        selector = problem.fit(
            metric="error", certificate_metric="f1", n_features_to_select=7, mechanism="veto"
        )

    assert selector.certificate_.metric == "f1"


def test_a_budget_with_no_room_for_a_step_is_an_error_and_is_not_touched(problem):
    with pytest.raises(BudgetExhausted):
        problem.fit(run_options={"allowance_bits": 0.5})

    assert problem.holdout.budget().spent == 0


def test_a_step_too_large_for_one_request_sends_the_best_estimates(problem, monkeypatch):
    monkeypatch.setattr(step_rules, "_STEP_BYTES", 2 * 600 * 4)

    selector = problem.fit(mechanism="aat", n_features_to_select=3)

    assert chosen(selector) == [0, 1, 2]
    assert [entry.details["candidates"] for entry in problem.holdout.audit(kind="step")] == [2] * 3


def test_the_plot_shows_each_step_and_keeps_names_as_text(problem):
    named = problem.framed().changed(lambda X: X.rename(columns={"a": r"$\oops$"}))
    selector = named.fit(n_features_to_select=3)

    ax = selector.plot_history()
    ax.figure.canvas.draw()

    assert ax.lines[0].get_ydata().tolist() == selector.history_["value"][1:].tolist()
    assert r"+ $\oops$" in [label.get_text() for label in ax.get_xticklabels()]


def test_the_progress_bar_counts_candidates_when_asked(problem, capsys):
    problem.fit(n_features_to_select=2)
    assert capsys.readouterr().err == ""

    problem.fit(n_features_to_select=2, progress=True)
    assert "14/14" in capsys.readouterr().err


@pytest.mark.parametrize(
    "estimator", [GaussianNB(var_smoothing=0.01), DecisionTreeClassifier(max_depth=3)], ids=repr
)
@pytest.mark.parametrize("cv", [None, 2])
def test_shortcuts_give_the_models_that_a_plain_fit_gives(problem, rng, estimator, cv):
    problem, weights = problem.changed(lambda X: X[:, :4] * [1, 9, 3, 0.1]), rng.random(600)

    short, plain = (
        problem.selector(model, n_features_to_select=3, cv=cv)
        .fit(problem.X, problem.y, X_holdout=problem.X_holdout, sample_weight=weights)
        .history_
        for model in (estimator, make_pipeline(estimator))
    )

    pd.testing.assert_frame_equal(short, plain, rtol=1e-12)
