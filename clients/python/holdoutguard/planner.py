"""How wide a certificate will be, worked out with the service's own bounds. It costs nothing."""

import math
from bisect import bisect_left
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from holdoutguard.forecast import Forecast, Plan, Population, Searching
from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest, LimitExceeded
from holdoutguard_core.metrics.names import METRICS, Metric, metric_for
from holdoutguard_core.summary import LabelSummary

_MOST_USUAL_CORRECTIONS = 10
_MOST_QUERIES = 10**12


def plan(
    *,
    margin: float | None = None,
    rows: int | None = None,
    metric: str = "error",
    value: float | None = None,
    queries: int = 0,
    corrections: int | None = None,
    bits: float = 0.0,
    classes: int = 2,
    positives: float | None = None,
    loss_cap: float | None = None,
) -> Plan:
    """The rows that reach `margin`, or the margin that `rows` reach. It needs no service.

    `value` is the score that you expect; by default, one whose interval is about the widest. The
    search is `queries` in one run, of which `corrections` disclose a holdout value (by default 1%,
    at most 10), and `bits` more. `positives` is the share of the second of two classes. Regression
    needs `loss_cap`, the largest absolute error that counts. Raises InvalidRequest.
    """

    if (margin is None) == (rows is None):
        raise InvalidRequest("Give either `margin`, to find the rows, or `rows`, for the margin.")
    _check("classes", classes, 2, limits.CLASSES, whole=True)
    _check("loss_cap", loss_cap, 1 / limits.LABEL_MAGNITUDE, limits.LABEL_MAGNITUDE)
    _check("rows", rows, 2, limits.ROWS, whole=True)
    _check("margin", margin, 1e-300, 1e300)
    _check_positives(positives, classes)
    task = METRICS[metric].task if metric in METRICS else "classification"
    chosen = metric_for(metric, task, classes)
    if task == "regression" and loss_cap is None:
        raise InvalidRequest(
            f"The interval of {metric} depends on `loss_cap`, the largest absolute error that "
            "counts. Give the cap that you will seal with; by default it is the targets' range."
        )
    population = Population(classes if task == "classification" else 0, positives)
    searching = Searching(*_checked_search(queries, corrections, bits))
    forecast = Forecast(chosen, value, population, searching)
    sample = population.sealed(limits.CLASSES, loss_cap).summary

    def reach(rows: int) -> float:
        return forecast.margin(replace(sample, rows=rows, effective_rows=rows))

    if rows is None:
        assert margin is not None
        rows = bisect_left(range(limits.ROWS + 1), True, lo=2, key=lambda n: reach(n) <= margin)
        if rows > limits.ROWS:
            raise LimitExceeded(
                f"Even {limits.ROWS:,} rows, the most that a holdout can have, reach only "
                f"±{reach(limits.ROWS):.3g}. Accept a wider margin, or search less."
            )
    described = population.sealed(rows, loss_cap)
    return forecast.plan(described.summary, described.default_budget)


def plan_for_holdout(
    now: dict[str, Any],
    metric: Metric,
    *,
    value: float | None,
    queries: int,
    corrections: int | None,
    bits: float,
    positives: float | None,
    cap: float | None,
) -> Plan:
    """`Holdout.plan`, for the holdout that `now` describes."""

    summary = LabelSummary.parse(now)
    _check_positives(positives, summary.classes)
    _check("cap", cap, 0, math.inf)
    queries, corrections, bits = _checked_search(queries, corrections, bits)
    budget = now["budget"]
    if budget["status"] == "retired":
        raise InvalidRequest(f"{now['name']!r} is retired, and certifies nothing. Seal new data.")
    searching = Searching(queries, corrections, bits + budget["spent"], now["certificates"] + 1)
    population = Population.like(summary, positives)
    forecast = Forecast(metric, value, population, searching, cap)
    return forecast.plan(summary, budget["total"])


def _checked_search(queries: int, corrections: int | None, bits: float) -> tuple[int, int, float]:
    _check("queries", queries, 0, _MOST_QUERIES, whole=True)
    _check("corrections", corrections, 0, queries, whole=True)
    _check("bits", bits, 0, limits.BUDGET)
    if corrections is None:
        corrections = min(math.ceil(queries / 100), _MOST_USUAL_CORRECTIONS)
    return queries, corrections, bits


def _check_positives(positives: float | None, classes: int) -> None:
    if positives is not None and classes != 2:
        raise InvalidRequest("`positives` is a share of one of two classes. Leave it out.")
    _check("positives", positives, 1e-6, 1 - 1e-6)


def _check(name: str, number: Any, least: float, most: float, *, whole: bool = False) -> None:
    if number is None or (
        isinstance(number, Integral if whole else Real) and least <= float(number) <= most
    ):
        return
    kind = "a whole number" if whole else "a number"
    raise InvalidRequest(f"`{name}` is {number!r:.40}. Give {kind} from {least:,g} to {most:,g}.")
