"""A change to a ledger, as a use case describes it. The commit applies all of it or none."""

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from holdoutguard_core import limits
from holdoutguard_core.description import Description
from holdoutguard_core.log.entries.admin import Oversight
from holdoutguard_core.log.entries.base import LogEntry
from holdoutguard_service.store.format import FORMAT
from holdoutguard_service.store.ledger.records import Document, EditionStart, Grant
from holdoutguard_service.store.redis import keys
from holdoutguard_service.store.redis.keys import Part

IDLE_MS = limits.RUN_IDLE_DAYS * 86_400_000
PIECE_BYTES = 2 * limits.MIB - 1024  # Redis's allocator would round a full 2 MiB up to 2.5

Argument = str | bytes | int


class Expect(NamedTuple):
    """The commit goes ahead only if this field of a hash has this value; "" stands for none."""

    part: str
    field: str
    value: str


class Write(NamedTuple):
    command: str
    part: str
    arguments: tuple[Argument, ...] = ()


Effect = Expect | Write


@dataclass(repr=False)
class Change:
    """One log entry and all that goes with it.

    `details` is logged and is the reply. A `reply` that is too large or too secret for the log is
    kept encrypted instead, for replays only. The commit requires `needed` of the balance (the
    worst case, never below `cost`), beyond the reserve unless `may_use_reserve`. The log names
    `payer`, if there is one, in place of the caller.
    """

    kind: type[LogEntry]
    details: dict[str, Any]
    effects: list[Effect] = field(default_factory=list)
    cost: int = 0
    needed: int = 0
    may_use_reserve: bool = False
    answers: int = 0
    run: str = ""
    tags: tuple[str, ...] = ()
    reply: dict[str, Any] | None = None
    total: int | None = None
    payer: Grant | None = None

    @property
    def is_urgent(self) -> bool:
        """Whether it goes ahead when Redis's memory or disk is full."""
        return issubclass(self.kind, Oversight) and self.kind.urgent

    @property
    def may_overfill_log(self) -> bool:
        """Custodians' actions may, and certificates, since the budget limits their number."""
        return issubclass(self.kind, Oversight) or (self.may_use_reserve and self.cost > 0)

    @property
    def bulk_bytes(self) -> int:
        writes = (each for each in self.effects if isinstance(each, Write))
        return sum(len(word) for each in writes for word in each.arguments if type(word) is bytes)


def expect_account(name: str, value: int | str) -> Effect:
    return Expect(Part.ACCOUNT, name, str(value))


def set_account(name: str, value: Argument) -> Effect:
    return Write("HSET", Part.ACCOUNT, (name, value))


def charge_vault(vault_cost: int, cost: int, full: int | None = None) -> list[Effect]:
    """For an entry that costs the budget `cost`, and counts `vault_cost` against the vault.

    `full` is what it counts against later editions and other holdouts, if that is not the same.
    """
    return [
        Write("HINCRBY", Part.ACCOUNT, ("vault_spent", vault_cost)),
        Write("HINCRBY", Part.ACCOUNT, ("vault_paid", cost)),
        Write("HINCRBY", Part.ACCOUNT, ("vault_full", vault_cost if full is None else full)),
    ]


def open_account(record: Description, wrapped_key: bytes, reserve: int = 0) -> list[Effect]:
    values: dict[str, Argument] = {
        "format": FORMAT,
        "record": orjson.dumps(record.public),
        "key": wrapped_key,
        "state": "active",
        "reserve": reserve,
        "certificates": 0,
        "refusals": 0,
    }
    return [Expect(Part.ACCOUNT, "format", ""), *(set_account(*pair) for pair in values.items())]


def open_edition(record: Description, edition_id: str, start: EditionStart) -> list[Effect]:
    """The edition before loses its sealed parts, which must then leave Redis's files too."""
    return [
        set_account("edition_id", edition_id),
        set_account(keys.in_edition("record", edition_id), orjson.dumps(record.public)),
        set_account(f"start {record.edition}", orjson.dumps(tuple(start))),
        Write("HDEL", Part.ACCOUNT, ("erased",)),
        Write("UNLINK", Part.SEALED),
    ]


def put_sealed(name: str, ciphertext: bytes) -> Effect:
    """In pieces, since Redis serves nobody else while it copies out one value."""
    arguments: list[Argument] = []
    for number, start in enumerate(range(0, len(ciphertext), PIECE_BYTES)):
        arguments += keys.piece(name, number), ciphertext[start : start + PIECE_BYTES]
    return Write("HSET", Part.SEALED, tuple(arguments))


def erase_secrets() -> list[Effect]:
    """Without the data key, whatever else it encrypted is unreadable too."""
    return [
        set_account("state", "retired"),
        Write("HDEL", Part.ACCOUNT, ("key", "erased")),
        Write("UNLINK", Part.SEALED),
    ]


def close() -> list[Effect]:
    """Retires a holdout so that its rows can enter no later vault."""
    return [*erase_secrets(), set_account("closed", 1)]


def drop_documents(names: list[str]) -> list[Effect]:
    return [Write("UNLINK", part) for part in (Part.DOCUMENTS, *map(keys.document, names))]


def put_grant(grant: Grant) -> Effect:
    return Write("HSET", Part.TOKENS, (grant.id, orjson.dumps(grant)))


def put_document(
    name: str,
    before: Document | None,
    public: dict[str, Any],
    secrets: dict[str, bytes],
    now_ms: int,
) -> list[Effect]:
    """Effects that rewrite a document if it is still as it was read, and put off its expiry."""
    part = keys.document(name)
    # A random version is not repeated after an expiry or a failover, as a counter would be.
    fields = {"version": os.urandom(8).hex().encode(), "public": orjson.dumps(public), **secrets}
    effects: list[Effect] = [
        Expect(part, "version", before.version.decode() if before else ""),
        Write("HSET", part, tuple(item for pair in fields.items() for item in pair)),
        Write("PEXPIRE", part, (IDLE_MS,)),
        Write("ZADD", Part.DOCUMENTS, (now_ms, name)),
    ]
    if before is None:
        effects.append(Write("ZREMRANGEBYSCORE", Part.DOCUMENTS, (0, now_ms - IDLE_MS)))
    return effects


def note_refusal(token_id: str, last_noted: str, total: int) -> list[Effect]:
    return [
        Expect(Part.REFUSALS, token_id, last_noted),
        Write("HSET", Part.REFUSALS, (token_id, total)),
    ]
