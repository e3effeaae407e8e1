"""Counts the spending that a store has forgotten.

Nobody knows what the lost entries held, but they cannot have spent more than the budget. So all
of that counts: against the budget, against the vault, and as the most certificates it could buy.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import orjson

from holdoutguard_core.description import Description
from holdoutguard_core.log.entries import admin
from holdoutguard_core.log.entries.admin import Lost
from holdoutguard_core.pricing.codes import counted_against_vault, to_bits
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Effect
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.ledger.log import Balance, Log
from holdoutguard_service.store.ledger.records import Account, Position, Snapshot
from holdoutguard_service.store.redis.keys import Part


@dataclass(frozen=True)
class Loss:
    """A ledger's latest loss. `kept` is its balance at the last entry before the lost ones.

    `lost` is what is counted for those, and `proven_spent` the most that a mark or a receipt shows
    had been spent.
    """

    found_ms: int
    kept: Lost
    lost: Lost
    proven_spent: int
    cause: str
    recounted_by: str = ""

    @property
    def spent(self) -> int:
        """What is taken to have been spent when the entries were lost."""
        return self.kept.amount + self.lost.amount

    def notice(self, record: Description) -> str:
        day = f"{datetime.fromtimestamp(self.found_ms / 1000, UTC):%Y-%m-%d}"
        amount = f"{to_bits(self.lost.amount):,.6g} {record.unit}"
        if self.recounted_by:
            return f"On {day} {self.cause}. {self.recounted_by} recorded that {amount} were lost."
        return f"On {day} {self.cause}, so the most that could have been lost counts: {amount}."


class LostSpending:
    """Each method builds a change that commits only if the ledger is still as in `snapshot`."""

    def __init__(self, ledgers: Ledgers, ledger: str, snapshot: Snapshot) -> None:
        self._ledgers, self._ledger, self._log = ledgers, ledger, Log(ledgers.backend)
        self._record, self._account = ledgers.record(ledger), snapshot.account
        self._now_ms, self.latest = snapshot.now_ms, self._read_latest()

    def behind(self, proof: Position) -> Change | None:
        """The log lacks the entry at `proof`. None if an earlier count allowed for that."""
        latest, kept = self.latest, self._log.balance_at(self._ledger, proof.id_ms)
        is_counted = proof.losses < self._account.losses
        if latest and (is_counted or self._precedes_latest(proof.id_ms, kept)):
            enough = latest.spent >= (proof.spent if latest.recounted_by else proof.total)
            if enough and is_counted:
                return None
            if not enough:
                most = max(proof.total, latest.spent) - latest.kept.amount
                latest = replace(latest, lost=self.most(most), recounted_by="")
            loss = replace(latest, proven_spent=max(latest.proven_spent, proof.spent))
            return self.change(admin.Loss, loss, proof, amends=True)
        return self._new(kept, proof, "its store was found behind what it had answered")

    def possibly_behind(self, since_ms: int) -> Change | None:
        """Another ledger of the store has lost an entry of that time, so this one may have too."""
        kept = self._log.balance_at(self._ledger, since_ms)
        if self._account.created_ms > since_ms or self._precedes_latest(since_ms, kept):
            return None
        return self._new(kept, None, "the service's store was found behind what it had answered")

    def restored(self, taken: str, mark: Position | None) -> Change:
        change = self._new(self._account, mark, "it was restored from a backup")
        change.details["restored_from"] = taken
        return change

    def recounted(self, lost: Lost, custodian: str) -> Change:
        assert self.latest is not None
        loss = replace(self.latest, lost=lost, recounted_by=custodian)
        change = self.change(admin.Recount, loss, amends=True)
        change.details["by"] = custodian
        return change

    def revoke_again(self, change: Change, token_ids: Collection[str]) -> None:
        """Add to `change` the revocations that the store has forgotten."""
        grants = self._ledgers.grants(self._ledger) if token_ids else []
        if revived := [each for each in grants if each.id in token_ids and not each.revoked]:
            change.effects += [changes.put_grant(replace(each, revoked=True)) for each in revived]
            change.details["revoked"] = [each.name for each in revived]

    def _precedes_latest(self, time_ms: int, kept: Balance) -> bool:
        latest = self.latest
        return bool(latest and time_ms <= latest.found_ms and kept.spent <= latest.kept.amount)

    def _new(self, kept: Balance | Account, proof: Position | None, cause: str) -> Change:
        budget = max(self._account.total, proof.total if proof else 0)
        proven = max(kept.spent, proof.spent if proof else 0)
        most = self.most(budget - kept.spent)
        loss = Loss(self._now_ms, self._lost_from(kept), most, proven, cause)
        return self.change(admin.Loss, loss, proof)

    def most(self, amount: int) -> Lost:
        return Lost.most(amount, certifies=self._record.budget_unit.certifies)

    def _lost_from(self, kept: Balance | Account) -> Lost:
        has_vault = bool(self._record.vault_rows)
        vault = counted_against_vault(kept.spent, kept.vault_spent, kept.vault_paid, has_vault)
        return Lost(kept.spent, vault, kept.certificates)

    def change(
        self,
        kind: type[admin.Loss],
        loss: Loss,
        proof: Position | None = None,
        *,
        amends: bool = False,
    ) -> Change:
        account, earlier = self._account, self.latest if amends else None
        added = loss.lost.minus(earlier.lost) if earlier else loss.lost
        total = max(account.total, account.spent + added.amount)
        details: dict[str, Any] = {
            **loss.lost.as_details(),
            "unit": self._record.unit,
            "amends": amends,
            "before": to_bits(account.total),
            "after": to_bits(total),
        }
        notices = list(account.notices)
        if earlier and earlier.notice(self._record) in notices:
            notices.remove(earlier.notice(self._record))
        effects = [
            *changes.charge_vault(added.vault, added.amount),
            changes.set_account("certificates", account.certificates + added.certificates),
            changes.set_account("notices", orjson.dumps([*notices, loss.notice(self._record)])),
            changes.set_account("loss", orjson.dumps(loss, default=tuple)),
        ]
        effects += count_loss(account, proof) if kind is admin.Loss else [unchanged(account)]
        return Change(kind, details, effects, cost=added.amount, total=total)

    def _read_latest(self) -> Loss | None:
        stored = self._ledgers.backend.read(self._ledger, "HGET", Part.ACCOUNT, "loss")
        if stored is None:
            return None
        fields = orjson.loads(stored)
        return Loss(**fields | {name: Lost(*fields[name]) for name in ("kept", "lost")})


def count_loss(account: Account, proof: Position | None) -> list[Effect]:
    """Every position from now on then ranks above `proof`, however many entries were lost."""
    losses = max(account.losses, proof.losses if proof else 0) + 1
    return [unchanged(account), changes.set_account("losses", losses)]


def unchanged(account: Account) -> Effect:
    return changes.expect_account("entries", account.entries)
