"""Certificates and gates as the pages show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from holdoutguard_core.log.entries.vault import chosen_cap
from holdoutguard_core.metrics.metric import METRICS
from holdoutguard_service.store.ledger.records import Entry


@dataclass(frozen=True)
class Answer:
    """`details` are its log entry's. `notices` are those to show with it."""

    ledger: str
    entry: Entry
    notices: Sequence[str] = ()

    @property
    def details(self) -> dict[str, Any]:
        return self.entry.details

    @property
    def is_gate(self) -> bool:
        return self.entry.kind == "gate"

    @property
    def is_gain(self) -> bool:
        return bool(self.details.get("baseline"))

    @property
    def greater_is_better(self) -> bool:
        return self.is_gain or METRICS[self.details["metric"]].greater_is_better

    @property
    def subject(self) -> str:
        positive = self.details.get("pos_label")
        of_class = "" if positive is None else f" of class {positive}"
        return f"{'gain in ' * self.is_gain}{self.details['metric']}{of_class}"

    @property
    def cap(self) -> str:
        """The cap that a user chose, or else how large a row the interval covers."""
        kind = METRICS[self.details["metric"]].definition
        if chosen_cap(self.details) is not None:
            return f"each row capped at {kind.describe_cap(self.details['cap'])}"
        covers = kind.open_ended and (self.is_gate or self.details["value"] is not None)
        return f"for rows up to {kind.describe_cap(self.details['cap'])}" if covers else ""

    @property
    def series(self) -> str:
        """Values of one series can be compared, and so share a chart."""
        return self.subject if chosen_cap(self.details) is None else f"{self.subject}, {self.cap}"

    @property
    def figures(self) -> list[float]:
        """Those that a chart has to hold."""
        names = ("limit",) if self.is_gate else ("low", "value", "high")
        known = self.is_gate or self.details["value"] is not None
        return [self.details[name] for name in names if known and self.details[name] is not None]
