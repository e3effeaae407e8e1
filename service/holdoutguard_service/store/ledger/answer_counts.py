"""How a holdout's runs were answered so far, for each mechanism: a new run's prior.

Runs only add to the counts and read them once, at their start, so they never contend for them.
"""

from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_service.store.ledger.changes import Effect, Write
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.redis.keys import Part, key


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
