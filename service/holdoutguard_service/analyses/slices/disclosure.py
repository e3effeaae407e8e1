"""Rounds a search's exact findings to what `pricing` pays for."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from holdoutguard_core.metrics.scales import Scale
from holdoutguard_core.pricing.slices import Code, slice_grid
from holdoutguard_service.analyses.slices.attributes import SEALED_MIN_SIZE
from holdoutguard_service.analyses.slices.conditions import describe
from holdoutguard_service.analyses.slices.search import Finding, SliceSearch

EFFECT_FLOORS = (*(tenths / 10 for tenths in range(1, 13)), 1.5, 2.0, 3.0, 5.0)
P_CEILINGS = (1e-16, 1e-8, 1e-4)
SIZE_STEPS = (10, 15, 20, 30, 50, 70)


class SliceReporter:
    """Rounds a search's findings to the lists of its code. Building one reads no loss."""

    def __init__(self, search: SliceSearch, scale: Scale) -> None:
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

    def report(self, findings: Sequence[Finding], overall_loss: float) -> dict[str, Any]:
        """All that leaves the service."""
        grid = self._scale.grid
        return {
            "overall_loss": grid.value(grid.cell(overall_loss)) if findings else None,
            "slices": [self._round(finding) for finding in findings],
            "code": self.code,
        }

    def _round(self, finding: Finding) -> dict[str, Any]:
        # The analyst can count the rows of a slice of their own attributes.
        size = _floor(self._sizes, finding.size) if finding.sealed else finding.size
        grid = slice_grid(self._scale, size)
        return {
            "description": describe(finding.conditions),
            "conditions": [asdict(condition) for condition in finding.conditions],
            "depth": finding.depth,
            "size": int(size),
            "size_is_exact": not finding.sealed,
            "loss": grid.value(grid.cell(finding.loss)),
            "loss_cells": grid.cells,
            "effect_size": _floor(self._effects, finding.effect_size),
            "p_value": next(ceiling for ceiling in self._p_values if finding.p_value <= ceiling),
        }


def _floor(steps: Sequence[float], value: float) -> float:
    return steps[bisect_right(steps, value) - 1]


def _round_sizes(rows: int) -> list[int]:
    sizes = (step * 10**power for power in range(len(str(rows))) for step in SIZE_STEPS)
    return [size for size in sizes if SEALED_MIN_SIZE <= size <= rows]
