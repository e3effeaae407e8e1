"""Checks, starts, shows and expands explorations. Each one's grid and α-wealth are a document."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import orjson

from holdoutguard_core import limits, wire
from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.log import entries
from holdoutguard_core.pricing import codes
from holdoutguard_core.tables import limits as table_limits
from holdoutguard_service.analyses.tables import explore
from holdoutguard_service.analyses.tables.explore import Exploration, ExplorationPlan, PairTests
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
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.records import Document
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.service import turn
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.tables.analysis import Question, charge, check_budget
from holdoutguard_service.usecases.tables.sealing import sealed_variables
from holdoutguard_service.usecases.transaction import transact

KIND = entries.tables.Exploration
_LOGGED_OUTCOMES = 10
_STATE = ("rows", "columns", "discovery", "earned", "expanded")
_SIDES = ("factors", "outcomes")
_LIMITS = ("max_rows", "max_columns")
_CLUSTERS = ("factor_clusters", "outcome_clusters")
# These corrections do not hold their rate on a grid that was chosen by its p-values.
_NOT_AFTER_SELECTION = ("holm", "hochberg", "group_bh", "alpha_investing")


def start(session: Session, request: Mapping[str, Any]) -> Reply:
    variables = sealed_variables(session)
    draft = _Draft(variables, request)
    question = Question(session, KIND, request)
    with turn(draft.seconds):
        shown, tests = explore.explore(variables, draft.plan(question.digest))
    summary = {
        "outcomes": request["outcomes"][:_LOGGED_OUTCOMES],
        **{name: request[name] for name in ("test", "algorithm", "correction")},
        "pairs": shown.discovery.size,
        "discoveries": int(np.count_nonzero(shown.discovery)),
    }
    paid = question.pay(summary, bulk=orjson.dumps(asdict(shown.plan)), secret=_pack(shown))
    return paid | _render(shown, tests)


def show(session: Session, exploration_id: str) -> Reply:
    """The grid as it stands. All of it has been paid for."""
    variables = sealed_variables(session)
    shown = _unpack(session)
    return {"id": exploration_id, "cost": 0.0, **_render(shown, _tests(variables, shown))}


def expand(session: Session, exploration_id: str, group: str) -> Reply:
    """The first expansion buys the α-wealth that all of them share."""
    variables = sealed_variables(session)

    def price() -> int:
        before = _unpack(session)
        if group not in before.expanded:
            _check_grid(variables, *map(len, explore.opened(before, group)))
        return 0 if before.expanded else codes.to_amount(before.plan.alpha)

    @cache
    def outcome(version: bytes) -> tuple[Exploration, PairTests]:
        before = _unpack(session)
        if group in before.expanded:
            return before, _tests(variables, before)
        with turn(_seconds(variables, before)):
            return explore.expand(variables, before, group)

    def decide() -> Change:
        cost, (after, _) = price(), outcome(_document(session).version)
        standing = {"discoveries": after.earned, "wealth": after.wealth}
        details = {"id": exploration_id, "group": group, **standing}
        effects = sealed_data.save_document(session, {}, secret=_pack(after))
        return charge(session, entries.tables.Expansion, details, cost, effects)

    check_budget(session, price)
    outcome(_document(session).version)  # before the commit takes its lock
    cost = transact(session, decide).get("alpha", 0.0)
    return {"id": exploration_id, "cost": cost, **_render(*outcome(_document(session).version))}


def _document(session: Session) -> Document:
    if session.snapshot.document is None:
        raise NotFound("The table has no such exploration, or it has expired. Explore again.")
    return session.snapshot.document


def _seconds(variables: Variables, shown: Exploration) -> float:
    sizes = (len(side.size) for side in (shown.plan.factors, shown.plan.outcomes))
    return _guess_seconds(variables, *sizes)


def _tests(variables: Variables, shown: Exploration) -> PairTests:
    with turn(_seconds(variables, shown)):
        return explore.grid_tests(variables, shown.plan, shown.rows, shown.columns)


def _pack(shown: Exploration) -> bytes:
    state = {name: getattr(shown, name) for name in _STATE}
    investor = {"alpha": shown.plan.alpha, "wealth": shown.wealth}
    return b"".join(wire.encode({**state, "investor": investor}))


def _unpack(session: Session) -> Exploration:
    document = _document(session)
    plan = orjson.loads(sealed_data.decrypt_document(session, "bulk", document.bulk or b""))
    plan |= {side: Hierarchy(**plan[side]) for side in _SIDES}
    state = wire.decode(sealed_data.decrypt_document(session, "secret", document.secret or b""))
    wealth = state.pop("investor")["wealth"]
    return Exploration(ExplorationPlan(**plan), wealth=wealth, **state)


def _render(shown: Exploration, tests: PairTests) -> Reply:
    plan = shown.plan
    members = plan.factors.members | plan.outcomes.members
    return {
        "alpha": plan.alpha,
        "test": plan.test,
        "correction": plan.correction,
        "factors": shown.rows,
        "outcomes": shown.columns,
        "groups": {name: members[name] for name in shown.rows + shown.columns if name in members},
        "expanded": shown.expanded,
        "wealth": shown.wealth if shown.expanded else None,
        "effect": tests.effect,
        "p_value": tests.p_value,
        "discovery": np.ascontiguousarray(shown.discovery),
        "rounded": tests.rounded,
    }


class _Draft:
    """A request to explore, checked against the table's description and the limits, not its rows.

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
        _check_grid(self._variables, *self._limits)
        if request["algorithm"] == "data_overview":
            if request["correction"] in _NOT_AFTER_SELECTION:
                raise InvalidRequest(
                    f"{request['correction']!r} does not hold its rate on a grid that "
                    "data_overview chose. Use 'bh', 'by' or 'bonferroni', or use group_quality."
                )
            remedy = "Use the group_quality algorithm, or explore less at once."
            limits.check(names[0] * names[1], table_limits.PAIRS, "pairs at all levels", remedy)
            _check_grid(self._variables, *names)
            work = sum(groups) * (self._limits[0] + 20) * (self._limits[1] + 20)
            limits.check(work, table_limits.OVERVIEW_WORK, "groups × cells to steer by", remedy)
            return _guess_seconds(self._variables, *names) + work / 5e7
        clustered = sum(n * n for n, key in zip(names, _CLUSTERS, strict=True) if key in request)
        return _guess_seconds(self._variables, *names) + clustered / 3e7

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


def _check_grid(variables: Variables, factors: int, outcomes: int) -> None:
    remedy = "Explore fewer columns at once, or put them in a hierarchy."
    limits.check(factors * outcomes, table_limits.PAIRS, "pairs in the grid", remedy)
    if variables.groups is not None:
        work = factors * outcomes * len(variables.groups)
        limits.check(work, table_limits.GROUPED_WORK, "pairs × rows, as rows are grouped", remedy)


def _guess_seconds(variables: Variables, factors: int, outcomes: int) -> float:
    """Groups of rows, and many gaps, take each pair through its rows."""
    rows: int = variables.values.shape[1]
    speed = 5e7 if variables.groups is not None else 2e8 if variables.with_many_gaps else 1e10
    return (factors + outcomes) * rows / 3e7 + factors * outcomes * (rows + 1000) / speed
