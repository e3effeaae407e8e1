"""Promotions and champions."""

from marshmallow import Schema, fields

from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.certificates import (
    Certificate,
    VaultAnswer,
    VaultRequest,
    optional,
)
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.http.schemas.reports import By


class PromotionRequest(VaultRequest):
    by = By("Segments, in none of which the model may be clearly worse.")
    force = fields.Boolean(metadata=f.about("For custodians: promote it with no comparison."))


class Promotion(VaultAnswer):
    promoted = documented(fields.Boolean, "Whether the model became the champion.", True)
    reason = documented(fields.String, "Why, in a sentence.", "It did better on the holdout.")
    by = optional(fields.String, "The sealed attribute, or a digest of the segments.", None)


class Promotions(Schema):
    promotions = fields.List(fields.Nested(Promotion), required=True)
    cursor = documented(fields.String, "Null on the last page.", None, allow_none=True)


class Champion(VaultAnswer):
    class Meta:
        fields = (
            "metric",
            "pos_label",
            "parameters",
            "model",
            "digest",
            "since",
            "promotion",
            "certificate",
        )

    since = documented(fields.DateTime, "When it was promoted.", "2027-01-04T09:30:00.000Z")
    promotion = documented(fields.String, "That promotion's id.", "p-0d6e3b71a59c24f8")
    certificate = fields.Nested(Certificate, allow_none=True, metadata=f.about("Its latest."))


class Champions(Schema):
    champions = fields.List(fields.Nested(Champion), required=True)
