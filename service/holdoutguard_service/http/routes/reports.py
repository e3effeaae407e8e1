"""Routes for reports, and for closing a holdout with final scores."""

from typing import Any

from holdoutguard_service.http import examples
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import reports as schemas
from holdoutguard_service.usecases.authentication import CUSTODIANS, VAULT_ASKERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.vault import reports

api = Api("Reports")


@api.route(
    "POST",
    "/holdouts/<name>/reports",
    roles=VAULT_ASKERS,
    body=schemas.ReportRequest(),
    reply=schemas.Report,
    status=201,
    example={"predictions": examples.PREDICTIONS, "metrics": ["accuracy", "f1"]},
)
def report(session: Session, body: dict[str, Any]) -> Reply:
    """Certify several metrics at once, overall and for each segment.

    The intervals hold together, and are narrower than if they were asked for one by one. With a
    `baseline`, they are of the gains over that. Asking the same again is free.
    """
    return reports.report(session, body)


@api.route(
    "POST",
    "/holdouts/<name>/closing",
    roles=CUSTODIANS,
    body=schemas.ClosingRequest(),
    reply=schemas.Closing,
    status=201,
    example={"models": {"final": examples.PREDICTIONS, "constant": examples.BASELINE}},
)
def close(session: Session, body: dict[str, Any]) -> Reply:
    """End a holdout with final scores, which are exact to about one row.

    This erases its labels for good, and keeps its log and its certificates.
    """
    return reports.close(session, body)
