"""The search for the top k problematic slices, its limits, and the rounding of what it finds."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.errors import InvalidRequest, LimitExceeded
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.metrics.scales import Scale
from holdoutguard_core.pricing.slices import Code, slice_grid
from holdoutguard_service.analyses.multiple_testing import reject
from holdoutguard_service.analyses.slices.attributes import (
    SEALED_MIN_SIZE,
    Attribute,
    Condition,
    describe,
    simplify,
)
from holdoutguard_service.analyses.slices.significance import Losses
from holdoutguard_service.analyses.slices.strategies import Lattice, Level, Tree

Method = Literal["lattice", "tree"]
Correction = Literal["bonferroni", "bh", "alpha_investing"]

STRATEGIES: dict[Method, type[Lattice | Tree]] = {"lattice": Lattice, "tree": Tree}
DEFAULT_DEPTH: dict[Method, int] = {"lattice": 2, "tree": 3}

MIN_SIZE = 10
MAX_K = 50
MAX_DEPTH = 4
MAX_BINS = 50
MAX_VALUES = 10_000
MAX_CANDIDATES = 5_000_000
# Time is limited by counting work beforehand. A clock would stop at a point that depends on
# the labels, and so disclose something unpaid.
MAX_ROW_READS = 2_000_000_000
PASS_OVERHEAD_ROWS = 10_000
MAX_GROUP_READS = 200_000_000
_READS_PER_SECOND, _CANDIDATES_PER_SECOND = 1.5e8, 3e6

EFFECT_FLOORS = (*(tenths / 10 for tenths in range(1, 13)), 1.5, 2.0, 3.0, 5.0)
P_CEILINGS = (1e-16, 1e-8, 1e-4)
SIZE_STEPS = (10, 15, 20, 30, 50, 70)


@dataclass(frozen=True, kw_only=True)
class Options:
    """What to look for. A slice must have `min_size` rows, and leave as many outside."""

    k: int = 5
    method: Method = "lattice"
    max_depth: int | None = None
    min_size: int = SEALED_MIN_SIZE
    # At the paper's 0.4, noise too often lifts a diluted parent over the bar, hiding its child.
    min_effect: float = 0.45
    alpha: float = 0.05
    correction: Correction = "bonferroni"


@dataclass(frozen=True, repr=False)
class Finding:
    """A problematic slice with its exact figures, which never leave the service."""

    conditions: tuple[Condition, ...]
    depth: int
    sealed: bool
    size: int
    loss: float
    effect_size: float
    p_value: float


class SliceSearch:
    """A search that is within the limits. Building one reads no loss, so refusing is free.

    Raises InvalidRequest if no slice could be formed, and LimitExceeded past a limit.
    """

    def __init__(self, attributes: Sequence[Attribute], options: Options) -> None:
        self.options = options
        self.rows = len(attributes[0].cells)
        self.sealed = {attribute.name for attribute in attributes if attribute.sealed}
        usable = [attribute for attribute in attributes if attribute.values]
        self._check_attributes(usable)
        self._strategy = STRATEGIES[options.method](usable, options.min_size)
        depths = range(1, (options.max_depth or DEFAULT_DEPTH[options.method]) + 1)
        # For each depth, the number of slices that the answer could name.
        self.choices = [ways for depth in depths if (ways := self._strategy.choices(depth))]
        self._check_work()

    def run(self, losses: Losses) -> list[Finding]:
        """The top k slices: fewest literals first, then largest, then greatest effect."""
        findings: list[Finding] = []
        taken: list[NDArray[np.int32]] = []
        for depth in range(1, len(self.choices) + 1):
            level = self._strategy.level(depth, losses)
            effects = losses.effect_sizes(level.sums)
            eligible = effects >= self.options.min_effect
            for literals in taken:
                eligible &= ~level.containing(literals)
            # The ineligible stay in the family: the losses picked the others out of it.
            p_values: Floats = np.ones(len(effects))
            if eligible.any():
                p_values[eligible] = losses.p_values(level.sums[:, eligible])
            passed = self._significant(level, p_values, depth)
            if losses.by_group and len(passed):
                p_values = self._by_group(level, losses, p_values, passed)
                passed = self._significant(level, p_values, depth)
            ranked = passed[np.lexsort((-effects[passed], -level.sums[0, passed]))]
            for i in ranked[: self.options.k - len(findings)]:
                findings.append(self._finding(level, i, losses, effects[i], p_values[i]))
                taken.append(level.literals[i])
            if len(findings) == self.options.k:
                break
        return sorted(findings, key=lambda f: (len(simplify(f.conditions)), -f.size))

    def _by_group(
        self, level: Level, losses: Losses, by_row: Floats, passed: NDArray[np.intp]
    ) -> Floats:
        """The p-values with groups as units. Each reads all rows, so only the largest slices that
        `passed` as rows get one."""
        tested = passed[: MAX_GROUP_READS // (self.rows + PASS_OVERHEAD_ROWS)]
        rows = map(self._strategy.rows, level.literals[tested])
        p_values = np.ones(len(by_row))
        p_values[tested] = losses.p_values_by_group(level.sums[:, tested], rows)
        return np.maximum(p_values, by_row)

    def _significant(self, level: Level, p_values: Floats, depth: int) -> NDArray[np.intp]:
        """The candidates that pass, largest first. Each depth has an equal part of α."""
        options = self.options
        if not (p_values <= options.alpha).any():
            return np.empty(0, dtype=np.intp)
        # α-investing needs an order that ignores the losses; size is the one that we rank by.
        order = np.argsort(-level.sums[0], kind="stable")
        tested = np.where(p_values <= options.alpha, p_values, 1.0)[order]
        if self._strategy.adaptive:
            # The family is every slice that could have been reached, not the few that were.
            counted = 1 if options.correction == "alpha_investing" else len(tested)
            tested = np.minimum(tested * (self.choices[depth - 1] / counted), 1.0)
        return order[reject(tested, options.alpha / len(self.choices), options.correction)]

    def _finding(self, level: Level, i: int, losses: Losses, effect: float, p: float) -> Finding:
        groups = simplify(c for each in level.literals[i] for c in self._strategy.literals[each])
        conditions = tuple(condition for group in groups for condition in group)
        return Finding(
            conditions=conditions,
            depth=len(level.literals[i]),
            sealed=any(condition.attribute in self.sealed for condition in conditions),
            size=int(level.sums[0, i]),
            loss=float(losses.means(level.sums[:, i])),
            effect_size=float(effect),
            p_value=float(p),
        )

    def _check_attributes(self, usable: list[Attribute]) -> None:
        min_size = self.options.min_size
        if self.sealed and min_size < SEALED_MIN_SIZE:
            raise InvalidRequest(
                f"min_size is {min_size}, but a search of sealed attributes needs at least "
                f"{SEALED_MIN_SIZE}, to protect individuals. Raise it, or pass `sealed=[]`."
            )
        if not usable or self.rows < 2 * min_size:
            raise InvalidRequest(
                f"No attribute divides these {self.rows:,} rows into a slice and a rest of at "
                f"least {min_size:,} rows each. Lower min_size, or use coarser attributes."
            )
        if (values := sum(len(attribute.values) for attribute in usable)) > MAX_VALUES:
            raise LimitExceeded(
                f"The attributes have {values:,} values in all, and the limit is {MAX_VALUES:,}. "
                "Raise min_size, or leave out those with the most categories."
            )

    def _check_work(self) -> None:
        depths = range(1, len(self.choices) + 1)
        candidates = sum(map(self._strategy.candidates, depths))
        reads = sum(map(self._strategy.passes, depths)) * (self.rows + PASS_OVERHEAD_ROWS)
        self.seconds = reads / _READS_PER_SECOND + candidates / _CANDIDATES_PER_SECOND
        for what, needed, limit in (
            ("candidate slices", candidates, MAX_CANDIDATES),
            ("row reads", reads, MAX_ROW_READS),
        ):
            if needed > limit:
                raise LimitExceeded(
                    f"A search to depth {len(self.choices)} takes {needed:,} {what}, and the limit "
                    f"is {limit:,}. Lower max_depth, use fewer attributes, or use method='tree'."
                )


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
