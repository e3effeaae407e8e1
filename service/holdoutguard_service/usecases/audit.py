"""The audit log and its totals. They hold only what was disclosed."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from holdoutguard_service.stats.codes import to_bits
from holdoutguard_service.store.log import Selection
from holdoutguard_service.store.records import Entry
from holdoutguard_service.usecases.holdouts import timestamp
from holdoutguard_service.usecases.session import Reply, Session


def read_log(session: Session, query: Mapping[str, Any]) -> Reply:
    """A page of the log. An analyst sees only the entries of its own token."""
    grant = session.grant
    tags = [f"{name}:{query[name]}" for name in ("token", "run", "kind") if query.get(name)]
    if grant.role == "analyst":
        tags.append(f"token:{grant.name}")
    selection = Selection(
        tuple(tags),
        _milliseconds(query.get("since")) or 0,
        _milliseconds(query.get("until")),
        query.get("cursor"),
        query.get("order") == "newest",
        query["limit"],
    )
    page, unit = session.service.log.page(session.ledger, selection), session.record.unit
    visible = [
        each for each in page.entries if grant.role != "analyst" or each.token_id == grant.id
    ]
    return {"entries": [describe_entry(entry, unit) for entry in visible], "cursor": page.cursor}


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


def _milliseconds(moment: datetime | None) -> int | None:
    if moment is None:
        return None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
