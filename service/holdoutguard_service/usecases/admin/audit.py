"""The audit log and its totals. They hold only what was disclosed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal, NamedTuple

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.log.entries import KINDS
from holdoutguard_core.log.references import ANSWER_KINDS, digest_tag, kind_of
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store.ledger.log import Balance, LogFilter, Sum
from holdoutguard_service.store.ledger.records import Entry, Grant
from holdoutguard_service.store.redis.keys import SERVICE
from holdoutguard_service.usecases.admin.holdouts import timestamp
from holdoutguard_service.usecases.authentication import OVERSEERS, VAULT_READERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.upgrade.old_entries import as_shown, complete_answer

Grouping = Literal["token", "name", "run"]

_HISTORY_POINTS = 240
_EVERY_TOKEN = 2 * limits.TOKENS + 1  # a holdout's, the service's and the operator
_RUNS_COMPARED = 10_000


def read_log(session: Session, query: Mapping[str, Any]) -> Reply:
    """A page of the log. Analysts and searchers see only the entries of their own token."""
    page = session.service.log.page(session.ledger, _selection(session, query))
    return {"entries": list(_shown(session, page.entries)), "cursor": page.cursor}


def stream_log(session: Session, query: Mapping[str, Any]) -> Iterator[Reply]:
    """All that match, a page in memory at a time.

    It ends where the log did when the token was checked, however slowly it is read.
    """
    log_filter = replace(_selection(session, query), last_sequence=session.account.entries)
    return _shown(session, session.service.log.entries(session.ledger, log_filter))


def _selection(session: Session, query: Mapping[str, Any]) -> LogFilter:
    given = (field for field in ("token", "run", "kind", "model") if query.get(field, "").strip())
    tags = [f"{field}:{_as_logged(session, field, query[field])}" for field in given]
    if session.grant.role not in OVERSEERS:
        tags.append(f"token:{session.grant.name}")
    return LogFilter(
        tuple(tags),
        _milliseconds(query.get("since")) or 0,
        _milliseconds(query.get("until")),
        query.get("cursor"),
        query.get("order") == "newest",
        query.get("limit", limits.PAGE_ENTRIES),
    )


def _as_logged(session: Session, field: str, typed: str) -> str:
    """A filter's value, whatever its letter case and the spaces around it. An exact match wins."""
    service, folded = session.service, typed.strip().casefold()
    if field == "kind":
        if folded not in KINDS:
            raise InvalidRequest(
                f"No entry is of that kind. Choose from {', '.join(sorted(KINDS))}."
            )
        return folded
    if field == "model":
        return typed
    spellings = typed, typed.strip()
    counts = service.log.counts(session.ledger, *(f"{field}:{s}" for s in spellings))
    if any(counts):
        return spellings[0 if counts[0] else 1]
    if field == "run":
        names = {each.name for each in service.log.sums(session.ledger, "run", _RUNS_COMPARED)}
    else:
        names = {grant.name for grant in _grants(session)}
    alike = sorted(name for name in names if name.strip().casefold() == folded)
    # Only overseers may learn others' names.
    if len(alike) > 1 and session.grant.role in OVERSEERS:
        raise InvalidRequest(f"That {field} could be {' or '.join(map(repr, alike))}. Choose one.")
    return alike[0] if len(alike) == 1 else typed


def _shown(session: Session, entries: Iterable[Entry]) -> Iterator[Reply]:
    grant, unit = session.grant, session.record.unit
    visible = (entry for entry in entries if _may_see(grant, entry))
    return (describe_entry(as_shown(entry, grant), unit) for entry in visible)


def _may_see(grant: Grant, entry: Entry) -> bool:
    """The log's index selects by name, which tokens may share, so this checks the token's id."""
    if grant.role in OVERSEERS:
        return True
    # A searcher's request can log an inheritance, which shows what other vaults have answered.
    return entry.token_id == grant.id and (grant.role in VAULT_READERS or entry.kind != "inherit")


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


def totals(session: Session, by: Grouping, limit: int, offset: int = 0) -> list[Reply]:
    """Running sums, the largest spender first. By "name", tokens of one name are added up."""
    log, ledger = session.service.log, session.ledger
    if by == "run":
        return [_total(each.name, [each]) for each in log.sums(ledger, by, limit, offset)]
    revoked = {grant.spender for grant in _grants(session) if grant.revoked}
    if by == "token":
        groups = [[each] for each in log.sums(ledger, by, limit, offset)]
    else:
        named: dict[str, list[Sum]] = defaultdict(list)
        for each in log.sums(ledger, "token", _EVERY_TOKEN):
            named[each.name.partition(" ")[2]].append(each)
        groups = sorted(named.values(), key=lambda sums: -sum(each.spent for each in sums))
        groups = groups[offset : offset + limit]
    rows = []
    for sums in groups:
        token_id, _, name = sums[0].name.partition(" ")
        counts = {"tokens": len(sums), "revoked": sum(each.name in revoked for each in sums)}
        rows.append(_total(name, sums) | counts | {"id": token_id if by == "token" else None})
    return rows


def _total(name: str, sums: list[Sum]) -> Reply:
    spent, answers = sum(each.spent for each in sums), sum(each.answers for each in sums)
    nothing = {"id": None, "tokens": 0, "revoked": 0}
    return {"name": name, "spent": to_bits(spent), "answers": answers, **nothing}


def _grants(session: Session) -> list[Grant]:
    """Every token that can have reached this ledger."""
    grants = session.service.ledgers.grants
    return [grant for ledger in {session.ledger, SERVICE} for grant in grants(ledger)]


def history(session: Session) -> list[Balance]:
    """The balance from sealing to the last entry, sampled evenly in time."""
    log, account = session.service.log, session.account
    return log.history(session.ledger, account.created_ms, account.updated_ms, _HISTORY_POINTS)


def _milliseconds(moment: datetime | None) -> int | None:
    if moment is None:
        return None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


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
    return [digest_tag(each, reference) for each in ANSWER_KINDS]


def find(
    session: Session, tags: list[str], limit: int, cursor: str | None = None
) -> tuple[list[Found], str | None]:
    """A page of the entries with any of the tags, newest first, and the next page's cursor."""
    service = session.service
    wanted = [LogFilter((tag,), cursor=cursor, newest_first=True, limit=limit + 1) for tag in tags]
    ledgers = service.registry.holdouts() if session.ledger == SERVICE else [session.ledger]
    found = [
        Found(ledger, entry)
        for ledger in ledgers
        for log_filter in wanted
        for entry in islice(service.log.entries(ledger, log_filter), limit + 1)
    ]
    found.sort(key=lambda each: tuple(map(int, each.entry.id.split("-"))), reverse=True)
    page = [Found(ledger, _completed(session, ledger, entry)) for ledger, entry in found[:limit]]
    return page, page[-1].entry.id if found[limit:] else None


def _completed(session: Session, ledger: str, entry: Entry) -> Entry:
    if entry.kind not in ("certificate", "gate"):
        return entry
    record = session.service.ledgers.record(ledger)
    return replace(entry, details=complete_answer(entry.details, record, []))
