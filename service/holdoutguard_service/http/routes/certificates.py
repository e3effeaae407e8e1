"""Routes for certificates: the scores to report."""

from typing import Any

from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import certificates as schemas
from holdoutguard_service.usecases import certificates
from holdoutguard_service.usecases.authentication import ROLES, SPENDERS
from holdoutguard_service.usecases.session import Reply, Session

api = Api("Certificates")

_PATH = "/holdouts/<name>/certificates"


@api.route(
    "POST",
    _PATH,
    roles=SPENDERS,
    body=schemas.CertificateRequest(),
    reply=schemas.Certificate,
    status=201,
    example={"predictions": ["no", "yes", "no", "no", "no", "no"], "metric": "error"},
)
def certify(session: Session, body: dict[str, Any]) -> Reply:
    """Certify predictions.

    The interval allows for all that the holdout has disclosed so far, to anyone.
    """
    return certificates.certify(session, body)


@api.route("GET", _PATH, roles=ROLES, query=schemas.CertificateQuery(), reply=schemas.Certificates)
def list_certificates(session: Session, query: dict[str, Any]) -> Reply:
    """List certificates, newest first."""
    return certificates.list_certificates(
        session, query.get("digest"), query.get("cursor"), query["limit"]
    )


@api.route("GET", f"{_PATH}/<certificate>", roles=ROLES, reply=schemas.Certificate)
def read_certificate(session: Session, certificate: str) -> Reply:
    """Look a certificate up by its id."""
    return certificates.find(session, certificate)
