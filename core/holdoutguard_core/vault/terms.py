"""All that is public when the vault is asked. Prices and risks follow from this alone."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from holdoutguard_core.description import Description
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.metrics.base import Scale
from holdoutguard_core.metrics.grids import Grid, SignedGrid
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing import codes

RISK = 0.05
"""The chance that anything a holdout ever certifies is false."""

_CAP_RANGE = 1e30


@dataclass(frozen=True)
class Memory:
    """What a holdout's earlier answers in one metric disclosed.

    `gaps` are the vault's last values less the search rows', and `hints` the last hints. The vault
    has tended to need `doublings` more of the cap, and `widening` times the interval, than they
    said. Of `gates`, `passes` passed; `trust` is the weight that the search rows' chances earned.
    """

    values: int = 0
    gaps: list[float] = field(default_factory=list)
    checks: int = 0
    stands: int = 0
    hints: dict[str, float] = field(default_factory=dict)
    doublings: int = 0
    widening: float = 1.0
    gates: int = 0
    passes: int = 0
    trust: float = 0.7


@dataclass(frozen=True)
class Terms:
    """The holdout's answer `number`, after `vault_amount` has counted against its vault.

    `chosen_cap` is one that a user asked for. A `paired` answer compares with a baseline.
    """

    description: Description
    metric: Metric
    paired: bool = False
    chosen_cap: float | None = None
    number: int = 1
    vault_amount: int = 0
    memory: Memory = field(default_factory=Memory)

    @classmethod
    def asked(
        cls, description: Description, metric: Metric, paired: bool, cap: float | None
    ) -> Self:
        """For a request with this `cap`. One that the custodian sealed with counts as chosen."""
        kind, summary = metric.definition, description.summary
        usual = kind.default_cap(summary)
        sealed = kind.takes_cap and kind.uses_loss_cap and description.loss_cap_chosen
        if cap is None:
            return cls(description, metric, paired, usual if sealed else None)
        if kind.open_ended and not kind.takes_cap:
            raise InvalidRequest(
                f"{metric.name} takes no cap, since capping errors makes any model look good. "
                "Leave `cap` out, or certify rmse under that cap."
            )
        if sealed or not kind.open_ended or not usual < cap < usual * _CAP_RANGE:
            scale_for(metric.loss, summary, cap)  # refuses one that is out of range
        changes_nothing = cap == usual and not kind.open_ended
        return cls(description, metric, paired, None if changes_nothing else cap)

    def checked_limit(self, limit: float | None) -> float:
        """A gate's limit. One that every model would pass, such as 5 for 5%, is refused."""
        name, worst = self.metric.name, self.metric.worst_loss
        if limit is None:
            if not self.paired:
                raise InvalidRequest(f"A gate needs a `baseline` to beat, or a `limit` on {name}.")
            return 0.0
        best = -worst if self.paired else 0.0
        if not best < self.to_loss(limit) < worst:
            least, most = sorted(map(self.shown, (best, worst)))
            raise InvalidRequest(
                f"The limit {limit:g} tells no models apart. Give a "
                f"{'gain in' if self.paired else 'value of'} {name} between {least:g} and {most:g}."
            )
        return limit

    @property
    def series(self) -> str:
        """Answers of one series share a `Memory`."""
        return f"{self.metric.loss} {self.metric.positive} {self.paired:d} {self.chosen_cap}"

    @cached_property
    def scale(self) -> Scale:
        return scale_for(self.metric.loss, self.description.summary)

    @property
    def has_vault(self) -> bool:
        return bool(self.description.vault_rows)

    @property
    def rows(self) -> float:
        """How many equal, independent rows those that answer are worth."""
        return self.description.vault_effective_rows or self.description.effective_rows

    @property
    def exact_rows(self) -> int:
        """How many rows answer, if the answer is a binomial count; and otherwise 0."""
        of = self.description
        plain = not (of.weighted or of.groups or self.paired)
        counted = plain and self.metric.definition.counts_errors
        return int(of.vault_rows or of.rows) if counted else 0

    @property
    def finds_cap(self) -> bool:
        """Whether the cap is found as the answer is, so as to change no loss that was observed."""
        return self.metric.definition.open_ended and self.chosen_cap is None

    @property
    def wealth(self) -> float:
        """The log of the risk that is left for this answer and all later ones."""
        return math.log(RISK / self.number) - codes.to_bits(self.vault_amount) * math.log(2)

    def nats(self, chance: float) -> float:
        """For each end of a certificate, in a branch that has this share of its risk."""
        return math.log(2 * (self.number + 1) / chance) - self.wealth

    def grid(self, cap: float) -> Grid:
        kind = self.metric.definition
        grid = kind.certificate_grid(self.rows, cap)
        if not self.paired:
            return grid
        # No bound is narrower than one row's share of the cap, except where the cap is no limit.
        unit = 1e-3 if self.is_unbounded else grid.top
        return SignedGrid.for_rows(self.rows, grid.top, unit / self.rows)

    @property
    def is_unbounded(self) -> bool:
        """Whether the loss has no largest value, even under a cap on each row."""
        return self.metric.definition.open_ended and not self.metric.definition.takes_cap

    def extremes(self, cap: float) -> tuple[float, float]:
        """The least and the most that the loss, or its excess over the baseline's, can be."""
        most = math.inf if self.is_unbounded else self.grid(cap).top
        return -most if self.paired else 0.0, most

    def shown(self, loss: float) -> float:
        """In the metric's own direction; against a baseline, as a gain."""
        return 0.0 - loss if self.paired else self.metric.from_loss(loss)

    def to_loss(self, shown: float) -> float:
        return 0.0 - shown if self.paired else self.metric.to_loss(shown)
