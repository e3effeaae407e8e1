"""Certificates and gates."""

from typing import Any

from marshmallow import Schema, fields

from holdoutguard_core import limits
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.http.schemas.predictions import MetricChoice, RowLayout, predictions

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


def optional(kind: Any, description: str, example: Any) -> Any:
    return documented(kind, description, example, required=False, allow_none=True)


class VaultEntry(Schema):
    id = documented(fields.String, "To look it up by.", "c-0d6e3b71a59c24f8")
    holdout = documented(fields.String, "The holdout's name.", "churn")
    model = optional(fields.String, "The model's name.", "v42")
    baseline_model = optional(fields.String, "The baseline's name.", None)
    baseline = optional(fields.String, "The SHA-256 of the baseline's predictions.", None)
    confidence = documented(fields.Float, "For all of a holdout's answers at once.", 0.95)
    cost_bits = documented(fields.Float, "What it took from the budget.", 12.4)
    vault_cost_bits = optional(fields.Float, "What it counts against the vault.", 2.3)
    vault_full_bits = optional(fields.Float, "What it counts against later editions.", 2.9)
    edition = documented(fields.Integer, "The holdout's edition that answered.", 1)
    period = fields.List(fields.String(), allow_none=True, metadata=f.about("The times it covers."))
    notices = fields.List(fields.String(), metadata=f.about("What a reader should know."))
    repeated = optional(fields.Boolean, "True if it was asked before, and so is free.", True)
    issued = documented(fields.DateTime, "When.", "2027-01-04T09:30:00.000Z")


class VaultAnswer(VaultEntry):
    metric = documented(fields.String, "What was measured.", "error")
    pos_label = f.Label("The positive class, where the metric has one.", allow_none=True)
    parameters = documented(fields.Dict, "The metric's other parameters.", {})
    digest = documented(fields.String, "The SHA-256 of the predictions.", "5e" * 32)
    exact = documented(fields.Boolean, "Whether its bound is a theorem, or approximate.", True)
    cap = optional(fields.Float, "The chosen cap, or the worst row that it allowed for.", None)
    chosen_cap = optional(fields.Float, "Null unless a user chose the cap.", None)
    number = documented(fields.Integer, "One more than the certificates before it.", 1)
    disclosed_bits = documented(fields.Float, "What had counted against the vault before.", 0.0)
    disclosed = optional(fields.Dict, "Its choices, from which `verify` reprices it.", {})


class Certificate(VaultAnswer):
    value = documented(
        fields.Float, "The score, or the gain over the baseline.", 0.1503, allow_none=True
    )
    low = documented(fields.Float, "Null where nothing bounds it.", 0.1401, allow_none=True)
    high = documented(fields.Float, "Null where nothing bounds it.", 0.1609, allow_none=True)
    margin = optional(fields.Float, "The margin that was asked for.", None)
    cell = optional(fields.Integer, "The value's cell, in a certificate from release 0.1.0.", None)


class Gate(VaultAnswer):
    passed = documented(fields.Boolean, "Whether it is shown to be better than the limit.", True)
    limit = documented(fields.Float, "The score, or the gain over the baseline, to beat.", 0.0)


class Certificates(Schema):
    certificates = fields.List(fields.Nested(Certificate), required=True)
    cursor = documented(fields.String, "Null on the last page.", None, allow_none=True)


class Gates(Schema):
    gates = fields.List(fields.Nested(Gate), required=True)
    cursor = documented(fields.String, "Null on the last page.", None, allow_none=True)
