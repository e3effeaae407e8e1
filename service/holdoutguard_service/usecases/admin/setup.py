"""The service's two secrets: sets them up at the first start, and replaces them."""

import time

from holdoutguard_core.description import Description
from holdoutguard_core.errors import ConfigurationError, Unavailable
from holdoutguard_core.log import entries
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Expect
from holdoutguard_service.store.ledger.ledgers import Author
from holdoutguard_service.store.ledger.records import Grant
from holdoutguard_service.store.redis.keys import SERVICE, Part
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


def rewrap_all(service: Service) -> int:
    """Wrap every data key with the newest sealing key, and return how many ledgers moved.

    It may be interrupted, and run again. The service's own goes first: each sealing reads it, and
    so learns of the new key.
    """
    moved = _rewrap(service, SERVICE)
    service.registry.abandon_stalled(service.own_snapshot().now_ms)
    pending = service.backend.read(SERVICE, "HLEN", Part.PENDING)
    moved += sum(_rewrap(service, ledger) for ledger in service.registry.holdouts())
    if pending:
        raise Unavailable(
            "A holdout is being sealed, perhaps under the old key. Run this command again."
        )
    return moved


def is_rotated(service: Service) -> bool:
    """Whether the first sealing key alone would open everything."""
    return not any(_outdated_key(service, each) for each in (SERVICE, *service.registry.holdouts()))


def _outdated_key(service: Service, ledger: str) -> bytes | None:
    snapshot = service.ledgers.snapshot(ledger)
    wrapped = snapshot.account.wrapped_key if snapshot else None
    return wrapped if wrapped and not service.keyring.is_current(wrapped) else None


def _rewrap(service: Service, ledger: str) -> int:
    wrapped = _outdated_key(service, ledger)
    if wrapped is None:
        return 0
    rewrapped = service.keyring.wrap(ledger, service.keyring.unwrap(ledger, wrapped))
    # A holdout that is retired meanwhile must not get its key back.
    effects = [Expect(Part.ACCOUNT, "state", "active"), changes.set_account("key", rewrapped)]
    return service.ledgers.commit_as_operator(ledger, Change(entries.admin.Rotation, {}, effects))
