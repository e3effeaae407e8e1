"""Routes for auditors."""

from itertools import chain
from typing import Any

from flask import Response

from holdoutguard_core.log import export
from holdoutguard_core.log.references import find_reference
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import audit as schemas
from holdoutguard_service.usecases.admin import answers, audit
from holdoutguard_service.usecases.admin.holdouts import timestamp
from holdoutguard_service.usecases.authentication import OVERSEERS, ROLES, VAULT_READERS
from holdoutguard_service.usecases.session import Reply, Session

api = Api("Audit")

_EXPORT = {"query": schemas.ExportQuery(), "media_types": tuple(export.MEDIA_TYPES.values())}


@api.route(
    "GET", "/holdouts/<name>/audit", roles=ROLES, query=schemas.LogQuery(), reply=schemas.LogPage
)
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
    query=schemas.AnswersQuery(),
    reply=schemas.ListedAnswers,
)
def list_answers(session: Session, query: dict[str, Any]) -> Reply:
    """List all that the vault has answered, newest first.

    These are its certificates, gates, promotions and reports, and its closing.
    """
    reference = find_reference(query["reference"]) if "reference" in query else None
    tags = answers.tags_for(reference, query.get("model"))
    found, cursor = answers.find(session, tags, query["limit"], query.get("cursor"))
    listed = [
        {"kind": entry.kind, "time": timestamp(entry.time_ms), "details": entry.details}
        for _, entry in found
    ]
    return {"answers": listed, "cursor": cursor}


@api.route(
    "GET",
    "/holdouts/<name>/totals",
    roles=OVERSEERS,
    query=schemas.TotalsQuery(),
    reply=schemas.Totals,
)
def read_totals(session: Session, query: dict[str, Any]) -> Reply:
    """Read the spending by token, by tokens' name or by run, largest first."""
    return {"totals": audit.totals(session, **query)}


@api.route("GET", "/audit", roles=OVERSEERS, query=schemas.LogQuery(), reply=schemas.LogPage)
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
