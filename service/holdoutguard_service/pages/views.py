"""The pages: every holdout, one holdout, certificates and gates, and the service's own log."""

from collections import Counter
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from marshmallow import Schema, ValidationError

from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.log.entries import KINDS
from holdoutguard_core.log.references import find_reference
from holdoutguard_core.standing import urgency
from holdoutguard_service.http.routes.audit import download
from holdoutguard_service.http.schemas.audit import ExportQuery, LogQuery
from holdoutguard_service.pages import charts
from holdoutguard_service.pages.answers import Answer
from holdoutguard_service.pages.sign_in import open_session
from holdoutguard_service.usecases.admin import audit, holdouts
from holdoutguard_service.usecases.session import Session

blueprint = Blueprint("views", __name__)

_WORST_FIRST = ("exhausted", "worn", "fresh", "retired")
_FILTERS = ("token", "run", "kind", "since", "until")
_ENTRIES, _SPENDERS, _ALL_SPENDERS = 25, 6, 500
_LATEST_ANSWERS, _CHARTED_ANSWERS, _CHARTS, _MATCHES = 5, 200, 6, 50


@blueprint.get("")
def overview() -> str:
    described = holdouts.list_holdouts(open_session())
    described.sort(key=lambda each: urgency(each["budget"]))
    counts = Counter(each["budget"]["status"] for each in described)
    statuses = {status: counts[status] for status in _WORST_FIRST}
    return render_template("overview.html", holdouts=described, statuses=statuses)


@blueprint.get("/holdouts/<name>")
def holdout(name: str) -> str:
    session = open_session(name)
    answers = [Answer(*each) for each in audit.find_answers(session, None, _CHARTED_ANSWERS)]
    shown = _ALL_SPENDERS if "spenders" in request.args else _SPENDERS
    spenders = {"token": audit.totals(session, "name", shown + 1)}
    if session.record.budget_unit.certifies:
        spenders["run"] = audit.totals(session, "run", shown + 1)
    series = charts.scores(answers)
    return render_template(
        "holdout.html",
        holdout=holdouts.describe(session),
        spending=charts.spending(audit.history(session)),
        totals=spenders,
        spenders_shown=shown,
        answers=answers[:_LATEST_ANSWERS],
        charts=series[:_CHARTS],
        **_log(session),
    )


@blueprint.get("/certificates")
@blueprint.get("/holdouts/<name>/certificates")
def certificate(name: str | None = None) -> str:
    """Those of an id or a digest, or all of one holdout's."""
    session = open_session(name)
    sought = None if name else find_reference(request.args.get("q", ""))
    cursor = _load(LogQuery(), _given("cursor")).get("cursor")
    found = audit.find_answers(session, sought, _MATCHES + 1, cursor)
    ledgers = {ledger for ledger, _ in found}
    notices = {each: holdouts.describe_ledger(session.service, each)["notices"] for each in ledgers}
    answers = [
        # What befell the holdout later matters too, and format 1 kept no notes on a certificate.
        Answer(ledger, entry, [*dict.fromkeys(entry.details.get("notices", []) + notices[ledger])])
        for ledger, entry in found[:_MATCHES]
    ]
    older = answers[-1].entry.id if len(found) > _MATCHES else None
    return render_template(
        "certificate.html", name=name, sought=sought, answers=answers, older=older
    )


@blueprint.get("/log")
def service_log() -> str:
    return render_template("service_log.html", **_log(_service_wide()))


@blueprint.get("/holdouts/<name>/export")
@blueprint.get("/log/export")
def export(name: str | None = None) -> Response:
    session = open_session(name) if name else _service_wide()
    return download(session, _load(ExportQuery(), _given(*_FILTERS, "format")))


@blueprint.get("/", defaults={"rest": ""})
@blueprint.get("/<path:rest>")
def elsewhere(rest: str) -> ResponseReturnValue:
    """Drops a trailing slash. Any other address gets a page that says it is wrong."""
    if not request.path.endswith("/"):
        raise NotFound("There is no page at this address. Check it, or start from the holdouts.")
    path = url_for(".elsewhere", rest=rest.rstrip("/")) if rest.strip("/") else url_for(".overview")
    query = urlencode(request.args)
    return redirect(f"{path}?{query}" if query else path)


def _service_wide() -> Session:
    session = open_session()
    session.require_service_wide()
    return session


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
