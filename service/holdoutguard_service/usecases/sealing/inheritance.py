"""Counts against a holdout or a table all that others have disclosed of its rows.

Each takes over what the others spent themselves, not what they inherited, so nothing counts twice.
"""

from collections.abc import Mapping

import orjson

from holdoutguard_core.description import Description
from holdoutguard_core.log.entries.sealing import Inheritance
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.analyses.row_keys import CERTIFIED, SEARCHED, Integers
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Effect
from holdoutguard_service.store.ledger.records import Account, EditionStart
from holdoutguard_service.store.ledger.registry import Link
from holdoutguard_service.usecases.sealing.overlap import Overlap
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Session

_BOTH = SEARCHED | CERTIFIED


def notice(record: Description) -> str:
    owner = record.budget_unit.owner
    return f"It shares rows with another {owner}, and inherits what is spent there."


def link(
    service: Service,
    record: Description,
    overlaps: Mapping[str, Overlap],
    parts: Integers,
    oldest: int = 1,
) -> list[Effect]:
    """Effects that link this edition both ways with `overlaps`, and end its other links.

    `parts` are its rows', and `oldest` is the edition in which the oldest of them came.
    """
    registry, ledger, last = service.registry, record.id, record.edition - 1
    earlier, effects = registry.links(ledger), []
    for other, overlap in overlaps.items():
        searched, certified = (
            overlap.parts[[part, _BOTH]].any(0) for part in (SEARCHED, CERTIFIED)
        )
        unknown = not overlap.is_matched
        taken = Link(unknown or bool((parts[searched] & CERTIFIED).any()), overlap.since)
        given = Link(unknown or bool((parts[certified] & SEARCHED).any()), oldest)
        if other in earlier:
            former = earlier[other].in_edition(last)
            taken = taken._replace(starts=record.edition, former=(former.searches, former.since))
            if before := registry.links(other).get(ledger):
                known = given, before, before.in_edition(service.ledgers.record(other).edition)
                searches = any(each.searches for each in known)
                given = Link(searches, min(each.since for each in known))
        effects += [
            registry.put_link(ledger, other, taken),
            registry.put_link(other, ledger, given),
        ]
        registry.set_in_account(other, "linked", 1)
    for other in (each for each in earlier.keys() - overlaps.keys() if not earlier[each].ends):
        effects.append(registry.put_link(ledger, other, earlier[other]._replace(ends=last)))
        if given_so_far := registry.links(other).get(ledger):
            effects.append(registry.put_link(other, ledger, given_so_far._replace(until=last)))
    return effects


def catch_up(session: Session) -> None:
    """Call it once the whole request has arrived, so that all which could have shaped it counts."""
    if inherit(session.service, session.ledger, session.account):
        session.refresh()


def inherit(service: Service, ledger: str, account: Account) -> bool:
    """Log what others have spent since last time. Returns whether `account` is now out of date."""
    # A store that lost entries may have lost the flag too.
    if account.retired or not (account.linked or account.losses):
        return False
    entries = account.entries
    while change := _change(service, ledger, account):
        if service.ledgers.commit_as_operator(ledger, change):
            return True
        snapshot = service.ledgers.snapshot(ledger)
        if snapshot is None or snapshot.account.retired:
            return True
        account = snapshot.account
    return account.entries != entries


def own_spending(record: Description, account: Account) -> EditionStart:
    """What it has disclosed itself so far. With no vault, its searches count as the vault's."""
    searches = 0 if record.vault_rows else account.spent - account.vault_paid
    own = account.spent - account.inherited_spent
    return EditionStart(own, account.vault_full + searches, account.losses)


def _disclosed(service: Service, source: str, link: Link) -> tuple[int, int]:
    """What the heir's budget owes for `source`, and what counts against its vault."""
    snapshot = service.ledgers.snapshot(source)  # reading it also counts any lost spending
    if snapshot is None:
        return 0, 0
    record = service.ledgers.record(source, snapshot.account)
    now = own_spending(record, snapshot.account)
    first = service.ledgers.edition_start(source, link.since) or now
    last = (link.until and _edition_end(service, source, link.until)) or now
    spent = max(0, last.spent - first.spent)
    return spent, spent if link.searches else max(0, last.vault - first.vault)


def _edition_end(service: Service, ledger: str, edition: int) -> EditionStart | None:
    """None until it has ended. One that lost entries ends with the next, which shares its start."""
    start, end = (service.ledgers.edition_start(ledger, each) for each in (edition, edition + 1))
    if start and end and start.losses != end.losses:
        return _edition_end(service, ledger, edition + 1)
    return end


def _change(service: Service, ledger: str, account: Account) -> Change | None:
    record = service.ledgers.record(ledger, account)
    owed = [
        _disclosed(service, source, link.in_edition(record.edition))
        for source, link in service.registry.links(ledger).items()
        if not 0 < link.ends < record.edition
    ]
    # A budget cannot be overdrawn, so the rest waits until it is raised. The vault's part does not.
    affordable = max(0, account.total - account.spent - account.reserve)
    cost = min(sum(spent for spent, _ in owed) - account.inherited_spent, affordable)
    vault = sum(vault for _, vault in owed) if record.budget_unit.certifies else 0
    if account.next_edition != account.edition_id:  # the links are for a refresh that may fail
        cost, vault = max(cost, 0), max(vault, account.inherited_vault)
    vault_cost = vault - account.inherited_vault
    if not (cost or vault_cost):
        return None
    effects = [
        changes.expect_account("entries", account.entries),
        changes.set_account("inherited_spent", account.inherited_spent + cost),
        changes.set_account("inherited_vault", vault),
        *changes.charge_vault(vault_cost, cost, full=0),
    ]
    if notice(record) not in record.notices + account.notices:
        effects.append(
            changes.set_account("notices", orjson.dumps([*account.notices, notice(record)]))
        )
    details = {
        "overlaps": len(owed),
        "spent": to_bits(account.inherited_spent + cost),
        "vault_bits": to_bits(vault),
    }
    return Change(Inheritance, details, effects, cost=cost, needed=max(cost, 0))
