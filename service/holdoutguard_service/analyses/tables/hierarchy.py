"""Groups of variables: checking the analyst's, and deriving some by clustering."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from holdoutguard_core.errors import InvalidRequest, LimitExceeded
from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables.variables import Variables, standardize

Aggregate = Literal["mean", "sum", "standardized_mean", "median", "min", "max"]
Groups = Mapping[str, Sequence[str]]

MAX_DEPTH = 8


@dataclass(frozen=True)
class Hierarchy:
    """The factors or the outcomes, as trees. A name that is not a group is a variable."""

    roots: list[str]
    members: dict[str, list[str]]
    aggregates: dict[str, Aggregate]

    @cached_property
    def parent(self) -> dict[str, str]:
        """The group of each name that has one."""
        return {member: group for group, members in self.members.items() for member in members}

    @cached_property
    def size(self) -> Counter[str]:
        """How many variables each name stands for."""
        return Counter(name for leaf in self.leaves for name in _lineage(leaf, self.parent))

    @cached_property
    def leaves(self) -> list[str]:
        """The variables, in the order of the trees."""
        return list(_leaves(self.roots, self.members))

    def leaves_under(self, name: str) -> list[str]:
        """The variables that this name stands for."""
        return list(_leaves([name], self.members))

    def opened(self, shown: Sequence[str], group: str) -> list[str]:
        """`shown`, with `group` replaced by its members."""
        at = shown.index(group)
        return [*shown[:at], *self.members[group], *shown[at + 1 :]]


def _lineage(name: str, parent: Mapping[str, str]) -> Iterator[str]:
    yield name
    while name in parent:
        name = parent[name]
        yield name


def _leaves(names: Iterable[str], groups: Groups) -> Iterator[str]:
    for name in names:
        yield from _leaves(groups[name], groups) if name in groups else [name]


def read_groups(given: Groups, variables: Variables) -> Groups:
    """`given`, with variables for its columns. Raises InvalidRequest unless it forms trees."""
    groups: dict[str, list[str]] = {}
    parent: dict[str, str] = {}
    for group, members in given.items():
        if group in variables.of_column or group in variables.position:
            raise InvalidRequest(f"The group {group!r} has the name of a column. Rename it.")
        groups[group] = _resolved(members, given, variables)
        for member in groups[group]:
            if member in parent:
                raise InvalidRequest(
                    f"{member!r} is listed under {parent[member]!r} and again under {group!r}. "
                    "List it once."
                )
            parent[member] = group
    for group in groups:
        for depth, above in enumerate(_lineage(group, parent)):
            if depth and above == group:
                raise InvalidRequest(f"The group {group!r} contains itself. Break the cycle.")
            if depth == MAX_DEPTH:
                raise LimitExceeded(f"Groups may nest {MAX_DEPTH} deep; {group!r} lies deeper.")
    return groups


def _resolved(names: Iterable[str], groups: Groups, variables: Variables) -> list[str]:
    return [
        each for name in names for each in ([name] if name in groups else variables.resolve(name))
    ]


def variables_under(names: Iterable[str], groups: Groups, variables: Variables) -> list[str]:
    """The variables that these columns and groups stand for, each once."""
    return list(dict.fromkeys(_leaves(_resolved(dict.fromkeys(names), groups, variables), groups)))


def build(names: Sequence[str], groups: Groups, aggregates: Mapping[str, Aggregate]) -> Hierarchy:
    """The part of `groups` that lies over the variables `names`."""
    parent = {member: group for group, members in groups.items() for member in members}
    lineages = [list(_lineage(name, parent)) for name in names]
    kept = {name for lineage in lineages for name in lineage}
    members = {
        group: [name for name in groups[group] if name in kept] for group in groups if group in kept
    }
    roots = list(dict.fromkeys(lineage[-1] for lineage in lineages))
    return Hierarchy(roots, members, {group: aggregates[group] for group in members})


def cluster(
    names: Sequence[str], count: int, aggregate: Aggregate, variables: Variables
) -> Hierarchy:
    """At most `count` groups of variables that rise together, by average linkage.

    It never looks across to the other side, nor at a mean, so it biases no test.
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and seldom needed

    if len(names) <= count:
        return Hierarchy(list(names), {}, {})
    distances = 1 - correlations(variables.rows(names))[np.triu_indices(len(names), 1)]
    labels = fcluster(linkage(np.maximum(distances, 0), "average"), count, "maxclust")
    clusters: dict[int, list[str]] = {}
    for name, label in zip(names, labels.tolist(), strict=True):
        clusters.setdefault(label, []).append(name)
    named = {_cluster_name(found, variables): found for found in clusters.values()}
    members = {name: found for name, found in named.items() if len(found) > 1}
    return Hierarchy(list(named), members, dict.fromkeys(members, aggregate))


def _cluster_name(members: Sequence[str], variables: Variables) -> str:
    name = members[0]
    while len(members) > 1 and name in variables.position:
        name += f" +{len(members) - 1}"
    return name


def correlations(values: Floats) -> Floats:
    """Between the rows of `values`. A gap counts as the mean."""
    scores = standardize(values).scores
    return np.asarray(scores @ scores.T / scores.shape[1])
