"""Who is calling, and whether they may."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Collection

from holdoutguard_core.errors import Forbidden, Unauthorized
from holdoutguard_service.store.ledger.records import Grant, Snapshot
from holdoutguard_service.store.redis.keys import HOLDOUT_ID, SERVICE

ROLES = ("custodian", "analyst", "searcher", "auditor")
CUSTODIANS = ("custodian",)
SPENDERS = ("custodian", "analyst", "searcher")
"""They may run searches, find slices and analyse tables."""
VAULT_ASKERS = ("custodian", "analyst")
"""They may ask for certificates, gates, promotions and reports."""
VAULT_READERS = ("custodian", "analyst", "auditor")
"""They may read what the vault has answered, and whatever is worked out from that."""
OVERSEERS = ("custodian", "auditor")
"""They see every token's entries. Other roles see their own, and belong to one holdout."""

ADMIN = "admin"

# A token names its ledger, so that one read in one Cluster slot both finds and checks it.
_TOKEN = re.compile(rf"hg_({SERVICE}|{HOLDOUT_ID.pattern})_([0-9a-f]{{12}})_[0-9a-f]{{48}}")


def new_token(ledger: str) -> tuple[str, str]:
    """A token and its id."""
    token_id = secrets.token_hex(6)
    return f"hg_{ledger}_{token_id}_{secrets.token_hex(24)}", token_id


def new_admin_token() -> str:
    return f"hg_{ADMIN}_{secrets.token_hex(24)}"


def hash_token(token: str) -> str:
    """Tokens are long and random, so a fast hash is enough."""
    return hashlib.sha256(token.encode()).hexdigest()


def locate(token: str) -> tuple[str, str]:
    """The ledger that keeps this token, and its id. The admin token may have any form."""
    if not token:
        raise Unauthorized("This route needs a token. Send `Authorization: Bearer TOKEN`.")
    match = _TOKEN.fullmatch(token)
    return (match[1], match[2]) if match else (SERVICE, ADMIN)


def authenticate(token: str, snapshot: Snapshot | None) -> Grant:
    grant = snapshot.grant if snapshot else None
    if not (snapshot and grant and hmac.compare_digest(grant.hash, hash_token(token))):
        raise Unauthorized("This token is not known here. Check it, or ask a custodian for one.")
    if grant.revoked:
        raise Unauthorized("This token was revoked. Ask a custodian for a new one.")
    if grant.expires_ms is not None and snapshot.now_ms >= grant.expires_ms:
        raise Unauthorized("This token has expired. Ask a custodian for a new one.")
    return grant


def require_role(grant: Grant, roles: Collection[str]) -> None:
    if grant.role not in roles:
        raise Forbidden(
            f"This token's role is {grant.role}, and this needs {' or '.join(roles)}. "
            "Ask a custodian for such a token."
        )


def out_of_scope(name: str) -> Forbidden:
    return Forbidden(f"This token is for the holdout {name!r} alone. Use another token for this.")
