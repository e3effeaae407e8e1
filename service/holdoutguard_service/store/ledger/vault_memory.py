"""What each series of certificates remembers, kept as fields of the holdout's account."""

import orjson

from holdoutguard_core.vault.terms import Memory
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Effect
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import Part, key


def read(backend: Backend, ledger: str, series: str) -> Memory:
    [stored] = backend.call(ledger, ("HGET", key(ledger, Part.ACCOUNT), f"memory {series}"))
    return Memory(**orjson.loads(stored or "{}"))


def write(series: str, memory: Memory) -> Effect:
    return changes.set_account(f"memory {series}", orjson.dumps(memory))
