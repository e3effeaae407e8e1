"""The first start, and the admin token."""

import time

from holdoutguard.errors import ConfigurationError
from holdoutguard_service.store import changes
from holdoutguard_service.store.changes import Change
from holdoutguard_service.store.keys import SERVICE
from holdoutguard_service.store.ledgers import Author
from holdoutguard_service.store.records import Grant, Record
from holdoutguard_service.usecases import access
from holdoutguard_service.usecases.service import Service

_SHORTEST_ADMIN_TOKEN = 24


def admin_grant(token: str) -> Grant:
    if len(token) < _SHORTEST_ADMIN_TOKEN or access.locate(token) != (SERVICE, access.ADMIN):
        raise ConfigurationError(
            f"The admin token must be {_SHORTEST_ADMIN_TOKEN} or more random characters, "
            "as from `openssl rand -hex 24`."
        )
    now_ms = int(time.time() * 1000)
    return Grant(access.ADMIN, access.ADMIN, "custodian", SERVICE, access.hash_token(token), now_ms)


def initialise(service: Service, admin_token: str) -> None:
    """Open the service's own ledger, unless another replica got there first."""
    grant = admin_grant(admin_token)
    record = Record(SERVICE, SERVICE, task=SERVICE)
    effects = changes.open_account(record, service.keyring.new_data_key(SERVICE))
    change = Change("start", {}, [*effects, changes.put_grant(grant)])
    service.ledgers.commit(SERVICE, change, Author(grant))
