"""The analyses that model one outcome: inference after selection, and the permutation test."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.log import entries
from holdoutguard_core.tables import limits as table_limits
from holdoutguard_service.analyses.tables import inference, permutation, selection
from holdoutguard_service.analyses.tables.hierarchy import variables_under
from holdoutguard_service.analyses.tables.variables import FEW_GAPS, Variables, is_binary
from holdoutguard_service.usecases.service import turn
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.tables.analysis import Question
from holdoutguard_service.usecases.tables.sealing import sealed_variables

_SPARE_ROWS = 5  # beyond the features: an intercept, and two for each half of σ's estimate
_WITHHELD = (
    "It is significant only if the noise is normal, with one variance and independent rows. "
    "A test that allows for skew, unequal variances and groups does not confirm it."
)


def _read_model(variables: Variables, request: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The outcome, and the features to select from."""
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
    own = next(names for names in variables.of_column.values() if outcome in names)
    given = request.get("features")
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
    return outcome, features


def infer(session: Session, request: Mapping[str, Any]) -> Reply:
    variables = sealed_variables(session)
    outcome, features = _read_model(variables, request)
    rows, count = variables.values.shape[1], len(features)
    if outcome in variables.with_many_gaps:
        raise InvalidRequest(
            f"{outcome!r} is missing in over {FEW_GAPS:.0%} of the rows. A model of the "
            "others, set against one of all rows, could single a row out. Use explore, or ask "
            "the custodian to seal only the rows that have it."
        )
    rule = _read_rule(request, rows, count)
    question = Question(session, entries.tables.Inference, request)
    with turn((rows + 10 * count) * (count + 300) * count / 2e10):
        x, y = variables.rows(features), variables.filled(outcome)
        rng = variables.noise(question.digest)
        fixed = variables.noise("fixed", outcome).normal(size=(len(variables.names), 2))
        fixed = fixed[[variables.position[name] for name in features]]
        found = inference.infer(x, y, rule, rng, variables.groups, fixed)
    coefficients = [
        {
            "variable": features[each.feature],
            "estimate": each.estimate,
            "p_value": each.p_value,
            "low": each.low,
            "high": each.high,
            "discovery": each.discovery,
            "withheld": _WITHHELD if each.withheld else None,
        }
        for each in found.coefficients
    ]
    summary = {
        "outcome": outcome,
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
    variables, alpha = sealed_variables(session), request["alpha"]
    outcome, features = _read_model(variables, request)
    labels = variables.row(outcome)
    if not is_binary(labels):
        raise InvalidRequest(
            f"{outcome!r} takes more than two values, and the search fits a classifier. "
            "Choose a binary outcome, or use infer."
        )
    present = ~np.isnan(labels)
    rows = int(present.sum())
    work = _check_search(len(features), rows, request["permutations"], alpha)
    question = Question(session, entries.tables.PermutationTest, request)
    with turn(work / 5e8):
        groups = variables.groups
        found = permutation.permutation_test(
            variables.rows(features)[:, present],
            labels[present] == np.nanmax(labels),
            folds=request["folds"],
            permutations=request["permutations"],
            alpha=alpha,
            rng=variables.noise(question.digest),
            groups=None if groups is None else np.unique(groups[present], return_inverse=True)[1],
        )
    summary = {
        "outcome": outcome,
        "rows": rows,
        "subsets": 2 ** len(features) - 1,
        "folds": request["folds"],
        "permutations": request["permutations"],
        "subset": [features[feature] for feature in found.subset],
        "error": found.errors / rows,
        "p_value": found.p_value,
        "discovery": found.p_value <= alpha,
        "critical_error": found.critical / rows if found.critical >= 0 else None,
    }
    errors, counts = np.unique(found.null_errors, return_counts=True)
    histogram = {"null_errors": (errors / rows).tolist(), "null_counts": counts.tolist()}
    return {**question.pay(summary), "alpha": alpha, **summary, **histogram}


def _check_search(features: int, rows: int, permutations: int, alpha: float) -> int:
    """The search's work, in predictions or their equivalent in time."""
    if 1 / (permutations + 1) > alpha:
        raise InvalidRequest(
            f"With {permutations} permutations no p-value reaches {alpha:g}. "
            f"Ask for at least {math.ceil(1 / alpha) - 1}."
        )
    remedy = "Name fewer in `features`, as each doubles the search"
    limits.check(features, table_limits.SEARCH_FEATURES, "features", f"{remedy}.")
    work: int = (2**features + 8) * (rows + 100) * (permutations + 25)
    what = "predictions (about subsets × rows × permutations)"
    limits.check(
        work, table_limits.SEARCH_WORK, what, f"{remedy}, or ask for fewer `permutations`."
    )
    return work
