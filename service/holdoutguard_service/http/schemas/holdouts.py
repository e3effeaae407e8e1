"""Sealing, descriptions and budgets."""

from marshmallow import Schema, fields

from holdoutguard_core import limits
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.budget import Budget
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.usecases.sealing import CHECKS

_TIME = "2027-01-04T09:30:00.000Z"


class SealRequest(Schema):
    name = f.path_name("The holdout's name.", required=True)
    labels = f.Array(f.LABEL, "A class or a number for each row.", required=True)
    task = f.choice("Inferred from the labels by default.", ("classification", "regression"))
    classes = f.Classes("In the order of probability columns; the last is the positive class.")
    ids = f.Array({"type": ["string", "integer"]}, "An id for each row, to align predictions by.")
    weights = f.Array(f.NUMBER, "A weight for each row, used by every metric.")
    attributes = f.Columns("Columns to find slices by, which analysts may not see.")
    loss_cap = f.number(
        "The most that one row counts: its log-loss, or in regression its absolute error.",
        1 / limits.LABEL_MAGNITUDE,
        limits.LABEL_MAGNITUDE * 10,
    )
    budget_bits = f.number(
        "By default the lesser of 8 sqrt(rows) and half the labels' entropy.", 0, limits.BUDGET
    )
    override = fields.List(
        f.choice("A check.", CHECKS), metadata=f.about("Checks to override. The log records it.")
    )


class Holdout(Schema):
    id = documented(fields.String, "Never changes, and works as a name.", "h-5f0c2a9e41d7b386")
    name = documented(fields.String, "Free again once the holdout is retired.", "churn")
    task = documented(fields.String, "classification, regression or table.", "classification")
    rows = documented(fields.Integer, "How many rows are sealed.", 10000)
    effective_rows = documented(fields.Float, "The rows that count, given the weights.", 10000)
    classes = f.Classes("In the order of probability columns.", required=True)
    loss_cap = documented(fields.Float, "The cap on a row's log-loss or absolute error.", 10.0)
    balance = documented(fields.Float, "1 for equally common classes; a power of 2.", 0.5)
    has_ids = documented(fields.Boolean, "Whether rows have ids.", False)
    weighted = documented(fields.Boolean, "Whether rows have weights.", False)
    columns = fields.List(fields.String(), required=True, metadata=f.about("Sealed columns."))
    extra = documented(fields.Dict, "More about a table.", {})
    created = documented(fields.DateTime, "When it was sealed.", _TIME)
    updated = documented(fields.DateTime, "The time of its last log entry.", _TIME)
    entries = documented(fields.Integer, "The length of its log.", 204)
    answers = documented(fields.Integer, "Answers given, certificates included.", 201)
    certificates = documented(fields.Integer, "Certificates issued.", 1)
    refusals = documented(fields.Integer, "Requests refused for lack of budget.", 0)
    budget = fields.Nested(Budget, required=True)


class Holdouts(Schema):
    holdouts = fields.List(fields.Nested(Holdout), required=True)


class RowKeys(Schema):
    keys = f.Array(
        {"type": "integer"}, "Integer ids as they are; strings by XXH3-64.", required=True
    )
