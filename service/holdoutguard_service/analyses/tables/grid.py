"""Computes the values of groups of variables, and tests a grid of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, filterfalse
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables import noise
from holdoutguard_service.analyses.tables.hierarchy import Aggregate, Hierarchy, correlations
from holdoutguard_service.analyses.tables.pairs import Comparison, Test, compare
from holdoutguard_service.analyses.tables.variables import (
    Variables,
    standardize,
    typical_group_size,
)

_NONLINEAR = ("median", "min", "max")


@dataclass(frozen=True)
class PairTests:
    """Factors by outcomes; NaN where a pair is untestable. `rounded` marks those with decoys."""

    effect: Floats
    p_value: Floats
    rounded: NDArray[np.bool_]


class _Values(NamedTuple):
    """`influence` is set only if they need decoys. It bounds how much one row can weigh, and comes
    from the members: a group's own spread could be the secret."""

    rows: Floats
    influence: float | None = None


class Aggregator:
    """Computes a hierarchy's groups, each once. Its noise is fixed by `question` and the name."""

    def __init__(
        self, hierarchy: Hierarchy, variables: Variables, alpha: float = 0.05, question: str = ""
    ) -> None:
        self.hierarchy, self.variables = hierarchy, variables
        self.decoys, self._question = noise.decoy_count(alpha), question
        self._known: dict[str, _Values] = {}

    def values(self, names: Sequence[str]) -> Floats:
        """These variables and groups, one a row."""
        return np.array([self._values(name).rows for name in names])

    def need_decoys(self, names: Sequence[str]) -> NDArray[np.bool_]:
        """Which are not sums of complete variables."""
        return np.array([self._values(name).influence is not None for name in names])

    def with_decoys(self, names: Sequence[str]) -> Floats:
        """Their values, and then the decoys'. A decoy weighs as much as a group of rows."""
        values, weight = self.values(names), math.sqrt(typical_group_size(self.variables.groups))
        decoys = [
            self.variables.noise(self._question, name).normal(0, weight, self.decoys)
            for name in names
        ]
        influence = np.array([self._influence(name) for name in names])[:, None]
        standardized = standardize(values)
        center = np.where(np.isnan(values).all(axis=1), np.nan, standardized.center)[:, None]
        return np.hstack([values, center + influence * np.array(decoys)])

    def secret_numbers(self, names: Sequence[str]) -> Floats:
        """Numbers from 1 to 2: a row fixed by each name's variables, and one by the question."""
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
        return noise.row_influence(
            self.variables.rows([name])[0] if name in self.variables.position else known.rows
        )

    def _values(self, name: str) -> _Values:
        if name not in self._known:
            self._known[name] = (self._group if name in self.hierarchy.members else self._variable)(
                name
            )
        return self._known[name]

    def _variable(self, name: str) -> _Values:
        if name not in self.variables.with_many_gaps:
            return _Values(self.variables.filled(name))
        values = self.variables.values[self.variables.position[name]]
        return _Values(values, noise.row_influence(values))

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
        factor = noise.jitter(found.support[at], normal.clip(-6, 6))
        found.p_value[at] = noise.weakened(found.p_value[at], factor)
    return PairTests(found.effect, found.p_value, rounded)
