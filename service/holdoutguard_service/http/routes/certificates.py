"""Routes for certificates, which are the scores to report, and for gates."""

from typing import Any

from marshmallow import Schema, fields

from holdoutguard_core import limits
from holdoutguard_core.log import entries
from holdoutguard_service.http import examples
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, nullable, optional
from holdoutguard_service.http.routes.predictions import MetricChoice, RowLayout, predictions
from holdoutguard_service.usecases.authentication import VAULT_ASKERS, VAULT_READERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.vault import certificates

_MODEL_NAME = rf"[^\x00-\x1f\x7f]{{1,{limits.TEXT_LENGTH}}}"


def model_name(description: str) -> fields.String:
    return f.text(description, _MODEL_NAME, f"Use 1 to {limits.TEXT_LENGTH} printable characters.")


class VaultRequest(MetricChoice, RowLayout):
    predictions = predictions(required=True)
    model = model_name(
        "A name for the model. Except in a promotion, it keeps the one that it last had."
    )
    baseline = f.Array(
        f.PREDICTION, "The predictions of a model to compare with, in the same layout."
    )
    baseline_model = model_name("The baseline's name. By default, the one that it last had.")


class CertificateRequest(VaultRequest):
    margin = f.number(
        "How far the interval may reach from its value. A wider one wears the vault less.",
        0,
        1e120,
        above=True,
    )


class GateRequest(VaultRequest):
    limit = f.Number(
        metadata=f.about(
            "The score to beat. With a baseline it is the gain to beat, and 0 by default."
        )
    )


class CertificateQuery(Schema):
    digest = f.text(
        "Only the answers for the predictions with this SHA-256.",
        "[0-9a-f]{64}",
        "Give a SHA-256 in hex.",
    )
    cursor = f.cursor()
    limit = f.page_limit()


class VaultEntry(Schema):
    id = documented("Quote this id, so that others can look the answer up.", "c-0d6e3b71a59c24f8")
    holdout = documented("The holdout's name.", "churn")
    model = optional("The model's name.", "v42")
    baseline_model = optional("The baseline's name.", "v41")
    baseline = optional("The SHA-256 of the baseline's predictions.", "5e" * 32)
    confidence = documented(
        "The chance that all the answers of this edition of the holdout are true.", 0.95
    )
    cost_bits = documented("What it took from the budget.", 12.4)
    vault_cost_bits = optional(
        "How much it adds to `vault_bits`, which widens later intervals.", 2.3
    )
    vault_full_bits = optional(
        "How much it adds to `vault_bits` once a refresh has changed the vault.", 2.9
    )
    edition = documented("The holdout's edition that answered.", 1)
    period = f.strings(
        "The first and the last time that the holdout's rows cover.",
        required=False,
        allow_none=True,
    )
    notices = f.strings("Warnings that belong with this answer.", required=False)
    repeated = optional("True if it was asked before, and so is free.", True)
    issued = documented("When the answer was first given.", f.TIME)


class VaultAnswer(VaultEntry):
    metric = documented("What was measured.", "error")
    pos_label = f.Label("The positive class, where the metric has one.", allow_none=True)
    parameters = documented("The metric's other parameters.", {})
    digest = documented("The SHA-256 of the predictions.", "5e" * 32)
    exact = documented("True if its interval is proved, and false if it is approximate.", True)
    cap = optional(
        "The cap on one row's loss, or else the largest loss that the interval allows for.", 1.0
    )
    chosen_cap = optional("The cap on one row's loss, if a user chose one.", 1.0)
    number = documented(
        "Its place among the vault's certificates. A report takes one number, and new vault "
        "rows start the count again.",
        1,
    )
    disclosed_bits = documented("The holdout's `vault_bits` before this answer.", 0.0)
    disclosed = optional("The answer in coded form, from which `verify` checks its price.", {})


class Certificate(VaultAnswer):
    value = nullable("The score, or the gain over the baseline.", 0.1503)
    low = nullable("The interval's lower end, or null if it has none.", 0.1401)
    high = nullable("The interval's upper end, or null if it has none.", 0.1609)
    margin = optional("The margin that was asked for.", 1.0)
    cell = optional("The value's cell, in a certificate from release 0.1.0.", 1)


class Gate(VaultAnswer):
    passed = documented("Whether the model is shown to be better than the limit.", True)
    limit = documented("The score, or the gain over the baseline, to beat.", 0.0)


class Certificates(Schema):
    certificates = fields.List(fields.Nested(Certificate), required=True)
    cursor = f.next_cursor()


class Gates(Schema):
    gates = fields.List(fields.Nested(Gate), required=True)
    cursor = f.next_cursor()


api = Api("Certificates")

_PATH, _GATES = "/holdouts/<name>/certificates", "/holdouts/<name>/gates"


@api.route(
    "POST",
    _PATH,
    roles=VAULT_ASKERS,
    body=CertificateRequest(),
    reply=Certificate,
    status=201,
    example={"predictions": examples.PREDICTIONS, "metric": "error"},
)
def certify(session: Session, body: dict[str, Any]) -> Reply:
    """Certify predictions.

    The interval holds whatever searches came before. With a `baseline`, it is of the gain over
    that. Asking the same again is free.
    """
    return certificates.certify(session, body)


@api.route("GET", _PATH, roles=VAULT_READERS, query=CertificateQuery(), reply=Certificates)
def list_certificates(session: Session, query: dict[str, Any]) -> Reply:
    """List certificates, newest first.

    Those of one report or closing count once against `limit`.
    """
    return certificates.list_answers(session, entries.vault.Certificate, query)


@api.route("GET", f"{_PATH}/<certificate>", roles=VAULT_READERS, reply=Certificate)
def read_certificate(session: Session, certificate: str) -> Reply:
    """Look a certificate up by its id."""
    return certificates.find(session, entries.vault.Certificate, certificate)


@api.route(
    "POST",
    _GATES,
    roles=VAULT_ASKERS,
    body=GateRequest(),
    reply=Gate,
    status=201,
    example={"predictions": examples.PREDICTIONS, "baseline": examples.BASELINE},
)
def gate(session: Session, body: dict[str, Any]) -> Reply:
    """Ask whether a model beats a baseline, or a limit.

    It discloses only pass or fail, and so wears the vault far less than a certificate.
    """
    return certificates.gate(session, body)


@api.route("GET", _GATES, roles=VAULT_READERS, query=CertificateQuery(), reply=Gates)
def list_gates(session: Session, query: dict[str, Any]) -> Reply:
    """List gates, newest first."""
    return certificates.list_answers(session, entries.vault.Gate, query)
