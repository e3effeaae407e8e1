"""Lets a custodian replace the worst case that was counted for a loss with the true figure."""

from holdoutguard_core.errors import Conflict, InvalidRequest
from holdoutguard_core.log.entries.admin import Lost
from holdoutguard_core.pricing.codes import to_amount, to_bits
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.records import OPERATOR
from holdoutguard_service.store.recovery.lost_spending import LostSpending
from holdoutguard_service.usecases.session import Session
from holdoutguard_service.usecases.transaction import transact


def recount(
    session: Session, spent: float, vault_bits: float | None = None, certificates: int | None = None
) -> None:
    """The figures are the holdout's own at the moment of the loss, and not differences.

    A retired holdout may be recounted too, since others may inherit from it.
    """
    unit = session.record.budget_unit
    unit.check_budget(spent)
    if not unit.certifies and (vault_bits, certificates) != (None, None):
        raise InvalidRequest("A table has no vault and no certificates. Give only `spent`.")
    # Figures are printed rounded, so one that is this close to a possible value means that value.
    rounding = to_amount(0.5 if unit.certifies else 0.005)

    def decide() -> Change:
        losses = LostSpending(session.service.ledgers, session.ledger, session.snapshot)
        loss = losses.latest
        if loss is None:
            raise Conflict(f"{session.record.name!r} has lost nothing, so there is no recount.")
        start = session.service.ledgers.edition_start(session.ledger, session.record.edition)
        if start and start.losses == session.account.losses:
            raise Conflict(
                f"{session.record.name!r} was refreshed since that loss, which now counts only "
                "until its rows have left. Raise the budget if it is short."
            )
        if to_amount(spent) < loss.proven_spent - rounding:
            raise InvalidRequest(
                f"At least {to_bits(loss.proven_spent)} {unit.name} had been spent by then. Give "
                "all that was spent from sealing until the loss."
            )
        kept = loss.kept
        amount = max(to_amount(spent), loss.proven_spent) - kept.amount
        most = Lost.most(amount, certifies=unit.certifies)
        vault = most.vault if vault_bits is None else to_amount(vault_bits) - kept.vault
        issued = most.certificates if certificates is None else certificates - kept.certificates
        if not -rounding <= vault <= most.vault + rounding:
            raise _mismatch("vault_bits", to_bits(kept.vault), to_bits(kept.vault + most.vault))
        if not 0 <= issued <= most.certificates:
            raise _mismatch(
                "certificates", kept.certificates, kept.certificates + most.certificates
            )
        lost = Lost(most.amount, min(max(vault, 0), most.vault), issued)
        change = losses.recounted(lost, session.grant.name)
        change.payer = OPERATOR  # who was charged for the loss
        return change

    transact(session, decide)


def _mismatch(name: str, low: float, high: float) -> InvalidRequest:
    return InvalidRequest(
        f"With that much spent, `{name}` must have been from {low:g} to {high:g}. Check both "
        f"figures, or leave `{name}` out to count the highest."
    )
