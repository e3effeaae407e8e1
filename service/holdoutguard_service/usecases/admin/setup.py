"""The first start and later ones, and the admin token."""

import time

from holdoutguard_core.description import Description
from holdoutguard_core.errors import ConfigurationError
from holdoutguard_core.log import entries
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.ledgers import Author
from holdoutguard_service.store.ledger.records import Grant
from holdoutguard_service.store.redis.keys import SERVICE
from holdoutguard_service.usecases import authentication
from holdoutguard_service.usecases.service import Service

_SHORTEST_ADMIN_TOKEN = 24


def admin_grant(token: str) -> Grant:
    sendable = token.isascii() and token.isprintable()
    long_enough = len(token) >= _SHORTEST_ADMIN_TOKEN
    if not (
        sendable and long_enough and authentication.locate(token) == (SERVICE, authentication.ADMIN)
    ):
        raise ConfigurationError(
            f"The admin token must be {_SHORTEST_ADMIN_TOKEN} or more random ASCII characters, "
            "as from `openssl rand -hex 24`."
        )
    now_ms = int(time.time() * 1000)
    return Grant(
        authentication.ADMIN,
        authentication.ADMIN,
        "custodian",
        SERVICE,
        authentication.hash_token(token),
        now_ms,
    )


def initialise(service: Service, admin_token: str) -> None:
    """Open the service's own ledger, unless another replica got there first."""
    grant = admin_grant(admin_token)
    record = Description(SERVICE, SERVICE, task=SERVICE)
    effects = changes.open_account(record, service.keyring.new_data_key(SERVICE))
    change = Change(entries.admin.Start, {}, [*effects, changes.put_grant(grant)])
    service.ledgers.commit(SERVICE, change, Author(grant))


def is_admin_token(service: Service, token: str) -> bool:
    grant = service.own_snapshot(token_id=authentication.ADMIN).grant
    return grant is not None and grant.hash == authentication.hash_token(token)


def replace_admin_token(service: Service, token: str) -> None:
    """The old token stops working at once, on every replica. Other tokens stay as they are."""
    service.ledgers.commit_as_operator(
        SERVICE, Change(entries.admin.Reset, {}, [changes.put_grant(admin_grant(token))])
    )
