"""Runs a mechanism against a budget: check the worst case, decide, round, price.

Whether a search goes on depends only on what it has disclosed, never on the next outcome.
"""

from dataclasses import dataclass, field
from typing import Any

from holdoutguard_core.log.entries.runs import Query, Step
from holdoutguard_core.metrics import Candidates
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.pricing.run_history import Priced, RunHistory
from holdoutguard_service.mechanisms import Mechanism, Move
from holdoutguard_service.mechanisms.noise import Noise

Disclosure = dict[str, Any]


@dataclass(repr=False)
class Answering:
    """One request's progress in a run. It may spend up to `available`.

    `needed` is the balance that its answers relied on. If it stopped short, `unaffordable` is the
    worst case that it could not cover.
    """

    mechanism: Mechanism
    history: RunHistory
    noise: Noise
    available: int
    max_reveals: int | None = None
    cost: int = field(default=0, init=False)
    needed: int = field(default=0, init=False)
    unaffordable: int | None = field(default=None, init=False)

    @property
    def out_of_reveals(self) -> bool:
        return self.max_reveals is not None and self.history.reveals >= self.max_reveals

    def query(self, candidates: Candidates, estimates: list[float] | None) -> list[Disclosure]:
        """An answer for each candidate, in order, as far as the budget goes."""
        answers = []
        for index in range(len(candidates.losses)):
            if not self._covers(Query.worst_case(self.history, has_estimate=bool(estimates))):
                break
            if estimates:
                cost, answer = self._check_estimate(candidates, index, estimates[index])
            else:
                cost, answer = self._without_estimate(candidates, index)
            answers.append(self._charge(cost, answer))
        return answers

    def step(self, candidates: Candidates, estimates: list[float], move: Move) -> Disclosure | None:
        """The winner, or None if the budget does not cover a step."""
        expected = [self.history.expected_loss(estimate) for estimate in estimates]
        contenders = self.mechanism.contenders(expected)
        if not self._covers(Step.worst_case(self.history, len(contenders))):
            return None
        choice, self.mechanism = self.mechanism.step(
            self.history.scale, candidates, expected, move, self.noise
        )
        index = choice.index
        rank = None if index is None else contenders.index(index) + 1
        rank_cost = self.history.code.rank(rank, len(contenders))
        winner: Disclosure = {"index": index, "rank": rank, "contenders": len(contenders)}
        if index is None or self.history.takes.vetoes:
            winner["value"] = None if index is None else estimates[index]
            winner["source"] = "estimate"
            winner["vetoed"] = contenders if rank is None else contenders[: rank - 1]
            return self._charge(rank_cost, winner)
        cost, answer = self._disclose(
            choice.revealed, estimates[index], expected[index], in_query=False
        )
        return self._charge(rank_cost + cost, winner | answer)

    def _covers(self, worst: int) -> bool:
        if self.cost + worst > self.available or self.out_of_reveals:
            self.unaffordable = worst
            return False
        self.needed = max(self.needed, self.cost + worst)
        return True

    def _charge(self, cost: int, answer: Disclosure) -> Disclosure:
        self.cost += cost
        answer["cost_bits"] = to_bits(cost)
        return answer

    def _check_estimate(self, candidates: Candidates, index: int, estimate: float) -> Priced:
        expected = self.history.expected_loss(estimate)
        revealed, self.mechanism = self.mechanism.query(candidates, index, expected, self.noise)
        return self._disclose(revealed, estimate, expected, in_query=True)

    def _disclose(
        self, revealed: float | None, estimate: float, expected: float, *, in_query: bool
    ) -> Priced:
        history, shift = self.history, self.history.shift.of(estimate)
        threshold = self.mechanism.public_threshold(expected)
        answer = {"value": estimate + shift, "source": "estimate", "threshold": threshold}
        if shift:
            answer["shift"] = shift
        if revealed is None:
            return history.stand(in_query=in_query), answer
        cell = history.scale.grid.cell(revealed)
        cost, correction = history.correct(estimate, cell, in_query=in_query)
        return cost, answer | correction

    def _without_estimate(self, candidates: Candidates, index: int) -> Priced:
        history, grid = self.history, self.history.scale.grid
        if history.takes.estimates == "optional":
            loss = candidates.losses[index]
            improved, self.mechanism = self.mechanism.compare_with_best(loss)
            cost, answer = history.rank(grid.cell(loss), improved=improved)
        else:
            best, self.mechanism = self.mechanism.query(candidates, index, 0.0, self.noise)
            cost, answer = history.report_best(None if best is None else grid.cell(best))
        return cost, answer | {"threshold": None}
