"""Finds what vaults have answered: certificates, gates, promotions, reports and closings."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from holdoutguard_core.log.references import ANSWER_KINDS, kind_of
from holdoutguard_service.store.ledger.log import LogFilter
from holdoutguard_service.store.ledger.records import Entry
from holdoutguard_service.store.redis.keys import SERVICE
from holdoutguard_service.usecases.session import Session
from holdoutguard_service.usecases.standing.past import every_entry
from holdoutguard_service.usecases.upgrade.old_entries import complete_answer


class Found(NamedTuple):
    ledger: str
    entry: Entry


def tags_for(
    reference: str | None = None, model: str | None = None, kind: str | None = None
) -> list[str]:
    """The index tags of the answers with this id or digest, or else of this model, or this kind."""
    if reference is None:
        kinds = [kind] if kind in ANSWER_KINDS else ANSWER_KINDS
        return [f"model:{model}"] if model else [f"kind:{each}" for each in kinds]
    if kind := kind_of(reference):
        return [f"{kind}:{reference}"]
    return [
        f"digest:{reference}" if each == "certificate" else f"{each}-digest:{reference}"
        for each in ANSWER_KINDS
    ]


def find(
    session: Session, tags: list[str], limit: int, cursor: str | None = None
) -> tuple[list[Found], str | None]:
    """A page of those with any of the tags that the token may see, newest first, and its cursor."""
    service = session.service
    wanted = [LogFilter((tag,), cursor=cursor, newest_first=True, limit=limit + 1) for tag in tags]
    ledgers = service.registry.holdouts() if session.ledger == SERVICE else [session.ledger]
    found = [
        Found(ledger, entry)
        for ledger in ledgers
        for log_filter in wanted
        for entry in islice(every_entry(service.log, ledger, log_filter), limit + 1)
    ]
    found.sort(key=lambda each: tuple(map(int, each.entry.id.split("-"))), reverse=True)
    page = [_completed(session, *each) for each in found[:limit]]
    return page, page[-1].entry.id if found[limit:] else None


def _completed(session: Session, ledger: str, entry: Entry) -> Found:
    if entry.kind in ("certificate", "gate"):
        details = complete_answer(entry.details, session.service.ledgers.record(ledger), [])
        entry = replace(entry, details=details)
    return Found(ledger, entry)
