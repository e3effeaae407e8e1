"""Routes for promotions, which choose the model to deploy, and for the champions."""

from typing import Any

from marshmallow import Schema, fields

from holdoutguard_core.log import entries
from holdoutguard_service.http import examples
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, optional
from holdoutguard_service.http.routes.certificates import (
    Certificate,
    CertificateQuery,
    VaultAnswer,
    VaultRequest,
)
from holdoutguard_service.http.routes.reports import By
from holdoutguard_service.usecases.authentication import VAULT_ASKERS, VAULT_READERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.vault import certificates, promotions


class PromotionRequest(VaultRequest):
    by = By("The model is not promoted if it is clearly worse in one of these segments.")
    force = fields.Boolean(metadata=f.about("Promote it without comparing. Only a custodian may."))


class Promotion(VaultAnswer):
    promoted = documented("Whether the model became the champion.", True)
    reason = documented("Why, in a sentence.", "It did better on the holdout.")
    by = optional(
        "The sealed attribute that `by` named, or else a digest of the segments.", "region"
    )


class Promotions(Schema):
    promotions = fields.List(fields.Nested(Promotion), required=True)
    cursor = f.next_cursor()


class Champion(VaultAnswer):
    class Meta:
        fields = (
            "metric",
            "pos_label",
            "parameters",
            "model",
            "digest",
            "since",
            "promotion",
            "certificate",
        )

    since = documented("When it was promoted.", f.TIME)
    promotion = documented(
        "The id of the promotion that made it the champion.", "p-0d6e3b71a59c24f8"
    )
    certificate = fields.Nested(
        Certificate, allow_none=True, metadata=f.about("Its latest certificate, if it has one.")
    )


class Champions(Schema):
    champions = fields.List(fields.Nested(Champion), required=True)


api = Api("Promotions")

_PATH = "/holdouts/<name>/promotions"


@api.route(
    "POST",
    _PATH,
    roles=VAULT_ASKERS,
    body=PromotionRequest(),
    reply=Promotion,
    status=201,
    example={"predictions": examples.PREDICTIONS, "baseline": examples.BASELINE, "model": "v43"},
)
def promote(session: Session, body: dict[str, Any]) -> Reply:
    """Decide whether a model replaces the champion.

    It is a decision, and proves nothing. If the metric has a champion, `baseline` must be its
    predictions, or the reply is 409. Asking the same again is free.
    """
    return promotions.promote(session, body)


@api.route("GET", _PATH, roles=VAULT_READERS, query=CertificateQuery(), reply=Promotions)
def list_promotions(session: Session, query: dict[str, Any]) -> Reply:
    """List decisions, newest first, whether or not they promoted."""
    return certificates.list_answers(session, entries.vault.Promotion, query)


@api.route("GET", "/holdouts/<name>/champions", roles=VAULT_READERS, reply=Champions)
def list_champions(session: Session) -> Reply:
    """List each metric's champion."""
    return {"champions": promotions.champions(session.service, session.ledger)}
