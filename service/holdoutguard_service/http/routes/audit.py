"""Routes for auditors."""

from typing import Any

from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import audit as schemas
from holdoutguard_service.usecases import audit
from holdoutguard_service.usecases.access import OVERSEERS, ROLES
from holdoutguard_service.usecases.session import Reply, Session

api = Api("Audit")


@api.route(
    "GET", "/holdouts/<name>/audit", roles=ROLES, query=schemas.LogQuery(), reply=schemas.LogPage
)
def read_log(session: Session, query: dict[str, Any]) -> Reply:
    """Read a page of a holdout's log.

    An analyst sees only its own token's entries.
    """
    return audit.read_log(session, query)


@api.route(
    "GET",
    "/holdouts/<name>/totals",
    roles=OVERSEERS,
    query=schemas.TotalsQuery(),
    reply=schemas.Totals,
)
def read_totals(session: Session, query: dict[str, Any]) -> Reply:
    """Read the spending by token or by run, largest first."""
    return {"totals": audit.totals(session, **query)}


@api.route("GET", "/audit", roles=OVERSEERS, query=schemas.LogQuery(), reply=schemas.LogPage)
def read_service_log(session: Session, query: dict[str, Any]) -> Reply:
    """Read a page of the service's own log: sealings and service-wide tokens."""
    session.require_service_wide()
    return audit.read_log(session, query)
