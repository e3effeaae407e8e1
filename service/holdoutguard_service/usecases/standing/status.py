"""A holdout's status, from the margin of its next certificate and what is left to spend."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

from holdoutguard_core import limits
from holdoutguard_core.description import Description
from holdoutguard_core.log.entries.vault import terms_of
from holdoutguard_core.log.references import ANSWER_KINDS
from holdoutguard_core.metrics.metric import METRICS, choose_metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing.codes import counted_against_vault, to_amount
from holdoutguard_core.pricing.run_code import worst_first_answer
from holdoutguard_core.vault import tuning
from holdoutguard_core.vault.outlines import Outline
from holdoutguard_core.vault.risk import Wear
from holdoutguard_core.vault.terms import Terms
from holdoutguard_core.vault.tuning import count_hint
from holdoutguard_service.store.ledger import vault_memory
from holdoutguard_service.store.ledger.log import LogFilter
from holdoutguard_service.store.ledger.records import Account, Grant, Snapshot
from holdoutguard_service.store.recovery.lost_spending import LostSpending
from holdoutguard_service.usecases.authentication import VAULT_READERS
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.standing.past import (
    REMEMBERED_HOLDOUTS,
    Past,
    past_of,
)

STATUSES = ("fresh", "worn", "exhausted", "retired")
_WORN_SHARE = 0.75
_LATEST_CERTIFICATES = LogFilter(("kind:certificate",), newest_first=True, limit=5)

# The margins from which a certificate is too wide to tell most models apart.
_WIDE_RATE, _WIDE_SHARE_OF_LOSS, _WIDE_AT_WORST = 0.05, 0.25, 0.1
# With normal errors, the margin of MAE as a share of MAE is this times that of a 50% error rate.
_NORMAL_ERRORS = 2.0


@dataclass(frozen=True)
class ExpectedMargin:
    """`margin` is for a model like the latest certified, or else `at_worst`, for any model.

    `coarseness` is the margin as a multiple of one that is too wide. A regression's worst case is
    far off, so it has a likelier `share_of_loss` too.
    """

    margin: float
    metric: str
    coarseness: float
    is_gain: bool = False
    at_worst: bool = False
    share_of_loss: float | None = None


@lru_cache(maxsize=REMEMBERED_HOLDOUTS)
def _precision(
    service: Service, ledger: str, edition: int, number: int, vault_amount: int, losses: int
) -> ExpectedMargin:
    """The margin of certificate `number`. `edition` and `losses` only key the cache."""
    description = service.ledgers.record(ledger)
    usual = Terms(description, METRICS["error"], wear=Wear(number - 1, vault_amount))
    for entry in service.log.page(ledger, _LATEST_CERTIFICATES).entries:
        # A damaged entry is for `verify` to name, and it needs the budget to do so.
        with suppress(LookupError, TypeError, ValueError):
            terms = replace(terms_of(description, entry.details), margin=None, wear=usual.wear)
            memory = vault_memory.read(service.backend, ledger, terms.series)
            if found := _like(usual, replace(terms, memory=memory), entry.details["value"]):
                return found
    return _before_any_certificate(usual)


def _like(usual: Terms, terms: Terms, value: float) -> ExpectedMargin | None:
    """For a model like the series' last, whose value was `value`. None if nothing bounds it."""
    loss = terms.to_loss(value)
    hints = Outline._make(terms.memory.outline) if terms.memory.outline else None
    if terms.counted_rows:
        hints = count_hint(terms, loss)
        terms = replace(terms, memory=replace(terms.memory, gap=0.0))
    margin = max(tuning.next_reaches(terms, hints)) if hints else math.inf
    if math.isinf(margin):
        return None
    # A margin is narrow enough if it is so on any scale that suits the metric.
    kind, scales = terms.metric.definition, []
    if not (kind.relative and kind.takes_cap):  # a rate, or R²
        scales.append(_WIDE_RATE)
    if terms.is_relative and loss:
        scales.append(_WIDE_SHARE_OF_LOSS * loss)
    coarseness = margin / max(scales) if scales else _before_any_certificate(usual).coarseness
    return ExpectedMargin(margin, terms.metric.name, coarseness, terms.paired)


def _before_any_certificate(terms: Terms) -> ExpectedMargin:
    """The worst case: as a share of its cap, no loss varies more than a 50% error rate does."""
    rows = math.ceil(terms.rows)
    as_plain = replace(terms.description, weighted=False, groups=0, vault_rows=0, rows=rows)
    plain = replace(terms, description=as_plain)
    reach = max(tuning.next_reaches(plain, count_hint(plain, 0.5)))
    found = ExpectedMargin(reach, terms.metric.name, reach / _WIDE_AT_WORST, at_worst=True)
    if terms.description.task != "regression":
        return found
    margin, share = reach * terms.description.loss_cap, reach * _NORMAL_ERRORS
    return replace(found, margin=margin, metric="mae", share_of_loss=share)


def vault_amount(record: Description, account: Account) -> int:
    """What sets the next interval: `vault_bits`, as an amount."""
    has_vault = bool(record.vault_rows)
    return counted_against_vault(account.spent, account.vault_spent, account.vault_paid, has_vault)


class _Tally:
    """The id of the last gate that was counted, and how many had passed by then."""

    latest: tuple[str | None, int] = None, 0


@lru_cache(maxsize=REMEMBERED_HOLDOUTS)
def _tally(service: Service, ledger: str, losses: int) -> _Tally:
    return _Tally()


@dataclass(frozen=True)
class Standing:
    """As of `snapshot`, and as far as `reader` may know it."""

    service: Service
    record: Description
    snapshot: Snapshot
    reader: Grant

    @property
    def account(self) -> Account:
        return self.snapshot.account

    @property
    def left(self) -> int:
        return self.account.total - self.account.spent

    @property
    def allowance_left(self) -> int | None:
        allowance = self.reader.allowance
        return None if allowance is None else max(allowance - self.snapshot.token_spent, 0)

    @cached_property
    def vault_allowance_left(self) -> int | None:
        if self.reader.vault_allowance is None:
            return None
        spent = vault_memory.spent_by(self.service.backend, self.record.id, self.reader.id)
        return max(self.reader.vault_allowance - spent, 0)

    @property
    def shows_vault(self) -> bool:
        """False for a table, which has none, and for a searcher."""
        return self.record.budget_unit.certifies and self.reader.role in VAULT_READERS

    @cached_property
    def past(self) -> Past:
        return past_of(self.service, self.record, self.account)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many answers of each kind the vault has given."""
        tags = (f"kind:{kind}" for kind in ANSWER_KINDS)
        counts = self.service.log.counts(self.record.id, *tags)
        return dict(zip(ANSWER_KINDS, counts, strict=True))

    @cached_property
    def gates_passed(self) -> int:
        """Each gate is read once: a tally goes on from the last that it saw."""
        if not self.counts["gate"]:
            return 0
        tally = _tally(self.service, self.record.id, self.account.losses)
        cursor, passed = tally.latest
        unseen = LogFilter(("kind:gate",), cursor=cursor, limit=limits.PAGE_ENTRIES)
        for gate in self.service.log.entries(self.record.id, unseen):
            cursor, passed = gate.id, passed + bool(gate.details.get("passed"))
        tally.latest = cursor, passed
        return passed

    @cached_property
    def precision(self) -> ExpectedMargin | None:
        """None once retired, and wherever the vault is not shown."""
        record, account = self.record, self.account
        if account.retired or not self.shows_vault:
            return None
        counts = account.certificates + 1, vault_amount(record, account), account.losses
        return _precision(self.service, record.id, record.edition, *counts)

    @property
    def is_coarse(self) -> bool:
        return self.precision is not None and self.precision.coarseness >= 1

    @property
    def wear(self) -> float:
        """From 1 on, the holdout is worn. Raising the budget does not lower this.

        Spending counts against the first budget, from when the oldest present row was sealed.
        """
        record, before = self.record, 0
        first = self.past.sealed_budget or to_amount(record.default_budget)
        start_of = partial(self.service.ledgers.edition_start, record.id)
        if record.edition > 1 and (latest := start_of(record.edition)):
            first = max(first, to_amount(record.default_budget))
            before = (start_of(latest.oldest) or latest).spent
        yardstick = min(self.account.total - before, first) or 1
        used = (self.account.spent - before) / yardstick / _WORN_SHARE
        return max(used, self.precision.coarseness if self.precision else 0.0)

    @cached_property
    def status(self) -> str:
        if self.account.retired:
            return "retired"
        if not self.covers_a_search(self.left):
            return "exhausted"
        return "worn" if self.wear >= 1 else "fresh"

    def covers_a_search(self, amount: int) -> bool:
        """Whether `amount` pays for a new run's first answer, or for any analysis of a table."""
        return amount - self.account.reserve >= self._first_answer

    def covers_a_certificate(self, amount: int) -> bool:
        return self.precision is not None and amount >= self.account.reserve

    @cached_property
    def _first_answer(self) -> int:
        record = self.record
        if not record.budget_unit.certifies:
            return 1
        return worst_first_answer(scale_for(choose_metric(None, record), record.summary).grid)

    @property
    def awaits_recount(self) -> bool:
        """Whether lost entries still count at their highest possible cost, until a recount."""
        if not self.account.losses:
            return False
        loss = LostSpending(self.service.ledgers, self.record.id, self.snapshot).latest
        return bool(loss and loss.lost.amount and not loss.recounted_by)
