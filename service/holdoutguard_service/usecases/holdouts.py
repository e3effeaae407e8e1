"""Describes holdouts, sets their budgets and retires them."""

from contextlib import suppress
from datetime import UTC, datetime

from holdoutguard_core.errors import ConfigurationError, InvalidRequest, NotFound, Unavailable
from holdoutguard_core.log import entries
from holdoutguard_core.metrics.names import choose_metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.pricing.run_code import worst_first_answer
from holdoutguard_core.pricing.vault_bits import counted_against_vault
from holdoutguard_core.vault import outlook
from holdoutguard_core.vault.terms import Terms
from holdoutguard_service.store import changes
from holdoutguard_service.store.changes import Change
from holdoutguard_service.store.holdout_record import Record
from holdoutguard_service.store.keys import SERVICE
from holdoutguard_service.store.records import Account
from holdoutguard_service.usecases import twins
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.transaction import transact

STATUSES = ("fresh", "worn", "exhausted", "retired")
_IN_BUDGET = ("unit", "default_budget")
_WORN_SHARE = 0.25


def timestamp(time_ms: int) -> str:
    moment = datetime.fromtimestamp(time_ms / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def list_holdouts(session: Session) -> list[Reply]:
    """Those that the token may see, by name."""
    service = session.service
    ledgers = list(service.registry.holdouts()) if session.ledger == SERVICE else [session.ledger]
    described = [describe_ledger(service, ledger) for ledger in ledgers]
    return sorted(described, key=lambda holdout: (holdout["name"], holdout["created"]))


def describe(session: Session) -> Reply:
    return describe_ledger(session.service, session.ledger)


def describe_ledger(service: Service, ledger: str) -> Reply:
    snapshot = service.ledgers.snapshot(ledger)
    if snapshot is None:
        raise NotFound(f"The holdout {ledger} is listed but has no data. Restore Redis.")
    record, account = service.ledgers.record(ledger), snapshot.account
    return {
        **{name: value for name, value in record.public.items() if name not in _IN_BUDGET},
        "search_rows": record.summary.rows,
        "notices": notices(record, account),
        "created": timestamp(account.created_ms),
        "updated": timestamp(account.updated_ms),
        "entries": account.entries,
        "answers": account.answers,
        "certificates": account.certificates,
        "refusals": account.refusals,
        "budget": budget_of(record, account),
    }


def notices(record: Record, account: Account) -> list[str]:
    """What a reader of its certificates should know: overrides, inherited spending, restores."""
    return record.notices + account.notices


def vault_amount(record: Record, account: Account) -> int:
    """What sets the next interval: `vault_bits`, as an amount."""
    has_vault = bool(record.vault_rows)
    return counted_against_vault(account.spent, account.vault_spent, account.vault_paid, has_vault)


def budget_of(record: Record, account: Account) -> Reply:
    in_bits, amount = record.budget_unit.certifies, vault_amount(record, account)
    margin = margin_of(record, amount, account.certificates) if in_bits else None
    return {
        "unit": record.unit,
        "total": to_bits(account.total),
        "spent": to_bits(account.spent),
        "remaining": to_bits(account.total - account.spent),
        "reserve": to_bits(account.reserve),
        "vault_bits": to_bits(amount) if in_bits else None,
        "status": _status(record, account),
        "margin": margin,
        "margin_metric": None if margin is None else choose_metric(None, record.public).name,
    }


def margin_of(record: Record, vault_amount: int, certificates_so_far: int) -> float | None:
    """None where it depends on the model, as a regression's does."""
    metric = choose_metric(None, record.public)
    if not metric.definition.counts_errors:
        return None
    terms = Terms(record.public, metric, number=certificates_so_far + 1, vault_amount=vault_amount)
    return outlook.next_error_margin(terms)


def _status(record: Record, account: Account) -> str:
    if account.retired:
        return "retired"
    first_answer = 1
    if record.budget_unit.certifies:
        grid = scale_for(choose_metric(None, record.public).loss, record.summary).grid
        first_answer = worst_first_answer(grid)
    if account.total - account.spent - account.reserve < first_answer:
        return "exhausted"
    # Raising a budget makes no holdout fresh again.
    yardstick = min(account.total, codes.to_amount(record.default_budget) or account.total)
    return "worn" if account.spent >= _WORN_SHARE * yardstick else "fresh"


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
    service = session.service
    # Retiring must work with the sealing key lost, and with Redis full.
    with suppress(ConfigurationError, Unavailable):
        twins.sketch_if_missing(service, session.ledger)
    transact(
        session,
        lambda: (
            {}
            if session.account.retired
            else Change(entries.admin.Retire, {}, changes.erase_secrets())
        ),
    )
    service.cache.forget(session.ledger)
    service.registry.abandon_stalled(session.snapshot.now_ms)
    service.backend.compact(session.ledger)
    return describe(session)
