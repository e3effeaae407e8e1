"""What a search may say, and its price.

A report is a run of choices from lists that are fixed by the request, the attributes' values and
the choices before them:

    how many slices     none with probability 1/2, else uniform over 1 to k
    the overall loss    its grid cell, only if there is a slice
    for each slice      its depth; which slice of that depth; its size, if a sealed attribute is
                        in it; its loss's cell; a floor under its effect; a ceiling over its p-value

The report records the length of each list, so `price` needs nothing else.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, TypedDict

from holdoutguard_service.stats import codes
from holdoutguard_service.stats.grids import Grid
from holdoutguard_service.stats.scales import Scale, scale_for
from holdoutguard_service.stats.slices.attributes import SEALED_MIN_SIZE
from holdoutguard_service.stats.slices.conditions import describe
from holdoutguard_service.stats.slices.search import Finding, Search

EFFECT_FLOORS = (*(tenths / 10 for tenths in range(1, 13)), 1.5, 2.0, 3.0, 5.0)
P_CEILINGS = (1e-16, 1e-8, 1e-4)
SIZE_STEPS = (10, 15, 20, 30, 50, 70)


class Code(TypedDict):
    """The lengths of the lists that all of a report's choices came from."""

    k: int
    slices: list[int]  # by depth
    loss_cells: int
    sizes: int
    effect_sizes: int
    p_values: int


class ReportedSlice(TypedDict):
    description: str
    conditions: list[dict[str, Any]]
    depth: int
    size: int
    size_is_exact: bool
    loss: float
    loss_cells: int
    effect_size: float
    p_value: float


class Report(TypedDict):
    overall_loss: float | None
    slices: list[ReportedSlice]
    code: Code


def price(report: Report) -> int:
    """What a report costs. A log entry holds all that this reads."""
    code, slices = report["code"], report["slices"]
    each = (_slice_price(code, s["depth"], s["loss_cells"], s["size_is_exact"]) for s in slices)
    return _opening_price(code, len(slices)) + sum(each)


def _opening_price(code: Code, count: int) -> int:
    if count == 0:
        return codes.uniform(2)
    return codes.uniform(2 * code["k"]) + codes.uniform(code["loss_cells"])


def _slice_price(code: Code, depth: int, loss_cells: int, size_is_exact: bool) -> int:
    which = len(code["slices"]), code["slices"][depth - 1]
    figures = 1 if size_is_exact else code["sizes"], loss_cells, code["effect_sizes"]
    return sum(map(codes.uniform, (*which, *figures, code["p_values"])))


class Disclosure:
    """Rounds a search's findings to the lists of its code. Building one reads no loss."""

    def __init__(self, search: Search, scale: Scale) -> None:
        options = search.options
        self._scale = scale
        self._sizes = _round_sizes(search.rows) if search.sealed else []
        self._effects = [options.min_effect, *(e for e in EFFECT_FLOORS if e > options.min_effect)]
        self._p_values = [*(p for p in P_CEILINGS if p < options.alpha), options.alpha]
        self.code = Code(
            k=options.k,
            slices=search.choices,
            loss_cells=scale.grid.cells,
            sizes=len(self._sizes) or 1,
            effect_sizes=len(self._effects),
            p_values=len(self._p_values),
        )

    def worst_price(self) -> int:
        """The most that any report can cost. No slice's grid is finer than that of all rows."""
        code = self.code
        depths = range(1, len(code["slices"]) + 1)
        dearest = max(_slice_price(code, depth, code["loss_cells"], False) for depth in depths)
        return _opening_price(code, code["k"]) + code["k"] * dearest

    def report(self, findings: Sequence[Finding], overall_loss: float) -> Report:
        """All that leaves the service."""
        grid = self._scale.grid
        return Report(
            overall_loss=grid.value(grid.cell(overall_loss)) if findings else None,
            slices=[self._round(finding) for finding in findings],
            code=self.code,
        )

    def _round(self, finding: Finding) -> ReportedSlice:
        # The analyst can count the rows of a slice of their own attributes.
        size = _floor(self._sizes, finding.size) if finding.sealed else finding.size
        grid = self._grid(size)
        return ReportedSlice(
            description=describe(finding.conditions),
            conditions=[asdict(condition) for condition in finding.conditions],
            depth=finding.depth,
            size=int(size),
            size_is_exact=not finding.sealed,
            loss=grid.value(grid.cell(finding.loss)),
            loss_cells=grid.cells,
            effect_size=_floor(self._effects, finding.effect_size),
            p_value=next(ceiling for ceiling in self._p_values if finding.p_value <= ceiling),
        )

    def _grid(self, size: float) -> Grid:
        """A grid as coarse as a holdout of `size` rows would get."""
        scale, facts = self._scale, self._scale.facts
        part = replace(facts, effective_rows=facts.effective_rows * size / facts.rows)
        return scale_for(scale.loss, part, scale.cap).grid


def _floor(steps: Sequence[float], value: float) -> float:
    return steps[bisect_right(steps, value) - 1]


def _round_sizes(rows: int) -> list[int]:
    sizes = (step * 10**power for power in range(len(str(rows))) for step in SIZE_STEPS)
    return [size for size in sizes if SEALED_MIN_SIZE <= size <= rows]
