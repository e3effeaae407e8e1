"""Routes for certificates, which are the scores to report, and for gates."""

from typing import Any

from holdoutguard_core.log.entries.vault import Certificate, Gate
from holdoutguard_service.http import examples
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import certificates as schemas
from holdoutguard_service.usecases.authentication import VAULT_ASKERS, VAULT_READERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.vault import certificates

api = Api("Certificates")

_PATH, _GATES = "/holdouts/<name>/certificates", "/holdouts/<name>/gates"


@api.route(
    "POST",
    _PATH,
    roles=VAULT_ASKERS,
    body=schemas.CertificateRequest(),
    reply=schemas.Certificate,
    status=201,
    example={"predictions": examples.PREDICTIONS, "metric": "error"},
)
def certify(session: Session, body: dict[str, Any]) -> Reply:
    """Certify predictions.

    The interval holds whatever searches came before. With a `baseline`, it is of the gain over
    that. Asking the same again is free.
    """
    return certificates.certify(session, body)


@api.route(
    "GET", _PATH, roles=VAULT_READERS, query=schemas.CertificateQuery(), reply=schemas.Certificates
)
def list_certificates(session: Session, query: dict[str, Any]) -> Reply:
    """List certificates, newest first."""
    return certificates.list_answers(session, Certificate, query)


@api.route("GET", f"{_PATH}/<certificate>", roles=VAULT_READERS, reply=schemas.Certificate)
def read_certificate(session: Session, certificate: str) -> Reply:
    """Look a certificate up by its id."""
    return certificates.find(session, Certificate, certificate)


@api.route(
    "POST",
    _GATES,
    roles=VAULT_ASKERS,
    body=schemas.GateRequest(),
    reply=schemas.Gate,
    status=201,
    example={"predictions": examples.PREDICTIONS, "baseline": examples.BASELINE},
)
def gate(session: Session, body: dict[str, Any]) -> Reply:
    """Ask whether a model beats a baseline, or a limit.

    It discloses only pass or fail, and so wears the vault far less than a certificate.
    """
    return certificates.gate(session, body)


@api.route(
    "GET", _GATES, roles=VAULT_READERS, query=schemas.CertificateQuery(), reply=schemas.Gates
)
def list_gates(session: Session, query: dict[str, Any]) -> Reply:
    """List gates, newest first."""
    return certificates.list_answers(session, Gate, query)
