"""Runs the real selector against the real service, on compiled models whose fits are shared."""

from dataclasses import replace

import numpy as np

from benchmarks.selection_models import COMPILED, ESTIMATORS
from holdoutguard.sklearn import GuardedFeatureSelector

_THESIS = {"metric": "error", "cv": None, "tol": 0, "patience": 1}
_WHOLE_PATH = {"patience": 10**6}
_UNGUARDED = {"mechanism": "thresholdout", "run_options": {"threshold": 0, "noise": 0}}

UNCHECKED = "estimates alone, Brier, out of fold"
MAIN = {
    "no guard": _THESIS | _UNGUARDED,
    "AUTO-SET": _THESIS | {"mechanism": "autoset"},
    "AAT": _THESIS | _WHOLE_PATH | {"mechanism": "aat"},
    "default": {},
}
GRID = {
    f"τ {threshold}, σ {noise}": _THESIS
    | {"mechanism": "thresholdout", "run_options": {"threshold": threshold, "noise": noise}}
    for threshold in (0.01, 0.1, 0.2)
    for noise in (0.01, 0.1)
}
ABLATIONS = {
    "no guard, whole path": _THESIS | _WHOLE_PATH | _UNGUARDED,
    "AAT, 0-1, training rows": {"mechanism": "aat", "metric": "error", "cv": None},
    "veto, 0-1, training rows": {"metric": "error", "cv": None},
    "no guard, Brier": _UNGUARDED | {"cv": None},
    "AAT, Brier, training rows": {"mechanism": "aat", "cv": None},
    "veto, Brier, training rows": {"cv": None},
    "AAT, Brier, out of fold": {"mechanism": "aat"},
    UNCHECKED: {
        "mechanism": "thresholdout",
        "run_options": {"threshold": 10, "noise": 0},
    },
}


class Fits:
    """One model's probabilities on one split, for each subset that any method has tried."""

    def __init__(self, split, model):
        self.split, self.model, self._fit = split, model, COMPILED[model]
        self._rows = np.vstack([split.X, split.X_holdout, split.X_test])
        self._ends = len(split.y), len(split.y) + len(split.y_holdout)
        self._whole, self._out_of_fold = {}, {}

    def on_all_rows(self, subsets):
        """For the training, the holdout and the test rows."""
        found = self._cached(
            self._whole,
            subsets,
            lambda masks: self._fit(self.split.X, self.split.y, self._rows, masks),
        )
        return np.split(found, self._ends, axis=1)

    def out_of_fold(self, subsets, folds):
        X, y = self.split.X, self.split.y

        def fit(masks):
            probabilities = np.empty((len(masks), len(y)))
            for train, test in folds:
                probabilities[:, test] = self._fit(X[train], y[train], X[test], masks)
            return probabilities

        return self._cached(self._out_of_fold, subsets, fit)

    def errors(self, subsets):
        """Exact, on the holdout and on the test rows."""
        _, holdout, test = self.on_all_rows(subsets)
        return loss("error", holdout, self.split.y_holdout), loss("error", test, self.split.y_test)

    def _cached(self, known, subsets, fit):
        new = [subset for subset in subsets if subset not in known]
        if new:
            masks = np.zeros((len(new), self.split.X.shape[1]), bool)
            for mask, subset in zip(masks, new, strict=True):
                mask[list(subset)] = True
            found = fit(masks)
            known.update(
                zip(new, np.where(np.isnan(found), self.split.y.mean(), found), strict=True)
            )
        return np.array([known[subset] for subset in subsets])


def loss(metric, probabilities, labels):
    wrong = (probabilities > 0.5) != labels if metric == "error" else (probabilities - labels) ** 2
    return wrong.mean(axis=-1)


class _SharedTrials:
    """Stands in for the selector's own `Trials`."""

    def __init__(self, fits, folds, features, metric):
        self.fits, self.folds, self.features, self.metric = fits, folds, features, metric

    def estimates(self, subsets, *, also_predict):
        if not self.folds:
            probabilities = self.fits.on_all_rows(subsets)[0]
        else:
            probabilities = self.fits.out_of_fold(subsets, self.folds)
        return loss(self.metric, probabilities, self.fits.split.y).tolist()

    def predictions(self, subsets):
        probabilities = self.fits.on_all_rows(subsets)[1]
        return (probabilities > 0.5).astype(int) if self.metric == "error" else probabilities

    def final_model(self, subset):
        return None

    def announce(self, status):
        pass

    def close(self):
        pass


class _Unrounded:
    """A run with no guard: the service chooses and charges, and the search sees exact values."""

    def __init__(self, run, labels):
        self._run, self._labels = run, labels

    def step(self, predictions, estimates, **options):
        winner = self._run.step(predictions, estimates, **options)
        return replace(winner, value=self._exact(predictions[winner.index]))

    def query(self, predictions, estimate):
        return self._run.query(predictions, estimate)._replace(value=self._exact(predictions))

    def _exact(self, predictions):
        return float(loss(self._run.metric.name, predictions, self._labels))

    def __getattr__(self, name):
        return getattr(self._run, name)


class _Selector(GuardedFeatureSelector):
    fits = None

    def _trials(self, data, X_holdout, folds, features, metric):
        return _SharedTrials(self.fits, folds, features, metric.name)

    def _search(self, rule, goal):
        if self.tol == 0 and self.direction == "backward":
            goal = replace(goal, tol=-1e-9)  # in the thesis, a tie is no reason to drop a feature
        return super()._search(rule, goal)

    def _start_run(self, *arguments):
        run = super()._start_run(*arguments)
        unguarded = self.run_options == _UNGUARDED["run_options"]
        return _Unrounded(run, self.fits.split.y_holdout) if unguarded else run


def select(fits, holdout, direction, options):
    """The path that a search took, with each step's exact errors and the bits spent by then."""
    selector = _Selector(
        ESTIMATORS[fits.model], holdout, direction=direction, certificate_metric=None, **options
    )
    selector.fits, selector.progress = fits, False
    history = selector.fit(fits.split.X, fits.split.y, X_holdout=fits.split.X_holdout).history_
    assert selector.stop_reason_ != "budget"
    subsets = [frozenset(int(name[1:]) for name in names) for names in history["features"]]
    holdout_error, test_error = fits.errors(subsets)
    return {
        "value": history["value"].to_numpy(),
        "holdout": holdout_error,
        "test": test_error,
        "features": history["n_features"].to_numpy(),
        "bits": history["cost_bits"].to_numpy().cumsum(),
        "best": int(history["best"].to_numpy().argmax()),
    }
