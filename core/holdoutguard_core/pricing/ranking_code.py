"""Rounds and prices the values of candidates that come with no estimate.

A search needs to know which candidate is the best, and only roughly how far the others trail it.
So a new best gets its own cell, and any other candidate a band of 1, 2, 4, 8... cells behind it.
"""

import math
from dataclasses import dataclass, field

from holdoutguard_core.metrics.grids import Grid
from holdoutguard_core.pricing import codes

_NEW_BEST = 0  # the outcome after it is band 0, which is the rest of the best one's cell
_MEMORY = 0.97  # a search moves on, so old outcomes fade
_IMAGINED_ANSWERS = 3
_ANY_CELL_SHARE = 0.25


@dataclass
class RankingCode:
    """`bests_in_cell` counts the new bests within `best_cell`; `seen` weighs each outcome."""

    answers: int = 0
    best_cell: int | None = None
    bests_in_cell: int = 0
    seen: list[float] = field(default_factory=list)

    def worst(self, grid: Grid) -> int:
        if self.best_cell is None:
            return codes.uniform(grid.cells)
        new_best = self._outcome_price(_NEW_BEST) + codes.price(
            _ANY_CELL_SHARE / (self.best_cell + 1)
        )
        return max(new_best, self._outcome_price(self.seen.index(min(self.seen))))

    def new_best(self, grid: Grid, cell: int) -> tuple[int, float]:
        """Record a new best, and return its price and the loss that stands for it."""
        if self.best_cell is None:
            self.seen = [0.0] * (grid.cells.bit_length() + 1)
            cost = codes.uniform(grid.cells)
        elif cell > self.best_cell:
            raise ValueError("a new best cannot trail the last")
        else:
            cells = self.best_cell + 1
            near = codes.rank_chance(cells - cell, cells)
            chance = _ANY_CELL_SHARE / cells + (1 - _ANY_CELL_SHARE) * near
            cost = self._record(_NEW_BEST) + codes.price(chance)
        self.answers += 1
        self.bests_in_cell = self.bests_in_cell + 1 if cell == self.best_cell else 1
        self.best_cell = cell
        return cost, self._best_loss(grid, cell)

    def behind(self, grid: Grid, cell: int) -> tuple[int, int, float]:
        """Record any other candidate. Returns its price, and its band's first cell and loss."""
        if self.best_cell is None or cell < self.best_cell:
            raise ValueError("it cannot trail the best")
        band = (cell - self.best_cell + 1).bit_length() - 1
        first = self.best_cell + 2**band - 1
        last = min(first + 2**band, grid.cells) - 1
        low = max(grid.edges(first)[0], self._best_loss(grid, self.best_cell))
        self.answers += 1
        return self._record(band + 1), first, (low + grid.edges(last)[1]) / 2

    def _best_loss(self, grid: Grid, cell: int) -> float:
        """Each new best within one cell moves toward its edge, so the lowest value is the best."""
        edge = grid.edges(cell)[0]
        return edge + (grid.value(cell) - edge) / self.bests_in_cell

    def _outcome_price(self, outcome: int) -> int:
        weight = self.seen[outcome] + _IMAGINED_ANSWERS / len(self.seen)
        return codes.price(weight / (math.fsum(self.seen) + _IMAGINED_ANSWERS))

    def _record(self, outcome: int) -> int:
        cost = self._outcome_price(outcome)
        self.seen = [weight * _MEMORY for weight in self.seen]
        self.seen[outcome] += 1
        return cost
