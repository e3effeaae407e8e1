"""Public grids that round a loss to about half a standard error. None depends on a score."""

import math
from dataclasses import dataclass
from typing import Protocol

RIGHT_ANGLE = math.pi / 2


def to_angle(rate: float) -> float:
    """On this scale a rate's standard error is 1 / (2 sqrt n), whatever the rate."""
    return math.asin(math.sqrt(min(max(rate, 0.0), 1.0)))


def from_angle(angle: float) -> float:
    return math.sin(min(max(angle, 0.0), RIGHT_ANGLE)) ** 2


class Grid(Protocol):
    """Cells 0 to `cells` - 1, which cover the losses from 0 to `top`."""

    @property
    def cells(self) -> int: ...

    @property
    def top(self) -> float: ...

    def cell(self, loss: float) -> int:
        """The cell that holds `loss`, or the nearest one."""

    def value(self, cell: int) -> float:
        """The loss that stands for the cell."""

    def edges(self, cell: int) -> tuple[float, float]: ...


@dataclass(frozen=True)
class ArcsineGrid:
    """For rates. A rate's standard error is 1 / (2 sqrt n) everywhere on the arcsine scale."""

    cells: int
    top: float = 1.0

    @classmethod
    def for_rows(cls, rows: float, top: float = 1.0) -> "ArcsineGrid":
        return cls(math.ceil(2 * math.pi * math.sqrt(rows)) + 1, top)

    def cell(self, loss: float) -> int:
        return round(to_angle(loss / self.top) / RIGHT_ANGLE * (self.cells - 1))

    def value(self, cell: float) -> float:
        return self.top * from_angle(cell / (self.cells - 1) * math.pi / 2)

    def edges(self, cell: int) -> tuple[float, float]:
        return self.value(cell - 0.5), self.value(cell + 0.5)


@dataclass(frozen=True)
class GeometricGrid:
    """For losses whose standard error grows with them. Cell 0 holds all that are negligible."""

    cells: int
    top: float
    ratio: float

    @classmethod
    def for_rows(cls, rows: float, top: float, *, span: float = 1e6) -> "GeometricGrid":
        """A grid that resolves the losses from `top` / `span` to `top`."""
        ratio = 1 + 0.7 / math.sqrt(rows)
        return cls(math.ceil(math.log(span, ratio)) + 1, top, ratio)

    def cell(self, loss: float) -> int:
        if loss <= self._upper_edge(0):
            return 0
        return self.cells - 1 - math.floor(math.log(max(self.top / loss, 1.0), self.ratio))

    def value(self, cell: int) -> float:
        return self._upper_edge(cell - 0.5) if cell else 0.0

    def edges(self, cell: int) -> tuple[float, float]:
        return self._upper_edge(cell - 1) if cell else 0.0, self._upper_edge(cell)

    def _upper_edge(self, cell: float) -> float:
        return self.top * math.pow(self.ratio, cell + 1 - self.cells)
