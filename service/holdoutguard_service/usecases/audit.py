"""The audit log and its totals. They hold only what was disclosed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal

from holdoutguard_core import limits
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store.keys import SERVICE
from holdoutguard_service.store.log import LogFilter
from holdoutguard_service.store.records import Entry
from holdoutguard_service.usecases.holdouts import margin_of, timestamp
from holdoutguard_service.usecases.session import Reply, Session

_HISTORY_POINTS = 240
_MOST_MATCHES = 50


def read_log(session: Session, query: Mapping[str, Any]) -> Reply:
    """A page of the log. An analyst sees only the entries of its own token."""
    entries, cursor = _page(session, _selection(session, query))
    return {"entries": entries, "cursor": cursor}


def stream_log(session: Session, query: Mapping[str, Any]) -> Iterator[Reply]:
    """All that match, a page in memory at a time.

    It ends where the log did when the token was checked, however slowly it is read.
    """
    log_filter = replace(_selection(session, query), last_sequence=session.account.entries)
    while True:
        entries, cursor = _page(session, log_filter)
        yield from entries
        if cursor is None:
            return
        log_filter = replace(log_filter, cursor=cursor)


def _selection(session: Session, query: Mapping[str, Any]) -> LogFilter:
    tags = [f"{name}:{query[name]}" for name in ("token", "run", "kind") if query.get(name)]
    if session.grant.role == "analyst":
        tags.append(f"token:{session.grant.name}")
    return LogFilter(
        tuple(tags),
        _milliseconds(query.get("since")) or 0,
        _milliseconds(query.get("until")),
        query.get("cursor"),
        query.get("order") == "newest",
        query.get("limit", limits.PAGE_ENTRIES),
    )


def _page(session: Session, log_filter: LogFilter) -> tuple[list[Reply], str | None]:
    page = session.service.log.page(session.ledger, log_filter)
    grant, unit = session.grant, session.record.unit
    # Tokens may share a name, which is all that the index goes by.
    visible = (e for e in page.entries if grant.role != "analyst" or e.token_id == grant.id)
    # Older tokens could read the name already, and may hold checkpoints that hash it.
    if session.home != SERVICE and grant.format >= 2:
        visible = (_without_twins_name(entry) for entry in visible)
    return [describe_entry(entry, unit) for entry in visible], page.cursor


def _without_twins_name(entry: Entry) -> Entry:
    """Format 1 logged the name of a holdout that had the same labels."""
    is_named = isinstance(entry.details.get("twin"), str)
    return replace(entry, details={**entry.details, "twin": True}) if is_named else entry


def describe_entry(entry: Entry, unit: str) -> Reply:
    return {
        "sequence": entry.sequence,
        "time": timestamp(entry.time_ms),
        "kind": entry.kind,
        "token": entry.token,
        "token_id": entry.token_id,
        "run": entry.run or None,
        "answers": entry.answers,
        "unit": unit,
        "cost": to_bits(entry.cost),
        "spent": to_bits(entry.spent),
        "total": to_bits(entry.total),
        "details": entry.details,
    }


def totals(
    session: Session, by: Literal["token", "run"], limit: int, offset: int = 0
) -> list[Reply]:
    """Running sums, the largest spender first."""
    rows = []
    for each in session.service.log.sums(session.ledger, by, limit, offset):
        token_id, _, name = each.name.partition(" ") if by == "token" else (None, "", each.name)
        rows.append(
            {"name": name, "id": token_id, "spent": to_bits(each.spent), "answers": each.answers}
        )
    return rows


def history(session: Session) -> list[Reply]:
    """The balance and the margin from sealing to the last entry, sampled evenly in time."""
    record, account = session.record, session.account
    balances = session.service.log.history(
        session.ledger, account.created_ms, account.updated_ms, _HISTORY_POINTS
    )
    in_bits = record.budget_unit.certifies
    return [
        {
            "time_ms": each.time_ms,
            "spent": to_bits(each.spent),
            "total": to_bits(each.total),
            "margin": margin_of(record, each.spent, each.certificates) if in_bits else None,
        }
        for each in balances
    ]


def search_certificates(session: Session, id_or_digest: str) -> list[tuple[str, Reply]]:
    """The latest matches in each holdout that the token may see: its id, and the log entry."""
    service = session.service
    tag = "certificate" if id_or_digest.startswith("c-") else "digest"
    log_filter = LogFilter((f"{tag}:{id_or_digest}",), newest_first=True, limit=_MOST_MATCHES)
    ledgers = service.registry.holdouts() if session.ledger == SERVICE else [session.ledger]
    return [
        (ledger, describe_entry(entry, "bits"))
        for ledger in ledgers
        for entry in service.log.page(ledger, log_filter).entries
    ]


def _milliseconds(moment: datetime | None) -> int | None:
    if moment is None:
        return None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
