"""What a holdout's account remembers of its earlier answers.

That is the vault's memory of each series, each token's vault bits, the champions, and how often
runs were corrected.
"""

from dataclasses import dataclass, field
from typing import Any

import orjson

from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_core.vault.terms import Memory
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Effect, Write
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import Part


@dataclass(frozen=True)
class Champion:
    """`digest` and `sketch` recognise its predictions on the rows of `edition`.

    `promotion` is the logged decision. `lag` is encrypted, and in hex.
    """

    promotion: dict[str, Any]
    edition: int
    digest: str
    sketch: list[float] = field(repr=False)
    lag: str = field(repr=False)


def read(backend: Backend, ledger: str, series: str) -> Memory:
    stored = backend.read(ledger, "HGET", Part.ACCOUNT, f"memory {series}")
    return Memory(**orjson.loads(stored or "{}"))


def write(series: str, memory: Memory) -> Effect:
    return changes.set_account(f"memory {series}", orjson.dumps(memory, default=list))


def spent_by(backend: Backend, ledger: str, token_id: str) -> int:
    return int(backend.read(ledger, "HGET", Part.ACCOUNT, f"vault_spent_by {token_id}") or 0)


def add_spending(token_id: str, amount: int) -> Effect:
    return Write("HINCRBY", Part.ACCOUNT, (f"vault_spent_by {token_id}", amount))


def champions(backend: Backend, ledger: str) -> dict[str, Champion]:
    """By contest."""
    stored = orjson.loads(backend.read(ledger, "HGET", Part.ACCOUNT, "champions") or "{}")
    return {contest: Champion(**each) for contest, each in stored.items()}


def write_champions(by_contest: dict[str, Champion]) -> Effect:
    return changes.set_account("champions", orjson.dumps(by_contest))


def answer_counts(backend: Backend, ledger: str, mechanism: str) -> list[int]:
    """How many answers of the mechanism stood, and how many were reveals: a new run's prior.

    Runs read them once, at their start, and then only add to them, so they never contend for them.
    """
    counts = backend.read(ledger, "HMGET", Part.ACCOUNT, *_fields(mechanism))
    return [int(count or 0) for count in counts]


def count_answers(mechanism: str, stood: int, revealed: int) -> list[Effect]:
    counts = zip(_fields(mechanism), (stood, revealed), strict=True)
    return [Write("HINCRBY", Part.ACCOUNT, (field, count)) for field, count in counts if count]


def reset_answer_counts() -> list[Effect]:
    """For where `verify` starts afresh: it checks each prior against the answers since then."""
    return [Write("HDEL", Part.ACCOUNT, _fields(mechanism)) for mechanism in INPUTS]


def _fields(mechanism: str) -> tuple[str, str]:
    return f"stood:{mechanism}", f"revealed:{mechanism}"
