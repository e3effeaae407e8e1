"""A run's code: what its next answer costs, given only what it has disclosed so far.

The service prices answers with it, and `holdoutguard verify` reprices the log with it.
"""

from dataclasses import dataclass

from holdoutguard_core.metrics.grids import Grid
from holdoutguard_core.pricing import codes


@dataclass
class RunCode:
    stood: int = 0
    revealed: int = 0
    last_cell: int | None = None

    def worst(self, cell_price: int) -> int:
        """The most that the next answer can cost, where a cell costs up to `cell_price`."""
        answers = self.stood + self.revealed
        worst = codes.adaptive(self.revealed, answers) + cell_price
        return (
            worst
            if self.stood >= self.revealed
            else max(worst, codes.adaptive(self.stood, answers))
        )

    def stand(self) -> int:
        """Record and price "the estimate stands"."""
        cost = codes.adaptive(self.stood, self.stood + self.revealed)
        self.stood += 1
        return cost

    def reveal(self, grid: Grid, cell: int, estimate: float | None) -> int:
        """Record and price a cell. With no estimate, it is expected near the last one."""
        expected = self.last_cell if estimate is None else grid.cell(estimate)
        cost = codes.adaptive(self.revealed, self.stood + self.revealed) + (
            codes.uniform(grid.cells)
            if expected is None
            else codes.cell_near(cell, expected, grid.cells)
        )
        self.revealed += 1
        self.last_cell = cell
        return cost
