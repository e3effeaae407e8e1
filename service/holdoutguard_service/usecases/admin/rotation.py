"""Moves every data key to the newest sealing key. The labels themselves are not touched."""

from holdoutguard_core.errors import Unavailable
from holdoutguard_core.log import entries
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Expect
from holdoutguard_service.store.redis.keys import SERVICE, Part, key
from holdoutguard_service.usecases.service import Service


def rewrap_all(service: Service) -> int:
    """Returns how many ledgers moved. It may be interrupted, and run again.

    The service's own goes first: each sealing reads it, and so learns of the new key.
    """
    moved = _rewrap(service, SERVICE)
    service.registry.abandon_stalled(service.own_snapshot().now_ms)
    [pending] = service.backend.call(SERVICE, ("HLEN", key(SERVICE, Part.PENDING)))
    moved += sum(_rewrap(service, ledger) for ledger in service.registry.holdouts())
    if pending:
        raise Unavailable(
            "A holdout is being sealed, perhaps under the old key. Run this command again."
        )
    return moved


def is_complete(service: Service) -> bool:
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
