"""Issues, lists and revokes the tokens of a holdout, or of the whole service."""

from dataclasses import replace

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.log import entries
from holdoutguard_core.pricing.codes import to_amount, to_bits
from holdoutguard_core.tokens import holds_token
from holdoutguard_service.store.format import FORMAT
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.records import Grant
from holdoutguard_service.store.redis.keys import SERVICE
from holdoutguard_service.usecases import authentication
from holdoutguard_service.usecases.admin.holdouts import timestamp
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.transaction import transact


def issue(
    session: Session,
    name: str,
    role: str,
    allowance: float | None = None,
    vault_allowance_bits: float | None = None,
    expires_in: float | None = None,
) -> Reply:
    oversees = role in authentication.OVERSEERS
    if not oversees and session.ledger == SERVICE:
        raise InvalidRequest(f"The role {role} belongs to one holdout. Issue it on that holdout.")
    if allowance is not None and oversees:
        raise InvalidRequest(
            f"Only analysts and searchers can be held to an allowance, not {role}s. Omit it."
        )
    if vault_allowance_bits is not None:
        if role != "analyst":
            raise InvalidRequest(
                f"Only analysts can be held to a vault allowance, not {role}s. Omit it."
            )
        if not session.record.budget_unit.certifies:
            raise InvalidRequest("A table has no vault. Omit the vault allowance.")
    if name == authentication.ADMIN:
        raise InvalidRequest("The name 'admin' belongs to the admin token. Choose another.")
    if holds_token(name, session.call.token):
        raise InvalidRequest("The name holds a token, and auditors see names. Choose another.")

    def decide() -> Change:
        count = session.service.ledgers.grant_count(session.ledger)
        limits.check(count + 1, limits.TOKENS, "tokens", "Share one token among a job's workers.")
        token, token_id = authentication.new_token(session.ledger)
        now_ms = session.snapshot.now_ms
        grant = Grant(
            token_id,
            name,
            role,
            session.ledger,
            authentication.hash_token(token),
            now_ms,
            None if allowance is None else to_amount(allowance),
            None if expires_in is None else now_ms + round(expires_in * 1000),
            format=FORMAT,
            vault_allowance=(
                None if vault_allowance_bits is None else to_amount(vault_allowance_bits)
            ),
        )
        details = _describe(grant)
        return Change(
            entries.admin.Token,
            details,
            [changes.put_grant(grant)],
            reply=details | {"token": token},
        )

    return transact(session, decide)


def list_tokens(session: Session) -> list[Reply]:
    return [_describe(grant) for grant in session.service.ledgers.grants(session.ledger)]


def revoke(session: Session, name_or_id: str) -> Reply:
    """Revoke the token with this id, or every token with this name."""

    def decide() -> Change | Reply:
        grants = session.service.ledgers.grants(session.ledger)
        named = [grant for grant in grants if name_or_id in (grant.id, grant.name)]
        if not named:
            # It is not quoted: it may be a token.
            raise NotFound("No token here has that name or id. List the tokens to find it.")
        if named[0].id == authentication.ADMIN:
            raise InvalidRequest(
                "The admin token can only be replaced. Run `holdoutguard admin reset-token`."
            )
        revoked = [replace(grant, revoked=True) for grant in named if not grant.revoked]
        details = {"tokens": [_describe(grant) for grant in revoked]}
        return (
            Change(entries.admin.Revocation, details, list(map(changes.put_grant, revoked)))
            if revoked
            else details
        )

    return transact(session, decide)


def _describe(grant: Grant) -> Reply:
    return {
        "id": grant.id,
        "name": grant.name,
        "role": grant.role,
        "allowance": None if grant.allowance is None else to_bits(grant.allowance),
        "vault_allowance_bits": (
            None if grant.vault_allowance is None else to_bits(grant.vault_allowance)
        ),
        "created": timestamp(grant.created_ms),
        "expires": None if grant.expires_ms is None else timestamp(grant.expires_ms),
        "revoked": grant.revoked,
    }
