"""Sealing, descriptions and budgets."""

from typing import Any

import orjson
from marshmallow import Schema, ValidationError, fields, validate

from holdoutguard_core import limits
from holdoutguard_core.inputs.labels import TASKS
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.budget import Budget
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.usecases.sealing.checks import CHECKS

_TIME = "2027-01-04T09:30:00.000Z"
_NOTE_LENGTH = 2_000
_ADDRESS_LENGTH = 1_000
_RECIPE_BYTES = 65_536


def _free_text(description: str, longest: int) -> fields.String:
    fits = validate.Length(max=longest, error=f"Use at most {longest:,} characters.")
    # Control characters could rewrite a terminal that shows the text.
    printable = validate.Regexp(
        r"^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$", error="Remove its control characters."
    )
    return fields.String(validate=[fits, printable], metadata=f.about(description))


def _check_recipe(recipe: dict[str, Any]) -> None:
    try:
        fits = len(orjson.dumps(recipe)) <= _RECIPE_BYTES
    except TypeError:
        fits = False
    if not fits:
        raise ValidationError(f"Use plain JSON of at most {_RECIPE_BYTES:,} bytes.")


class SealRequest(Schema):
    name = f.path_name("The holdout's name.", required=True)
    labels = f.Array(f.LABEL, "A class, a number or a text for each row.", required=True)
    task = f.choice("Inferred from the labels by default, but never as text.", TASKS)
    classes = f.Classes("In the order of probability columns.")
    ids = f.Array({"type": ["string", "integer"]}, "An id for each row, to align predictions by.")
    keys = f.Array({"type": ["string", "integer"]}, "What to recognise rows by, if not their ids.")
    groups = f.Array(f.LABEL, "Each row's group, such as its customer, if rows are related.")
    vault = f.number(
        "The share of rows or groups that only certificates read. By default 2/3, or less if "
        "they are few. With 0, searches and certificates both read all rows.",
        0,
        0.99,
    )
    weights = f.Array(f.NUMBER, "A weight for each row, used by every metric.")
    attributes = f.Columns("Columns to find slices by, which analysts may not see.")
    loss_cap = f.number(
        "The most that one row counts: its log-loss, or in regression its absolute error.",
        1 / limits.LABEL_MAGNITUDE,
        limits.LABEL_MAGNITUDE * 10,
    )
    budget_bits = f.number("By default up to 30 sqrt(rows).", 0, limits.BUDGET)
    note = _free_text("What the labels mean, for whoever gets a token.", _NOTE_LENGTH)
    features = _free_text("Where the features are. The service never fetches it.", _ADDRESS_LENGTH)
    features_digest = _free_text("A digest of the features' file.", limits.TEXT_LENGTH)
    recipe = fields.Dict(validate=_check_recipe, metadata=f.about("How `split` chose the rows."))
    period = fields.List(
        _free_text("A time.", limits.TEXT_LENGTH),
        validate=validate.Length(equal=2, error="Give the first time and the last."),
        metadata=f.about("The first and the last time that the rows cover."),
    )
    override = fields.List(
        f.choice("A check.", CHECKS), metadata=f.about("Checks to override. The log records it.")
    )


class RefreshRequest(SealRequest):
    class Meta:
        exclude = ("name", "task", "vault")


class HoldersRequest(SealRequest):
    class Meta:
        fields = ("labels", "task", "keys", "groups")


class Holdout(Schema):
    id = documented(fields.String, "Never changes, and works as a name.", "h-5f0c2a9e41d7b386")
    name = documented(fields.String, "Free again once the holdout is retired.", "churn")
    task = documented(fields.String, "classification, regression, text or table.", "classification")
    rows = documented(fields.Integer, "How many rows are sealed.", 10000)
    groups = documented(fields.Integer, "How many groups they form, or 0 without groups.", 0)
    vault = documented(fields.Float, "The share that was dealt to the vault.", 2 / 3)
    search_rows = documented(fields.Integer, "The rows that searches read.", 3341)
    vault_rows = documented(fields.Integer, "The rows that only certificates read.", 6659)
    effective_rows = documented(fields.Float, "Search rows, allowing for weights and groups.", 3341)
    vault_effective_rows = documented(fields.Float, "The same for the vault.", 6659)
    classes = f.Classes("In the order of probability columns.", required=True)
    classes_declared = documented(fields.Boolean, "Whether the custodian listed them.", False)
    loss_cap_chosen = documented(fields.Boolean, "Whether the custodian set `loss_cap`.", False)
    loss_cap = documented(fields.Float, "The cap on a row's log-loss or absolute error.", 10.0)
    balance = documented(fields.Float, "1 for equally common classes; a power of 2.", 0.5)
    has_ids = documented(fields.Boolean, "Whether rows have ids.", False)
    weighted = documented(fields.Boolean, "Whether rows have weights.", False)
    columns = fields.List(fields.String(), required=True, metadata=f.about("Sealed columns."))
    note = documented(fields.String, "The custodian's note.", "Left in 30 days?", allow_none=True)
    features = documented(
        fields.String, "Where the features are.", "s3://ml/a.csv", allow_none=True
    )
    features_digest = documented(fields.String, "Their file's digest.", "9f86d0", allow_none=True)
    notices = fields.List(
        fields.String(), required=True, metadata=f.about("What readers of its results should know.")
    )
    recipe = documented(fields.Dict, "How `split` chose the rows.", {}, allow_none=True)
    period = fields.List(
        fields.String(), required=True, allow_none=True, metadata=f.about("First and last time.")
    )
    edition = documented(fields.Integer, "1 at first, and one more after each refresh.", 1)
    vault_edition = documented(fields.Integer, "The last edition with new vault rows.", 1)
    first_edition = documented(fields.Dict, "Its facts, after a refresh.", {}, allow_none=True)
    extra = documented(fields.Dict, "More about a table.", {})
    created = documented(fields.DateTime, "When it was sealed.", _TIME)
    updated = documented(fields.DateTime, "The time of its last log entry.", _TIME)
    entries = documented(fields.Integer, "The length of its log.", 204)
    answers = documented(fields.Integer, "Answers given, certificates included.", 201)
    certificates = documented(fields.Integer, "Null for a searcher.", 1, allow_none=True)
    refusals = documented(fields.Integer, "Requests refused for lack of budget.", 0)
    budget = fields.Nested(Budget, required=True)


class Holdouts(Schema):
    holdouts = fields.List(fields.Nested(Holdout), required=True)


class Holders(Holdouts):
    held = documented(fields.Dict, "By holdout's id: for each row, whether it is sealed there.", {})
    former = documented(fields.Dict, "The same for rows that have left, or were retired.", {})
    complete = fields.List(
        fields.String(), required=True, metadata=f.about("Those whose flags miss no shared row.")
    )


class SearchRows(Schema):
    mask = f.Array({"type": "boolean"}, "For each row, whether searches read it.", required=True)


class RowKeys(Schema):
    keys = f.Array(
        {"type": "integer"}, "Integer ids as they are; strings by XXH3-64.", required=True
    )
