"""One authenticated request on one ledger, and what it has read of that ledger."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from xxhash import xxh3_128_hexdigest

from holdoutguard_core.description import Description, Unit
from holdoutguard_core.errors import BudgetExhausted, Conflict, HoldoutRetired, NotFound
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_service.store.ledger.records import Account, Snapshot
from holdoutguard_service.store.redis.keys import SERVICE
from holdoutguard_service.usecases import authentication
from holdoutguard_service.usecases.service import Service

Reply = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Call:
    """What a request addresses. With no `holdout`, that is the ledger of its own token.

    `holdout` is a name or an id, and may state an edition, as in "churn@3".
    """

    token: str
    holdout: str | None = None
    document: str = ""
    idempotency_key: str = ""


class Session:
    """Opening a session authenticates the caller. `home` is the ledger that keeps its token."""

    def __init__(self, service: Service, call: Call, roles: Collection[str]) -> None:
        self.service, self.call = service, call
        self.home, self._token_id = authentication.locate(call.token)
        key = call.idempotency_key and f"{self._token_id} {call.idempotency_key}"
        self.idempotency = key and xxh3_128_hexdigest(key.encode())
        self.request_digest = ""
        self.has_answer = False
        """Whether it has replayed a reply, or committed a change that is not urgent."""
        self.ledger = self.home
        self._authenticate()
        service.rate_limiter.admit(self.grant.id)
        authentication.require_role(self.grant, roles)
        name, _, self.stated_edition = (call.holdout or "").partition("@")
        self.edition_read: str | None = None
        """The id of the edition whose rows it has begun to work on."""
        if call.holdout is not None:
            self._enter(name)
            if call.document:
                self.require_edition()

    @property
    def record(self) -> Description:
        return self.service.ledgers.record(self.ledger, self.account)

    @property
    def account(self) -> Account:
        return self.snapshot.account

    def require_service_wide(self) -> None:
        if self.home != SERVICE:
            raise authentication.out_of_scope(self.record.name)

    def require_active(self) -> None:
        if self.account.retired:
            self.service.cache.forget(self.ledger)
            state = "closed" if self.account.closed else "retired"
            raise HoldoutRetired(
                f"{self.record.name!r} is {state}: its labels are erased, and only its log is "
                "left. Ask its custodian to seal unseen data."
            )

    def require_edition(self) -> None:
        """Call it before reading any rows. The request then sees one edition, or is refused."""
        edition = self.record.edition
        if self.edition_read is None and self.stated_edition in ("", str(edition)):
            self.edition_read = self.account.edition_id
        if self.edition_read != self.account.edition_id:
            name = self.record.name
            raise Conflict(
                f"{name!r} is now in edition {edition}, and this request is for another. Nothing "
                f"was charged. Send predictions of its current rows to client.holdout({name!r}), "
                f"or over HTTP to {name}@{edition}.",
                edition=edition,
            )

    def spending_limit(
        self, *, may_use_reserve: bool = False, run_left: int | None = None
    ) -> "SpendingLimit":
        """What this caller may spend now."""
        account, grant = self.account, self.grant
        reserve = 0 if may_use_reserve else account.reserve
        left = {"holdout": account.total - account.spent - reserve}
        reserve = 0 if grant.is_searcher else reserve
        if grant.allowance is not None:
            left["token"] = grant.allowance - self.snapshot.token_spent - reserve
        if run_left is not None:
            left["run"] = run_left
        scope = min(left, key=left.__getitem__)
        return SpendingLimit(max(left[scope], 0), scope, reserve, self.record.budget_unit)

    def open_document(self, name: str) -> None:
        """Make `name` the stored document, such as a run, that `snapshot` holds."""
        self.call = replace(self.call, document=name)
        self.refresh()

    def refresh(self) -> None:
        """Read the ledger again. Raises Unauthorized if the token was revoked meanwhile."""
        self._authenticate()
        if self.ledger != self.home:
            self._read_holdout(self.ledger)

    def _authenticate(self) -> None:
        snapshot = self._read(self.home, token_id=self._token_id)
        self.grant = authentication.authenticate(self.call.token, snapshot)
        assert snapshot is not None
        self.snapshot = snapshot

    def _enter(self, name: str) -> None:
        if self.home == SERVICE:
            self._read_holdout(self.service.registry.find(name))
        elif name not in (self.record.name, self.ledger):
            raise authentication.out_of_scope(self.record.name)

    def _read_holdout(self, ledger: str | None) -> None:
        snapshot = ledger and self._read(ledger, spender=self.grant.spender)
        if not (ledger and snapshot):
            raise NotFound(
                f"There is no holdout or table {self.call.holdout!r:.80}. `holdoutguard audit` "
                "lists them, as do client.holdouts(), client.tables() and GET /v1/holdouts."
            )
        self.ledger, self.snapshot = ledger, snapshot

    def _read(self, ledger: str, **who: str) -> Snapshot | None:
        return self.service.ledgers.snapshot(
            ledger, document=self.call.document, idempotency=self.idempotency, **who
        )


_REMEDIES = {
    "holdout": "ask its custodian to raise the budget or to seal unseen data",
    "token": "ask a custodian for a token with a larger allowance",
    "run": "start a run with a larger allowance",
}


@dataclass(frozen=True)
class SpendingLimit:
    """`scope` names the tightest limit, and `reserve` is what it holds back for a certificate."""

    available: int
    scope: str
    reserve: int
    unit: Unit

    def require(self, needed: int) -> None:
        if needed > self.available:
            raise self.exhausted(needed)

    def exhausted(self, needed: int) -> BudgetExhausted:
        remedy = _REMEDIES[self.scope]
        owner = self.unit.owner if self.scope == "holdout" else self.scope
        if self.reserve and self.scope != "run":
            remedy += ". Enough is kept back to certify the best model so far"
        return BudgetExhausted(
            f"This may cost {to_bits(needed):.4g} {self.unit.name}, but the {owner} has "
            f"{to_bits(self.available):.4g} left to spend on it. To go on, {remedy}.",
            scope=self.scope,
            needed=to_bits(needed),
            remaining=to_bits(self.available),
        )
