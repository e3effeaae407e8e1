"""Runs a mechanism against a budget: check the worst case, decide, round, price.

Whether a search goes on depends only on what it has disclosed, never on the next outcome.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from holdoutguard_core.log.entries.runs import Query, Step
from holdoutguard_core.metrics import Candidates
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.pricing.run_history import Priced, RunHistory
from holdoutguard_service.mechanisms import Mechanism, Move
from holdoutguard_service.mechanisms.base import Noise

Disclosure = dict[str, Any]

_WIDEST_MARGIN = 16  # cells; a gain this large is told even if it ends the search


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
        history, answers, best = self.history, [], int(np.argmin(candidates.losses))
        for index, loss in enumerate(candidates.losses):
            if not estimates and history.takes.estimates == "optional":
                answer = self._rank(loss, is_best_sent=index == best)
            elif not self._covers(Query.worst_case(history)):
                break
            elif estimates:
                answer = self._charge(*self._check_estimate(candidates, index, estimates[index]))
            else:
                answer = self._charge(*self._report_best(candidates, index))
            if answer is None:
                break
            answers.append(answer)
        return answers

    def step(
        self, candidates: Candidates, estimates: list[float] | None, move: Move
    ) -> Disclosure | None:
        """The winner, or None if the budget does not cover a step."""
        if estimates is None and self.history.takes.estimates == "optional":
            best = int(np.argmin(candidates.losses))
            ranked = self._rank(candidates.losses[best], candidates=len(candidates.losses))
            return ranked and ranked | {"index": None if ranked["cell"] is None else best}
        estimates = estimates or []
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

    def _report_best(self, candidates: Candidates, index: int) -> Priced:
        best, self.mechanism = self.mechanism.query(candidates, index, 0.0, self.noise)
        cell = None if best is None else self.history.scale.grid.cell(best)
        cost, answer = self.history.report_best(cell)
        return cost, answer | {"threshold": None}

    def _rank(
        self, loss: float, *, is_best_sent: bool = True, candidates: int | None = None
    ) -> Disclosure | None:
        """The answer for a candidate with no estimate, or None if the budget does not cover it."""
        code, grid = self.history.ranking, self.history.scale.grid
        terms = code.terms(grid, candidates)
        worst, margin = code.worst(terms), 0.0
        if not self._covers(worst):
            return None
        if terms.frugal:
            # A new best is not worth its price if the same batch holds a better one.
            margin = self._margin(worst) if is_best_sent else math.inf
        improved, self.mechanism = self.mechanism.compare_with_best(loss, margin)
        cost, answer = self.history.rank(terms, grid.cell(loss), improved=improved)
        return self._charge(cost, answer | {"threshold": None})

    def _margin(self, worst: int) -> float:
        """The gain that makes a new best. It grows as fewer of them can be paid for.

        It is a cell when three are left, and the last two pay for the answers in between.
        """
        spare = (self.available - self.cost) / worst - 2
        low, high = self.history.scale.grid.edges(self.history.ranking.best_cell or 0)
        return (high - low) / max(max(spare, 0) ** 2, 1 / _WIDEST_MARGIN)
