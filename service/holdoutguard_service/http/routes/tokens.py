"""Routes for the tokens of a holdout, and for service-wide ones."""

from typing import Any

from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import tokens as schemas
from holdoutguard_service.usecases.admin import tokens
from holdoutguard_service.usecases.authentication import CUSTODIANS, OVERSEERS
from holdoutguard_service.usecases.session import Reply, Session

api = Api("Tokens")

_ISSUE = {
    "roles": CUSTODIANS,
    "body": schemas.TokenRequest(),
    "reply": schemas.NewToken,
    "status": 201,
}


@api.route(
    "POST", "/holdouts/<name>/tokens", **_ISSUE, example={"name": "nightly", "allowance": 100}
)
def issue_token(session: Session, body: dict[str, Any]) -> Reply:
    """Issue a token for this holdout alone."""
    return tokens.issue(session, **body)


@api.route("GET", "/holdouts/<name>/tokens", roles=OVERSEERS, reply=schemas.Tokens)
def list_tokens(session: Session) -> Reply:
    """List a holdout's tokens, without their secrets."""
    return {"tokens": tokens.list_tokens(session)}


@api.route("DELETE", "/holdouts/<name>/tokens/<path:token>", roles=CUSTODIANS, reply=schemas.Tokens)
def revoke_token(session: Session, token: str) -> Reply:
    """Revoke a token by its id, or all tokens of a name."""
    return tokens.revoke(session, token)


@api.route("POST", "/tokens", **_ISSUE, example={"name": "compliance", "role": "auditor"})
def issue_service_token(session: Session, body: dict[str, Any]) -> Reply:
    """Issue a custodian's or an auditor's token for all holdouts."""
    session.require_service_wide()
    return tokens.issue(session, **body)


@api.route("GET", "/tokens", roles=OVERSEERS, reply=schemas.Tokens)
def list_service_tokens(session: Session) -> Reply:
    """List the service-wide tokens."""
    session.require_service_wide()
    return {"tokens": tokens.list_tokens(session)}


@api.route(
    "DELETE",
    "/tokens/<path:token>",
    roles=CUSTODIANS,
    reply=schemas.Tokens,
    path_examples={"token": "compliance"},
)
def revoke_service_token(session: Session, token: str) -> Reply:
    """Revoke a service-wide token."""
    session.require_service_wide()
    return tokens.revoke(session, token)
