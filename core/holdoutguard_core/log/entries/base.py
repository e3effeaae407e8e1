"""What every kind of log entry offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar, cast

from holdoutguard_core.description import Description, LabelSummary
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import Scale, scale_for
from holdoutguard_core.pricing.codes import counted_against_vault

T = TypeVar("T")
Details = Mapping[str, Any]

KINDS: dict[str, type["LogEntry"]] = {}


class Discrepancy(Exception):
    """An entry contradicts itself or those before it."""


@dataclass
class History:
    """What a ledger's earlier entries disclosed, on which the next one's price depends.

    `vault_spent` is the part of their prices that counted against the vault, and `vault_paid`
    what those same entries took from the budget. `vault_full` is the part with no discount.
    """

    description: Description
    spent: int = 0
    vault_spent: int = 0
    vault_paid: int = 0
    vault_full: int = 0
    certificates: int = 0
    _kept: dict[Any, Any] = field(default_factory=dict)

    @property
    def summary(self) -> LabelSummary:
        return self.description.summary

    @property
    def vault_amount(self) -> int:
        """What sets the next interval: `vault_bits`, as an amount."""
        has_vault = bool(self.description.vault_rows)
        return counted_against_vault(self.spent, self.vault_spent, self.vault_paid, has_vault)

    def charge_vault(self, vault_cost: int, cost: int, full: int | None = None) -> None:
        self.vault_full += vault_cost if full is None else full
        self.vault_spent += vault_cost
        self.vault_paid += cost

    def kept(self, state: Callable[[], T]) -> T:
        """The one instance of the class `state`, in which entries remember what they need."""
        if state not in self._kept:
            self._kept[state] = state()
        return cast(T, self._kept[state])

    def scale(self, details: Details) -> tuple[Metric, Scale]:
        """The metric and the cap that `details` name."""
        metric = Metric.from_log(details)
        return metric, scale_for(metric, self.summary, details["cap"])


@dataclass(frozen=True)
class LogEntry(ABC):
    """A paid kind also has a static `worst_case`, which the budget must cover beforehand."""

    name: ClassVar[str]

    details: Details
    run: str | None = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls

    @abstractmethod
    def summary(self) -> str:
        """A few words, for the terminal, the pages and spreadsheets alike."""

    def price(self, history: History) -> int:
        """What it costs, going only by what was disclosed. This adds it to `history`.

        Raises Discrepancy if it could not have been issued as it stands.
        """
        return 0

    @staticmethod  # noqa: B027 (most kinds remember nothing)
    def resume(history: History, upgrade: Details) -> None:
        """Put into `history` what this kind remembers, from the details of an `upgrade` entry."""


def same(logged: float, recomputed: float) -> bool:
    """Equal up to the last digits, in which two machines' mathematical libraries may differ."""
    return math.isclose(logged, recomputed, rel_tol=1e-9)
