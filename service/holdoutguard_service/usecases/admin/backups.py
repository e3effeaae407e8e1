"""Backs up every ledger, and restores them without handing back what was spent since."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from holdoutguard_core.errors import ConfigurationError, Conflict
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store.format import FORMAT
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.recovery import archive, copying, vanished
from holdoutguard_service.store.recovery.lost_spending import LostSpending
from holdoutguard_service.store.redis.keys import SERVICE, Part
from holdoutguard_service.usecases.admin.holdouts import timestamp
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.upgrade import migration

_REMEDY = (
    "The store may have forgotten some spending, so each of these now counts its whole budget as "
    "spent. To use one again, record what it had really spent, with `holdoutguard recount`. You "
    "must also do that if its budget was raised since, and more than this was spent:"
)


def back_up(service: Service, file: IO[bytes]) -> int:
    """Returns how many holdouts and tables it holds. The service may be running."""
    snapshot = Ledgers(service.backend).snapshot(SERVICE)
    if snapshot is None:
        raise ConfigurationError("This Redis holds no holdoutguard data. Check its URL or folder.")
    if snapshot.format == FORMAT:  # an older store is left as it is, for the release that wrote it
        for ledger in (SERVICE, *service.registry.holdouts()):
            service.ledgers.snapshot(ledger)  # which counts whatever it has lost
    copy = copying.Copy(service.backend)
    archive.write(file, snapshot.format, timestamp(snapshot.now_ms), copy)
    return len(copy.holdouts)


def restore(service: Service, path: Path, *, nothing_since: bool) -> None:
    """Fill an empty store, and count what each holdout may have spent after the backup.

    The service's own ledger goes last, so an interrupted restore leaves a store that counts as
    empty, and can be restored again.
    """
    backend, taken = service.backend, archive.check(path)
    if Ledgers(backend).snapshot(SERVICE) and service.registry.holdouts():
        raise Conflict(
            "This Redis already holds holdouts, and restoring over them would refund their "
            "budgets. Restore into an empty Redis, or a new --state-dir."
        )
    own: list[archive.Item] = []
    ledgers: dict[str, None] = {}

    def holdout_items() -> Iterator[archive.Item]:
        for item in archive.read(path):
            if item.ledger == SERVICE:
                own.append(item)
                continue
            if item.ledger not in ledgers:
                ledgers[item.ledger] = None
                if Ledgers(backend).snapshot(item.ledger):  # what an interrupted restore left
                    copying.erase(backend, item.ledger)
            yield item

    copying.load(backend, holdout_items())
    for ledger in ledgers:
        migration.count_old_restores(service, ledger)
        service.ledgers.count_restore(ledger, taken, nothing_since=nothing_since)
    copying.erase(backend, SERVICE)
    copying.load(backend, sorted(own, key=lambda item: item.part == Part.ACCOUNT))
    service.ledgers.count_restore(SERVICE, taken, nothing_since=nothing_since)


def losses_to_report(service: Service) -> list[str]:
    """Holdouts whose loss still blocks them, and those that are gone altogether."""
    ledgers, blocked, lost = service.ledgers, [], []
    for ledger, name in sorted(service.registry.holdouts().items(), key=lambda pair: pair[1]):
        snapshot = ledgers.snapshot(ledger)
        if snapshot and any(vanished.CAUSE in each for each in snapshot.account.notices):
            lost.append(name)
        if not snapshot or snapshot.account.retired or not snapshot.account.losses:
            continue
        loss, account = LostSpending(ledgers, ledger, snapshot).latest, snapshot.account
        if loss and not loss.recounted_by and account.spent >= account.total:
            least, unit = to_bits(loss.proven_spent), ledgers.record(ledger).unit
            counted = f"{to_bits(account.spent):g} {unit} count as spent"
            blocked.append(f"  {name}: {counted}, and at least {least:g} really were")
    return ([_REMEDY, *blocked] if blocked else []) + [
        f"The store lost {name} altogether, so it is retired with its budget spent."
        for name in lost
    ]
