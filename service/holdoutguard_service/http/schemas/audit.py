"""The audit log and its totals."""

from marshmallow import Schema, fields, validate

from holdoutguard_core.log import export
from holdoutguard_core.log.references import ANSWER_KINDS
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented


class LogFilter(Schema):
    token = fields.String(metadata=f.about("Only entries of tokens with this name."))
    run = fields.String(metadata=f.about("Only entries of this run."))
    kind = fields.String(metadata=f.about("Only entries of this kind."))
    model = fields.String(metadata=f.about("Only entries that involve the model of this name."))
    since = fields.DateTime(metadata=f.about("From this time on; UTC unless it has an offset."))
    until = fields.DateTime(metadata=f.about("Before this time."))
    order = f.choice("Which come first.", ("oldest", "newest"), load_default="oldest")


class ExportQuery(LogFilter):
    format = f.choice("`json` is JSON Lines.", export.MEDIA_TYPES, load_default="json")


class LogQuery(LogFilter):
    cursor = f.cursor()
    limit = f.page_limit()


class Entry(Schema):
    sequence = documented(fields.Integer, "Its place in the log, from 1.", 4)
    time = documented(fields.DateTime, "When it was committed.", "2027-01-04T09:30:00.000Z")
    kind = documented(fields.String, "What happened.", "query")
    token = documented(fields.String, "The name of the token that did it.", "nightly")
    token_id = documented(fields.String, "That token's id.", "9c41e07ab2d5")
    run = documented(fields.String, "The run, if any.", "search", allow_none=True)
    answers = documented(fields.Integer, "How many answers it holds.", 1)
    unit = documented(fields.String, "Of cost, spent and total.", "bits")
    cost = documented(fields.Float, "Its charge.", 1.0)
    spent = documented(fields.Float, "All charges so far.", 1.0)
    total = documented(fields.Float, "The budget then.", 800.0)
    details = documented(fields.Dict, "What was disclosed or changed.", {"answers": []})


class LogPage(Schema):
    entries = fields.List(fields.Nested(Entry), required=True)
    cursor = documented(
        fields.String, "Null on the last page; earlier ones may be short.", None, allow_none=True
    )


class AnswersQuery(Schema):
    reference = fields.String(metadata=f.about("Only those with this id, or predictions' digest."))
    model = fields.String(metadata=f.about("Or only those that involve the model of this name."))
    cursor = f.cursor()
    limit = f.page_limit()


class ListedAnswer(Schema):
    kind = documented(fields.String, f"One of {', '.join(ANSWER_KINDS)}.", "certificate")
    time = documented(fields.DateTime, "When it was given.", "2027-01-04T09:30:00.000Z")
    details = documented(fields.Dict, "The answer.", {"id": "c-0d6e3b71a59c24f8"})


class ListedAnswers(Schema):
    answers = fields.List(fields.Nested(ListedAnswer), required=True)
    cursor = documented(fields.String, "Null on the last page.", None, allow_none=True)


class TotalsQuery(Schema):
    by = f.choice(
        "`name` adds up tokens of one name.", ("token", "name", "run"), load_default="token"
    )
    limit = f.page_limit()
    offset = fields.Integer(
        load_default=0, validate=validate.Range(0, 10**9), metadata=f.about("Rows to skip.")
    )


class Total(Schema):
    name = documented(fields.String, "The token's or the run's name.", "nightly")
    id = documented(fields.String, "The token's id.", "9c41e07ab2d5", allow_none=True)
    spent = documented(fields.Float, "Its charges, in the budget's unit.", 31.4)
    answers = documented(fields.Integer, "Its answers.", 200)
    tokens = documented(fields.Integer, "How many tokens it adds up; 0 for a run.", 1)
    revoked = documented(fields.Integer, "How many of those are revoked.", 0)


class Totals(Schema):
    totals = fields.List(fields.Nested(Total), required=True)
