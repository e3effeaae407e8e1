"""Prices a run's outcomes. Each price depends only on what was disclosed before.

`RunCode` prices whether an estimate stands, a revealed cell, and a winner's rank.

`RankingCode` rounds and prices candidates that come with no estimate. A search needs to know which
is the best, and only roughly how far the others trail it. So a new best gets its own cell, and a
candidate near it a band of 1, 2, 4... cells behind. All others share one outcome, which soon costs
almost nothing, and get a placeholder for a value.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from holdoutguard_core.metrics.grids import Grid
from holdoutguard_core.pricing import codes

# A run pays at most 0.2 bits more than if it were like earlier ones, and 3 more than on its own.
_TRUST_IN_PRIOR = 7 / 8
_IMAGINED_STEPS = 2

_OPENING_ANSWERS = 10  # these get a band however far they trail, to give a search its bearings
_NEAR_BANDS = 3  # 7 cells, or about 3.5 standard errors
_FRUGAL_PARTS = 8  # values get one of them

_NEW_BEST = 0  # the outcome after it is band 0, which is the rest of the best one's cell
_MEMORY = 0.97  # a search moves on, so old outcomes fade
_NEARNESS_MEMORY = 0.5  # it fades only at a near candidate, so a long dry spell stays cheap
_IMAGINED_COUNT = 0.4
_ANY_CELL_SHARE = 0.25


@dataclass
class RunCode:
    """`prior` counts the answers that stood, and the reveals, in the holdout's earlier runs.

    `trust` is the probability that this run is like them. `last_gap` is how many cells the last
    reveal lay above its estimate. Of all `steps`, some had `first` ranks and some `late` ones.
    """

    stood: int = 0
    revealed: int = 0
    last_cell: int | None = None
    last_gap: int | None = None
    prior: Sequence[int] = (0, 0)
    trust: float = _TRUST_IN_PRIOR
    steps: int = 0
    first: int = 0
    late: int = 0

    def worst(self, cell_price: int) -> int:
        """The most that the next answer can cost, where a cell costs up to `cell_price`."""
        reveals, _ = self._outcome(revealed=True)
        worst = codes.price(reveals) + cell_price
        return worst if reveals < 0.5 else max(worst, codes.price(self._outcome(revealed=False)[0]))

    def stand(self) -> int:
        """Record and price "the estimate stands"."""
        chance, self.trust = self._outcome(revealed=False)
        self.stood += 1
        return codes.price(chance)

    def reveal(self, grid: Grid, cell: int, estimate: float | None) -> int:
        """Record and price a cell. With no estimate, it is expected near the last one."""
        chance, self.trust = self._outcome(revealed=True)
        expected = self.last_cell if estimate is None else grid.cell(estimate)
        if expected is None:
            cost = codes.uniform(grid.cells)
        else:
            cost = codes.cell_near(cell, expected, self._forecasts(expected), grid.cells)
            self.last_gap = cell - expected
        self.revealed += 1
        self.last_cell = cell
        return codes.price(chance) + cost

    def worst_rank(self, candidates: int) -> int:
        return max(self._rank_price(last, candidates) for last in (candidates or None, None))

    def rank(self, position: int | None, candidates: int) -> int:
        """Record and price the winner's place among `candidates`, or with None, no winner."""
        cost = self._rank_price(position, candidates)
        if candidates:
            self.steps += 1
            self.first += position == 1
            self.late += position is None or position * (position + 1) > candidates + 1
        return cost

    def _outcome(self, *, revealed: bool) -> tuple[float, float]:
        """Its probability, and the trust in the prior once it is seen (Bayes' rule)."""
        count, answers = self.revealed if revealed else self.stood, self.stood + self.revealed
        alone = codes.adaptive_chance(count, answers)
        earlier = self.prior[0] + self.prior[1]
        if not earlier:
            return alone, self.trust
        pooled = codes.adaptive_chance(count + self.prior[revealed], answers + earlier)
        chance = self.trust * pooled + (1 - self.trust) * alone
        return chance, self.trust * pooled / chance

    def _forecasts(self, expected: int) -> list[int]:
        if self.last_cell is None:
            return []
        return [self.last_cell] + ([] if self.last_gap is None else [expected + self.last_gap])

    def _rank_price(self, position: int | None, candidates: int) -> int:
        """Each past step votes for one of three codes: the first place, any place, an early one."""
        if not candidates:
            return 0
        early = self.steps - self.first - self.late + _IMAGINED_STEPS
        votes = (
            self.first * (position == 1)
            + self.late / (candidates + 1)
            + early * codes.rank_chance(position, candidates)
        )
        return codes.price(votes / (self.steps + _IMAGINED_STEPS))


def worst_first_answer(grid: Grid) -> int:
    """The most that a new run's first answer can cost, whatever its prior."""
    return codes.price((1 - _TRUST_IN_PRIOR) / 2) + codes.worst_cell(grid.cells)


class Ranked(NamedTuple):
    """`cell` is a new best's own or the first of a band, and None if `loss` is a placeholder."""

    price: int
    cell: int | None
    loss: float


@dataclass(frozen=True)
class RankingTerms:
    """A `frugal` answer tells only of a new best. A step also names one of its `candidates`."""

    grid: Grid
    frugal: bool = False
    candidates: int | None = None


@dataclass
class RankingCode:
    """`bests_in_cell` counts the new bests within `best_cell`, and `highest` is the worst value.

    `far` and `near` weigh whether candidates get a value, and `seen` the outcomes of those that do.

    Once the run has spent more than `frugal_after_bits`, it is frugal. Each request logs that
    figure for the next one, so the terms of an answer are on record before its candidate is seen.
    """

    answers: int = 0
    spent: int = 0
    best_cell: int | None = None
    bests_in_cell: int = 0
    highest: float = 0.0
    far: float = 0.0
    near: float = 0.0
    seen: list[float] = field(default_factory=list)
    frugal_after_bits: float | None = None

    def terms(self, grid: Grid, candidates: int | None) -> RankingTerms:
        """Those of the next answer."""
        share = self.frugal_after_bits
        return RankingTerms(
            grid, share is not None and self.spent > codes.to_amount(share), candidates
        )

    def set_share(self, available: int) -> dict[str, float]:
        """Give values their share of the budget, and return what to log. New bests get the rest."""
        self.frugal_after_bits = codes.to_bits((self.spent + available) // _FRUGAL_PARTS)
        return {"frugal_after_bits": self.frugal_after_bits}

    def worst(self, terms: RankingTerms) -> int:
        named = codes.uniform(terms.candidates or 1)
        if self.best_cell is None:
            return named + codes.uniform(terms.grid.cells)
        outcomes = [self._outcome_price(terms, each) for each in range(self._bands(terms) + 1)]
        outcomes[_NEW_BEST] += codes.price(_ANY_CELL_SHARE / (self.best_cell + 1))
        near = self._nearness_price(terms, is_near=True) + named + max(outcomes)
        return max(near, self._nearness_price(terms, is_near=False))

    def record(self, terms: RankingTerms, cell: int | None, *, improved: bool) -> Ranked:
        """A candidate lies in `cell`, or with None, is known only to be far behind."""
        price, cell, loss = self._new_best(terms, cell) if improved else self._behind(terms, cell)
        if cell is not None:
            price += codes.uniform(terms.candidates or 1)
        self.answers, self.spent = self.answers + 1, self.spent + price
        self.highest = max(self.highest, loss)
        return Ranked(price, cell, loss)

    def _new_best(self, terms: RankingTerms, cell: int | None) -> Ranked:
        if cell is None or (self.best_cell is not None and cell > self.best_cell):
            raise ValueError("a new best cannot trail the last")
        if self.best_cell is None:
            self.seen = [0.0] * (terms.grid.cells.bit_length() + 1)
            price = codes.uniform(terms.grid.cells)
        else:
            cells = self.best_cell + 1
            close = codes.rank_chance(cells - cell, cells)
            chance = _ANY_CELL_SHARE / cells + (1 - _ANY_CELL_SHARE) * close
            price = self._record_near(terms, _NEW_BEST) + codes.price(chance)
        self.bests_in_cell = self.bests_in_cell + 1 if cell == self.best_cell else 1
        self.best_cell = cell
        return Ranked(price, cell, self._best_loss(terms.grid, cell))

    def _behind(self, terms: RankingTerms, cell: int | None) -> Ranked:
        """One that leads by too little to count as a new best is level with it, in band 0."""
        grid, best, bands = terms.grid, self.best_cell, self._bands(terms)
        if best is None or (cell is None and not self._has_placeholders(terms)):
            raise ValueError("it must have a value")
        band = bands if cell is None else min((max(cell - best, 0) + 1).bit_length() - 1, bands)
        first = min(best + 2**band, grid.cells) - 1
        last = min(first + 2**band, grid.cells) - 1
        loss = (max(grid.edges(first)[0], self._best_loss(grid, best)) + grid.edges(last)[1]) / 2
        if band < bands:
            return Ranked(self._record_near(terms, band + 1), first, loss)
        price = self._nearness_price(terms, is_near=False)
        self.far += 1
        return Ranked(price, None, max(loss, self.highest))

    def _best_loss(self, grid: Grid, cell: int) -> float:
        """Each new best within one cell moves toward its edge, so the lowest value is the best."""
        edge = grid.edges(cell)[0]
        return edge + (grid.value(cell) - edge) / self.bests_in_cell

    def _has_placeholders(self, terms: RankingTerms) -> bool:
        return terms.frugal or (terms.candidates is None and self.answers >= _OPENING_ANSWERS)

    def _bands(self, terms: RankingTerms) -> int:
        """How many bands behind the best count as near it."""
        if not self._has_placeholders(terms):
            return terms.grid.cells.bit_length()
        return 0 if terms.frugal else min(_NEAR_BANDS, terms.grid.cells.bit_length())

    def _nearness_price(self, terms: RankingTerms, *, is_near: bool) -> int:
        if not self._has_placeholders(terms):
            return 0
        return codes.price(
            ((self.near if is_near else self.far) + 0.5) / (self.near + self.far + 1)
        )

    def _outcome_price(self, terms: RankingTerms, outcome: int) -> int:
        weights = [count + _IMAGINED_COUNT for count in self.seen[: self._bands(terms) + 1]]
        return codes.price(weights[outcome] / math.fsum(weights))

    def _record_near(self, terms: RankingTerms, outcome: int) -> int:
        price = self._nearness_price(terms, is_near=True) + self._outcome_price(terms, outcome)
        if self._has_placeholders(terms):
            self.far, self.near = self.far * _NEARNESS_MEMORY, self.near * _NEARNESS_MEMORY + 1
        self.seen = [count * _MEMORY for count in self.seen]
        self.seen[outcome] += 1
        return price
