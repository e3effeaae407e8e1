"""VigilaDE (Koulouris, 2020, chapter 3): tests factors against outcomes down a hierarchy."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, filterfalse
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_service.analyses.multiple_testing import (
    Correction,
    Floats,
    invest_at_once,
    reject,
)
from holdoutguard_service.analyses.tables.hierarchy import Aggregate, Hierarchy, correlations
from holdoutguard_service.analyses.tables.pairs import Comparison, Test, compare
from holdoutguard_service.analyses.tables.single_rows import (
    decoy_count,
    jitter,
    row_influence,
    weakened,
)
from holdoutguard_service.analyses.tables.variables import (
    Variables,
    standardize,
    typical_group_size,
)

Algorithm = Literal["group_quality", "data_overview"]

_NONLINEAR = ("median", "min", "max")


@dataclass(frozen=True)
class PairTests:
    """Factors by outcomes; NaN where a pair is untestable. `rounded` marks those with decoys."""

    effect: Floats
    p_value: Floats
    rounded: NDArray[np.bool_]


class _Values(NamedTuple):
    """`influence` bounds how far one row can move a result, and is set only if decoys are needed.

    A group's comes from its members, since the group's own spread could give a row away.
    """

    rows: Floats
    influence: float | None = None


class Aggregator:
    """Computes a hierarchy's groups, each once. Its noise is fixed by `question` and the name."""

    def __init__(
        self, hierarchy: Hierarchy, variables: Variables, alpha: float = 0.05, question: str = ""
    ) -> None:
        self.hierarchy, self.variables = hierarchy, variables
        self.decoys, self._question = decoy_count(alpha), question
        self._known: dict[str, _Values] = {}

    def values(self, names: Sequence[str]) -> Floats:
        """These variables and groups, one a row."""
        return np.array([self._values(name).rows for name in names])

    def need_decoys(self, names: Sequence[str]) -> NDArray[np.bool_]:
        """Which could single out a row, as they are not sums of complete variables."""
        return np.array([self._values(name).influence is not None for name in names])

    def with_decoys(self, names: Sequence[str]) -> Floats:
        """Their values, and then the decoys'. A decoy weighs as much as a group of rows."""
        values, weight = self.values(names), math.sqrt(typical_group_size(self.variables.groups))
        decoys = [
            self.variables.noise(self._question, name).normal(0, weight, self.decoys)
            for name in names
        ]
        influence = np.array([self._influence(name) for name in names])[:, None]
        center = np.where(np.isnan(values).all(axis=1), np.nan, standardize(values).center)[:, None]
        return np.hstack([values, center + influence * np.array(decoys)])

    def secret_numbers(self, names: Sequence[str]) -> Floats:
        """Two from 1 to 2 for each name: one fixed by its variables, and one by the question."""
        leaves = (sorted(self.hierarchy.leaves_under(name)) for name in names)
        fixed = [
            self.variables.secret_number(*filterfalse(self.variables.is_empty, each))
            for each in leaves
        ]
        asked = [self.variables.secret_number(self._question, name, "jitter") for name in names]
        return np.asarray(1 + np.array([fixed, asked], float) / 2.0**256)

    def quality(self, group: str) -> float:
        """The mean absolute correlation among a group's members."""
        members = self.hierarchy.members[group]
        values = (self.with_decoys if self.need_decoys(members).any() else self.values)(members)
        values = values[~np.isnan(values).all(axis=1)]
        if len(values) < 2:
            return 1.0
        return float(np.abs(correlations(values))[np.triu_indices(len(values), 1)].mean())

    def _influence(self, name: str) -> float:
        known = self._values(name)
        if known.influence is not None:
            return known.influence
        is_group = name in self.hierarchy.members
        return row_influence(known.rows if is_group else self.variables.row(name))

    def _values(self, name: str) -> _Values:
        if name in self._known:
            return self._known[name]
        if name in self.hierarchy.members:
            found = self._group(name)
        elif name in self.variables.with_many_gaps:
            found = _Values(self.variables.row(name), row_influence(self.variables.row(name)))
        else:
            found = _Values(self.variables.filled(name))
        return self._known.setdefault(name, found)

    def _group(self, group: str) -> _Values:
        how, members = self.hierarchy.aggregates[group], self.hierarchy.members[group]
        values = self.values(members)
        usable = np.asarray(~np.isnan(values).all(axis=1))
        if not usable.any():
            return _Values(values[0])
        names, values = list(compress(members, usable)), values[usable]
        decoyed = self.need_decoys(names)
        if how not in _NONLINEAR and not decoyed.any():
            return _Values(_linear(values, how))
        influence = np.array([self._influence(name) for name in names])
        standardized = standardize(values)
        if how == "standardized_mean":
            by_decoys = decoyed * influence * math.sqrt(self.decoys / values.shape[1])
            scale = np.maximum(np.hypot(standardized.scale, by_decoys), 1e-300)
            values = (values - standardized.center[:, None]) / scale[:, None]
            influence /= scale
        elif np.isnan(values).any():
            # Skipping a gap moves a row by as much as the members' means differ.
            influence = np.append(influence, np.ptp(standardized.center))
        return _skipping_gaps(values, influence, how)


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
    wealth: float
    expanded: list[str] = field(default_factory=list)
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
    return Exploration(plan, rows, columns, discovery, wealth=plan.alpha), tests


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
    found, wealth = invest_at_once(
        tests.p_value.take(batch, axis), stakes.take(batch, axis), before.wealth, plan.alpha
    )
    left, _, right = np.split(before.discovery, [at, at + 1], axis)
    discovery = np.concatenate([left, found, right], axis)
    expanded, earned = [*before.expanded, group], before.earned + int(found.sum())
    return Exploration(plan, rows, columns, discovery, wealth, expanded, earned), tests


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


def _linear(values: Floats, how: Aggregate) -> Floats:
    terms = standardize(values).scores if how == "standardized_mean" else values
    mean = terms.mean(axis=0)
    # Members that cancel leave rounding error, which would be tested as if it were data.
    if np.ptp(mean) <= 1e-13 * np.abs(terms).max():
        return np.full(len(mean), np.nan)
    return np.asarray(mean * (len(terms) if how == "sum" else 1))


@np.errstate(invalid="ignore", over="ignore")
def _skipping_gaps(values: Floats, influence: Floats, how: Aggregate) -> _Values:
    """Row by row, over the members that have a value there."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    if how == "median":
        middle = np.array([(count - 1) // 2, count // 2])
        median = np.take_along_axis(np.sort(values, axis=0), middle, 0).mean(axis=0)
        return _Values(median, influence.max())
    if how in _NONLINEAR:
        return _Values((np.fmin if how == "min" else np.fmax).reduce(values), influence.max())
    times = len(values) if how == "sum" else 1
    most = math.hypot(*influence) / count[count > 0].min()
    return _Values(times * np.nansum(values, axis=0) / count, times * most)


def run_tests(
    factors: Aggregator, rows: list[str], outcomes: Aggregator, columns: list[str], test: Test
) -> PairTests:
    """Tests each of `rows` against each of `columns`, with the noise that each pair needs."""
    rounded = factors.need_decoys(rows)[:, None] | outcomes.need_decoys(columns)
    groups = factors.variables.groups
    if not rounded.all():
        found = compare(factors.values(rows), outcomes.values(columns), test, groups)
    if rounded.any():
        if groups is not None:
            groups = np.append(groups, groups[-1] + 1 + np.arange(factors.decoys))
        decoyed = compare(factors.with_decoys(rows), outcomes.with_decoys(columns), test, groups)
        pairs = zip(decoyed, decoyed if rounded.all() else found, strict=True)
        found = Comparison(*(np.where(rounded, *pair) for pair in pairs))
    if len((at := np.nonzero(found.adjusted | rounded))[0]):
        products = (
            factors.secret_numbers(rows)[:, at[0]] * outcomes.secret_numbers(columns)[:, at[1]]
        )
        normal = scipy.special.ndtri(np.modf(products * 2**20)[0]).sum(axis=0) / math.sqrt(2)
        factor = jitter(found.support[at], normal.clip(-6, 6))
        found.p_value[at] = weakened(found.p_value[at], factor)
    return PairTests(found.effect, found.p_value, rounded)
