"""The fields of a holdout's account that only the vault uses.

They hold what each series of answers remembers, what each token has spent, and the champions.
"""

from dataclasses import dataclass, field
from typing import Any

import orjson

from holdoutguard_core.vault.terms import Memory
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Effect, Write
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import Part, key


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
    return Memory(**orjson.loads(_field(backend, ledger, f"memory {series}") or "{}"))


def write(series: str, memory: Memory) -> Effect:
    return changes.set_account(f"memory {series}", orjson.dumps(memory, default=list))


def spent_by(backend: Backend, ledger: str, token_id: str) -> int:
    return int(_field(backend, ledger, f"vault_spent_by {token_id}") or 0)


def add_spending(token_id: str, amount: int) -> Effect:
    return Write("HINCRBY", Part.ACCOUNT, (f"vault_spent_by {token_id}", amount))


def champions(backend: Backend, ledger: str) -> dict[str, Champion]:
    """By contest."""
    stored = orjson.loads(_field(backend, ledger, "champions") or "{}")
    return {contest: Champion(**each) for contest, each in stored.items()}


def write_champions(by_contest: dict[str, Champion]) -> Effect:
    return changes.set_account("champions", orjson.dumps(by_contest))


def _field(backend: Backend, ledger: str, name: str) -> Any:
    return backend.call(ledger, ("HGET", key(ledger, Part.ACCOUNT), name))[0]
