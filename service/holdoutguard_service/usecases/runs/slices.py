"""Finds the slices on which predictions do badly, and pays for naming them."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from functools import cache
from typing import Any

from holdoutguard_core.errors import BudgetExhausted, InvalidRequest
from holdoutguard_core.inputs import predictions
from holdoutguard_core.log.entries.slices import Slices
from holdoutguard_core.metrics import MeanLoss
from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.pricing.slices import Code, price
from holdoutguard_service.analyses.slices.attributes import (
    Attribute,
    bin_attribute,
    bin_sealed_attribute,
)
from holdoutguard_service.analyses.slices.search import Options, SliceReporter, SliceSearch
from holdoutguard_service.analyses.slices.significance import Losses
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.usecases.scoring import Scoring, requested_metric
from holdoutguard_service.usecases.sealed_data import cached, sealed_columns, search_labels
from holdoutguard_service.usecases.sealing.sealing import read_columns
from holdoutguard_service.usecases.service import turn
from holdoutguard_service.usecases.session import Reply, Session, SpendingLimit
from holdoutguard_service.usecases.transaction import transact

_VALUES_BINNED_PER_SECOND = 3e7
# Under a higher cap, the few rows given a probability of 0 swamp the variance and hide slices.
_LOG_LOSS_CAP = 5.0


def find_slices(session: Session, request: Mapping[str, Any]) -> Reply:
    scoring = _row_scoring(session, request)
    checked = scoring.one(request)
    options = Options(**{f.name: request[f.name] for f in fields(Options) if f.name in request})
    attributes = _attributes(scoring, request)
    search = SliceSearch(attributes, options)
    disclosure = SliceReporter(search, scoring.scale)

    @cache  # a lost race must not repeat the search
    def report() -> Reply:
        with turn(search.seconds):
            scorer = scoring.scorer()
            assert isinstance(scorer, MeanLoss)
            losses = Losses(scorer.row_losses(checked), scorer.labels.weights, scorer.labels.groups)
            return disclosure.report(search.run(losses), losses.mean)

    def decide() -> Change:
        _require_worst_case(session.spending_limit(), disclosure.code)
        cost = price(report())
        details = {
            **scoring.metric.to_log(),
            "metric": scoring.metric.loss,
            "cap": scoring.scale.cap,
            **report(),
            "settings": asdict(options)
            | {"max_depth": len(search.choices), "bins": request["bins"]},
            "sealed": sorted(search.sealed),
            "unused": [each.name for each in attributes if not (each.sealed or each.values)],
            "digest": predictions.digest(checked),
            "cost_bits": to_bits(cost),
        }
        return Change(Slices, details, [], cost, Slices.worst_case(disclosure.code), answers=1)

    return transact(session, decide)


def _row_scoring(session: Session, request: Mapping[str, Any]) -> Scoring:
    metric, cap = requested_metric(session, request), request.get("cap")
    scoring = Scoring.of(session, metric, cap)
    metric.require_loss()
    if not metric.definition.is_mean:
        of_task = (each for each in METRICS.values() if each.task == metric.task)
        suitable = (each for each in of_task if each.definition.is_mean)
        raise InvalidRequest(
            f"{metric.name} is not a mean of one loss for each row, so slices cannot be tested "
            f"on it. Choose from {', '.join(dict.fromkeys(each.loss for each in suitable))}."
        )
    if cap is None and metric.loss == "log_loss":
        return Scoring.of(session, metric, min(scoring.scale.cap, _LOG_LOSS_CAP))
    return scoring


def _attributes(scoring: Scoring, request: Mapping[str, Any]) -> list[Attribute]:
    session, given = scoring.session, request.get("attributes", {})
    sealed = _sealed_names(session.record.columns, request.get("sealed"))
    if clash := next((name for name in sealed if name in given), None):
        raise InvalidRequest(
            f"{clash!r} is both a sealed attribute and one of yours. Drop or rename your column, "
            "or list in `sealed` only the other sealed attributes."
        )
    if not given and not sealed:
        raise InvalidRequest(
            "There is nothing to slice by. Send `attributes`, such as the holdout's features."
        )
    binning = {"bins": request["bins"], "min_size": request["min_size"]}
    values = (len(given) + len(sealed)) * session.record.summary.rows
    with turn(values / _VALUES_BINNED_PER_SECOND):
        columns = scoring.columns(read_columns(given), request)
        own = [bin_attribute(name, column, **binning) for name, column in columns.items()]
        binned = _sealed_attributes(session) if sealed else {}
        return own + [binned[name] for name in sealed]


def _sealed_attributes(session: Session) -> dict[str, Attribute]:
    """Binned, they take a byte a value, and so fit the cache even where the columns do not."""

    def load() -> tuple[dict[str, Attribute], int]:
        groups, columns = search_labels(session).groups, sealed_columns(session)
        binned = {name: bin_sealed_attribute(name, columns[name], groups) for name in columns}
        return binned, sum(attribute.cells.nbytes for attribute in binned.values())

    return cached(session, "binned attributes", load)


def _sealed_names(available: list[str], wanted: list[str] | None) -> list[str]:
    if unknown := sorted(set(wanted or ()) - set(available)):
        raise InvalidRequest(
            f"No attribute {unknown[0]!r:.80} was sealed with this holdout. "
            f"Choose from {available!r:.300}, or send its values in `attributes`."
        )
    return available if wanted is None else list(dict.fromkeys(wanted))


def _require_worst_case(limit: SpendingLimit, code: Code) -> None:
    if Slices.worst_case(code) <= limit.available:
        return
    refusal = limit.exhausted(Slices.worst_case(code))
    fewer = range(code["k"] - 1, 0, -1)
    fits = next((k for k in fewer if Slices.worst_case({**code, "k": k}) <= limit.available), None)
    advice = f" Or ask for fewer slices: k={fits} fits." if fits else ""
    raise BudgetExhausted(f"{refusal}{advice}", **refusal.details)
