"""Starts, shows and expands explorations. An exploration's grid and α-wealth are one document."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import orjson

from holdoutguard_core import wire
from holdoutguard_core.errors import NotFound
from holdoutguard_core.log import entries
from holdoutguard_core.pricing import codes
from holdoutguard_service.analyses.multiple_testing import Investor
from holdoutguard_service.analyses.tables import explore
from holdoutguard_service.analyses.tables.explore import Exploration
from holdoutguard_service.analyses.tables.grid import PairTests
from holdoutguard_service.analyses.tables.variables import Variables
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.records import Document
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.tables import plans
from holdoutguard_service.usecases.tables.analysis import Question, charge, check_budget
from holdoutguard_service.usecases.tables.sealing import sealed_variables
from holdoutguard_service.usecases.transaction import transact
from holdoutguard_service.usecases.turns import turn

KIND = entries.tables.Exploration
_LOGGED_OUTCOMES = 10


def start(session: Session, request: Mapping[str, Any]) -> Reply:
    variables = sealed_variables(session)
    draft = plans.Draft(variables, request)
    question = Question(session, KIND, request)
    with turn(draft.seconds):
        shown, tests = explore.explore(variables, draft.plan(question.digest))
    summary = {
        "outcomes": request["outcomes"][:_LOGGED_OUTCOMES],
        **{name: request[name] for name in ("test", "algorithm", "correction")},
        "pairs": shown.discovery.size,
        "discoveries": int(np.count_nonzero(shown.discovery)),
    }
    paid = question.pay(summary, bulk=orjson.dumps(asdict(shown.plan)), secret=_pack(shown, []))
    return paid | _render(shown, tests, [])


def show(session: Session, exploration_id: str) -> Reply:
    """The grid as it stands. All of it has been paid for."""
    variables = sealed_variables(session)
    shown, expanded = _unpack(session, _document(session))
    reply = _render(shown, _tests(variables, shown), expanded)
    return {"id": exploration_id, "cost": 0.0, **reply}


def expand(session: Session, exploration_id: str, group: str) -> Reply:
    """The first expansion buys the α-wealth that all of them share."""
    variables = sealed_variables(session)

    def price() -> int:
        before, expanded = _unpack(session, _document(session))
        if group not in expanded:
            plans.check_grid(variables, *map(len, explore.opened(before, group)))
        return 0 if expanded else codes.to_amount(before.plan.alpha)

    @cache
    def outcome(version: bytes) -> tuple[Exploration, PairTests, list[str]]:
        before, expanded = _unpack(session, _document(session))
        if group in expanded:
            return before, _tests(variables, before), expanded
        with turn(_seconds(variables, before)):
            return *explore.expand(variables, before, group), [*expanded, group]

    def decide() -> Change:
        cost, (after, _, expanded) = price(), outcome(_document(session).version)
        details = {
            "id": exploration_id,
            "group": group,
            "discoveries": after.earned,
            "wealth": after.investor.wealth,
        }
        effects = sealed_data.save_document(session, {}, secret=_pack(after, expanded))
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
    return plans.guess_seconds(variables, *sizes)


def _tests(variables: Variables, shown: Exploration) -> PairTests:
    with turn(_seconds(variables, shown)):
        return explore.grid_tests(variables, shown.plan, shown.rows, shown.columns)


def _pack(shown: Exploration, expanded: list[str]) -> bytes:
    state = {name: getattr(shown, name) for name in ("rows", "columns", "discovery", "earned")}
    return b"".join(
        wire.encode({**state, "investor": asdict(shown.investor), "expanded": expanded})
    )


def _unpack(session: Session, document: Document) -> tuple[Exploration, list[str]]:
    plan = plans.restore(
        orjson.loads(sealed_data.decrypt_document(session, "bulk", document.bulk or b""))
    )
    state = wire.decode(sealed_data.decrypt_document(session, "secret", document.secret or b""))
    investor, expanded = (
        Investor(plan.alpha, state.pop("investor")["wealth"]),
        state.pop("expanded"),
    )
    return Exploration(plan, investor=investor, **state), expanded


def _render(shown: Exploration, tests: PairTests, expanded: list[str]) -> Reply:
    plan = shown.plan
    members = plan.factors.members | plan.outcomes.members
    return {
        "alpha": plan.alpha,
        "test": plan.test,
        "correction": plan.correction,
        "factors": shown.rows,
        "outcomes": shown.columns,
        "groups": {name: members[name] for name in shown.rows + shown.columns if name in members},
        "expanded": expanded,
        "wealth": shown.investor.wealth if expanded else None,
        "effect": tests.effect,
        "p_value": tests.p_value,
        "discovery": np.ascontiguousarray(shown.discovery),
        "rounded": tests.rounded,
    }
