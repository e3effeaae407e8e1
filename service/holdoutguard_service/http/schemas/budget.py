"""Budgets."""

from typing import Any

from marshmallow import Schema, fields

from holdoutguard_core import limits
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.usecases.standing.status import STATUSES


class BudgetRequest(Schema):
    total = f.number("The new total, in the budget's unit.", 0, limits.BUDGET, required=True)


def _nullable(kind: Any, description: str, example: Any) -> Any:
    return documented(kind, description, example, allow_none=True)


class Budget(Schema):
    status = documented(fields.String, f"One of {', '.join(STATUSES)}.", "fresh")
    verdict = documented(
        fields.String,
        "Whether its results hold, how precise the next would be, and what to do.",
        "Its 3 certificates hold, with 95% confidence, whatever searches came before. ...",
    )
    notices = fields.List(
        fields.String(), required=True, metadata=f.about("Overrides, inheritance and restores.")
    )
    spending = documented(fields.String, "The figures, explained.", "31.4 of 800 bits spent. ...")
    unit = documented(fields.String, "`bits`, or `alpha` for a table.", "bits")
    total = documented(fields.Float, "The whole budget.", 800.0)
    spent = documented(fields.Float, "The sum of the log's charges.", 31.4)
    remaining = documented(fields.Float, "Total less spent.", 768.6)
    reserve = documented(fields.Float, "What runs must leave for a certificate.", 10.95)
    vault_bits = _nullable(
        fields.Float, "The part that widens intervals. Null for a table, and for a searcher.", 4.2
    )
    allowance = _nullable(fields.Float, "The most that this token may spend, if limited.", 60.0)
    allowance_remaining = _nullable(fields.Float, "What is left of that.", 28.6)
    vault_allowance_bits = _nullable(
        fields.Float, "This token's limit on vault bits, if any.", 10.0
    )
    vault_allowance_remaining = _nullable(fields.Float, "What is left of that.", 5.8)
    margin = _nullable(
        fields.Float,
        "How far the next certificate would reach from its value, for a model like the latest "
        "certified, or else at worst. Null if there can be none.",
        0.017,
    )
    margin_metric = _nullable(fields.String, "The margin's metric.", "error")
    margin_of_gain = documented(fields.Boolean, "Whether it is of a gain over a baseline.", False)
    margin_at_worst = documented(fields.Boolean, "Whether it is a worst case.", False)
    wear = documented(fields.Float, "0 when unused, and worn from 1 on.", 0.34)
    doubtful = documented(fields.Boolean, "Whether its results may be false. See `notices`.", False)
    closed = documented(fields.Boolean, "Whether it was retired by giving final scores.", False)
    certificates = _nullable(fields.Integer, "How many are on record. Null for a searcher.", 3)
    gates = _nullable(fields.Integer, "How many are on record. Null for a searcher.", 0)
    gates_passed = _nullable(fields.Integer, "How many of those passed.", 0)
