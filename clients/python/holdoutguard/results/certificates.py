"""What the vault answers: certificates, gates and promotions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from holdoutguard.results.base import Result
from holdoutguard_core import results
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.log.entries import vault as entries
from holdoutguard_core.metrics.metric import Metric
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


@dataclass(frozen=True, repr=False, kw_only=True)
class Promotion(VaultAnswer):
    """Whether the model was `promoted`, and why. It is a decision, and proves nothing."""

    promoted: bool
    reason: str

    def __bool__(self) -> bool:
        return self.promoted

    def __str__(self) -> str:
        return f"{entries.Promotion(vars(self)).summary()}. {self.reason}"


@dataclass(frozen=True)
class Champion(Result):
    """The model that `promotion` last promoted in a metric, and its latest `certificate`."""

    metric: str
    pos_label: Label | None
    parameters: dict[str, Any] = field(hash=False)
    model: str | None
    digest: str
    since: datetime
    promotion: str
    certificate: Certificate | None

    @classmethod
    def among(
        cls, listed: Sequence[Mapping[str, Any]], metric: Metric | None, classes: list[Label]
    ) -> Self | None:
        """That metric's, or with no metric the only one."""
        if metric:
            wanted = entries.contest(
                metric.to_log() | {"pos_label": classes and classes[metric.positive]}
            )
            listed = [each for each in listed if entries.contest(each) == wanted]
        if len(listed) > 1:
            names = ", ".join(map(results.metric_name, listed))
            raise InvalidRequest(f"There is a champion in each of {names}. Name the metric.")
        for each in listed:
            certificate = each["certificate"] and Certificate.parse(each["certificate"])
            return cls.parse({**each, "certificate": certificate})
        return None
