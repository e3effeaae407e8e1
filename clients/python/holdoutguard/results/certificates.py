"""What the vault answers: certificates and gates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from holdoutguard.results.base import Result
from holdoutguard_core.log.entries.vault import chosen_cap
from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_core.wire import Label
from holdoutguard_core.wording import interval_text


@dataclass(frozen=True, repr=False, kw_only=True)
class VaultAnswer(Result):
    """`digest` and `baseline` are the SHA-256 of the predictions and of the baseline's.

    One that is `repeated` was issued before, for the same question, and so cost nothing now.
    """

    id: str
    holdout: str
    metric: str
    confidence: float
    cap: float
    chosen_cap: float | None
    number: int
    disclosed_bits: float
    digest: str
    issued: datetime
    baseline: str | None = None
    pos_label: Label | None = None
    notices: tuple[str, ...] = ()
    cost_bits: float = field(compare=False)
    repeated: bool = field(default=False, compare=False)

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        known = {"chosen_cap": chosen_cap(document), "notices": tuple(document.get("notices", ()))}
        return super().parse({**document, **known})

    @property
    def _subject(self) -> str:
        of_class = "" if self.pos_label is None else f" of class {self.pos_label!r}"
        return f"{'gain in ' * bool(self.baseline)}{self.metric}{of_class}"

    @property
    def _small_print(self) -> str:
        kind = METRICS[self.metric].definition
        cap = ""
        if self.chosen_cap is not None:
            cap = f", with each row capped at {kind.describe_cap(self.cap)}"
        elif kind.open_ended:
            cap = f", for rows up to {kind.describe_cap(self.cap)}"
        return cap + "".join(f"\n  Note: {notice}" for notice in self.notices)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} on {self.holdout!r}: {self}>"


@dataclass(frozen=True, repr=False, kw_only=True)
class Certificate(VaultAnswer):
    """The score to report. The true value lies in [`low`, `high`], whatever search came before.

    Against a baseline it is a gain, where positive is better. `value` is NaN if a prediction is
    so wild that no interval could cover it.
    """

    value: float
    low: float
    high: float

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        unbounded = {"value": math.nan, "low": -math.inf, "high": math.inf}
        missing = {name: each for name, each in unbounded.items() if document[name] is None}
        return super().parse({**document, **missing})

    def __str__(self) -> str:
        if math.isnan(self.value):
            cause = METRICS[self.metric].definition.wild_rows
            return f"{self._subject} is too large to certify. Look for {cause}."
        value, low, high = interval_text(self.value, self.low, self.high)
        interval = f"{self.confidence:.0%} interval [{low}, {high}]"
        return f"{self._subject} {value}, {interval}{self._small_print}"


@dataclass(frozen=True, repr=False, kw_only=True)
class Gate(VaultAnswer):
    """It `passed` if the true score, or the gain over a baseline, is shown to beat `limit`.

    Otherwise the model may still be better, by too little for this holdout to show it.
    """

    passed: bool
    limit: float

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        above = self.baseline or METRICS[self.metric].greater_is_better
        claim = f"{self._subject} is {'above' if above else 'below'} {self.limit:g}"
        outcome = f"Passed: {claim}" if self.passed else f"Not shown: that {claim}"
        return f"{outcome}, at {self.confidence:.0%} confidence{self._small_print}"
