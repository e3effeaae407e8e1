"""Where a holdout or a table stands."""

from dataclasses import dataclass

from holdoutguard.results import Result


@dataclass(frozen=True)
class Budget(Result):
    """In `unit`. `margin` is how far a certificate could now reach from its value."""

    total: float
    spent: float
    remaining: float
    reserve: float
    unit: str
    vault_bits: float | None
    status: str
    margin: float | None
    margin_metric: str | None

    def __str__(self) -> str:
        margin = (
            "" if self.margin is None else f"; margin ±{self.margin:.3g} in {self.margin_metric}"
        )
        return f"{self.status}: {self.spent:.5g} of {self.total:.5g} {self.unit} spent{margin}"
