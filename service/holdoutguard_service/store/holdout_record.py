"""The stored description of a holdout or a table."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from holdoutguard_core.summary import LabelSummary
from holdoutguard_core.units import UNITS, Unit
from holdoutguard_core.wire import Label


@dataclass(frozen=True)
class Record:
    """What is public about a sealed holdout or table. It never changes.

    `effective_rows`, `loss_cap` and `balance` describe the search rows. Each default is what a
    record in format 1, which lacks the field, stands for.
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

    @cached_property
    def public(self) -> dict[str, Any]:
        """Its fields, as they are stored and as a holdout's description gives them."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def summary(self) -> LabelSummary:
        return LabelSummary.parse(self.public)

    @property
    def budget_unit(self) -> Unit:
        return UNITS[self.unit]
