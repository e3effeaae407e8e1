"""Commits a request's change exactly once, however often it loses a race or is retried."""

import random
import time
from collections.abc import Callable

from holdoutguard_core import wire
from holdoutguard_core.errors import BudgetExhausted, IdempotencyKeyReused, Unavailable
from holdoutguard_core.log import entries
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change, Effect, Expect
from holdoutguard_service.store.ledger.ledgers import Author
from holdoutguard_service.store.ledger.records import Position, StoredReply
from holdoutguard_service.store.redis.keys import Part
from holdoutguard_service.usecases.sealing import inheritance
from holdoutguard_service.usecases.service import holding
from holdoutguard_service.usecases.session import Reply, Session

Decide = Callable[[], Change | Reply]

_RACES_BEFORE_QUEUEING = 3
_PATIENCE_SECONDS = 10
_TOO_BUSY = "Too many requests are competing for this holdout."


def transact(session: Session, decide: Decide) -> Reply:
    """Commit what `decide` makes of the session's snapshot, and return the reply.

    `decide` runs again whenever another commit got in first, and not at all for a replay. It
    returns a plain reply if there is nothing to change. Its BudgetExhausted is logged.
    """
    try:
        if not session.call.document:
            return _commit(session, decide)
        lock = session.service.lock_for(session.ledger, session.call.document)
        with holding(lock, _PATIENCE_SECONDS, _TOO_BUSY) as has_waited:
            if has_waited:
                session.refresh()
            return _commit(session, decide)
    except BudgetExhausted as refusal:
        _log_refusal(session, refusal)
        raise


def _commit(session: Session, decide: Decide) -> Reply:
    author = Author(session.grant, session.idempotency, session.request_digest)
    deadline, races = time.monotonic() + _PATIENCE_SECONDS, 0
    if session.edition_read is not None:
        inheritance.catch_up(session)
    while True:
        if session.snapshot.reply and author.idempotency:
            session.has_answer = True
            return _replay(session, session.snapshot.reply)
        if session.edition_read is not None:
            session.require_edition()
        change = decide()
        if not isinstance(change, Change):
            return change
        change.effects += _preconditions(session)
        private = _encrypted_reply(session, change)
        outcome = session.service.ledgers.commit(session.ledger, change, author, private)
        if isinstance(outcome, Position):
            session.has_answer |= not change.is_urgent
            return change.details if change.reply is None else change.reply
        races += 1
        if races > _RACES_BEFORE_QUEUEING and time.monotonic() > deadline:
            raise Unavailable(f"{_TOO_BUSY} Try again shortly.")
        author.queued = races >= _RACES_BEFORE_QUEUEING
        if outcome == "wait":
            time.sleep(random.uniform(0, min(races, 20) / 1000))
        session.refresh()


def _preconditions(session: Session) -> list[Effect]:
    """A retirement, a refresh or a revocation stops even requests that are already under way."""
    state, grant = "retired" if session.account.retired else "active", session.snapshot.stored_grant
    effects: list[Effect] = [Expect(Part.ACCOUNT, "state", state)]
    if session.edition_read is not None:
        effects.append(changes.expect_account("edition_id", session.edition_read))
    if session.home == session.ledger and grant:
        effects.append(Expect(Part.TOKENS, session.grant.id, grant.decode()))
    return effects


def _encrypted_reply(session: Session, change: Change) -> bytes:
    if change.reply is None or not session.idempotency:
        return b""
    frame = b"".join(wire.encode(change.reply))
    return session.service.own_cipher().encrypt(session.idempotency, frame)


def _replay(session: Session, stored: StoredReply) -> Reply:
    if stored.digest != session.request_digest:
        raise IdempotencyKeyReused(
            "This Idempotency-Key was used with another request. Give each its own key."
        )
    if stored.private is None:
        return session.service.log.entry(session.ledger, stored.entry_id).details
    return wire.decode(session.service.own_cipher().decrypt(session.idempotency, stored.private))


def _log_refusal(session: Session, refusal: BudgetExhausted) -> None:
    """Count every refusal, but log only a token's first under each budget."""
    ledgers, grant, total = session.service.ledgers, session.grant, session.account.total
    noted = ledgers.count_refusal(session.ledger, grant.id)
    if noted != str(total):
        effects = changes.note_refusal(grant.id, noted, total)
        change = Change(entries.admin.Refusal, refusal.details, effects)
        ledgers.commit(session.ledger, change, Author(grant))
