"""All that is public when the vault is asked. Prices and risks follow from this alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from holdoutguard_core.description import Description
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.metrics import measuring
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.vault.risk import Wear

_CAP_RANGE = 1e30


@dataclass(frozen=True)
class Memory:
    """What a holdout's earlier answers in one metric disclosed, which tunes the next one.

    `gap` is how far the vault's values have been from the search rows', and `stray_gap` is that of
    the last model, if it was far from the others. Of `checks` forecasts, `stands` stood and
    `near_misses` fell narrowly. Of `gates`, `passes` passed, and `trust` is the weight that the
    search rows' chances have earned. The rest are the last answers' own choices.
    """

    windows: int = 0
    gap: float = 0.0
    stray_gap: float | None = None
    checks: int = 0
    stands: int = 0
    near_misses: int = 0
    outline: Sequence[int | None] | None = None
    margins: Sequence[int | None] | None = None
    worst_step: int = 0
    gates: int = 0
    passes: int = 0
    trust: float = 0.7


@dataclass(frozen=True, eq=False)
class Terms:
    """One question, and the state of the vault that answers it.

    A `paired` answer compares with a baseline. `chosen_cap` and `margin` are the user's. It is one
    of `questions` that are asked together, which is the holdout's last request if `is_final`.
    """

    description: Description
    metric: Metric
    paired: bool = False
    chosen_cap: float | None = None
    margin: float | None = None
    questions: int = 1
    is_segment: bool = False
    is_final: bool = False
    wear: Wear = field(default_factory=Wear)
    memory: Memory = field(default_factory=Memory)

    @classmethod
    def asked(
        cls, description: Description, metric: Metric, paired: bool, cap: float | None
    ) -> Self:
        """For a request with this `cap`. One that the custodian sealed with counts as chosen."""
        kind, summary = metric.definition, description.summary
        if paired:
            metric.require_loss()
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
            scale_for(metric, summary, cap)  # refuses one that is out of range
        changes_nothing = cap == usual and not kind.open_ended
        return cls(description, metric, paired, None if changes_nothing else cap)

    def checked_limit(self, limit: float | None) -> float:
        """A gate's limit. One that every model would pass, such as 5 for 5%, is refused."""
        name = self.metric.name
        if limit is None:
            if not self.paired:
                raise InvalidRequest(f"A gate needs a `baseline` to beat, or a `limit` on {name}.")
            return 0.0
        best, worst = replace(self, chosen_cap=None).extremes
        best = 0.0 if self.metric.definition.signed else best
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
        metric = self.metric
        parameters = sorted(metric.parameters.items())
        return f"{metric.loss} {parameters} {metric.positive} {self.paired:d} {self.chosen_cap}"

    @property
    def remembers(self) -> bool:
        return not (self.is_segment or self.is_final)

    @property
    def has_vault(self) -> bool:
        return bool(self.description.vault_rows)

    @property
    def rows(self) -> float:
        """How many equal, independent rows those that answer are worth."""
        return self.description.vault_effective_rows or self.description.effective_rows

    @cached_property
    def counted_rows(self) -> int:
        """How many rows answer, if the answer is a plain count of errors; and otherwise 0."""
        is_count = self.metric.definition.counts_errors and self.is_exact
        if not is_count or self.paired or self.is_segment:
            return 0
        return self.description.vault_rows or self.description.rows

    @cached_property
    def is_exact(self) -> bool:
        """Whether its bound is a theorem, rather than an approximation."""
        plain = not (self.description.weighted or self.description.groups)
        return measuring.is_exact(self.metric, plain=plain, paired=self.paired, cap=self.chosen_cap)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and the most that the loss, or its excess over the baseline's, can be."""
        classes = len(self.description.classes)
        return measuring.extremes(self.metric, classes, self.paired, self.chosen_cap)

    @property
    def is_unbounded(self) -> bool:
        """Whether the bound must extrapolate the worst row, since nothing limits a row's loss."""
        return self.metric.definition.open_ended and self.chosen_cap is None

    @property
    def is_relative(self) -> bool:
        """Whether the value is a positive loss, which people compare by its ratio to another."""
        return self.metric.definition.relative and self.extremes[0] == 0

    def nats(self, share: float = 1.0) -> float:
        """For each end of its interval, in a test that has this share of the question's risk."""
        return self.wear.certificate_nats(share / self.questions, is_final=self.is_final)

    def shown(self, loss: float) -> float:
        """In the metric's own direction; against a baseline, as a gain."""
        return 0.0 - loss if self.paired else self.metric.from_loss(loss)

    def to_loss(self, shown: float) -> float:
        return 0.0 - shown if self.paired else self.metric.to_loss(shown)
