"""The analyses that model one outcome: inference after selection, and the permutation test."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.log import entries
from holdoutguard_core.tables import limits as table_limits
from holdoutguard_service.analyses.multiple_testing import Floats, reject
from holdoutguard_service.analyses.tables import inference, permutation, selection
from holdoutguard_service.analyses.tables.hierarchy import variables_under
from holdoutguard_service.analyses.tables.variables import (
    MIN_ROWS,
    Variables,
    only_testable,
    rows_for,
)
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.tables.analysis import Question, secret_rng
from holdoutguard_service.usecases.tables.sealing import sealed_variables
from holdoutguard_service.usecases.turns import turn

_SPARE_ROWS = 5  # beyond the features: an intercept, and two for each half of σ's estimate


@dataclass(frozen=True, repr=False)
class _Model:
    variables: Variables
    outcome: str
    features: list[str]
    rows: np.ndarray[Any, np.dtype[np.intp]]

    def values(self) -> tuple[Floats, Floats]:
        """The features and the outcome. On fewer rows, a variable may come to rest on one."""
        values = self.variables.rows([*self.features, self.outcome])
        if len(self.rows) < values.shape[1]:
            values = only_testable(values[:, self.rows])
        return values[:-1], values[-1]


def _read_model(session: Session, request: Mapping[str, Any]) -> _Model:
    variables = sealed_variables(session)
    outcome, *others = variables.resolve(request["outcome"])
    if others:
        raise InvalidRequest(
            f"{request['outcome']!r} has several levels. Choose one, such as {outcome!r}."
        )
    if variables.is_empty(outcome):
        raise InvalidRequest(
            f"{outcome!r} is untestable: it is nearly empty, nearly constant, or ruled by one row. "
            "Choose another outcome."
        )
    rows = rows_for(variables.rows([outcome])[0], secret_rng(session, f"rows {outcome}"))
    if len(rows) < MIN_ROWS:
        raise InvalidRequest(f"{outcome!r} is missing in too many rows. Choose another outcome.")
    return _Model(variables, outcome, _features(variables, outcome, request.get("features")), rows)


def _features(variables: Variables, outcome: str, given: list[str] | None) -> list[str]:
    own = next(names for names in variables.of_column.values() if outcome in names)
    names = variables_under(given or variables.of_column, {}, variables)
    if given and set(own) & set(names):
        raise InvalidRequest(f"{outcome!r} is the outcome. Take it out of the features.")
    # With all of a text column's levels, the commonest is the baseline that the intercept fits.
    chosen = set(names)
    baselines = [
        levels[0]
        for levels in variables.of_column.values()
        if len(levels) > 1 and chosen.issuperset(levels)
    ]
    left_out = {*own, *baselines}
    features = [name for name in names if name not in left_out and not variables.is_empty(name)]
    if not features:
        raise InvalidRequest("No feature is testable. Choose others; the description lists them.")
    return features


def infer(session: Session, request: Mapping[str, Any]) -> Reply:
    model = _read_model(session, request)
    rows, count = len(model.rows), len(model.features)
    rule = _read_rule(request, rows, count)
    question = Question(session, entries.tables.Inference, request)
    with turn((rows + 10 * count) * (count + 300) * count / 2e10):
        features, outcome = model.values()
        # Seeded by the last digits of the data, so that the same table gives the same answer.
        rng = np.random.default_rng(xxh3_64_intdigest(np.std(outcome).tobytes()))
        found = inference.infer(features, outcome, rule, rng)
    discovery = reject([each.p_value for each in found.coefficients], rule.alpha, "bonferroni")
    coefficients = [
        {
            "variable": model.features[each.feature],
            "estimate": each.estimate,
            "p_value": each.p_value,
            "low": each.low,
            "high": each.high,
            "discovery": bool(discovered),
        }
        for each, discovered in zip(found.coefficients, discovery, strict=True)
    ]
    summary = {
        "outcome": model.outcome,
        "method": rule.method,
        "stop": rule.stop if rule.method == "forward" else None,
        "rows": rows,
        "features": count,
        "penalty": found.penalty,
        "standardized": rule.standardize if rule.method == "lasso" else None,
        "sigma": found.sigma,
        "note": found.note,
        "coefficients": coefficients,
    }
    return {**question.pay(summary), "alpha": rule.alpha, **summary}


def _read_rule(request: Mapping[str, Any], rows: int, count: int) -> inference.Rule:
    limits.check(count, table_limits.INFERENCE_FEATURES, "features", "Name fewer in `features`.")
    method, steps = request["method"], request.get("steps")
    for option in ("steps", "stop") if method == "lasso" else ("penalty", "standardize"):
        if option in request:
            raise InvalidRequest(f"`{option}` does not apply to the method {method!r}. Drop it.")
    stop = request.get("stop", "fixed" if steps else "aic")
    if stop == "fixed" and not steps:
        raise InvalidRequest("The stop 'fixed' needs a number of `steps`. Give one.")
    if "sigma" not in request and rows < count + _SPARE_ROWS:
        raise InvalidRequest(
            f"With {count:,} features and {rows:,} rows, the noise cannot be estimated: that takes "
            f"{count + _SPARE_ROWS:,} rows. Pass `sigma`, its standard deviation as known from "
            "other data, or name fewer `features`."
        )
    return inference.Rule(
        method,
        request.get("penalty"),
        request.get("standardize", "penalty" not in request),
        stop,
        steps or selection.MAX_STEPS,
        request.get("sigma"),
        request["alpha"],
    )


def permutation_test(session: Session, request: Mapping[str, Any]) -> Reply:
    model = _read_model(session, request)
    rows, alpha = len(model.rows), request["alpha"]
    work = _check_search(model, request["permutations"], alpha)
    question = Question(session, entries.tables.PermutationTest, request)
    seed = request.get("seed")
    with turn(work / 5e8):
        features, outcome = model.values()
        found = permutation.permutation_test(
            features,
            outcome == outcome.max(),
            folds=request["folds"],
            permutations=request["permutations"],
            alpha=alpha,
            rng=secret_rng(session, question.id) if seed is None else np.random.default_rng(seed),
        )
    summary = {
        "outcome": model.outcome,
        "rows": rows,
        "subsets": 2 ** len(model.features) - 1,
        "folds": request["folds"],
        "permutations": request["permutations"],
        "subset": [model.features[feature] for feature in found.subset],
        "error": found.errors / rows,
        "p_value": found.p_value,
        "discovery": found.p_value <= alpha,
        "critical_error": found.critical / rows if found.critical >= 0 else None,
    }
    errors, counts = np.unique(found.null_errors, return_counts=True)
    histogram = {"null_errors": (errors / rows).tolist(), "null_counts": counts.tolist()}
    return {**question.pay(summary), "alpha": alpha, **summary, **histogram}


def _check_search(model: _Model, permutations: int, alpha: float) -> int:
    """The search's work, in predictions or their equivalent in time."""
    if not model.variables.is_binary(model.outcome):
        raise InvalidRequest(
            f"{model.outcome!r} takes more than two values, and the search fits a classifier. "
            "Choose a binary outcome, or use infer."
        )
    if 1 / (permutations + 1) > alpha:
        raise InvalidRequest(
            f"With {permutations} permutations no p-value reaches {alpha:g}. "
            f"Ask for at least {math.ceil(1 / alpha) - 1}."
        )
    remedy = "Name fewer in `features`, as each doubles the search"
    limits.check(len(model.features), table_limits.SEARCH_FEATURES, "features", f"{remedy}.")
    work: int = (2 ** len(model.features) + 8) * (len(model.rows) + 100) * (permutations + 25)
    what = "predictions (about subsets × rows × permutations)"
    limits.check(
        work, table_limits.SEARCH_WORK, what, f"{remedy}, or ask for fewer `permutations`."
    )
    return work
