"""Ledgers that notice when Redis is behind what was answered, and count the loss before any read.

The evidence is this machine's marks, and the signed receipt that a request presents.
"""

import hmac
import logging
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from holdoutguard_core.errors import ConfigurationError
from holdoutguard_core.log.entries import admin
from holdoutguard_core.log.entries.sealing import Seal
from holdoutguard_service.store.format import FORMAT
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.keyring import Keyring
from holdoutguard_service.store.ledger.ledgers import Author, Ledgers
from holdoutguard_service.store.ledger.records import Position, Snapshot
from holdoutguard_service.store.ledger.registry import Registry
from holdoutguard_service.store.recovery import lost_spending, vanished
from holdoutguard_service.store.recovery.lost_spending import LostSpending
from holdoutguard_service.store.recovery.marks import Marks
from holdoutguard_service.store.redis.capacity import Disk
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE

_RECEIPT = re.compile(r"([a-z0-9-]{1,32})((?:\.[0-9]{1,18}){6})\.([0-9a-f]{32})")

_logger = logging.getLogger("holdoutguard")


class _Request(threading.local):
    """The receipt that it presented, and the position and wrapped key of each ledger it read."""

    def __init__(self) -> None:
        self.receipt: re.Match[str] | None = None
        self.positions: dict[str, Position] = {}
        self.keys: dict[str, bytes | None] = {}


class WatchedLedgers(Ledgers):
    """`disk` is the private Redis's. No other service uses that, so `marks` have seen it all."""

    def __init__(
        self, backend: Backend, keyring: Keyring, marks: Marks | None, disk: Disk | None
    ) -> None:
        super().__init__(backend)
        self._keyring, self.marks, self.disk = keyring, marks, disk
        self._request = _Request()
        self.is_serving = False
        """Whether it answers requests. Only operators' commands may read an older format."""

    def begin(self, receipt: str = "") -> None:
        """Start a request on this thread."""
        self._request.receipt = _RECEIPT.fullmatch(receipt)
        self._request.positions.clear()
        self._request.keys.clear()
        if self.disk:
            self.disk.is_full()  # which frees the spare file, if so

    @property
    def positions(self) -> Mapping[str, Position]:
        """Of each ledger that this request has read."""
        return self._request.positions

    def write_marks(self) -> None:
        """Call it once this request's reads are durable. Raises OSError if the disk is full."""
        if self.marks:
            for ledger, position in self._request.positions.items():
                self.marks.advance(ledger, position)

    def receipt(self, ledger: str) -> str:
        """For what this request saw of `ledger`, or "" if its key is erased or missing."""
        request = self._request
        if ledger not in request.positions:
            return ""
        text = ".".join([ledger, *map(str, request.positions[ledger])])
        signature = self._sign(ledger, request.keys.get(ledger), text)
        return signature and f"{text}.{signature}"

    def snapshot(self, ledger: str, **wanted: Any) -> Snapshot | None:
        # The mark is read first: one written later may be ahead of a sound snapshot.
        mark, presented = self.marks and self.marks.read(ledger), self._presented(ledger)
        claims = [each for each in {mark: None, presented: None} if each]
        while snapshot := super().snapshot(ledger, claims=claims, **wanted):
            if self.is_serving and snapshot.format < FORMAT:
                raise ConfigurationError(
                    "Redis holds data from an earlier release. Stop any instance of that release, "
                    "and restart this service, which upgrades the data."
                )
            if snapshot.missing:
                claim = snapshot.missing[0]
                if claim == mark or self._is_genuine(ledger, snapshot):
                    self._count(ledger, claim, marks_are_complete=bool(self.disk) and claim == mark)
                claims.remove(claim)
            else:
                self._request.positions[ledger] = snapshot.account.position
                self._request.keys[ledger] = snapshot.account.wrapped_key
                break
        if (
            snapshot is None
            and self.marks
            and mark
            and vanished.reopen(self, self.marks, ledger, mark)
        ):
            return self.snapshot(ledger, **wanted)
        return snapshot

    def commit(
        self, ledger: str, change: Change, author: Author, private: bytes = b""
    ) -> Position | str:
        if self.disk and not change.is_urgent:
            self.disk.require_space(change.bulk_bytes)
        outcome = super().commit(ledger, change, author, private)
        # A ledger that was only opened, and never read, may yet be abandoned.
        if isinstance(outcome, Position) and ledger in self._request.positions:
            self._request.positions[ledger] = outcome
        if isinstance(outcome, Position) and self.marks:
            if change.kind is admin.Revocation:
                for token in change.details["tokens"]:
                    self.marks.add_note(ledger, "revoked", token["id"])
            elif change.kind is Seal and ledger == SERVICE:
                vanished.note_sealing(self.marks, self.record(change.details["id"]), change)
        return outcome

    def count_refusal(self, ledger: str, token_id: str) -> str:
        if self.disk:
            self.disk.require_space()
        return super().count_refusal(ledger, token_id)

    def count_restore(self, ledger: str, taken: str, *, nothing_since: bool) -> None:
        """Log a restore, and count what may have been spent since. Marks outrank the claim."""
        mark = self.marks.read(ledger) if self.marks else None

        def decide(snapshot: Snapshot) -> Change:
            details = {"taken": taken, "frozen": not nothing_since}
            if ledger == SERVICE:
                return Change(
                    admin.Restore, details, lost_spending.count_loss(snapshot.account, mark)
                )
            if snapshot.account.retired or (nothing_since and not snapshot.missing):
                return Change(admin.Restore, details)
            return LostSpending(self, ledger, snapshot).restored(taken, mark)

        self._commit_loss(ledger, decide, mark)

    def _count(self, ledger: str, proof: Position, *, marks_are_complete: bool) -> None:
        def decide(snapshot: Snapshot) -> Change | None:
            if ledger != SERVICE and not snapshot.account.retired:
                return LostSpending(self, ledger, snapshot).behind(proof)
            if proof.losses < snapshot.account.losses:
                return None
            return Change(admin.Loss, {}, lost_spending.count_loss(snapshot.account, proof))

        def decide_for(other: str, snapshot: Snapshot) -> Change | None:
            if snapshot.account.retired:
                return None
            return LostSpending(self, other, snapshot).possibly_behind(proof.id_ms)

        found = super().snapshot(ledger)
        self.backend.confirm(ledger)  # a primary that was just replaced is behind too, harmlessly
        is_new = found and proof.losses >= found.account.losses
        is_own = found and proof.created_ms == found.account.created_ms
        # The others go first, so that a crash in between leaves the proof still standing.
        if is_new and is_own and not marks_are_complete:
            for other in Registry(self.backend).holdouts().keys() - {ledger}:
                self._commit_loss(other, partial(decide_for, other))
        self._commit_loss(ledger, decide, proof)

    def _commit_loss(
        self,
        ledger: str,
        decide: Callable[[Snapshot], Change | None],
        proof: Position | None = None,
    ) -> None:
        while snapshot := super().snapshot(ledger, claims=[proof] if proof else []):
            # Even if another replica counted the loss, this one's notes may have more to add.
            counted = decide(snapshot)
            change = counted or Change(admin.Loss, {}, [lost_spending.unchanged(snapshot.account)])
            self._redo_from_notes(ledger, change, snapshot, proof)
            if not (counted or change.details):
                return
            if self.commit_as_operator(ledger, change):
                if change.kind is admin.Loss and "restored_from" not in change.details:
                    _logger.error("%s: %s", ledger, change.kind(change.details).summary())
                return

    def _redo_from_notes(
        self, ledger: str, change: Change, snapshot: Snapshot, proof: Position | None
    ) -> None:
        """Add the forgotten revocations and sealings, unless the marks are another store's."""
        if self.marks:
            revoked = set(self.marks.notes(ledger, "revoked"))
            LostSpending(self, ledger, snapshot).revoke_again(change, revoked)
            if ledger == SERVICE and proof and proof.created_ms == snapshot.account.created_ms:
                vanished.bring_back(self, self.marks, change)

    def _presented(self, ledger: str) -> Position | None:
        receipt = self._request.receipt
        if receipt is None or receipt[1] != ledger:
            return None
        return Position._make(map(int, receipt[2][1:].split(".")))

    def _is_genuine(self, ledger: str, snapshot: Snapshot) -> bool:
        receipt = self._request.receipt
        assert receipt is not None
        signature = self._sign(ledger, snapshot.account.wrapped_key, receipt[1] + receipt[2])
        return hmac.compare_digest(signature, receipt[3])

    def _sign(self, ledger: str, wrapped_key: bytes | None, text: str) -> str:
        """With the ledger's data key, which an older copy of the store has too."""
        with suppress(ConfigurationError):
            return self._keyring.cipher(ledger, wrapped_key).sign(text) if wrapped_key else ""
        return ""
