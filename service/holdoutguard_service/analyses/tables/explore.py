"""VigilaDE (Koulouris, 2020, chapter 3): tests factors against outcomes down a hierarchy."""

import heapq
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_service.analyses.multiple_testing import Correction, Floats, Investor, reject
from holdoutguard_service.analyses.tables.grid import Aggregator, PairTests, run_tests
from holdoutguard_service.analyses.tables.hierarchy import Hierarchy
from holdoutguard_service.analyses.tables.pairs import Test
from holdoutguard_service.analyses.tables.variables import Variables

Algorithm = Literal["group_quality", "data_overview"]


@dataclass(frozen=True)
class ExplorationPlan:
    """An exploration's settings, checked against the table."""

    factors: Hierarchy
    outcomes: Hierarchy
    max_rows: int
    max_columns: int
    test: Test = "correlation"
    algorithm: Algorithm = "group_quality"
    correction: Correction = "bh"
    alpha: float = 0.05
    question: str = ""  # fixes the noise

    def aggregators(self, variables: Variables) -> tuple[Aggregator, Aggregator]:
        """Of the factors and of the outcomes."""
        settings = variables, self.alpha, self.question
        return Aggregator(self.factors, *settings), Aggregator(self.outcomes, *settings)


@dataclass(frozen=True)
class Exploration:
    """The grid that the analyst sees, and the α-wealth for expanding it."""

    plan: ExplorationPlan
    rows: list[str]
    columns: list[str]
    discovery: NDArray[np.bool_] = field(repr=False)
    investor: Investor
    earned: int = 0  # discoveries that expansions have made


def explore(variables: Variables, plan: ExplorationPlan) -> tuple[Exploration, PairTests]:
    """Expands groups as far as the limits allow, then tests and corrects the grid."""
    factors, outcomes = plan.aggregators(variables)
    if plan.algorithm == "data_overview":
        rows, columns = _data_overview(factors, outcomes, plan)
    else:
        rows = _group_quality(factors, plan.max_rows)
        columns = _group_quality(outcomes, plan.max_columns)
    tests = run_tests(factors, rows, outcomes, columns, plan.test)
    discovery = _correct(tests.p_value, rows, columns, plan)
    return Exploration(plan, rows, columns, discovery, Investor.start(plan.alpha)), tests


def grid_tests(
    variables: Variables, plan: ExplorationPlan, rows: list[str], columns: list[str]
) -> PairTests:
    """The tests behind a grid."""
    factors, outcomes = plan.aggregators(variables)
    return run_tests(factors, rows, outcomes, columns, plan.test)


def expand(variables: Variables, before: Exploration, group: str) -> tuple[Exploration, PairTests]:
    """Replaces a group by its members, and tests the new pairs as one batch of α-investing.

    Analysts open what looks promising, and the members of such a group have small p-values by
    that choice alone. So a pair's stake never depends on the order of opening: it is its share,
    fixed in advance, of all the wealth earned so far.
    """
    plan = before.plan
    rows, columns = opened(before, group)
    axis = int(group in plan.outcomes.members)
    at = (before.rows, before.columns)[axis].index(group)
    added = len((plan.factors, plan.outcomes)[axis].members[group])
    tests = grid_tests(variables, plan, rows, columns)
    batch = np.arange(at, at + added)
    stakes = plan.alpha * (1 + before.earned) * _hidden_shares(plan, rows, columns)
    found, investor = before.investor.test_batch(
        tests.p_value.take(batch, axis), stakes.take(batch, axis)
    )
    left, _, right = np.split(before.discovery, [at, at + 1], axis)
    discovery = np.concatenate([left, found, right], axis)
    earned = before.earned + int(found.sum())
    shown = replace(before, rows=rows, columns=columns, discovery=discovery)
    return replace(shown, investor=investor, earned=earned), tests


def opened(before: Exploration, group: str) -> tuple[list[str], list[str]]:
    """The rows and columns once `group` is expanded. Raises InvalidRequest if it is not shown."""
    factors, outcomes = before.plan.factors, before.plan.outcomes
    if group in factors.members and group in before.rows:
        return factors.opened(before.rows, group), before.columns
    if group in outcomes.members and group in before.columns:
        return before.rows, outcomes.opened(before.columns, group)
    raise InvalidRequest(
        f"{group!r} is not a group that this exploration shows. Choose one of its `groups`."
    )


def _sizes(hierarchy: Hierarchy, names: list[str]) -> Floats:
    return np.array([hierarchy.size[name] for name in names], dtype=np.float64)


def _hidden_shares(plan: ExplorationPlan, rows: list[str], columns: list[str]) -> Floats:
    """Shares by the variables covered, which sum to 1 over all the pairs below the top level."""
    factors, outcomes = plan.factors, plan.outcomes
    top = len(factors.leaves) * len(outcomes.leaves)
    below = factors.size.total() * outcomes.size.total() - top
    return np.outer(_sizes(factors, rows), _sizes(outcomes, columns) / below)


def _group_quality(side: Aggregator, limit: int) -> list[str]:
    """Opens first the groups whose members agree least. It looks at no p-value."""
    hierarchy = side.hierarchy
    shown = _forced(hierarchy, limit)
    if shown is not None:
        return shown
    shown, fresh = hierarchy.roots, hierarchy.roots
    waiting: list[tuple[float, str]] = []
    while True:
        for group in _openable(hierarchy, fresh, limit - len(shown)):
            heapq.heappush(waiting, (side.quality(group), group))
        if not waiting:
            return shown
        _, group = heapq.heappop(waiting)
        fresh = []
        if _openable(hierarchy, [group], limit - len(shown)):
            shown, fresh = hierarchy.opened(shown, group), hierarchy.members[group]


def _openable(hierarchy: Hierarchy, names: list[str], spare: int) -> list[str]:
    members = hierarchy.members
    return [name for name in names if name in members and len(members[name]) - 1 <= spare]


def _forced(hierarchy: Hierarchy, limit: int) -> list[str] | None:
    """What is shown, if the limit leaves no choice."""
    if len(hierarchy.leaves) <= limit:
        return hierarchy.leaves
    spare = limit - len(hierarchy.roots)
    return None if _openable(hierarchy, hierarchy.roots, spare) else hierarchy.roots


def _data_overview(
    factors: Aggregator, outcomes: Aggregator, plan: ExplorationPlan
) -> tuple[list[str], list[str]]:
    """Opens first the group whose tests that fall short have the smallest mean p-value."""
    trees, limits = (plan.factors, plan.outcomes), (plan.max_rows, plan.max_columns)
    forced = [_forced(tree, limit) for tree, limit in zip(trees, limits, strict=True)]
    shown = [forced[axis] or trees[axis].roots for axis in (0, 1)]
    if all(forced):
        return shown[0], shown[1]
    names = [forced[axis] or list(trees[axis].size) for axis in (0, 1)]
    index = [{name: at for at, name in enumerate(side)} for side in names]
    every_p = run_tests(factors, names[0], outcomes, names[1], plan.test).p_value
    while True:
        p = every_p[np.ix_(*([index[axis][name] for name in shown[axis]] for axis in (0, 1)))]
        short = ~np.isnan(p) & ~_correct(p, shown[0], shown[1], plan)
        choices = []
        for axis in (0, 1):
            count = short.sum(axis=1 - axis)
            means = np.where(count, p.sum(axis=1 - axis, where=short) / np.maximum(count, 1), 2)
            mean_of = dict(zip(shown[axis], means.tolist(), strict=True))
            groups = _openable(trees[axis], shown[axis], limits[axis] - len(shown[axis]))
            choices += [(mean_of[group], axis, group) for group in groups]
        if not choices:
            return shown[0], shown[1]
        _, axis, group = min(choices)
        shown[axis] = trees[axis].opened(shown[axis], group)


def _correct(
    p: Floats, rows: list[str], columns: list[str], plan: ExplorationPlan
) -> NDArray[np.bool_]:
    if plan.algorithm == "data_overview":
        p = p * _selection_penalty(plan.factors, rows, plan.max_rows)[:, None]
        p *= _selection_penalty(plan.outcomes, columns, plan.max_columns)
    groups = None
    if plan.correction == "group_bh":
        across = _siblings(plan.outcomes, columns)
        groups = _siblings(plan.factors, rows)[:, None] * (across.max() + 1) + across
    return reject(p, plan.alpha, plan.correction, groups=groups)


def _selection_penalty(hierarchy: Hierarchy, shown: list[str], limit: int) -> Floats:
    """Data Overview picks the grid by its p-values, so α is spread over all it could have shown.

    Each name's share is fixed in advance, by the variables that it covers.
    """
    if _forced(hierarchy, limit):
        return np.ones(len(shown))
    return hierarchy.size.total() / (_sizes(hierarchy, shown) * len(shown))


def _siblings(hierarchy: Hierarchy, shown: list[str]) -> NDArray[np.intp]:
    """Numbers the names so that the members of a group, and all the roots, share a number."""
    return np.unique([hierarchy.parent.get(name, "") for name in shown], return_inverse=True)[1]
