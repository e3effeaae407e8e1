"""Checks a selector's parameters and resolves those that are "auto", before anything is paid."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from holdoutguard.integrations.estimation import Predictor, require_holdout
from holdoutguard.integrations.training import Fold
from holdoutguard.sklearn.selection.features import Features
from holdoutguard.sklearn.selection.models import Data
from holdoutguard.sklearn.selection.stepwise import Chance, Goal
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_core.metrics.metric import Metric, MetricLike

if TYPE_CHECKING:
    from holdoutguard.sklearn.selector import GuardedFeatureSelector

_DIRECTIONS = ("forward", "backward", "floating")
_MECHANISMS = ("auto", *(name for name, takes in INPUTS.items() if "step" in takes.requests))
_RUN_OPTIONS = ("threshold", "noise", "max_reveals", "allowance_bits", "cap")


def check(selector: "GuardedFeatureSelector") -> None:
    holdout, estimator = selector.holdout, selector.estimator
    require_holdout(holdout)
    is_other_kind = is_classifier if holdout.metric().takes == "values" else is_regressor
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


def metrics(selector: "GuardedFeatureSelector") -> tuple[Metric, Metric | None]:
    """The metric that ranks candidates, and that of the certificate, if there is to be one."""
    holdout, estimator = selector.holdout, selector.estimator
    ranking: MetricLike | None = selector.metric
    certified = selector.certificate_metric
    if ranking == "auto":
        ranking = "brier" if holdout.classes and hasattr(estimator, "predict_proba") else None
    ranked_by = holdout.metric(ranking, selector.pos_label)
    ranked_by.require_loss()
    if certified == "auto":
        # With a cut or costs, the model's own `predict` is not what the user will act on.
        certified = "error" if holdout.classes and not ranked_by.parameters else ranked_by
    certified_on = None if certified is None else holdout.metric(certified, selector.pos_label)
    for metric in (ranked_by, certified_on or ranked_by):
        Predictor(metric, holdout.classes).method(estimator)
    return ranked_by, certified_on


def goal(selector: "GuardedFeatureSelector", features: Features, metric: Metric, rows: int) -> Goal:
    tol = None if isinstance(selector.tol, str) else selector.tol
    size = _size(selector.n_features_to_select, features)
    chance = Chance(rows, in_sample=selector.cv is None, is_rate=not metric.definition.relative)
    return Goal(selector.direction, size, selector.patience, tol, chance)


def fingerprint(
    selector: "GuardedFeatureSelector", data: Data, X_holdout: Any, folds: list[Fold]
) -> str:
    """What a resumed fit must share with the interrupted one. Checkpoints store it."""
    immaterial = ["holdout", "cv", "n_jobs", "progress", "checkpoint", "certificate_metric"]
    immaterial += ["model", "check_scale"]
    if selector.pos_label is None:
        immaterial.append("pos_label")
    parameters = {
        name: _described(value)
        for name, value in selector.get_params().items()
        if name not in immaterial
    }
    contents = list(map(_content, (data.X, data.y, data.weights, X_holdout)))
    return str(joblib.hash((selector.holdout.id, parameters, contents, folds or None)))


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
    if value is None or np.isscalar(value) or isinstance(value, (slice, Metric)):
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
