"""Tells an operator what was counted as lost, at a start or after a restore."""

from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store.recovery import vanished
from holdoutguard_service.store.recovery.lost_spending import LostSpending
from holdoutguard_service.usecases.service import Service

_REMEDY = (
    "Spending may have been lost, so the whole budget of each of these counts as spent. Record "
    "the true figure with `holdoutguard recount`, as you must if it is higher, or retire it:"
)


def lines(service: Service) -> list[str]:
    """Holdouts whose loss still blocks them, and those that are gone altogether."""
    ledgers, blocked, lost = service.ledgers, [], []
    for ledger, name in sorted(service.registry.holdouts().items(), key=lambda pair: pair[1]):
        snapshot = ledgers.snapshot(ledger)
        if snapshot and vanished.NOTICE in snapshot.account.notices:
            lost.append(name)
        if not snapshot or snapshot.account.retired or not snapshot.account.losses:
            continue
        loss, account = LostSpending(ledgers, ledger, snapshot).latest, snapshot.account
        if loss and not loss.recounted_by and account.spent >= account.total:
            least, unit = to_bits(loss.proven_spent), ledgers.record(ledger).unit
            blocked.append(f"  {name}: {to_bits(account.spent):g} {unit}; at least {least} is true")
    return ([_REMEDY, *blocked] if blocked else []) + [
        f"The store lost {name} altogether, so it is retired with its budget spent."
        for name in lost
    ]
