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
    model = model_name("A name for the model, which the log and the pages show.")
    baseline = f.Array(f.PREDICTION, "Another model's predictions, in the same layout, to beat.")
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
        metadata=f.about("The score to beat; with a baseline, the gain, which is 0 by default.")
    )


class CertificateQuery(Schema):
    digest = f.text("Only those for these predictions.", "[0-9a-f]{64}", "Give a SHA-256 in hex.")
    cursor = f.cursor()
    limit = f.page_limit()


class VaultEntry(Schema):
    id = documented("To look it up by.", "c-0d6e3b71a59c24f8")
    holdout = documented("The holdout's name.", "churn")
    model = optional("The model's name.", "v42")
    baseline_model = optional("The baseline's name.", "v41")
    baseline = optional("The SHA-256 of the baseline's predictions.", "5e" * 32)
    confidence = documented("For all of a holdout's answers at once.", 0.95)
    cost_bits = documented("What it took from the budget.", 12.4)
    vault_cost_bits = optional("What it counts against the vault.", 2.3)
    vault_full_bits = optional("What it counts against later editions.", 2.9)
    edition = documented("The holdout's edition that answered.", 1)
    period = fields.List(fields.String(), allow_none=True, metadata=f.about("The times it covers."))
    notices = fields.List(fields.String(), metadata=f.about("What a reader should know."))
    repeated = optional("True if it was asked before, and so is free.", True)
    issued = documented("When.", f.TIME)


class VaultAnswer(VaultEntry):
    metric = documented("What was measured.", "error")
    pos_label = f.Label("The positive class, where the metric has one.", allow_none=True)
    parameters = documented("The metric's other parameters.", {})
    digest = documented("The SHA-256 of the predictions.", "5e" * 32)
    exact = documented("Whether its bound is a theorem, or approximate.", True)
    cap = optional("The chosen cap, or the worst row that it allowed for.", 1.0)
    chosen_cap = optional("Null unless a user chose the cap.", 1.0)
    number = documented("One more than the certificates before it.", 1)
    disclosed_bits = documented("What had counted against the vault before.", 0.0)
    disclosed = optional("Its choices, from which `verify` reprices it.", {})


class Certificate(VaultAnswer):
    value = nullable("The score, or the gain over the baseline.", 0.1503)
    low = nullable("Null where nothing bounds it.", 0.1401)
    high = nullable("Null where nothing bounds it.", 0.1609)
    margin = optional("The margin that was asked for.", 1.0)
    cell = optional("The value's cell, in a certificate from release 0.1.0.", 1)


class Gate(VaultAnswer):
    passed = documented("Whether it is shown to be better than the limit.", True)
    limit = documented("The score, or the gain over the baseline, to beat.", 0.0)


class Certificates(Schema):
    certificates = fields.List(fields.Nested(Certificate), required=True)
    cursor = nullable("Null on the last page.", "1798968600000-4")


class Gates(Schema):
    gates = fields.List(fields.Nested(Gate), required=True)
    cursor = nullable("Null on the last page.", "1798968600000-4")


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
