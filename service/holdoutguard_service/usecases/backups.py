"""Backs up every ledger, and restores them without handing back what was spent since."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from holdoutguard_core.errors import Conflict
from holdoutguard_core.log import entries
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store import archive
from holdoutguard_service.store.changes import Change
from holdoutguard_service.store.keys import SERVICE, Part
from holdoutguard_service.usecases.holdouts import timestamp
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.setup import commit_as_operator


def back_up(service: Service, file: IO[bytes]) -> int:
    """Returns how many holdouts and tables it holds. The service may be running."""
    ledgers: list[str] = []

    def items() -> Iterator[archive.Item]:
        yield from archive.dump(service.backend, [SERVICE])
        ledgers.extend(service.registry.holdouts())  # only now, to miss none that the copy lists
        yield from archive.dump(service.backend, ledgers)

    archive.write(file, timestamp(service.own_snapshot().now_ms), items())
    return len(ledgers)


def restore(service: Service, path: Path, *, freeze: bool) -> dict[str, float]:
    """Fill an empty store. Returns the budget that each frozen holdout had, by name.

    A backup knows nothing of later answers, so `freeze` cuts each budget to what was spent. The
    service's own ledger goes last: until then the store counts as empty, and this can run again.
    """
    backend, taken = service.backend, archive.check(path)
    if service.ledgers.snapshot(SERVICE) and service.registry.holdouts():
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
                archive.erase(backend, item.ledger)  # what an interrupted restore left
            yield item

    archive.load(backend, holdout_items())
    frozen = dict(filter(None, (_freeze(service, ledger, taken) for ledger in ledgers if freeze)))
    archive.erase(backend, SERVICE)
    archive.load(backend, sorted(own, key=lambda item: item.part == Part.ACCOUNT))
    commit_as_operator(
        service, SERVICE, Change(entries.admin.Restore, {"taken": taken, "frozen": freeze})
    )
    return frozen


def _freeze(service: Service, ledger: str, taken: str) -> tuple[str, float] | None:
    snapshot = service.ledgers.snapshot(ledger)
    if snapshot is None or snapshot.account.retired:
        return None
    before, after = to_bits(snapshot.account.total), to_bits(snapshot.account.spent)
    details = {"before": before, "after": after, "restored_from": taken}
    commit_as_operator(
        service, ledger, Change(entries.admin.Budget, details, total=snapshot.account.spent)
    )
    return service.ledgers.record(ledger).name, before
