"""How wide a certificate will be, worked out with the service's own bounds. It costs nothing."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from holdoutguard.errors import InvalidRequest, LimitExceeded
from holdoutguard.protocol import limits
from holdoutguard.protocol.metrics import METRICS, metric_for

if TYPE_CHECKING:
    from holdoutguard.holdout import Holdout

_MOST_USUAL_CORRECTIONS = 10
_MOST_QUERIES = 10**12


@dataclass(frozen=True)
class Plan:
    """The certificate that a holdout score of `value` would get, after `disclosed_bits`.

    `margin` is the farther that the interval reaches from `value`. The search and its certificate
    take a budget of at most `needed_bits`, and the holdout has, or would get, `budget_bits`.
    """

    rows: int
    metric: str
    value: float
    low: float
    high: float
    margin: float
    queries: int
    corrections: int
    disclosed_bits: float
    needed_bits: float
    budget_bits: float

    @property
    def fits_budget(self) -> bool:
        return self.needed_bits <= self.budget_bits

    def __str__(self) -> str:
        search = f" ({self.queries:,} queries, {self.corrections:,} corrected)" * bool(self.queries)
        verdict = "within" if self.fits_budget else "more than"
        return (
            f"{self.rows:,} rows, after {self.disclosed_bits:,.1f} bits{search}\n"
            f"{self.metric} {self.value:.4g} ±{self.margin:.3g}: "
            f"95% interval [{self.low:.4g}, {self.high:.4g}]\n"
            f"It takes up to {self.needed_bits:,.1f} bits, {verdict} the budget of "
            f"{self.budget_bits:,.1f}."
        )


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
    from holdoutguard.forecast import Forecast, Population, Searching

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
    sample = population.sealed(limits.CLASSES, loss_cap).facts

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
    return forecast.plan(described.facts, described.default_budget)


def plan_for_holdout(
    holdout: "Holdout",
    *,
    metric: str | None = None,
    value: float | None = None,
    queries: int = 0,
    corrections: int | None = None,
    bits: float = 0.0,
    positives: float | None = None,
    cap: float | None = None,
) -> Plan:
    """What this holdout's interval would be now, or after more searching. This is free.

    The arguments are those of `holdoutguard.plan`, and `cap` that of `certify`.
    """
    from holdoutguard.estimation import facts_of
    from holdoutguard.forecast import Forecast, Population, Searching

    facts, now = facts_of(holdout), holdout._request("GET", "")
    _check_positives(positives, facts.classes)
    _check("cap", cap, 0, math.inf)
    queries, corrections, bits = _checked_search(queries, corrections, bits)
    budget = now["budget"]
    if budget["status"] == "retired":
        raise InvalidRequest(f"{holdout.name!r} is retired, and certifies nothing. Seal new data.")
    searching = Searching(queries, corrections, bits + budget["spent"], now["certificates"] + 1)
    population = Population.like(facts, positives)
    forecast = Forecast(holdout.metric(metric), value, population, searching, cap)
    return forecast.plan(facts, budget["total"])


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
