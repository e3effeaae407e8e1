"""Checks a request to explore against the table's description and the limits."""

from collections.abc import Mapping
from typing import Any

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.tables import limits as table_limits
from holdoutguard_service.analyses.tables.explore import ExplorationPlan
from holdoutguard_service.analyses.tables.hierarchy import (
    Aggregate,
    Groups,
    Hierarchy,
    build,
    cluster,
    read_groups,
    variables_under,
)
from holdoutguard_service.analyses.tables.variables import Variables

_SIDES = ("factors", "outcomes")
_LIMITS = ("max_rows", "max_columns")
_CLUSTERS = ("factor_clusters", "outcome_clusters")
# Their levels depend on the other p-values in ways that a chosen grid would exploit.
_NOT_AFTER_SELECTION = ("holm", "hochberg", "group_bh", "alpha_investing")


class Draft:
    """Making one raises InvalidRequest if the request is wrong, and reads no row to tell.

    A side that is yet to be clustered counts at its largest.
    """

    def __init__(self, variables: Variables, request: Mapping[str, Any]) -> None:
        self._variables, self._request = variables, request
        groups = read_groups(request.get("hierarchy", {}), variables)
        aggregates = _aggregates(groups, request)
        self._trees = [build(names, groups, aggregates) for names in self._names(groups)]
        if both := self._trees[0].members.keys() & self._trees[1].members.keys():
            raise InvalidRequest(f"The group {min(both)!r} holds factors and outcomes. Split it.")
        self._limits = [self._limit(axis) for axis in (0, 1)]
        self.seconds = self._check_work()

    def _names(self, groups: Groups) -> tuple[list[str], list[str]]:
        variables, request = self._variables, self._request
        outcomes = variables_under(request["outcomes"], groups, variables)
        taken = set(outcomes)
        others = [name for name, own in variables.of_column.items() if taken.isdisjoint(own)]
        factors = variables_under(request.get("factors", others), groups, variables)
        if both := taken.intersection(factors):
            raise InvalidRequest(f"{min(both)!r} is a factor and an outcome. Make it one of them.")
        if not factors:
            raise InvalidRequest("Every column is an outcome. Leave some to be factors.")
        return factors, outcomes

    def _limit(self, axis: int) -> int:
        tree, clusters = self._trees[axis], self._request.get(_CLUSTERS[axis])
        if clusters and tree.members:
            raise InvalidRequest(f"The {_SIDES[axis]} have a hierarchy. Drop `{_CLUSTERS[axis]}`.")
        if clusters:
            what = f"{_SIDES[axis]} to cluster"
            limits.check(len(tree.roots), table_limits.MEMBERS, what, "Name fewer.")
        top = min(len(tree.roots), clusters or len(tree.roots))
        limit: int = self._request.get(_LIMITS[axis], top)
        if limit < top:
            raise InvalidRequest(
                f"The top level has {top:,} {_SIDES[axis]}, and `{_LIMITS[axis]}` is {limit}. "
                f"Raise it, or group them with `hierarchy` or `{_CLUSTERS[axis]}`."
            )
        return min(limit, len(tree.leaves))

    def _check_work(self) -> float:
        """Returns a rough guess at the seconds that it takes."""
        request, rows = self._request, self._variables.values.shape[1]
        groups = [
            len(tree.members) + min(request.get(option, 0), len(tree.leaves))
            for tree, option in zip(self._trees, _CLUSTERS, strict=True)
        ]
        limits.check(sum(groups) * rows, table_limits.VALUES, "groups × rows", "Use fewer groups.")
        names = [len(tree.leaves) + count for tree, count in zip(self._trees, groups, strict=True)]
        check_grid(self._variables, *self._limits)
        if request["algorithm"] == "data_overview":
            if request["correction"] in _NOT_AFTER_SELECTION:
                raise InvalidRequest(
                    f"{request['correction']!r} does not hold its rate on a grid that "
                    "data_overview chose. Use 'bh', 'by' or 'bonferroni', or use group_quality."
                )
            remedy = "Use the group_quality algorithm, or explore less at once."
            limits.check(names[0] * names[1], table_limits.PAIRS, "pairs at all levels", remedy)
            check_grid(self._variables, *names)
            work = sum(groups) * (self._limits[0] + 20) * (self._limits[1] + 20)
            limits.check(work, table_limits.OVERVIEW_WORK, "groups × cells to steer by", remedy)
            return guess_seconds(self._variables, *names) + work / 5e7
        clustered = sum(n * n for n, key in zip(names, _CLUSTERS, strict=True) if key in request)
        return guess_seconds(self._variables, *names) + clustered / 3e7

    def plan(self, question: str) -> ExplorationPlan:
        """Clusters the sides that ask for it."""
        request = self._request
        # Columns that merely rise together may come in any units, unless their means are compared.
        how = "mean" if request["test"] in ("means", "student") else "standardized_mean"
        factors, outcomes = (
            cluster(tree.roots, request[option], request.get("aggregate", how), self._variables)
            if option in request
            else tree
            for tree, option in zip(self._trees, _CLUSTERS, strict=True)
        )
        settings = {name: request[name] for name in ("test", "algorithm", "correction", "alpha")}
        return ExplorationPlan(
            factors, outcomes, self._limits[0], self._limits[1], **settings, question=question
        )


def _aggregates(groups: Groups, request: Mapping[str, Any]) -> dict[str, Aggregate]:
    given = request.get("aggregates", {})
    if unknown := given.keys() - groups.keys():
        raise InvalidRequest(f"{min(unknown)!r} has an aggregate but is no group. Define it.")
    for group, members in groups.items():
        limits.check(len(members), table_limits.MEMBERS, f"members of {group!r}", "Split it.")
    return {group: given.get(group, request.get("aggregate", "mean")) for group in groups}


def check_grid(variables: Variables, factors: int, outcomes: int) -> None:
    remedy = "Explore fewer columns at once, or put them in a hierarchy."
    limits.check(factors * outcomes, table_limits.PAIRS, "pairs in the grid", remedy)
    if variables.groups is not None:
        work = factors * outcomes * len(variables.groups)
        limits.check(work, table_limits.GROUPED_WORK, "pairs × rows, as rows are grouped", remedy)


def guess_seconds(variables: Variables, factors: int, outcomes: int) -> float:
    """Groups of rows, and many gaps, take each pair through its rows."""
    rows: int = variables.values.shape[1]
    speed = 5e7 if variables.groups is not None else 2e8 if variables.with_many_gaps else 1e10
    return (factors + outcomes) * rows / 3e7 + factors * outcomes * (rows + 1000) / speed


def restore(stored: Mapping[str, Any]) -> ExplorationPlan:
    """The plan that `dataclasses.asdict` made `stored` of."""
    sides: dict[str, Any] = {side: Hierarchy(**stored[side]) for side in _SIDES}
    return ExplorationPlan(**{**stored, **sides})
