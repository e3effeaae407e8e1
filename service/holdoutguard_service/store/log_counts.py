"""How many entries of a log have a tag. The indexes know, so the log is not read."""

from holdoutguard_service.store import keys
from holdoutguard_service.store.connection import Backend


def count_entries(backend: Backend, ledger: str, *tags: str) -> list[int]:
    return backend.call(ledger, *(("XLEN", keys.key(ledger, keys.index(tag))) for tag in tags))
