"""How wide certificates will be, and what gain a gate can detect. Planning costs nothing."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from holdoutguard.planning.plans import Plan, Planner, Use
from holdoutguard.planning.simulation import class_shares, synthetic_model
from holdoutguard_core import label_facts, limits
from holdoutguard_core.description import Description, LabelSummary
from holdoutguard_core.errors import InvalidRequest, LimitExceeded
from holdoutguard_core.labels import Labels
from holdoutguard_core.log.entries.vault import terms_of
from holdoutguard_core.metrics.metric import Metric, MetricLike, metric_for
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault.risk import Wear
from holdoutguard_core.vault.terms import Memory, Terms

_MOST_USUAL_CORRECTIONS = 10
_MOST_QUERIES, _MOST_ANSWERS = 10**12, 10**6
_LOG_LOSS_CAP = 10.0  # that of searches
_RANGE_OVER_ERROR = 12  # of a regression's targets, over a mediocre model's error
_SIZES = sorted({int(float(f"{rows:.3g}")) for rows in np.geomspace(4, limits.ROWS, 1400)})


def plan(
    *,
    margin: float | None = None,
    rows: int | None = None,
    metric: MetricLike = "error",
    value: float | None = None,
    certificates: int = 1,
    gates: int = 0,
    disagreement: float | None = None,
    queries: int = 0,
    corrections: int | None = None,
    bits: float = 0.0,
    vault: float | None = None,
    classes: int = 2,
    positives: float | None = None,
    loss_cap: float | None = None,
) -> Plan:
    """Find how many rows give intervals of ±`margin`, or how wide they are with so many `rows`.

    It needs no service. `value` is the score that you expect. Say how many `certificates`, `gates`
    and `queries` you will ask for: the margin is that of the last certificate. `disagreement` is
    the share of rows on which a gate's two models differ, `corrections` is how many queries will be
    corrected, and `bits` is what other searches will spend. `positives` is the share of the second
    of two classes. `vault` and `loss_cap` are as for `Client.seal`. docs/planning.md has the
    defaults and the assumptions. Raises InvalidRequest.
    """
    if (margin is None) == (rows is None):
        raise InvalidRequest("Give either `margin`, to find the rows, or `rows`, for the margin.")
    _check("classes", classes, 2, limits.CLASSES, whole=True)
    _check("loss_cap", loss_cap, 1 / limits.LABEL_MAGNITUDE, limits.LABEL_MAGNITUDE)
    _check("rows", rows, 2, limits.ROWS, whole=True)
    _check("margin", margin, 1e-300, 1e300)
    _check("vault", vault, 0, 0.99)
    _check_positives(positives, classes)
    use = checked_use(queries, corrections, bits, certificates, gates, disagreement)
    task = Metric.parse(metric).task
    task = "classification" if positives is not None else task  # a bias suits both
    classes *= task == "classification"
    chosen = metric_for(metric, task, classes)
    model = synthetic_model(chosen, _loss(chosen, value, loss_cap), classes, positives)
    usual_cap = _LOG_LOSS_CAP
    if task == "regression":
        usual_cap = _RANGE_OVER_ERROR * float(np.std(model.model - model.labels.values))

    def planner(rows: int) -> Planner:
        vault_rows = _vault_rows(rows, vault)
        described = Description(
            "",
            "",
            task,
            rows=rows,
            effective_rows=rows - vault_rows,
            vault_rows=vault_rows,
            vault_effective_rows=vault_rows,
            classes=list(range(classes)),
            loss_cap=loss_cap or usual_cap,
            loss_cap_chosen=loss_cap is not None,
        )
        return Planner(_terms(described, chosen, None, model.loss), model, use)

    if rows is None:
        assert margin is not None
        found = bisect_left(_SIZES, True, key=lambda rows: planner(rows).margin() <= margin)
        if found == len(_SIZES):
            raise LimitExceeded(
                f"Even {limits.ROWS:,} rows, the most that a holdout can have, reach only "
                f"±{planner(limits.ROWS).margin():.3g}. Accept a wider margin."
            )
        rows = _SIZES[found]
    return planner(rows).plan(_default_budget(rows, _vault_rows(rows, vault), classes, positives))


def plan_for_holdout(
    now: Mapping[str, Any],
    issued: Iterable[Mapping[str, Any]],
    metric: Metric,
    use: Use,
    value: float | None,
    positives: float | None,
    cap: float | None,
) -> Plan:
    """`Holdout.plan`, for the holdout that `now` describes and that has `issued` certificates."""
    classes, budget = len(now["classes"]), now["budget"]
    _check_positives(positives, classes)
    _check("cap", cap, 0, math.inf)
    if budget["status"] == "retired":
        raise InvalidRequest(f"{now['name']!r} is retired, and certifies nothing. Seal new data.")
    if positives is None and classes == 2:  # the balance is 4q(1 - q), to a power of 2
        positives = (1 - math.sqrt(1 - now["balance"])) / 2
    model = synthetic_model(metric, _loss(metric, value, now["loss_cap"]), classes, positives)
    terms = _terms(Description.parse(now), metric, cap, model.loss)
    wear = Wear(now["certificates"], codes.to_amount(budget["vault_bits"]))
    terms = replace(terms, wear=wear, memory=_memory(terms, issued))
    return Planner(terms, model, use, codes.to_amount(budget["spent"])).plan(budget["total"])


def _memory(terms: Terms, issued: Iterable[Mapping[str, Any]]) -> Memory:
    """Whether the next certificate checks a forecast depends on the earlier ones of its series."""
    answers = [
        each["disclosed"].get("answer")
        for each in issued
        if "disclosed" in each and each.get("segment") is None
        if terms_of(terms.description, each).series == terms.series
    ]
    stands, windows = answers.count("forecast"), answers.count("window") + answers.count("count")
    return Memory(windows, checks=stands + max(windows - 1, 0), stands=stands)


def _terms(described: Description, metric: Metric, cap: float | None, loss: float) -> Terms:
    terms = Terms.asked(described, metric, False, cap)
    if loss > (most := terms.extremes[1]):
        raise InvalidRequest(
            f"No row counts for more than {most:g}, which is less than that `value`. "
            "Give a better one, or a higher cap."
        )
    return terms


def _loss(metric: Metric, value: float | None, loss_cap: float | None) -> float | None:
    """None leaves it to the made-up model."""
    kind = metric.definition
    if value is not None and not kind.signed:
        if isinstance(value, Real) and 0 <= metric.to_loss(value) <= min(metric.worst_loss, 1e60):
            return metric.to_loss(value)
        least, most = sorted(map(metric.from_loss, (0.0, metric.worst_loss)))
        raise InvalidRequest(
            f"`value` is {value!r:.40}. Give the {metric.name} that you expect, "
            f"from {least:g} to {most:g}."
        )
    if not (metric.task == "regression" and kind.takes_cap and kind.uses_loss_cap):
        return None
    if loss_cap is None:
        raise InvalidRequest(
            f"{metric.name} is in the targets' units, so give the "
            + ("range of those as `loss_cap`." if kind.signed else "`value` that you expect.")
        )
    return kind.default_cap(LabelSummary(1, 1, 0, loss_cap / _RANGE_OVER_ERROR))


def _vault_rows(rows: int, vault: float | None) -> int:
    share = label_facts.default_vault(rows) if vault is None else vault
    return min(max(round(share * rows), 1), rows - 1) if share else 0


def _default_budget(rows: int, vault_rows: int, classes: int, positives: float | None) -> float:
    places = (np.arange(rows - vault_rows) + 0.5) / (rows - vault_rows)
    values = np.cumsum(class_shares(classes, positives)).searchsorted(places) if classes else places
    described = label_facts.describe(
        Labels(values), classes, declared=True, cap=1.0, vault_rows=vault_rows
    )
    return described.default_budget


def checked_use(
    queries: int,
    corrections: int | None,
    bits: float,
    certificates: int,
    gates: int,
    disagreement: float | None,
) -> Use:
    _check("queries", queries, 0, _MOST_QUERIES, whole=True)
    _check("corrections", corrections, 0, queries, whole=True)
    _check("bits", bits, 0, limits.BUDGET)
    _check("certificates", certificates, 1, _MOST_ANSWERS, whole=True)
    _check("gates", gates, 0, _MOST_ANSWERS, whole=True)
    _check("disagreement", disagreement, 0.001, 1)
    if disagreement is not None and not gates:
        raise InvalidRequest("`disagreement` is between the models of a gate. Give `gates` too.")
    if corrections is None:
        corrections = min(math.ceil(queries / 100), _MOST_USUAL_CORRECTIONS)
    return Use(queries, corrections, bits, certificates, gates, disagreement)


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
    raise InvalidRequest(
        f"`{name}` is {number!r:.40}. Give {kind} from {least:,g} to {most:,.10g}."
    )
