"""Routes for auditors."""

from itertools import chain
from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate

from holdoutguard_core.log import export
from holdoutguard_core.log.references import ANSWER_KINDS, find_reference
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, nullable
from holdoutguard_service.usecases.admin import audit
from holdoutguard_service.usecases.admin.holdouts import timestamp
from holdoutguard_service.usecases.authentication import OVERSEERS, ROLES, VAULT_READERS
from holdoutguard_service.usecases.session import Reply, Session


class LogFilter(Schema):
    token = fields.String(metadata=f.about("Only entries of tokens with this name."))
    run = fields.String(metadata=f.about("Only entries of this run."))
    kind = fields.String(metadata=f.about("Only entries of this kind."))
    model = fields.String(metadata=f.about("Only entries that involve the model of this name."))
    since = fields.DateTime(
        metadata=f.about("Only entries from this time on. It is in UTC unless it has an offset.")
    )
    until = fields.DateTime(metadata=f.about("Only entries before this time."))
    order = f.choice("Which entries come first.", ("oldest", "newest"), load_default="oldest")


class ExportQuery(LogFilter):
    format = f.choice("`json` is JSON Lines.", export.MEDIA_TYPES, load_default="json")


class LogQuery(LogFilter):
    cursor = f.cursor()
    limit = f.page_limit()


class Entry(Schema):
    sequence = documented("Its place in the log, from 1.", 4)
    time = documented("When it was written to the log.", f.TIME)
    kind = documented("What happened, such as `query`, `certificate` or `budget`.", "query")
    token = documented("The name of the token that did it.", "nightly")
    token_id = documented("That token's id.", "9c41e07ab2d5")
    run = nullable("The run that it belongs to, if any.", "search")
    answers = documented("How many answers it holds.", 1)
    unit = documented("The unit of `cost`, `spent` and `total`.", "bits")
    cost = documented("What this entry took from the budget.", 1.0)
    spent = documented("What had been spent, up to and including this entry.", 1.0)
    total = documented("The whole budget at that time.", 800.0)
    details = documented("What was disclosed or changed.", {"answers": []})


class LogPage(Schema):
    entries = fields.List(fields.Nested(Entry), required=True)
    cursor = nullable(
        "Read on until this is null. A page may be short even if it is not the last.",
        "1798968600000-4",
    )


class AnswersQuery(Schema):
    reference = fields.String(
        metadata=f.about("Only the answers with this id, or for the predictions with this digest.")
    )
    model = fields.String(metadata=f.about("Only the answers that involve the model of this name."))
    cursor = f.cursor()
    limit = f.page_limit()


class ListedAnswer(Schema):
    kind = documented(f"One of {', '.join(ANSWER_KINDS)}.", "certificate")
    time = documented("When it was given.", f.TIME)
    details = documented("The answer, as its own route returns it.", {"id": "c-0d6e3b71a59c24f8"})


class ListedAnswers(Schema):
    answers = fields.List(fields.Nested(ListedAnswer), required=True)
    cursor = f.next_cursor()


class TotalsQuery(Schema):
    by = f.choice(
        "What to add up by. `name` joins the tokens that share a name.",
        ("token", "name", "run"),
        load_default="token",
    )
    limit = f.page_limit()
    offset = fields.Integer(
        load_default=0,
        validate=validate.Range(0, 10**9),
        metadata=f.about("How many totals to skip."),
    )


class Total(Schema):
    name = documented("The token's or the run's name.", "nightly")
    id = nullable("The token's id.", "9c41e07ab2d5")
    spent = documented("What it has spent, in the budget's unit.", 31.4)
    answers = documented("How many answers it got.", 200)
    tokens = documented("How many tokens it adds up; 0 for a run.", 1)
    revoked = documented("How many of those are revoked.", 0)


class Totals(Schema):
    totals = fields.List(fields.Nested(Total), required=True)


api = Api("Audit")

_EXPORT = {"query": ExportQuery(), "media_types": tuple(export.MEDIA_TYPES.values())}


@api.route("GET", "/holdouts/<name>/audit", roles=ROLES, query=LogQuery(), reply=LogPage)
def read_log(session: Session, query: dict[str, Any]) -> Reply:
    """Read a page of a holdout's log.

    Analysts and searchers see only their own token's entries.
    """
    return audit.read_log(session, query)


@api.route("GET", "/holdouts/<name>/audit/export", roles=ROLES, **_EXPORT)
def export_log(session: Session, query: dict[str, Any]) -> Response:
    """Download a holdout's log.

    It streams, as JSON Lines or as CSV that is safe to open in a spreadsheet.
    """
    return download(session, query)


@api.route(
    "GET",
    "/holdouts/<name>/answers",
    roles=VAULT_READERS,
    query=AnswersQuery(),
    reply=ListedAnswers,
)
def list_answers(session: Session, query: dict[str, Any]) -> Reply:
    """List all that the vault has answered, newest first.

    These are its certificates, gates, promotions and reports, and its closing.
    """
    reference = find_reference(query["reference"]) if "reference" in query else None
    tags = audit.tags_for(reference, query.get("model"))
    found, cursor = audit.find(session, tags, query["limit"], query.get("cursor"))
    listed = [
        {"kind": entry.kind, "time": timestamp(entry.time_ms), "details": entry.details}
        for _, entry in found
    ]
    return {"answers": listed, "cursor": cursor}


@api.route(
    "GET",
    "/holdouts/<name>/totals",
    roles=OVERSEERS,
    query=TotalsQuery(),
    reply=Totals,
)
def read_totals(session: Session, query: dict[str, Any]) -> Reply:
    """Read the spending by token, by tokens' name or by run, largest first."""
    return {"totals": audit.totals(session, **query)}


@api.route("GET", "/audit", roles=OVERSEERS, query=LogQuery(), reply=LogPage)
def read_service_log(session: Session, query: dict[str, Any]) -> Reply:
    """Read a page of the service's own log: sealings and service-wide tokens."""
    session.require_service_wide()
    return audit.read_log(session, query)


@api.route("GET", "/audit/export", roles=OVERSEERS, **_EXPORT)
def export_service_log(session: Session, query: dict[str, Any]) -> Response:
    """Download the service's own log."""
    session.require_service_wide()
    return download(session, query)


def download(session: Session, query: dict[str, Any]) -> Response:
    output_format = query["format"]
    pieces = export.entries_as(output_format, audit.stream_log(session, query))
    # Until the first piece is sent, a failure can still be answered with a problem.
    response = Response(chain([next(pieces)], pieces), mimetype=export.MEDIA_TYPES[output_format])
    filename = f"{session.record.name}-audit.{'csv' if output_format == 'csv' else 'jsonl'}"
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response
