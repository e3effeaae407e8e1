"""Certificates and gates."""

from typing import Any

from marshmallow import Schema, fields

from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.http.schemas.predictions import MetricChoice, RowLayout, predictions


class CertificateRequest(MetricChoice, RowLayout):
    predictions = predictions(required=True)
    baseline = f.Array(f.PREDICTION, "Another model's predictions, in the same layout, to beat.")


class GateRequest(CertificateRequest):
    limit = f.Number(
        metadata=f.about("The score to beat; with a baseline, the gain, which is 0 by default.")
    )


class CertificateQuery(Schema):
    digest = f.text("Only those for these predictions.", "[0-9a-f]{64}", "Give a SHA-256 in hex.")
    cursor = f.cursor()
    limit = f.page_limit()


def _optional(kind: Any, description: str, example: Any) -> Any:
    return documented(kind, description, example, required=False, allow_none=True)


class _VaultAnswer(Schema):
    id = documented(fields.String, "To look it up by.", "c-0d6e3b71a59c24f8")
    holdout = documented(fields.String, "The holdout's name.", "churn")
    metric = documented(fields.String, "What was measured.", "error")
    pos_label = f.Label("The positive class, where the metric has one.", allow_none=True)
    digest = documented(fields.String, "The SHA-256 of the predictions.", "5e" * 32)
    baseline = _optional(fields.String, "The SHA-256 of the baseline's predictions.", None)
    confidence = documented(fields.Float, "For all of a holdout's answers at once.", 0.95)
    cap = documented(fields.Float, "The cap on one row's loss that it covers.", 1.0)
    chosen_cap = _optional(fields.Float, "Null unless a user chose the cap.", None)
    number = documented(fields.Integer, "Its place among certificates and gates.", 1)
    disclosed_bits = documented(fields.Float, "What had counted against the vault before.", 0.0)
    cost_bits = documented(fields.Float, "What it took from the budget.", 12.4)
    vault_cost_bits = _optional(fields.Float, "What it counts against the vault.", 2.3)
    disclosed = _optional(fields.Dict, "Its choices, from which `verify` reprices it.", {})
    notices = fields.List(fields.String(), metadata=f.about("What a reader should know."))
    repeated = _optional(fields.Boolean, "True if it was asked before, and so is free.", True)
    issued = documented(fields.DateTime, "When.", "2027-01-04T09:30:00.000Z")


class Certificate(_VaultAnswer):
    value = documented(
        fields.Float, "The score, or the gain over the baseline.", 0.1503, allow_none=True
    )
    low = documented(fields.Float, "Null where nothing bounds it.", 0.1401, allow_none=True)
    high = documented(fields.Float, "Null where nothing bounds it.", 0.1609, allow_none=True)
    cell = _optional(fields.Integer, "In format 1, the value's cell in the grid.", None)


class Gate(_VaultAnswer):
    passed = documented(fields.Boolean, "Whether it is shown to be better than the limit.", True)
    limit = documented(fields.Float, "The score, or the gain over the baseline, to beat.", 0.0)


class Certificates(Schema):
    certificates = fields.List(fields.Nested(Certificate), required=True)
    cursor = documented(fields.String, "Null on the last page.", None, allow_none=True)


class Gates(Schema):
    gates = fields.List(fields.Nested(Gate), required=True)
    cursor = documented(fields.String, "Null on the last page.", None, allow_none=True)
