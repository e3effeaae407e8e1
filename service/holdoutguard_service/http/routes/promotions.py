"""Routes for promotions, which choose the model to deploy, and for the champions."""

from typing import Any

from holdoutguard_core.log.entries.promotions import Promotion
from holdoutguard_service.http import examples
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import promotions as schemas
from holdoutguard_service.http.schemas.certificates import CertificateQuery
from holdoutguard_service.usecases.authentication import VAULT_ASKERS, VAULT_READERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.vault import certificates, promotions

api = Api("Promotions")

_PATH = "/holdouts/<name>/promotions"


@api.route(
    "POST",
    _PATH,
    roles=VAULT_ASKERS,
    body=schemas.PromotionRequest(),
    reply=schemas.Promotion,
    status=201,
    example={"predictions": examples.PREDICTIONS, "baseline": examples.BASELINE, "model": "v43"},
)
def promote(session: Session, body: dict[str, Any]) -> Reply:
    """Decide whether a model replaces the champion.

    It is a decision, and proves nothing. If the metric has a champion, `baseline` must be its
    predictions, or the reply is 409. Asking the same again is free.
    """
    return promotions.promote(session, body)


@api.route("GET", _PATH, roles=VAULT_READERS, query=CertificateQuery(), reply=schemas.Promotions)
def list_promotions(session: Session, query: dict[str, Any]) -> Reply:
    """List decisions, newest first, whether or not they promoted."""
    return certificates.list_answers(session, Promotion, query)


@api.route("GET", "/holdouts/<name>/champions", roles=VAULT_READERS, reply=schemas.Champions)
def list_champions(session: Session) -> Reply:
    """List each metric's champion."""
    return {"champions": promotions.champions(session.service, session.ledger)}
