"""Counts against a holdout or a table all that its twins, which share its rows, have disclosed.

Each takes over what the others spent themselves, not what they inherited, so nothing counts twice.
"""

import orjson

from holdoutguard_core.description import Description
from holdoutguard_core.log.entries.sealing import Inheritance, Inherited
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Expect
from holdoutguard_service.store.ledger.registry import Overlap
from holdoutguard_service.store.redis.keys import Part
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Session

_FIELDS = ("inherited_spent", "inherited_vault", "inherited_certificates")


def notice(record: Description) -> str:
    owner = record.budget_unit.owner
    return f"It shares rows with another {owner}, and inherits what is spent there."


def catch_up(session: Session) -> None:
    """Call this before an answer whose guarantee rests on what was spent.

    What a twin discloses after that cannot have shaped the request, which has already arrived.
    """
    if inherit(session.service, session.ledger):
        session.refresh()


def inherit(service: Service, ledger: str) -> bool:
    """Log what the twins have spent since last time. Returns whether there are any."""
    twins = service.registry.twins(ledger)
    if twins:
        record = service.ledgers.record(ledger)
        owed = [_disclosed(service, record, twin, overlap) for twin, overlap in twins.items()]
        total = Inherited(*map(sum, zip(*owed, strict=True)))
        while change := _change(service, record, total, len(twins)):
            if service.ledgers.commit_as_operator(ledger, change):
                break
    return bool(twins)


def _disclosed(service: Service, heir: Description, twin: str, overlap: Overlap) -> Inherited:
    service.ledgers.snapshot(twin)  # counts any spending that the store has lost
    spent, vault_spent, certificates, *inherited = service.registry.amounts(
        twin, "spent", "vault_spent", "certificates", *_FIELDS
    )
    taken = Inherited(*inherited)
    own = spent - taken.spent
    if not heir.budget_unit.certifies:
        return Inherited(own, 0, 0)
    # What the twin told of its search rows, in its certificates' hints too, does no harm only if
    # none of those rows is in the heir's vault.
    apart = overlap.same_parts and 0 < heir.vault <= service.ledgers.record(twin).vault
    return Inherited(own, vault_spent - taken.against_vault if apart else own, certificates)


def _change(service: Service, record: Description, owed: Inherited, twins: int) -> Change | None:
    snapshot = service.ledgers.snapshot(record.id)
    if snapshot is None or snapshot.account.retired:
        return None
    account, before = snapshot.account, Inherited(*service.registry.amounts(record.id, *_FIELDS))
    # A budget cannot be overdrawn, so the rest waits until it is raised. The vault's part does not.
    affordable = before.spent + account.total - account.spent - account.reserve
    after = Inherited(*map(max, before, owed._replace(spent=min(owed.spent, affordable))))
    if after == before:
        return None
    cost = after.spent - before.spent
    effects = changes.charge_vault(after.against_vault - before.against_vault, cost)
    effects.append(Expect(Part.ACCOUNT, "state", "active"))
    for name, old, new in zip(_FIELDS, before, after, strict=True):
        effects.append(Expect(Part.ACCOUNT, name, str(old) if any(before) else ""))
        effects.append(changes.set_account(name, new))
    if notice(record) not in record.notices + account.notices:
        effects.append(changes.expect_account("entries", account.entries))
        notices = [*account.notices, notice(record)]
        effects.append(changes.set_account("notices", orjson.dumps(notices)))
    details = {"twins": twins, **after.details()}
    return Change(Inheritance, details, effects, cost=cost, needed=cost)
