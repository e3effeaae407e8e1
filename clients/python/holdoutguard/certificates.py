"""What the vault answers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from holdoutguard.results import Result


@dataclass(frozen=True, repr=False)
class Certificate(Result):
    """The score to report. The true value lies in [`low`, `high`], whatever search came before."""

    id: str
    holdout: str
    metric: str
    value: float
    low: float
    high: float
    confidence: float
    cap: float
    number: int
    disclosed_bits: float
    cost_bits: float
    digest: str
    issued: datetime

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        low = -math.inf if document["low"] is None else document["low"]
        return super().parse({**document, "low": low})

    def __str__(self) -> str:
        cap = "" if self.cap == 1 else f", each row's loss capped at {self.cap:g}"
        return (
            f"{self.metric} {self.value:.4g}, {self.confidence:.0%} interval "
            f"[{self.low:.4g}, {self.high:.4g}] after {self.disclosed_bits:.1f} bits{cap}"
        )

    def __repr__(self) -> str:
        return f"<Certificate {self.id} on {self.holdout!r}: {self}>"
