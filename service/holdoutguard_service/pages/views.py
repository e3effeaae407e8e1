"""The pages: every holdout, one holdout, the answers of its vault, and logs."""

from collections import Counter
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from marshmallow import Schema, ValidationError

from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.log.entries import KINDS
from holdoutguard_core.log.references import find_reference, not_on_record
from holdoutguard_core.standing import CONDITIONS, by_urgency, condition
from holdoutguard_service.http.routes.audit import ExportQuery, LogQuery, download
from holdoutguard_service.pages import charts
from holdoutguard_service.pages.sign_in import open_session
from holdoutguard_service.store.ledger.records import Entry
from holdoutguard_service.usecases.admin import audit, holdouts
from holdoutguard_service.usecases.session import Session
from holdoutguard_service.usecases.vault.promotions import champions

blueprint = Blueprint("views", __name__)

_FILTERS = ("token", "run", "kind", "model", "since", "until")
_LATEST_ENTRIES, _ENTRIES, _SPENDERS, _ALL_SPENDERS = 10, 200, 6, 500
_LATEST_ANSWERS, _CHARTED_ANSWERS, _CHARTS, _MATCHES = 6, 200, 6, 50


@blueprint.get("")
def overview() -> str:
    session = open_session()
    described = by_urgency(holdouts.list_holdouts(session))
    held = {each["id"]: champions(session.service, each["id"]) for each in described}
    counts = Counter(condition(each["budget"]) for each in described)
    return render_template(
        "overview.html", holdouts=described, champions=held, counts=counts, meanings=CONDITIONS
    )


@blueprint.get("/holdouts/<name>")
def holdout(name: str) -> str:
    session = open_session(name)
    shown = _ALL_SPENDERS if "spenders" in request.args else _SPENDERS
    spenders = {"token": audit.totals(session, "name", shown + 1)}
    if session.record.budget_unit.certifies:
        spenders["run"] = audit.totals(session, "run", shown + 1)
    scored = _entries(session, "kind:certificate", "kind:report", "kind:closing")
    promoted = [entry.details for entry in _entries(session, "promoted")]
    latest, more = audit.find(session, audit.tags_for(), _LATEST_ANSWERS)
    return render_template(
        "holdout.html",
        holdout=holdouts.describe(session),
        champions=champions(session.service, session.ledger),
        promoted=promoted,
        charts=charts.scores(scored, promoted)[:_CHARTS],
        answers=latest,
        more=more,
        spending=charts.spending(audit.history(session)),
        totals=spenders,
        spenders_shown=shown,
        log=audit.read_log(session, {"order": "newest", "limit": _LATEST_ENTRIES}),
    )


def _entries(session: Session, *tags: str) -> list[Entry]:
    return [entry for _, entry in audit.find(session, list(tags), _CHARTED_ANSWERS)[0]]


@blueprint.get("/certificates")
@blueprint.get("/holdouts/<name>/answers")
def answer_list(name: str | None = None) -> str:
    """The answers of an id or a digest. Or those of one holdout: all, a model's or a kind's."""
    session = open_session(name)
    sought = None if name else find_reference(request.args.get("q", ""))
    chosen = _given("model", "kind")
    cursor = _load(LogQuery(), _given("cursor")).get("cursor")
    found, older = audit.find(session, audit.tags_for(sought, **chosen), _MATCHES, cursor)
    ledgers = {ledger for ledger, _ in found} | ({session.ledger} if name else set())
    return render_template(
        "answers.html",
        name=name,
        sought=sought,
        missing=sought and not_on_record(sought),
        chosen=chosen,
        answers=found,
        holdouts={each: holdouts.describe_ledger(session.service, each) for each in ledgers},
        champions=champions(session.service, session.ledger) if name and "model" in chosen else [],
        older=older,
    )


@blueprint.get("/log")
@blueprint.get("/holdouts/<name>/log")
def log(name: str | None = None) -> ResponseReturnValue:
    """A mistyped filter is explained beside the form, so that it can be corrected there."""
    session = _open_log(name)
    shown: dict[str, Any] = {"title": name and session.record.name, "filters": _given(*_FILTERS)}
    try:
        query = _load(LogQuery(), {"order": "newest"} | _given(*_FILTERS, "cursor", "order"))
        shown["log"] = audit.read_log(session, query | {"limit": _ENTRIES})
    except InvalidRequest as error:
        shown["problem"] = error
    page = render_template("log.html", name=name, kinds=sorted(KINDS), **shown)
    return page, InvalidRequest.status if "problem" in shown else 200


@blueprint.get("/holdouts/<name>/export")
@blueprint.get("/log/export")
def export(name: str | None = None) -> Response:
    session = _open_log(name)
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


def _open_log(name: str | None) -> Session:
    """A holdout's log, or else the service's own."""
    session = open_session(name)
    if name is None:
        session.require_service_wide()
    return session


def _given(*names: str) -> dict[str, str]:
    """The query's parameters, without the empty ones that a form sends too."""
    return {name: request.args[name] for name in names if request.args.get(name)}


def _load(schema: Schema, given: dict[str, str]) -> dict[str, Any]:
    try:
        loaded: dict[str, Any] = schema.load(given)
    except ValidationError as error:
        name, [reason, *_] = next(iter(error.messages_dict.items()))
        raise InvalidRequest(f"{name}: {reason}") from None
    return loaded
