"""Each contest's champion. They share one field of the holdout's account."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Effect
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


def read(backend: Backend, ledger: str) -> dict[str, Champion]:
    [stored] = backend.call(ledger, ("HGET", key(ledger, Part.ACCOUNT), "champions"))
    return {contest: Champion(**each) for contest, each in orjson.loads(stored or "{}").items()}


def write(champions: dict[str, Champion]) -> Effect:
    return changes.set_account("champions", orjson.dumps(champions))
