"""What each series of answers remembers, and what each token has spent of the vault.

Both are fields of the holdout's account.
"""

import orjson

from holdoutguard_core.vault.terms import Memory
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Effect, Write
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import Part, key


def read(backend: Backend, ledger: str, series: str) -> Memory:
    [stored] = backend.call(ledger, ("HGET", key(ledger, Part.ACCOUNT), f"memory {series}"))
    return Memory(**orjson.loads(stored or "{}"))


def write(series: str, memory: Memory) -> Effect:
    stored = orjson.dumps(memory, default=list)
    return changes.set_account(f"memory {series}", stored)


def spent_by(backend: Backend, ledger: str, token_id: str) -> int:
    command = ("HGET", key(ledger, Part.ACCOUNT), f"vault_spent_by {token_id}")
    return int(backend.call(ledger, command)[0] or 0)


def add_spending(token_id: str, amount: int) -> Effect:
    return Write("HINCRBY", Part.ACCOUNT, (f"vault_spent_by {token_id}", amount))
