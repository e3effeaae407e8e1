"""Reports and closings."""

from typing import Any

from marshmallow import INCLUDE, Schema, fields, validate

from holdoutguard_service.http.schemas import certificates
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.certificates import VaultEntry, optional
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.http.schemas.predictions import (
    MetricChoice,
    MetricField,
    RowLayout,
    predictions,
)


class By(f.Array):
    """A value for each row, or the name of a sealed attribute."""

    def __init__(self, description: str) -> None:
        super().__init__(f.CELL, f"{description} A value for each row, or a sealed attribute.")
        self.metadata = {**self.metadata, "type": ["array", "string"]}

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        return value if isinstance(value, str) else super()._deserialize(value, attr, data)


class ReportRequest(certificates.VaultRequest):
    class Meta:
        exclude = ("metric",)

    metrics = fields.List(MetricField("A metric."), metadata=f.about("By default, error or mse."))
    by = By("Scores each segment too.")


class ClosingRequest(MetricChoice, RowLayout):
    models = fields.Dict(
        certificates.model_name("A model's name."),
        predictions(),
        required=True,
        validate=validate.Length(min=1, error="Give at least one model."),
        metadata=f.about("The final models' predictions, by name."),
    )


class Question(Schema):
    """One that was answered has a certificate's other fields too, but for those that all share."""

    class Meta:
        unknown = INCLUDE

    metric = documented(fields.String, "What was asked for.", "error")
    segment = documented(fields.String, "Null for all rows.", None, allow_none=True)
    too_small = optional(fields.Boolean, "True if the segment has too few rows to score.", True)


class _Together(VaultEntry):
    id = documented(fields.String, "To look it up by.", "r-0d6e3b71a59c24f8")
    questions = documented(fields.Integer, "How many new intervals share its risk.", 7)
    certificates = fields.List(fields.Nested(Question), required=True)


class Report(_Together):
    digest = documented(fields.String, "The SHA-256 of the predictions.", "5e" * 32)
    metrics = fields.List(fields.String(), required=True, metadata=f.about("Those asked for."))
    by = optional(fields.String, "A sealed attribute, or the SHA-256 of the segments.", None)
    levels = fields.List(
        fields.String(),
        allow_none=True,
        metadata=f.about("A sealed attribute's, if first named now. Null if that was too dear."),
    )
    unanswered = fields.List(
        fields.Nested(Question), required=True, metadata=f.about("Too little was left for these.")
    )


class Closing(_Together):
    all_rows = documented(fields.Boolean, "Whether the search rows were scored too.", False)
    before = optional(fields.Float, "The budget, if it had to be raised to pay for this.", None)
    after = optional(fields.Float, "What the budget was then raised to.", None)
