"""All that is public about a holdout's labels. Prices and thresholds follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class LabelSummary:
    """It describes the rows that searches read. `classes` is 0 for regression and for text."""

    rows: int
    effective_rows: float
    classes: int
    loss_cap: float
    balance: float = 1.0
    text: bool = False

    @classmethod
    def parse(cls, description: Mapping[str, Any]) -> Self:
        """From a holdout's description, as it is stored or as the API gives it."""
        return cls(
            description["rows"] - description.get("vault_rows", 0),
            description["effective_rows"],
            len(description["classes"]),
            description["loss_cap"],
            description["balance"],
            description.get("task") == "text",
        )

    @property
    def balanced_rows(self) -> float:
        """How many rows of equally common classes would measure each class as well."""
        return self.effective_rows * self.balance
