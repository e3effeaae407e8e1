"""Runs a mechanism against a budget: check the worst case, decide, round, price.

Whether a search goes on depends only on what it has disclosed, never on the next outcome.
"""

from dataclasses import dataclass, field
from typing import Any

from holdoutguard_core.metrics import Candidates
from holdoutguard_core.metrics.names import Metric
from holdoutguard_core.metrics.scales import Scale
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.run_code import RunCode
from holdoutguard_service.mechanisms import Mechanism, Move
from holdoutguard_service.mechanisms.noise import Noise

Disclosure = dict[str, Any]


@dataclass(repr=False)
class Answering:
    """One request's progress in a run. It may spend up to `available`.

    `needed` is the balance that its answers relied on. If it stopped short, `unaffordable` is the
    worst case that it could not cover.
    """

    metric: Metric
    scale: Scale
    mechanism: Mechanism
    tally: RunCode
    noise: Noise
    available: int
    max_reveals: int | None = None
    cost: int = field(default=0, init=False)
    needed: int = field(default=0, init=False)
    unaffordable: int | None = field(default=None, init=False)

    @property
    def out_of_reveals(self) -> bool:
        return self.max_reveals is not None and self.tally.revealed >= self.max_reveals

    def query(self, candidates: Candidates, estimates: list[float] | None) -> list[Disclosure]:
        """An answer for each candidate, in order, as far as the budget goes."""
        answers, worst_cell = [], codes.worst_cell(self.scale.grid.cells)
        for index in range(len(candidates.losses)):
            if not self._covers(self.tally.worst(worst_cell)):
                break
            estimate = None if estimates is None else estimates[index]
            claimed = 0.0 if estimate is None else self.metric.to_loss(estimate)
            revealed, self.mechanism = self.mechanism.query(candidates, index, claimed, self.noise)
            answers.append(self._disclose(revealed, estimate, claimed))
        return answers

    def step(self, candidates: Candidates, estimates: list[float], move: Move) -> Disclosure | None:
        """The winner, or None if the budget does not cover a step."""
        claimed = [self.metric.to_loss(estimate) for estimate in estimates]
        contenders = self.mechanism.contenders(claimed)
        with_value = self.mechanism.step_discloses_value
        worst_value = self.tally.worst(codes.worst_cell(self.scale.grid.cells)) if with_value else 0
        if not self._covers(codes.worst_rank(len(contenders)) + worst_value):
            return None
        choice, self.mechanism = self.mechanism.step(
            self.scale, candidates, claimed, move, self.noise
        )
        rank = None if choice.index is None else contenders.index(choice.index) + 1
        rank_cost = codes.rank(rank, len(contenders))
        self.cost += rank_cost
        winner: Disclosure = {"index": choice.index, "rank": rank, "contenders": len(contenders)}
        if with_value and choice.index is not None:
            value = self._disclose(
                choice.revealed, estimates[choice.index], claimed[choice.index], rank_cost
            )
            return winner | value
        return winner | {
            "value": None if choice.index is None else estimates[choice.index],
            "source": "estimate",
            "vetoed": contenders if rank is None else contenders[: rank - 1],
            "cost_bits": codes.to_bits(rank_cost),
        }

    def _covers(self, worst: int) -> bool:
        if self.cost + worst > self.available or self.out_of_reveals:
            self.unaffordable = worst
            return False
        self.needed = max(self.needed, self.cost + worst)
        return True

    def _disclose(
        self, revealed: float | None, estimate: float | None, claimed: float, paid: int = 0
    ) -> Disclosure:
        grid = self.scale.grid
        if revealed is None:
            cost = self.tally.stand()
        else:
            cost = self.tally.reveal(
                grid, grid.cell(revealed), None if estimate is None else claimed
            )
        self.cost += cost
        answer: Disclosure = {
            "value": estimate,
            "source": "estimate",
            "threshold": self.mechanism.public_threshold(claimed),
            "cost_bits": (cost + paid) / codes.UNIT,
        }
        if revealed is None and estimate is not None:
            return answer
        cell = self.tally.last_cell
        assert cell is not None
        answer.update(value=self.metric.from_loss(grid.value(cell)), source="holdout", cell=cell)
        return answer | (
            {"improved": revealed is not None} if estimate is None else {"estimate": estimate}
        )
