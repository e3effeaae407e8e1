"""What the vault answers: certificates and gates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from holdoutguard.results.base import Result
from holdoutguard_core import results
from holdoutguard_core.wire import Label


@dataclass(frozen=True, repr=False, kw_only=True)
class VaultAnswer(Result):
    """`digest` and `baseline` are the SHA-256 of the predictions and of the baseline's.

    An answer is `exact` if its bound is a theorem, and otherwise approximate. `cap` is the cap that
    a user chose, or else the worst row that an unbounded loss allowed for. One that is `repeated`
    was issued before, for the same question, and so cost nothing now.
    """

    id: str
    holdout: str
    metric: str
    confidence: float
    exact: bool
    cap: float | None
    chosen_cap: float | None
    number: int
    disclosed_bits: float
    digest: str
    issued: datetime
    model: str | None = None
    baseline: str | None = None
    baseline_model: str | None = None
    pos_label: Label | None = None
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)
    period: list[str] | None = field(default=None, hash=False)
    edition: int = 1
    notices: tuple[str, ...] = ()
    cost_bits: float = field(compare=False)
    vault_cost_bits: float | None = field(default=None, compare=False)
    repeated: bool = field(default=False, compare=False)

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        return super().parse({**document, "notices": tuple(document["notices"])})

    def __str__(self) -> str:
        return results.sentence(vars(self))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} on {self.holdout!r}: {self}>"


@dataclass(frozen=True, repr=False, kw_only=True)
class Certificate(VaultAnswer):
    """The score to report. The true value lies in [`low`, `high`], whatever search came before.

    Against a baseline it is a gain, where positive is better. An end is infinite where a few huge
    errors rule out any limit, and `value` is NaN if too little budget was left to describe them.
    """

    value: float
    low: float
    high: float
    segment: str | None = None

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        unbounded = {"value": math.nan, "low": -math.inf, "high": math.inf}
        missing = {name: each for name, each in unbounded.items() if document[name] is None}
        return super().parse({**document, **missing})


@dataclass(frozen=True, repr=False, kw_only=True)
class Gate(VaultAnswer):
    """It `passed` if the true score, or the gain over a baseline, is shown to beat `limit`.

    Otherwise the model may still be better, by too little for this holdout to show it.
    """

    passed: bool
    limit: float

    def __bool__(self) -> bool:
        return self.passed
