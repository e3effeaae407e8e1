"""Routes for the tokens of a holdout, and for service-wide ones."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, post_load

from holdoutguard_core import limits
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, nullable
from holdoutguard_service.usecases.admin import tokens
from holdoutguard_service.usecases.authentication import CUSTODIANS, OVERSEERS, ROLES
from holdoutguard_service.usecases.session import Reply, Session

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
    allowance_bits = f.number(
        "Another name for `allowance`, as in the Python client.", 0, limits.BUDGET
    )
    vault_allowance_bits = f.number("The most vault bits an analyst may spend.", 0, limits.BUDGET)
    expires_in = f.number("Seconds until it expires.", 0, _CENTURY_SECONDS, above=True)

    @post_load
    def _one_allowance(self, body: dict[str, Any], **_: Any) -> dict[str, Any]:
        bits = body.pop("allowance_bits", None)
        if bits is not None and body.setdefault("allowance", bits) != bits:
            raise ValidationError("`allowance` and `allowance_bits` differ. Give only one.")
        return body


class Token(Schema):
    id = documented("Its id, which is not a secret.", "9c41e07ab2d5")
    name = documented("Who holds it.", "nightly")
    role = documented("What it may do.", "analyst")
    allowance = nullable("The most it may spend.", 100.0)
    vault_allowance_bits = nullable("The most vault bits it may spend.", 1.0)
    created = documented("When it was issued.", f.TIME)
    expires = nullable("When it expires.", f.TIME)
    revoked = documented("Whether it was revoked.", False)


class NewToken(Token):
    token = documented("The secret. It is shown only here.", "hg_...")


class Tokens(Schema):
    tokens = fields.List(fields.Nested(Token), required=True)


api = Api("Tokens")

_ISSUE = {
    "roles": CUSTODIANS,
    "body": TokenRequest(),
    "reply": NewToken,
    "status": 201,
}


@api.route(
    "POST", "/holdouts/<name>/tokens", **_ISSUE, example={"name": "nightly", "allowance": 100}
)
def issue_token(session: Session, body: dict[str, Any]) -> Reply:
    """Issue a token for this holdout alone."""
    return tokens.issue(session, **body)


@api.route("GET", "/holdouts/<name>/tokens", roles=OVERSEERS, reply=Tokens)
def list_tokens(session: Session) -> Reply:
    """List a holdout's tokens, without their secrets."""
    return {"tokens": tokens.list_tokens(session)}


@api.route("DELETE", "/holdouts/<name>/tokens/<path:token>", roles=CUSTODIANS, reply=Tokens)
def revoke_token(session: Session, token: str) -> Reply:
    """Revoke a token by its id, or all tokens of a name."""
    return tokens.revoke(session, token)


@api.route("POST", "/tokens", **_ISSUE, example={"name": "compliance", "role": "auditor"})
def issue_service_token(session: Session, body: dict[str, Any]) -> Reply:
    """Issue a custodian's or an auditor's token for all holdouts."""
    session.require_service_wide()
    return tokens.issue(session, **body)


@api.route("GET", "/tokens", roles=OVERSEERS, reply=Tokens)
def list_service_tokens(session: Session) -> Reply:
    """List the service-wide tokens."""
    session.require_service_wide()
    return {"tokens": tokens.list_tokens(session)}


@api.route(
    "DELETE",
    "/tokens/<path:token>",
    roles=CUSTODIANS,
    reply=Tokens,
    path_examples={"token": "compliance"},
)
def revoke_service_token(session: Session, token: str) -> Reply:
    """Revoke a service-wide token."""
    session.require_service_wide()
    return tokens.revoke(session, token)
