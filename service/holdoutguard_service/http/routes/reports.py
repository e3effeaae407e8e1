"""Routes for reports, and for closing a holdout with final scores."""

from typing import Any

from marshmallow import INCLUDE, Schema, fields, validate

from holdoutguard_service.http import examples
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, nullable, optional
from holdoutguard_service.http.routes import certificates
from holdoutguard_service.http.routes.certificates import VaultEntry
from holdoutguard_service.http.routes.predictions import (
    MetricChoice,
    MetricField,
    RowLayout,
    predictions,
)
from holdoutguard_service.usecases.authentication import CUSTODIANS, VAULT_ASKERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.vault import reports


class By(f.Array):
    """A value for each row, or the name of a sealed attribute."""

    def __init__(self, description: str) -> None:
        super().__init__(
            f.CELL, f"{description} Give each row's value, or name a sealed attribute."
        )
        self.metadata = {**self.metadata, "type": ["array", "string"]}

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        return value if isinstance(value, str) else super()._deserialize(value, attr, data)


class ReportRequest(certificates.VaultRequest):
    class Meta:
        exclude = ("metric",)

    metrics = fields.List(
        MetricField("A metric."),
        metadata=f.about("What to measure. By default error, or mse for regression."),
    )
    by = By("Segments to score separately, such as regions.")


class ClosingRequest(MetricChoice, RowLayout):
    models = fields.Dict(
        certificates.model_name("A model's name."),
        predictions(),
        required=True,
        validate=validate.Length(min=1, error="Give at least one model."),
        metadata=f.about("The final models' predictions, by name."),
    )


class Question(Schema):
    """A metric on a segment. If it was answered, it also has a certificate's value and interval."""

    class Meta:
        unknown = INCLUDE

    metric = documented("The metric's name.", "error")
    segment = nullable("The segment's name, or null for the score on all rows.", "north")
    too_small = optional("True if the segment has too few rows to score.", True)


class _Together(VaultEntry):
    id = documented("Quote this id, so that others can look the scores up.", "r-0d6e3b71a59c24f8")
    questions = documented("How many new intervals it gave. They all hold together.", 7)
    certificates = fields.List(fields.Nested(Question), required=True)


class Report(_Together):
    digest = documented("The SHA-256 of the predictions.", "5e" * 32)
    metrics = f.strings("The metrics that were asked for.")
    by = optional(
        "The sealed attribute that `by` named, or else the SHA-256 of the segments.", "5e" * 32
    )
    levels = f.strings(
        "The sealed attribute's values, if this is the first report to name them. It is null "
        "if too little budget was left for that.",
        required=False,
        allow_none=True,
    )
    unanswered = fields.List(
        fields.Nested(Question),
        required=True,
        metadata=f.about("The scores for which too little budget was left."),
    )


class Closing(_Together):
    all_rows = documented("Whether the search rows were scored too.", False)
    before = optional("The earlier budget, if it had to be raised to pay for the closing.", 1.0)
    after = optional("What the budget was then raised to.", 1.0)


api = Api("Reports")


@api.route(
    "POST",
    "/holdouts/<name>/reports",
    roles=VAULT_ASKERS,
    body=ReportRequest(),
    reply=Report,
    status=201,
    example={"predictions": examples.PREDICTIONS, "metrics": ["accuracy", "f1"]},
)
def report(session: Session, body: dict[str, Any]) -> Reply:
    """Certify several metrics at once, overall and for each segment.

    The intervals hold together, and are narrower than if they were asked for one by one. With a
    `baseline`, they are of the gains over that. Asking the same again is free.
    """
    return reports.report(session, body)


@api.route(
    "POST",
    "/holdouts/<name>/closing",
    roles=CUSTODIANS,
    body=ClosingRequest(),
    reply=Closing,
    status=201,
    example={
        "models": {"final": examples.PREDICTIONS, "constant": examples.BASELINE},
        "ids": examples.IDS,
    },
)
def close(session: Session, body: dict[str, Any]) -> Reply:
    """End a holdout with final scores, which are exact to about one row.

    This erases its labels for good, and keeps its log and its certificates.
    """
    return reports.close(session, body)
