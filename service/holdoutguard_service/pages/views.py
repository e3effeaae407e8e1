"""The pages: every holdout, one holdout, a certificate, and the service's own log."""

from collections import Counter
from typing import Any, Literal

from flask import Blueprint, Response, render_template, request
from marshmallow import Schema, ValidationError

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.log.entries import KINDS
from holdoutguard_service.http.routes.audit import download
from holdoutguard_service.http.schemas.audit import ExportQuery, LogQuery
from holdoutguard_service.pages import charts
from holdoutguard_service.pages.sign_in import open_session
from holdoutguard_service.usecases import audit, holdouts
from holdoutguard_service.usecases.session import Reply, Session

blueprint = Blueprint("views", __name__)

_WORST_FIRST = ("exhausted", "worn", "fresh", "retired")
_GROUPS: tuple[Literal["token", "run"], ...] = ("token", "run")
_FILTERS = ("token", "run", "kind", "since", "until")
_ENTRIES, _SPENDERS, _CERTIFICATES = 25, 6, 5
_ALL_SPENDERS = 500


@blueprint.get("")
def overview() -> str:
    described = holdouts.list_holdouts(open_session())
    described.sort(key=_urgency)
    counts = Counter(each["budget"]["status"] for each in described)
    statuses = {status: counts[status] for status in _WORST_FIRST}
    return render_template("overview.html", holdouts=described, statuses=statuses)


def _urgency(described: Reply) -> tuple[int, float]:
    budget = described["budget"]
    return _WORST_FIRST.index(budget["status"]), -budget["spent"] / (budget["total"] or 1)


@blueprint.get("/holdouts/<name>")
def holdout(name: str) -> str:
    session = open_session(name)
    history = audit.history(session)
    latest = {"kind": "certificate", "order": "newest", "limit": _CERTIFICATES}
    certificates = audit.read_log(session, latest)["entries"]
    shown = _ALL_SPENDERS if "spenders" in request.args else _SPENDERS
    return render_template(
        "holdout.html",
        holdout=holdouts.describe(session),
        history=history,
        spending=charts.spending(history),
        margin=history[-1]["margin"] and charts.margin(history),
        totals={by: audit.totals(session, by, shown + 1) for by in _GROUPS},
        spenders_shown=shown,
        certificates=_with_intervals([(session.ledger, entry) for entry in certificates]),
        **_log(session),
    )


@blueprint.get("/certificates")
def certificate() -> str:
    session, sought = open_session(), request.args.get("q", "").strip().lower()
    found = audit.search_certificates(session, sought)
    return render_template("certificate.html", sought=sought, certificates=_with_intervals(found))


@blueprint.get("/log")
def service_log() -> str:
    return render_template("service_log.html", **_log(_service_wide()))


@blueprint.get("/holdouts/<name>/export")
@blueprint.get("/log/export")
def export(name: str | None = None) -> Response:
    session = open_session(name) if name else _service_wide()
    return download(session, _load(ExportQuery(), _given(*_FILTERS, "format")))


def _service_wide() -> Session:
    session = open_session()
    session.require_service_wide()
    return session


def _with_intervals(found: list[tuple[str, Reply]]) -> list[Reply]:
    placed = charts.intervals([entry["details"] for _, entry in found])
    return [
        {**entry["details"], "ledger": ledger, "token": entry["token"], "placed": places}
        for (ledger, entry), places in zip(found, placed, strict=True)
    ]


def _log(session: Session) -> dict[str, Any]:
    query = _load(LogQuery(), _given(*_FILTERS, "cursor"))
    page = audit.read_log(session, query | {"order": "newest", "limit": _ENTRIES})
    return {"log": page, "filters": _given(*_FILTERS), "kinds": sorted(KINDS)}


def _given(*names: str) -> dict[str, str]:
    """A form sends its empty fields too."""
    return {name: request.args[name] for name in names if request.args.get(name)}


def _load(schema: Schema, given: dict[str, str]) -> dict[str, Any]:
    try:
        loaded: dict[str, Any] = schema.load(given)
    except ValidationError as error:
        name, [reason, *_] = next(iter(error.messages_dict.items()))
        raise InvalidRequest(f"{name}: {reason} Go back and correct it.") from None
    return loaded
