"""Prices a run's outcomes: whether an estimate stands, a revealed cell, and a winner's rank.

Each price depends only on what was disclosed before.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from holdoutguard_core.metrics.grids import Grid
from holdoutguard_core.pricing import codes

# A run pays at most 0.2 bits more than if it were like earlier ones, and 3 more than on its own.
_TRUST_IN_PRIOR = 7 / 8
_IMAGINED_STEPS = 2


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
