"""Makes the next edition of a holdout from all its current labels.

First the service's ledger takes note of the new rows and their overlaps. One commit to the
holdout's own ledger then replaces the edition. If that fails, the old edition goes on whole.
"""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from holdoutguard_core import wire
from holdoutguard_core.errors import Conflict, InvalidRequest
from holdoutguard_core.log.entries.sealing import Refresh, Seal
from holdoutguard_core.pricing.codes import to_amount, to_bits
from holdoutguard_service.analyses.row_keys import CERTIFIED
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Effect
from holdoutguard_service.store.ledger.records import EditionStart
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.authentication import CUSTODIANS
from holdoutguard_service.usecases.sealing import holders, inheritance, sealing
from holdoutguard_service.usecases.sealing.sealing import Sealing
from holdoutguard_service.usecases.session import Call, Reply, Session
from holdoutguard_service.usecases.transaction import transact


def refresh(session: Session, request: Mapping[str, Any]) -> Reply:
    session.require_service_wide()
    edition_id = secrets.token_hex(8)
    listed = cache(lambda: _list_rows(session, _completed(session, request), edition_id))

    def decide() -> Change:
        session.require_active()
        new, writes = listed()
        _require_turn(session, edition_id)
        change = _change(session, new, edition_id, request.get("budget_bits"))
        change.effects += writes
        return change

    transact(session, decide)
    session.service.cache.forget(session.ledger)
    return holdouts.describe(session)


def _completed(session: Session, request: Mapping[str, Any]) -> dict[str, Any]:
    """The request, with all that carries on from the current edition unless it is given."""
    old = session.record
    if not old.budget_unit.certifies:
        raise InvalidRequest(f"{old.name!r} is a table, which has no editions. Seal a new one.")
    for name, had in {"ids": old.has_ids, "groups": old.groups, "weights": old.weighted}.items():
        if had and request.get(name) is None:
            raise InvalidRequest(
                f"{old.name!r} has {name}, so its next edition needs them too. Pass `{name}`."
            )
    if old.columns and request.get("attributes") is None:
        raise InvalidRequest(
            f"{old.name!r} has the sealed attributes {old.columns!r:.200}, which this would erase. "
            "Pass them as `attributes`, or with --attribute. To erase them, pass attributes={}."
        )
    kept = {name: old.public[name] for name in ("name", "task", "note", "features", "recipe")}
    kept["classes"] = old.classes if old.classes_declared else None
    kept["loss_cap"] = old.loss_cap if old.loss_cap_chosen else None
    return kept | dict(request)


def _list_rows(
    session: Session, request: Mapping[str, Any], edition_id: str
) -> tuple[Sealing, list[Effect]]:
    """The next edition, and the writes of its sealed parts."""
    session.stated_edition = ""  # it brings all its rows, so an old handle will do
    session.require_edition()
    service, old = session.service, session.record
    new = sealing.prepare(session, request, old)
    own, edition = new.finder.find().get(old.id), old.edition + 1
    keys = new.finder.identity.rows
    assert keys is not None
    new.parts["keys"] = {"hashes": holders.short_hashes(keys)}
    entering = new.dealt & CERTIFIED > 0
    if own:
        entering &= ~(own.parts[CERTIFIED:].any(0) & holders.held(service, old.id, own, keys))
    oldest = min(own.since, edition) if own else edition
    new.details |= {"oldest_edition": oldest, "new_vault_rows": bool(entering.any())}
    new.record = replace(
        new.record,
        edition=edition,
        vault_edition=edition if entering.any() or _is_edited(session, new) else old.vault_edition,
        first_edition=old.first_edition or Seal.facts(old),
    )
    writes = sealing.sealed_writes(new, sealed_data.cipher(session), edition_id)
    service.registry.set_in_account(old.id, "next_edition", edition_id)
    at_service = Session(service, Call(session.call.token), CUSTODIANS)

    def decide() -> Change:
        session.refresh()
        _require_turn(session, edition_id)
        details, effects = sealing.listing(at_service, new, oldest)
        if details["overlaps"]:
            service.registry.set_in_account(old.id, "linked", 1)
        return Change(Refresh, details | {"edition": edition}, effects)

    transact(at_service, decide)
    return new, writes


def _is_edited(session: Session, new: Sealing) -> bool:
    """Whether a vault that lost no rows has other labels or attributes now, or another order."""
    old, record = session.record, new.record
    if (record.vault_rows or record.rows) < (old.vault_rows or old.rows):
        return False
    for name in ("vault", "vault_columns") if record.vault_rows else ("labels", "columns"):
        frame = b"".join(wire.encode(new.parts[name])) if name in new.parts else None
        if frame != sealed_data.frame(session.service, old.id, session.account, name):
            return True
    return record.classes != old.classes


def _require_turn(session: Session, edition_id: str) -> None:
    account = session.account
    if (account.edition_id, account.next_edition) != (session.edition_read, edition_id):
        raise Conflict("Another refresh of this holdout got in first. Try again if yours is newer.")


def _change(session: Session, new: Sealing, edition_id: str, budget: float | None) -> Change:
    old, account, record = session.record, session.account, new.record
    oldest = new.details["oldest_edition"]

    def start_of(edition: int) -> EditionStart:
        return session.service.ledgers.edition_start(old.id, edition) or start

    start = now = inheritance.own_spending(old, account)
    current = start_of(old.edition)
    if current.losses != account.losses:  # the entries that were lost may have read these new rows
        start = current._replace(losses=account.losses)
    searches = now.vault - account.vault_full
    against_vault = account.vault_spent + searches
    if record.vault_edition == record.edition:
        against_vault = now.vault - start_of(oldest).vault + account.inherited_vault
    certificates = 0 if new.details["new_vault_rows"] else account.certificates
    # What was spent before the oldest row came no longer counts against the budget.
    size = account.total - start_of(current.oldest).spent
    if budget is not None or size == to_amount(old.default_budget):
        size = to_amount(record.default_budget if budget is None else budget)
    total = max(start_of(oldest).spent + size, account.spent + new.cost)
    effects = [
        changes.expect_account("entries", account.entries),
        changes.expect_account("next_edition", edition_id),
        *changes.open_edition(record, edition_id, start._replace(oldest=oldest)),
        *changes.drop_documents(session.service.ledgers.documents(old.id)),
        *changes.charge_vault(against_vault - account.vault_spent, searches, searches),
        *changes.charge_vault(new.vault_cost, new.vault_cost),
        changes.set_account("certificates", certificates),
        changes.set_account("reserve", new.reserve),
    ]
    details = {
        **{name: record.public[name] for name in ("name", "edition", "rows", "period")},
        **new.details,
        "overridden": new.overridden,
        "facts": Seal.facts(record),
        "vault_bits": to_bits(against_vault),
        "before": to_bits(account.total),
        "after": to_bits(total),
    }
    return Change(Refresh, details, effects, cost=new.cost, total=total)
