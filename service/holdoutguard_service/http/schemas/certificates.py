"""Certificates."""

from marshmallow import Schema, fields

from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.http.schemas.predictions import MetricChoice, RowLayout, predictions


class CertificateRequest(MetricChoice, RowLayout):
    predictions = predictions(required=True)


class CertificateQuery(Schema):
    digest = f.text("Only those for these predictions.", "[0-9a-f]{64}", "Give a SHA-256 in hex.")
    cursor = f.cursor()
    limit = f.page_limit()


class Certificate(Schema):
    id = documented(fields.String, "To look it up by.", "c-0d6e3b71a59c24f8")
    holdout = documented(fields.String, "The holdout's name.", "churn")
    metric = documented(fields.String, "What was certified.", "error")
    value = documented(fields.Float, "The holdout value, rounded to its cell.", 0.1503)
    low = documented(fields.Float, "Null if R² has no lower bound.", 0.1247, allow_none=True)
    high = documented(fields.Float, "The upper bound on the true value.", 0.1784)
    confidence = documented(fields.Float, "For all of a holdout's certificates at once.", 0.95)
    cap = documented(fields.Float, "The cap on one row's loss that it covers.", 1.0)
    cell = documented(fields.Integer, "The value's cell in the grid.", 159)
    number = documented(fields.Integer, "Its place among the holdout's certificates.", 1)
    disclosed_bits = documented(fields.Float, "What the holdout had disclosed before.", 31.4)
    cost_bits = documented(fields.Float, "What it cost.", 9.3)
    digest = documented(fields.String, "The SHA-256 of the predictions.", "5e" * 32)
    issued = documented(fields.DateTime, "When.", "2027-01-04T09:30:00.000Z")


class Certificates(Schema):
    certificates = fields.List(fields.Nested(Certificate), required=True)
    cursor = documented(fields.String, "Null on the last page.", None, allow_none=True)
