"""Budgets."""

from marshmallow import Schema, fields

from holdoutguard_core import limits
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.usecases.holdouts import STATUSES


class BudgetRequest(Schema):
    total = f.number("The new total, in the budget's unit.", 0, limits.BUDGET, required=True)


class Budget(Schema):
    unit = documented(fields.String, "`bits`, or `alpha` for a table.", "bits")
    total = documented(fields.Float, "The whole budget.", 800.0)
    spent = documented(fields.Float, "The sum of the log's charges.", 31.4)
    remaining = documented(fields.Float, "Total less spent.", 768.6)
    reserve = documented(fields.Float, "What runs must leave for a certificate.", 10.95)
    vault_bits = documented(
        fields.Float, "The part that widens certificates. Null for a table.", 4.2, allow_none=True
    )
    status = documented(fields.String, f"One of {', '.join(STATUSES)}.", "fresh")
    margin = documented(
        fields.Float,
        "How far a certificate could reach from its value now.",
        0.037,
        allow_none=True,
    )
    margin_metric = documented(fields.String, "The margin's metric.", "error", allow_none=True)
