"""Describes holdouts, sets their budgets and retires them."""

from datetime import UTC, datetime

from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.log import entries
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.records import OPERATOR, Grant
from holdoutguard_service.store.recovery import erasure
from holdoutguard_service.store.redis.keys import SERVICE
from holdoutguard_service.usecases.authentication import VAULT_READERS
from holdoutguard_service.usecases.sealing import inheritance
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.standing import verdict
from holdoutguard_service.usecases.standing.status import Standing
from holdoutguard_service.usecases.transaction import transact

_ERASURE_PATIENCE_SECONDS = 5
_IN_BUDGET = ("unit", "default_budget")


def timestamp(time_ms: int) -> str:
    moment = datetime.fromtimestamp(time_ms / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def list_holdouts(session: Session) -> list[Reply]:
    """Those that the token may see, by name."""
    if session.ledger != SERVICE:
        return [describe(session)]
    service = session.service
    described = [describe_ledger(service, ledger) for ledger in service.registry.holdouts()]
    return sorted(described, key=lambda holdout: (holdout["name"], holdout["created"]))


def describe(session: Session) -> Reply:
    return describe_ledger(session.service, session.ledger, session.grant)


def describe_ledger(service: Service, ledger: str, reader: Grant = OPERATOR) -> Reply:
    snapshot = service.ledgers.snapshot(ledger, spender=reader.spender)
    if snapshot is None:
        raise NotFound(f"The holdout {ledger} is listed but has no data. Restore Redis.")
    if inheritance.inherit(service, ledger, snapshot.account):
        snapshot = service.ledgers.snapshot(ledger, spender=reader.spender) or snapshot
    record, account = service.ledgers.record(ledger, snapshot.account), snapshot.account
    standing = Standing(service, record, snapshot, reader=reader)
    return {
        **{name: value for name, value in record.public.items() if name not in _IN_BUDGET},
        "search_rows": record.summary.rows,
        "notices": standing.past.notices,
        "created": timestamp(account.created_ms),
        "updated": timestamp(account.updated_ms),
        "entries": account.entries,
        "answers": account.answers,
        "certificates": account.certificates if reader.role in VAULT_READERS else None,
        "refusals": account.refusals,
        "budget": verdict.budget(standing),
    }


def set_budget(session: Session, total: float) -> None:
    amount = codes.to_amount(total)

    def decide() -> Change:
        session.require_active()
        account, unit = session.account, session.record.unit
        session.record.budget_unit.check_budget(total)
        effects = [changes.expect_account("total", account.total)]
        if amount < account.total:
            effects.append(changes.expect_account("spent", account.spent))
        if amount < account.spent:
            raise InvalidRequest(
                f"{to_bits(account.spent):g} {unit} are spent already. Choose at least that."
            )
        details = {"before": to_bits(account.total), "after": to_bits(amount)}
        return Change(entries.admin.Budget, details, effects, total=amount)

    transact(session, decide)


def retire(session: Session) -> Reply:
    transact(
        session,
        lambda: (
            {}
            if session.account.retired
            else Change(entries.admin.Retire, {}, changes.erase_secrets())
        ),
    )
    erase(session)
    return describe(session)


def erase(session: Session) -> None:
    """Once a holdout is retired or closed, clear its labels from the cache and Redis's files."""
    service = session.service
    service.cache.forget(session.ledger)
    service.registry.abandon_stalled(session.snapshot.now_ms)
    erasure.erase(service.ledgers, [session.ledger], _ERASURE_PATIENCE_SECONDS)
