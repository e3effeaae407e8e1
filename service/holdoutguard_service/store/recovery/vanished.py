"""Brings back, as retired, a holdout that was sealed after the copy to which the store went back.

Its labels and its log are gone. But its rows must still be recognised when they are sealed again,
and inherit the most that it could have spent. So each sealing leaves a note beside its mark.
"""

import base64
import time
from typing import Any

import orjson

from holdoutguard_core.description import Description
from holdoutguard_core.log.entries import admin
from holdoutguard_core.log.entries.admin import Lost
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Argument, Change, Effect, Write
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.ledger.records import Position
from holdoutguard_service.store.ledger.registry import Registry
from holdoutguard_service.store.recovery.lost_spending import Loss
from holdoutguard_service.store.recovery.marks import Marks
from holdoutguard_service.store.redis.keys import HOLDOUT_ID, Part

CAUSE = "the store was found to have lost its labels and its log"


def note_sealing(marks: Marks, record: Description, listing: Change) -> None:
    """Keep the public record, and the writes that listed it. Their secrets are encrypted."""
    writes = [
        (each.command, each.part, list(map(_as_json, each.arguments)))
        for each in listing.effects
        if isinstance(each, Write)
    ]
    note = {"record": record.public, "writes": writes}
    marks.add_note(record.id, "sealing", note)


def bring_back(ledgers: Ledgers, marks: Marks, change: Change) -> None:
    """Open a ledger for each holdout that is gone, and have the service's `change` list it."""
    listed = Registry(ledgers.backend).holdouts()
    missing = {ledger: mark for ledger, mark in marks.holdouts().items() if ledger not in listed}
    notes = {ledger: note for ledger in missing for note in marks.notes(ledger, "sealing")}
    for ledger, mark in missing.items():
        name = ledger
        if ledger in notes:
            record = Description(**notes[ledger]["record"])
            ledgers.commit_as_operator(ledger, _opening(record, mark))  # unless it survived
            change.effects += _listing(notes[ledger]["writes"], {*listed, *notes})
            name = record.name
            parts = " ".join(part for _, part, _ in notes[ledger]["writes"])
            for other in listed.keys() & HOLDOUT_ID.findall(parts):
                Registry(ledgers.backend).set_in_account(other, "linked", 1)
        known = {"id": ledger, "name": name, "spent": to_bits(mark.spent)}
        change.details.setdefault("gone", []).append(known)


def reopen(ledgers: Ledgers, marks: Marks, ledger: str, mark: Position) -> bool:
    """The same for one that is still listed, as when a Cluster loses a shard. True if it did."""
    notes = list(marks.notes(ledger, "sealing"))
    if not notes or Registry(ledgers.backend).find(ledger) != ledger:
        return False
    ledgers.commit_as_operator(ledger, _opening(Description(**notes[0]["record"]), mark))
    return True


def _as_json(argument: Argument) -> Any:
    return [base64.b64encode(argument).decode()] if isinstance(argument, bytes) else argument


def _opening(record: Description, mark: Position) -> Change:
    lost = Lost.most(mark.total, certifies=record.budget_unit.certifies)
    loss = Loss(int(time.time() * 1000), Lost(), lost, mark.spent, CAUSE)
    effects = [
        *changes.open_account(record, b""),
        *changes.erase_secrets(),
        *changes.charge_vault(lost.vault, lost.amount),
        changes.set_account("certificates", lost.certificates),
        changes.set_account("notices", orjson.dumps([loss.notice(record)])),
        changes.set_account("loss", orjson.dumps(loss, default=tuple)),
        changes.set_account("erased", 1),  # there is nothing on disk to erase
        changes.set_account("losses", mark.losses + 1),
    ]
    details = {**lost.as_details(), "unit": record.unit, "amends": False}
    return Change(admin.Loss, details, effects, cost=lost.amount, total=lost.amount)


def _listing(writes: list[Any], known: set[str]) -> list[Effect]:
    """The same writes, but none that takes a name from its holder or names an unknown holdout."""
    return [
        Write(
            "HSETNX" if part == Part.NAMES else command,
            part,
            tuple(base64.b64decode(each[0]) if type(each) is list else each for each in arguments),
        )
        for command, part, arguments in writes
        if known.issuperset(HOLDOUT_ID.findall(f"{part} {arguments[0]}"))
    ]
