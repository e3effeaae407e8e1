"""What the service returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, NamedTuple, Self


class Answer(NamedTuple):
    """A guarded value. It steers a search, and is not a score to report.

    `source` is "estimate" if your estimate stands, and otherwise "holdout". `threshold` is None
    where it is hidden. Under the Ladder, `value` is the best so far, and `improved` says whether
    this candidate set it.
    """

    value: float
    source: str
    threshold: float | None
    cost_bits: float
    improved: bool | None = None


def parse_answers(documents: list[dict[str, Any]]) -> list[Answer]:
    return [
        Answer(
            each["value"],
            each["source"],
            each["threshold"],
            each["cost_bits"],
            each.get("improved"),
        )
        for each in documents
    ]


@dataclass(frozen=True)
class Result:
    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        """Ignores the fields that a newer service adds."""
        known = {each.name: document[each.name] for each in fields(cls) if each.name in document}
        for name in ("time", "issued", "created", "expires"):
            if known.get(name):
                known[name] = datetime.fromisoformat(known[name])
        return cls(**known)


@dataclass(frozen=True)
class Winner(Result):
    """A step's choice. Under veto, `index` and `value` are None if no candidate passed."""

    index: int | None
    value: float | None
    source: str
    cost_bits: float
    vetoed: list[int] = field(default_factory=list)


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


@dataclass(frozen=True)
class Budget(Result):
    """In `unit`. `margin` is how far a certificate could now reach from its value."""

    total: float
    spent: float
    remaining: float
    reserve: float
    unit: str
    status: str
    margin: float | None
    margin_metric: str | None

    def __str__(self) -> str:
        margin = (
            "" if self.margin is None else f"; margin ±{self.margin:.3g} in {self.margin_metric}"
        )
        return f"{self.status}: {self.spent:.5g} of {self.total:.5g} {self.unit} spent{margin}"


@dataclass(frozen=True)
class Entry(Result):
    """A line of the audit log. `spent` and `total` are the balance after it."""

    sequence: int
    time: datetime
    kind: str
    token: str
    token_id: str
    run: str | None
    answers: int
    unit: str
    cost: float
    spent: float
    total: float
    details: dict[str, Any]

    @property
    def cost_bits(self) -> float:
        return self.cost if self.unit == "bits" else 0.0


@dataclass(frozen=True)
class Total(Result):
    """What one token or one run has spent."""

    name: str
    id: str | None
    spent: float
    answers: int


@dataclass(frozen=True)
class TokenInfo(Result):
    """A token, without its secret."""

    id: str
    name: str
    role: str
    allowance: float | None
    created: datetime
    expires: datetime | None
    revoked: bool
