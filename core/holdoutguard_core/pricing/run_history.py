"""All that a run has disclosed, which sets the value and the price of its next answer.

The service gives its answers through this, and `verify` gives them again from the log.
"""

from collections.abc import Mapping
from typing import Any

from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import Scale
from holdoutguard_core.pricing.run_code import RankingCode, RankingTerms, RunCode
from holdoutguard_core.pricing.shift import Shift, ShiftLearner

Priced = tuple[int, dict[str, Any]]
"""A price, and the fields of the answer that it pays for."""


class RunHistory:
    """`settings` are those of the run's description, and `stored` is what `stored()` gave."""

    def __init__(
        self,
        metric: Metric,
        scale: Scale,
        settings: Mapping[str, Any],
        stored: Mapping[str, Any] | None = None,
    ) -> None:
        stored = stored or {}
        self.metric, self.scale = metric, scale
        self.mechanism: str = settings["mechanism"]
        self.takes = INPUTS[self.mechanism]
        self.code = RunCode(**stored.get("tally", {}) | {"prior": settings["prior"]})
        self.ranking = RankingCode(**stored.get("ranking", {}))
        self._learner = ShiftLearner(**stored.get("shift", {}))
        self._threshold: float = settings.get("threshold", scale.threshold)
        self._relative = scale.relative and "threshold" not in settings
        self.shift = Shift(metric, self._learner.amount, self._relative)

    def stored(self) -> dict[str, Any]:
        return {
            "tally": vars(self.code),
            "ranking": vars(self.ranking),
            "shift": vars(self._learner),
        }

    @property
    def reveals(self) -> int:
        return self.code.revealed + self.ranking.answers

    def expected_loss(self, estimate: float) -> float:
        """The loss that the holdout's is compared with."""
        return self.metric.to_loss(estimate + self.shift.of(estimate))

    def stand(self, *, in_query: bool) -> int:
        """The estimate stands. A step's winner is no typical candidate, so only queries shift."""
        self._learner.queries += in_query
        return self.code.stand()

    def correct(self, estimate: float, cell: int, *, in_query: bool) -> Priced:
        """`cell` replaces `estimate`."""
        cost = self.code.reveal(self.scale.grid, cell, self.expected_loss(estimate))
        self._learner.queries += in_query
        if in_query and self.takes.shifts:
            self._learn(self.metric.to_loss(estimate), self.scale.grid.value(cell))
        return cost, self._reveal(self.scale.grid.value(cell), cell, estimate=estimate)

    def rank(self, terms: RankingTerms, cell: int | None, *, improved: bool) -> Priced:
        """A candidate with no estimate lies in `cell`, which is disclosed only for a new best."""
        price, cell, loss = self.ranking.record(terms, cell, improved=improved)
        flags = {"placeholder": cell is None, "frugal": terms.frugal}
        raised = {name: True for name, is_raised in flags.items() if is_raised}
        return price, self._reveal(loss, cell, improved=improved, **raised)

    def report_best(self, new_cell: int | None) -> Priced:
        """The best so far is now in `new_cell`, or with None, is unchanged."""
        grid, code = self.scale.grid, self.code
        cost = code.stand() if new_cell is None else code.reveal(grid, new_cell, None)
        if code.last_cell is None:
            raise ValueError("there is no best yet")
        best = grid.value(code.last_cell)
        answer = self._reveal(best, code.last_cell, improved=new_cell is not None)
        return cost, answer | ({"placeholder": True} if new_cell is None else {})

    def _reveal(self, loss: float, cell: int | None, **more: Any) -> dict[str, Any]:
        return {"value": self.metric.from_loss(loss), "source": "holdout", "cell": cell, **more}

    def _learn(self, claimed: float, revealed: float) -> None:
        # Perfect scores, as a forest has on its training rows, would all be shifted to one value.
        if claimed <= self.scale.grid.edges(0)[1]:
            return
        gap = revealed / claimed - 1 if self._relative else revealed - claimed
        self._learner.note_correction(gap, self._threshold, relative=self._relative)
        self.shift = Shift(self.metric, self._learner.amount, self._relative)
