"""Checks a selector's parameters and resolves those that are "auto", before anything is paid."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from holdoutguard.holdout import Holdout
from holdoutguard.sklearn.selection.data import Data, Fold
from holdoutguard.sklearn.selection.features import Features
from holdoutguard.sklearn.selection.stepwise import Rules
from holdoutguard_core.errors import InvalidRequest

if TYPE_CHECKING:
    from holdoutguard.sklearn.selector import GuardedFeatureSelector

_DIRECTIONS = ("forward", "backward", "floating")
_MECHANISMS = ("auto", "veto", "aat", "autoset", "thresholdout")
_RUN_OPTIONS = ("threshold", "noise", "max_reveals", "allowance_bits", "cap")
_METHODS = {"probabilities": ("predict_proba",), "scores": ("predict_proba", "decision_function")}
_LARGEST_AUTO_TOL = 0.005
_NOISE_GAIN_ROWS = 8  # the best of a hundred useless features gains about this many rows' loss


def check(selector: "GuardedFeatureSelector") -> None:
    holdout, estimator = selector.holdout, selector.estimator
    _require(isinstance(holdout, Holdout), "holdout", type(holdout), "a handle from a Client")
    is_other_kind = is_regressor if holdout.classes else is_classifier
    suits = hasattr(estimator, "get_params") and not is_other_kind(estimator)
    _require(suits, "estimator", estimator, f"a scikit-learn estimator for {holdout.task}")
    for name, choices in (("direction", _DIRECTIONS), ("mechanism", _MECHANISMS)):
        value = getattr(selector, name)
        _require(value in choices, name, value, f"one of {', '.join(choices)}")
    patience, tol, seed = selector.patience, selector.tol, selector.random_state
    _require(_is_whole(patience) and patience >= 1, "patience", patience, "a whole number from 1")
    is_share = isinstance(tol, (int, float)) and 0 <= tol < np.inf
    _require(tol == "auto" or is_share, "tol", tol, '"auto" or a number from 0')
    _require(_is_whole(seed) and 0 <= seed < 2**32, "random_state", seed, "a whole number from 0")
    for option in selector.run_options or {}:
        _require(option in _RUN_OPTIONS, "run_options", option, f"among {', '.join(_RUN_OPTIONS)}")


def mechanism(selector: "GuardedFeatureSelector") -> str:
    return "veto" if selector.mechanism == "auto" else selector.mechanism


def ranking_metric(selector: "GuardedFeatureSelector") -> str:
    if selector.metric != "auto":
        return selector.holdout.metric(selector.metric).name
    if not selector.holdout.classes:
        return "mse"
    return "brier" if hasattr(selector.estimator, "predict_proba") else "error"


def certified_metric(selector: "GuardedFeatureSelector") -> str | None:
    wanted = selector.certificate_metric
    if wanted == "auto":
        return "error" if selector.holdout.classes else ranking_metric(selector)
    if wanted is None:
        return None
    metric = selector.holdout.metric(wanted)
    methods = _METHODS.get(metric.takes, ("predict",))
    if not any(hasattr(selector.estimator, method) for method in methods):
        raise InvalidRequest(
            f"A certificate on {wanted} needs probabilities, and the estimator gives none. "
            "Choose a metric on labels, such as error."
        )
    return metric.name


def rules(selector: "GuardedFeatureSelector", features: Features, rows: int) -> Rules:
    tol = selector.tol
    share = min(_LARGEST_AUTO_TOL, _NOISE_GAIN_ROWS / rows) if isinstance(tol, str) else tol
    size = _size(selector.n_features_to_select, features)
    return Rules(selector.direction, size, selector.patience, share)


def fingerprint(selector: "GuardedFeatureSelector", data: Data, folds: list[Fold] | None) -> str:
    """What a resumed fit must share with the interrupted one."""
    immaterial = ("holdout", "cv", "n_jobs", "progress", "checkpoint", "certificate_metric")
    parameters = {
        name: _described(value)
        for name, value in selector.get_params().items()
        if name not in immaterial
    }
    parts = (data.X, data.y, data.weights, data.X_holdout)
    return str(joblib.hash((selector.holdout.id, parameters, list(map(_content, parts)), folds)))


def _content(table: Any) -> Any:
    """Equal frames can pickle differently, depending on how they were put together."""
    if not isinstance(table, pd.DataFrame):
        return table
    plain = table.astype(dict.fromkeys(table.columns[table.dtypes == np.dtype(object)], str))
    rows = pd.util.hash_pandas_object(plain, index=False)
    return list(map(str, table.columns)), np.array(rows).tobytes()


def _described(value: Any) -> Any:
    """Functions and estimators by name: they need not pickle, and their parts are listed anyway."""
    if isinstance(value, dict):
        return {str(key): _described(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, range, np.ndarray, pd.Index, pd.Series)):
        return [_described(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted(map(repr, value))
    if value is None or np.isscalar(value) or isinstance(value, slice):
        return repr(value)
    return getattr(value, "__qualname__", type(value).__qualname__)


def _size(wanted: Any, features: Features) -> int | None:
    if wanted == "auto":
        return None
    least, most = max(len(features.kept), 1), len(features.names)
    is_share = (
        isinstance(wanted, Real) and not isinstance(wanted, Integral) and 0 < float(wanted) <= 1
    )
    size = max(int(wanted * most), 1) if is_share else wanted
    expected = f'"auto", a share up to 1.0, or a number from {least} to {most}'
    _require(_is_whole(size) and least <= size <= most, "n_features_to_select", wanted, expected)
    return int(size)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _require(holds: bool, name: str, value: Any, expected: str) -> None:
    if not holds:
        raise InvalidRequest(f"`{name}` must be {expected}, not {value!r:.80}.")
