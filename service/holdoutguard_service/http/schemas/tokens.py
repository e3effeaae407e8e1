"""Tokens."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, post_load

from holdoutguard_core import limits
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.usecases.authentication import ROLES

_CENTURY_SECONDS = 100 * 366 * 86_400


class TokenRequest(Schema):
    name = f.text(
        "Who holds it; the log shows this.",
        rf"[^\x00-\x1f\x7f-\x9f]{{1,{limits.NAME_LENGTH}}}",
        f"Use 1 to {limits.NAME_LENGTH} characters, with no control characters.",
        required=True,
    )
    role = f.choice("What it may do.", ROLES, load_default="analyst")
    allowance = f.number("The most it may spend, in the budget's unit.", 0, limits.BUDGET)
    allowance_bits = f.number("`allowance`, under the name that Python gives it.", 0, limits.BUDGET)
    vault_allowance_bits = f.number("The most vault bits an analyst may spend.", 0, limits.BUDGET)
    expires_in = f.number("Seconds until it expires.", 0, _CENTURY_SECONDS, above=True)

    @post_load
    def _one_allowance(self, body: dict[str, Any], **_: Any) -> dict[str, Any]:
        bits = body.pop("allowance_bits", None)
        if bits is not None and body.setdefault("allowance", bits) != bits:
            raise ValidationError("`allowance` and `allowance_bits` differ. Give only one.")
        return body


class Token(Schema):
    id = documented(fields.String, "Not a secret.", "9c41e07ab2d5")
    name = documented(fields.String, "Who holds it.", "nightly")
    role = documented(fields.String, "What it may do.", "analyst")
    allowance = documented(fields.Float, "The most it may spend.", 100.0, allow_none=True)
    vault_allowance_bits = documented(
        fields.Float, "The most vault bits it may spend.", None, allow_none=True
    )
    created = documented(fields.DateTime, "When it was issued.", "2027-01-04T09:30:00.000Z")
    expires = documented(fields.DateTime, "When it expires.", None, allow_none=True)
    revoked = documented(fields.Boolean, "Whether it was revoked.", False)


class NewToken(Token):
    token = documented(fields.String, "The secret. It is shown only here.", "hg_...")


class Tokens(Schema):
    tokens = fields.List(fields.Nested(Token), required=True)
