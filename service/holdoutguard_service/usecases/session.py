"""One authenticated request on one ledger: what it has read, and how it commits."""

import random
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from xxhash import xxh3_128_hexdigest

from holdoutguard.errors import (
    BudgetExhausted,
    HoldoutGuardError,
    HoldoutRetired,
    IdempotencyKeyReused,
    NotFound,
    Unavailable,
)
from holdoutguard.protocol import limits, wire
from holdoutguard_service.store import changes
from holdoutguard_service.store.changes import Change, Effect, Expect
from holdoutguard_service.store.keyring import Cipher
from holdoutguard_service.store.keys import SERVICE, Part
from holdoutguard_service.store.ledgers import Author
from holdoutguard_service.store.records import Account, Document, Record, Snapshot, StoredReply
from holdoutguard_service.usecases import access
from holdoutguard_service.usecases.caches import Recalled
from holdoutguard_service.usecases.room import Room, room_for
from holdoutguard_service.usecases.service import Service

T = TypeVar("T")
Reply = dict[str, Any]

_RACES_BEFORE_QUEUEING = 3
_PATIENCE_SECONDS = 10


@dataclass(frozen=True, repr=False)
class Call:
    """What a request addresses. With no `holdout`, that is the ledger of its own token.

    An `optimistic` call may start from what this worker last committed to its document, and save
    a read. It must end in a commit, which checks all of that again, or else in `verify`.
    """

    token: str
    holdout: str | None = None
    document: str = ""
    idempotency_key: str = ""
    optimistic: bool = False


class Session:
    """Opening a session authenticates the caller."""

    def __init__(self, service: Service, call: Call, roles: Collection[str]) -> None:
        self.service, self._call = service, call
        self._home, self._token_id = access.locate(call.token)
        key = call.idempotency_key and f"{self._token_id} {call.idempotency_key}"
        self._idempotency = key and xxh3_128_hexdigest(key.encode())
        self.request_digest = ""
        self.ledger = self._home
        self._saved: Document | None = None
        self._memory_key = (self._home, self._token_id, call.holdout, call.document)
        recalled = self._recall()
        # A service-wide token lies in another ledger, where no commit of this one can check it.
        if recalled and self._home != SERVICE:
            self.grant = access.authenticate(call.token, self.snapshot)
        else:
            self.grant = access.authenticate(call.token, self._read_own_ledger(keep=not recalled))
        service.rate_limiter.admit(self.grant.id)
        access.require_role(self.grant, roles)
        if call.holdout is not None and not recalled:
            self._enter(call.holdout)

    @property
    def record(self) -> Record:
        return self.service.ledgers.record(self.ledger)

    @property
    def account(self) -> Account:
        return self.snapshot.account

    def verify(self) -> None:
        """Before a refusal: raise instead if the token was revoked or the holdout retired."""
        if self._recalled:
            self._refresh()
            self.require_active()

    def require_service_wide(self) -> None:
        if self._home != SERVICE:
            raise access.out_of_scope(self.record.name)

    def room(self, *, may_use_reserve: bool = False, run_left: int | None = None) -> Room:
        """What this caller may spend now."""
        return room_for(self.snapshot, self.grant, self.record, may_use_reserve, run_left)

    def require_active(self) -> None:
        if self.account.retired:
            self.service.cache.forget(self.ledger)
            raise HoldoutRetired(
                f"{self.record.name!r} is retired: its labels are erased, and only its log is "
                "left. Ask its custodian to seal unseen data."
            )

    @property
    def cipher(self) -> Cipher:
        self.require_active()
        return self.service.keyring.cipher(self.ledger, self.account.wrapped_key or b"")

    def sealed(self, name: str, build: Callable[[dict[str, Any]], T]) -> T:
        """A sealed part, as `build` makes it from the stored arrays. The worker caches it."""
        cipher = self.cipher

        def load() -> tuple[T, int]:
            ciphertext = self.service.ledgers.sealed(self.ledger, name)
            if ciphertext is None:
                self._refresh()
                self.require_active()
                raise NotFound(f"No {name} were sealed with {self.record.name!r}.")
            frame = cipher.decrypt(name, ciphertext)
            del ciphertext
            return build(wire.decode(frame)), len(frame) + self.record.rows

        return self.service.cache.get(self.ledger, name, load)

    def open_document(self, name: str) -> None:
        """Make `name` the document that `snapshot` holds and `save_document` writes."""
        self._call = Call(self._call.token, self._call.holdout, name)
        self._refresh()

    def decrypt_document(self, field: str, ciphertext: bytes) -> bytes:
        return self.cipher.decrypt(f"{self._call.document} {field}", ciphertext)

    def save_document(self, public: dict[str, Any], **secrets: bytes) -> list[Effect]:
        """Effects that write the open document, with its `secret` and `bulk` if they are given."""
        name, before, now_ms = self._call.document, self.snapshot.document, self.snapshot.now_ms
        if before is None:
            live = self.service.ledgers.live_documents(self.ledger, now_ms)
            remedy = f"Join an existing one; each expires after {limits.RUN_IDLE_DAYS} idle days."
            limits.check(live + 1, limits.RUNS, "runs", remedy)
        fields = {
            field: self.cipher.encrypt(f"{name} {field}", data) for field, data in secrets.items()
        }
        effects, self._saved = changes.put_document(
            name, before, public, fields, now_ms, renew=not self._recalled
        )
        return effects

    def transact(self, decide: Callable[[], Change | Reply]) -> Reply:
        """Commit what `decide` makes of the current snapshot, and return the reply.

        `decide` runs again whenever another commit got in first, and not at all for a replay. It
        returns a plain reply if there is nothing to change. Its BudgetExhausted is logged.
        """
        author = Author(self.grant, self._idempotency, self.request_digest)
        try:
            if not self._call.document:
                return self._commit(decide, author)
            lock = self.service.lock_for(self.ledger, self._call.document)
            contended = lock.locked()
            if not lock.acquire(timeout=_PATIENCE_SECONDS):
                raise _too_busy()
            try:
                if contended and not self._recall():
                    self._refresh()
                return self._commit(decide, author)
            finally:
                lock.release()
        except BudgetExhausted as refusal:
            self._log_refusal(refusal)
            raise

    def _commit(self, decide: Callable[[], Change | Reply], author: Author) -> Reply:
        deadline, races = time.monotonic() + _PATIENCE_SECONDS, 0
        while True:
            if self.snapshot.reply and author.idempotency:
                return self._replay(self.snapshot.reply)
            try:
                change = decide()
            except HoldoutGuardError:
                if not self._recalled:
                    raise
                self._refresh()
                continue
            if not isinstance(change, Change):
                self.service.backend.confirm(self.ledger)
                return change
            change.effects += self._preconditions()
            outcome = self.service.ledgers.commit(
                self.ledger, change, author, self._private(change)
            )
            if outcome == "committed":
                self._remember(change)
                return change.details if change.reply is None else change.reply
            races += 1
            if races > _RACES_BEFORE_QUEUEING and time.monotonic() > deadline:
                raise _too_busy()
            author.queued = races >= _RACES_BEFORE_QUEUEING
            if outcome == "wait":
                time.sleep(random.uniform(0, min(races, 20) / 1000))
            self._refresh()

    def _preconditions(self) -> list[Effect]:
        """A retirement or a revocation stops even the requests that are already under way."""
        state = "retired" if self.account.retired else "active"
        effects: list[Effect] = [Expect(Part.ACCOUNT, "state", state)]
        if self._home == self.ledger and self.snapshot.stored_grant:
            effects.append(Expect(Part.TOKENS, self.grant.id, self.snapshot.stored_grant.decode()))
        if self._recalled:
            effects.append(changes.expect_account("total", self.account.total))
        return effects

    def _recall(self) -> bool:
        recalled = self.service.recent.get(self._memory_key) if self._call.optimistic else None
        self._recalled = recalled is not None
        if recalled:
            self.ledger, self.snapshot, self._read_at = recalled
        return self._recalled

    def _remember(self, change: Change) -> None:
        if self._call.optimistic and self._saved:
            after = self.snapshot.after(change.cost, self._saved)
            self.service.recent.put(self._memory_key, Recalled(self.ledger, after, self._read_at))

    def _private(self, change: Change) -> bytes:
        if change.reply is None or not self._idempotency:
            return b""
        frame = b"".join(wire.encode(change.reply))
        return self.service.own_cipher().encrypt(self._idempotency, frame)

    def _replay(self, stored: StoredReply) -> Reply:
        if stored.digest != self.request_digest:
            raise IdempotencyKeyReused(
                "This Idempotency-Key was used with another request. Give each its own key."
            )
        self.service.backend.confirm(self.ledger)
        if stored.private is None:
            return self.service.log.entry(self.ledger, stored.entry_id).details
        return wire.decode(self.service.own_cipher().decrypt(self._idempotency, stored.private))

    def _log_refusal(self, refusal: BudgetExhausted) -> None:
        """Count every refusal, but log only a token's first under each budget."""
        self.service.backend.confirm(self.ledger)
        noted = self.service.ledgers.count_refusal(self.ledger, self.grant.id)
        if noted != str(self.account.total):
            effects = changes.note_refusal(self.grant.id, noted, self.account.total)
            change = Change("refusal", refusal.details, effects)
            self.service.ledgers.commit(self.ledger, change, Author(self.grant, queued=False))

    def _read_own_ledger(self, *, keep: bool) -> Snapshot | None:
        snapshot = self._read(self._home, token_id=self._token_id)
        if snapshot and keep:
            self.snapshot, self._read_at = snapshot, time.monotonic()
        return snapshot

    def _enter(self, name: str) -> None:
        if self._home != SERVICE:
            if name not in (self.record.name, self.ledger):
                raise access.out_of_scope(self.record.name)
            return
        self._read_holdout(self.service.registry.find(name))

    def _read_holdout(self, ledger: str | None) -> None:
        snapshot = ledger and self._read(ledger, spender=self.grant.spender)
        if not (ledger and snapshot):
            raise NotFound(
                f"There is no holdout {self._call.holdout!r:.80}. List them with GET /v1/holdouts."
            )
        self.ledger, self.snapshot = ledger, snapshot

    def _refresh(self) -> None:
        self._recalled = False
        self.grant = access.authenticate(self._call.token, self._read_own_ledger(keep=True))
        if self.ledger != self._home:
            self._read_holdout(self.ledger)

    def _read(self, ledger: str, **who: str) -> Snapshot | None:
        return self.service.ledgers.snapshot(
            ledger, document=self._call.document, idempotency=self._idempotency, **who
        )


def _too_busy() -> Unavailable:
    return Unavailable("Too many requests are competing for this holdout. Try again shortly.")
