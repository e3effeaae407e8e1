"""Reads a ledger's state, and commits changes to it."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import orjson

from holdoutguard_core import limits
from holdoutguard_core.description import Description
from holdoutguard_core.errors import ConfigurationError, LimitExceeded, NotFound
from holdoutguard_service.store.format import FORMAT
from holdoutguard_service.store.ledger import packing
from holdoutguard_service.store.ledger.changes import IDLE_MS, PIECE_BYTES, Argument, Change, Expect
from holdoutguard_service.store.ledger.records import (
    OPERATOR,
    Account,
    Document,
    EditionStart,
    Grant,
    Position,
    Snapshot,
    StoredReply,
)
from holdoutguard_service.store.redis import keys
from holdoutguard_service.store.redis.connection import Backend, Script
from holdoutguard_service.store.redis.keys import Part, key

_SNAPSHOT = Script.load(__package__, "snapshot.lua")
_COMMIT = Script.load(__package__, "commit.lua")
_ENTRY_BYTES = 150  # what an entry and its indexes take, besides its details
_REPLAY_MS = limits.REPLAY_HOURS * 3_600_000
_SUMS = (Part.SPENT_BY_TOKEN, Part.ANSWERS_BY_TOKEN, Part.SPENT_BY_RUN, Part.ANSWERS_BY_RUN)


@dataclass(repr=False)
class Author:
    """Who commits, and under which request. A `queued` author is served before newcomers."""

    grant: Grant
    idempotency: str = ""
    digest: str = ""
    queued: bool = False
    contender: str = field(default_factory=lambda: os.urandom(8).hex())


class Ledgers:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._record = lru_cache(maxsize=1024)(self._read_record)

    def snapshot(
        self,
        ledger: str,
        *,
        token_id: str = "",
        spender: str = "",
        document: str = "",
        idempotency: str = "",
        claims: Sequence[Position] = (),
    ) -> Snapshot | None:
        """None if there is no such ledger. `spender` is for a token that is kept elsewhere.

        `claims` are positions that the log should have reached.
        """
        parts = (
            Part.ACCOUNT,
            Part.TOKENS,
            Part.SPENT_BY_TOKEN,
            keys.document(document),
            keys.reply(idempotency),
            Part.LOG,
        )
        names, ids = [key(ledger, part) for part in parts], [each.entry_id for each in claims]
        clock, account, grant, spent, stored, reply, missing = self.backend.run(
            ledger, _SNAPSHOT, names, token_id, spender, *ids
        )
        id_ms, entries, version, state, wrapped_key, notices, edition, upcoming, *sums = account
        if version is None:
            return None
        _require_known_format(int(version))
        amounts = [int(each or 0) for each in (id_ms, entries, *sums)]
        editions = (edition or b"").decode(), (upcoming or b"").decode()
        return Snapshot(
            int(clock[0]) * 1000 + int(clock[1]) // 1000,
            Account._make(
                (
                    state == b"retired",
                    wrapped_key,
                    orjson.loads(notices or "[]"),
                    *editions,
                    *amounts,
                )
            ),
            grant and _parse_grant(grant),
            grant,
            int(float(spent or 0)),
            stored[0] and Document(stored[0], orjson.loads(stored[1]), stored[2], stored[3]),
            reply[0] and StoredReply(reply[0].decode(), reply[1].decode(), reply[2] or None),
            int(version),
            [claims[index] for index in missing],
        )

    def commit(
        self, ledger: str, change: Change, author: Author, private: bytes = b""
    ) -> Position | str:
        """The new position once it is durable, "stale" if a check failed, or "wait" for a turn."""
        grant, details = change.payer or author.grant, packing.pack(change.details)
        fixed = (Part.ACCOUNT, Part.LOG, keys.reply(author.idempotency), Part.TURNS, *_SUMS)
        positions = {part: position for position, part in enumerate(fixed, start=1)}

        def position(part: str) -> int:
            return positions.setdefault(part, len(positions) + 1)

        expect, writes = [], []
        arguments: list[Argument] = []
        for effect in change.effects:
            if isinstance(effect, Expect):
                expect.append((position(effect.part), effect.field, effect.value))
            else:
                writes.append((effect.command, position(effect.part), len(effect.arguments)))
                arguments += effect.arguments
        tags = [f"kind:{change.kind.name}", f"token:{grant.name}", *change.tags]
        if change.run:
            tags.append(f"run:{change.run}")
        # Some entries are free, so no allowance stops a searcher from filling the log.
        log_limit = limits.SEARCHER_LOG_BYTES if grant.is_searcher else limits.LOG_BYTES
        plan = {
            "kind": change.kind.name,
            "bytes": len(details) + _ENTRY_BYTES,
            "log_limit": None if change.may_overfill_log or grant is OPERATOR else log_limit,
            "urgent": change.is_urgent or None,
            "run": change.run,
            "cost": change.cost,
            "needed": change.needed,
            "may_use_reserve": change.may_use_reserve,
            "answers": change.answers,
            "total": change.total,
            "token": grant.name,
            "token_id": grant.id,
            "spender": grant.spender,
            "allowance": grant.allowance,
            "is_searcher": grant.is_searcher,
            "expires": grant.expires_ms,
            "digest": author.digest if author.idempotency else None,
            "replay_ms": _REPLAY_MS,
            "queue": author.queued,
            "contender": author.contender,
            "expect": expect,
            "writes": writes,
            "indexes": [position(keys.index(tag)) for tag in tags],
        }
        outcome: bytes | list[int] = self.backend.run(
            ledger,
            _COMMIT,
            [key(ledger, part) for part in positions],
            # Lua takes JSON's null for a value, so what is unset is left out.
            orjson.dumps({name: value for name, value in plan.items() if value is not None}),
            details,
            private,
            *arguments,
            durable=True,
        )
        if outcome == b"full":
            raise LimitExceeded(
                f"This log has reached its limit of {log_limit // limits.MIB} MiB for this token, "
                "and nothing was charged. Have the best model certified, and seal unseen data."
            )
        return outcome.decode() if isinstance(outcome, bytes) else Position._make(outcome)

    def commit_as_operator(self, ledger: str, change: Change) -> bool:
        """False if what `change` expects no longer holds."""
        author = Author(OPERATOR, queued=True)
        while (outcome := self.commit(ledger, change, author)) == "wait":
            time.sleep(0.002)  # a turn ahead of ours lasts a second at most
        return isinstance(outcome, Position)

    def record(self, ledger: str, account: Account | None = None) -> Description:
        """The description of the edition that `account` is in, or else of the current one."""
        if account:
            return self._record(ledger, account.edition_id)
        edition_id = self.backend.read(ledger, "HGET", Part.ACCOUNT, "edition_id")
        return self._record(ledger, (edition_id or b"").decode())

    def edition_start(self, ledger: str, edition: int) -> EditionStart | None:
        """None if there is no such edition yet."""
        if edition == 1:
            return EditionStart()
        stored = self.backend.read(ledger, "HGET", Part.ACCOUNT, f"start {edition}")
        return EditionStart(*orjson.loads(stored)) if stored else None

    def sealed(self, ledger: str, name: str) -> bytes | None:
        pieces: list[bytes] = []
        while not pieces or len(pieces[-1]) == PIECE_BYTES:
            piece = self.backend.read(ledger, "HGET", Part.SEALED, keys.piece(name, len(pieces)))
            if piece is None:
                if pieces and self.backend.read(ledger, "HEXISTS", Part.SEALED, name):
                    break
                return None  # it has no such part, or was erased just now
            pieces.append(piece)
        return b"".join(pieces)

    def grants(self, ledger: str) -> list[Grant]:
        grants = map(_parse_grant, self.backend.read(ledger, "HVALS", Part.TOKENS))
        return sorted(grants, key=lambda grant: grant.created_ms)

    def grant_count(self, ledger: str) -> int:
        return int(self.backend.read(ledger, "HLEN", Part.TOKENS))

    def documents(self, ledger: str, now_ms: int = 0) -> list[str]:
        """Their names. With `now_ms`, only those that have not expired by then."""
        names = self.backend.read(ledger, "ZRANGEBYSCORE", Part.DOCUMENTS, now_ms - IDLE_MS, "+inf")
        return [name.decode() for name in names]

    def document_count(self, ledger: str, now_ms: int) -> int:
        return int(self.backend.read(ledger, "ZCOUNT", Part.DOCUMENTS, now_ms - IDLE_MS, "+inf"))

    def count_refusal(self, ledger: str, token_id: str) -> str:
        """Count a refusal, and return the budget at which this token's last one was logged."""
        _, noted = self.backend.call(
            ledger,
            ("HINCRBY", key(ledger, Part.ACCOUNT), "refusals", 1),
            ("HGET", key(ledger, Part.REFUSALS), token_id),
        )
        return (noted or b"").decode()

    def _read_record(self, ledger: str, edition_id: str) -> Description:
        name = keys.in_edition("record", edition_id)
        record = self.backend.read(ledger, "HGET", Part.ACCOUNT, name)
        if record is None:
            raise NotFound("There is no such holdout. List them with GET /v1/holdouts.")
        return Description(**orjson.loads(record))


@lru_cache(maxsize=1024)
def _parse_grant(stored: bytes) -> Grant:
    return Grant(**orjson.loads(stored))


def _require_known_format(version: int) -> None:
    if version > FORMAT:
        raise ConfigurationError(
            f"This Redis holds data in format {version}, and this release reads up to {FORMAT}. "
            "Upgrade holdoutguard. Nothing was changed."
        )
