"""What a new run needs to know of the others: which are live, and how they were answered.

The counts of answers, by mechanism, are its prior. Runs only add to them and read them once, at
their start, so they never contend for them.
"""

from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_service.store.ledger.changes import IDLE_MS, Effect, Write
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.redis.keys import Part, key


def live_runs(ledgers: Ledgers, ledger: str, now_ms: int) -> list[str]:
    """The names of their documents."""
    command = ("ZRANGEBYSCORE", key(ledger, Part.DOCUMENTS), now_ms - IDLE_MS, "+inf")
    return [name.decode() for name in ledgers.backend.call(ledger, command)[0]]


def read(ledgers: Ledgers, ledger: str, mechanism: str) -> list[int]:
    """How many answers stood, and how many were reveals."""
    command = ("HMGET", key(ledger, Part.ACCOUNT), *_fields(mechanism))
    return [int(count or 0) for count in ledgers.backend.call(ledger, command)[0]]


def add(mechanism: str, stood: int, revealed: int) -> list[Effect]:
    counts = zip(_fields(mechanism), (stood, revealed), strict=True)
    return [Write("HINCRBY", Part.ACCOUNT, (field, count)) for field, count in counts if count]


def reset() -> list[Effect]:
    """For where `verify` starts afresh: it checks each prior against the answers since then."""
    return [Write("HDEL", Part.ACCOUNT, _fields(mechanism)) for mechanism in INPUTS]


def _fields(mechanism: str) -> tuple[str, str]:
    return f"stood:{mechanism}", f"revealed:{mechanism}"
