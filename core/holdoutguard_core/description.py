"""All that is public about a sealed holdout or table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.wire import Label


@dataclass(frozen=True)
class Unit:
    """`owner` is what has such a budget. Only one that `certifies` has intervals to report."""

    name: str
    owner: str
    meaning: str
    largest_budget: float
    certifies: bool

    def check_budget(self, total: float) -> None:
        if total > self.largest_budget:
            raise InvalidRequest(
                f"A {self.owner}'s budget is {self.meaning}. "
                f"Choose {self.largest_budget:,} or less."
            )


BITS = Unit("bits", "holdout", "a number of bits", limits.BUDGET, certifies=True)
ALPHA = Unit("alpha", "table", "a probability", 1, certifies=False)
UNITS = {unit.name: unit for unit in (BITS, ALPHA)}


@dataclass(frozen=True)
class LabelSummary:
    """The rows that searches read. `classes` is 0 for regression and for text."""

    rows: int
    effective_rows: float
    classes: int
    loss_cap: float
    balance: float = 1.0
    text: bool = False

    @property
    def balanced_rows(self) -> float:
        """How many rows of equally common classes would measure each class as well."""
        return self.effective_rows * self.balance


@dataclass(frozen=True)
class Description:
    """`effective_rows`, `loss_cap` and `balance` describe the search rows.

    `recipe` is how `split` chose the rows, and `period` their first and last time. `edition` rises
    with each refresh, and `vault_edition` is the last that added or edited rows of the vault.
    After a refresh, `first_edition` has the facts from which the log's prices start.
    """

    id: str
    name: str
    task: str
    unit: str = "bits"
    rows: int = 0
    effective_rows: float = 0
    classes: list[Label] = field(default_factory=list)
    loss_cap: float = 0.0
    balance: float = 1.0
    default_budget: float = 0.0
    has_ids: bool = False
    weighted: bool = False
    columns: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)
    vault: float = 0.0
    vault_rows: int = 0
    vault_effective_rows: float = 0
    groups: int = 0
    classes_declared: bool = False
    loss_cap_chosen: bool = False
    note: str | None = None
    features: str | None = None
    features_digest: str | None = None
    notices: list[str] = field(default_factory=list)
    recipe: dict[str, Any] | None = None
    period: list[str] | None = None
    edition: int = 1
    vault_edition: int = 1
    first_edition: dict[str, Any] | None = None

    @classmethod
    def parse(cls, reply: Mapping[str, Any]) -> Self:
        """From the API's reply, which also holds the budget and the counts."""
        known = {name: reply[name] for name in cls.__dataclass_fields__ if name in reply}
        return cls(**known, unit=reply["budget"]["unit"])

    @cached_property
    def public(self) -> dict[str, Any]:
        """Its fields, as they are stored and as the API gives them."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def search_rows(self) -> int:
        return self.rows - self.vault_rows

    @cached_property
    def summary(self) -> LabelSummary:
        return LabelSummary(
            self.search_rows,
            self.effective_rows,
            len(self.classes),
            self.loss_cap,
            self.balance,
            self.task == "text",
        )

    @property
    def budget_unit(self) -> Unit:
        return UNITS[self.unit]
