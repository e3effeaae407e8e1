"""Starts and stores runs, and answers their queries, steps and calibrations."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson

from holdoutguard_core import limits
from holdoutguard_core.errors import (
    BudgetExhausted,
    Conflict,
    InvalidRequest,
    LimitExceeded,
    NotFound,
)
from holdoutguard_core.log import entries
from holdoutguard_core.log.entries.base import LogEntry
from holdoutguard_core.mechanisms import DEFAULT_MECHANISM, INPUTS, check_estimates
from holdoutguard_core.metrics import Candidates
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.pricing.codes import to_amount, to_bits
from holdoutguard_core.pricing.run_history import RunHistory
from holdoutguard_service.mechanisms import MECHANISMS, Mechanism, Move
from holdoutguard_service.mechanisms.answering import Answering
from holdoutguard_service.mechanisms.base import system_noise
from holdoutguard_service.store.ledger import changes, vault_memory
from holdoutguard_service.store.ledger.changes import Change, Effect
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.scoring import Scoring, requested_metric
from holdoutguard_service.usecases.session import Reply, Session, SpendingLimit
from holdoutguard_service.usecases.transaction import transact

Request = Mapping[str, Any]

_COMMON_SETTINGS = ("mechanism", "metric", "pos_label", "parameters", "cap", "allowance_bits")


def document_name(run: str) -> str:
    return f"run:{run}"


def open_run(session: Session, name: str) -> str:
    """Have the session hold the caller's run of this name, and return its name in the log.

    A searcher's runs are stored under its token's id, so no name can reach another's run.
    """
    logged = f"{name}@{session.grant.id}" if session.grant.is_searcher else name
    if session.call.document != document_name(logged):
        session.open_document(document_name(logged))
    return logged


def stored_settings(session: Session, name: str) -> dict[str, Any]:
    session.require_active()
    if session.snapshot.document is None:
        raise NotFound(
            f"There is no run {name!r:.80} on {session.record.name!r}. Start it first. A run "
            f"ends when the holdout is refreshed, and after {limits.RUN_IDLE_DAYS} idle days."
        )
    settings: dict[str, Any] = session.snapshot.document.public["settings"]
    return settings


@dataclass(repr=False)
class Run:
    """Public settings and counts, and the mechanism's secret state. `name` is that in the log."""

    name: str
    settings: dict[str, Any]
    mechanism: Mechanism
    history: RunHistory
    spent: int = 0
    answers: int = 0

    @classmethod
    def load(cls, session: Session, name: str) -> "Run":
        logged, settings = open_run(session, name), stored_settings(session, name)
        document = session.snapshot.document
        assert document is not None
        assert document.secret is not None
        state = orjson.loads(sealed_data.decrypt_document(session, "secret", document.secret))
        if document.bulk:
            bulk = sealed_data.decrypt_document(session, "bulk", document.bulk)
            state["incumbent"] = np.frombuffer(bulk, "<f8")
        mechanism, public = MECHANISMS[settings["mechanism"]](**state), document.public
        scoring = Scoring.of(session, Metric.from_log(settings), settings["cap"])
        history = RunHistory(scoring.metric, scoring.scale, settings, public)
        return cls(logged, settings, mechanism, history, public["spent"], public["answers"])

    def save(self, session: Session, mechanism: Mechanism) -> list[Effect]:
        """Effects that store the run, with `mechanism` as its new state."""
        state = dict(vars(mechanism))
        incumbent = state.pop("incumbent")
        secrets = {"secret": orjson.dumps(state)}
        if incumbent is not self.mechanism.incumbent:
            secrets["bulk"] = incumbent.astype("<f8", copy=False).tobytes()
        self.mechanism = mechanism
        public = {
            "settings": self.settings,
            **self.history.stored(),
            "spent": self.spent,
            "answers": self.answers,
        }
        return sealed_data.save_document(session, public, **secrets)

    @property
    def allowance_left(self) -> int | None:
        allowance = self.settings.get("allowance_bits")
        return None if allowance is None else to_amount(allowance) - self.spent

    def describe(self) -> Reply:
        wanted = self.mechanism.calibration
        return {
            "name": self.name.partition("@")[0],
            "name_in_log": self.name,
            **self.settings,
            "takes": vars(self.mechanism.takes),
            "next": "calibration" if wanted else self.mechanism.takes.requests[0],
            "calibration": wanted,
            "answers": self.answers,
            "reveals": self.history.reveals,
            "shift": self.history.shift.amount,
            "relative": self.history.shift.relative,
            "spent_bits": to_bits(self.spent),
            "frugal_after_bits": self.history.ranking.frugal_after_bits,
        }


def start(session: Session, request: Request) -> Reply:
    """Start a run, or join the one of that name if it has the settings given."""
    given = {setting: value for setting, value in request.items() if value is not None}
    kind = MECHANISMS[given.get("mechanism", DEFAULT_MECHANISM)]
    name = given.pop("name", None) or f"{kind.name}-{secrets.token_hex(5)}"
    session.require_edition()
    logged = open_run(session, name)

    def decide() -> Change | Reply:
        if session.snapshot.document:
            return _join(Run.load(session, name), given)
        scoring = Scoring.of(session, requested_metric(session, given), given.get("cap"))
        settings = _new_settings(kind, scoring, given)
        settings["prior"] = [0, 0]
        if session.grant.is_searcher:  # it gets no prior, which would tell it about others' runs
            _require_room_for_searcher(session)
        else:
            backend = session.service.backend
            settings["prior"] = vault_memory.answer_counts(backend, session.ledger, kind.name)
        mechanism = kind.start(scoring.scale, settings, system_noise())
        run = Run(logged, settings, mechanism, RunHistory(scoring.metric, scoring.scale, settings))
        if mechanism.takes.estimates == "optional":
            limit = session.spending_limit(run_left=run.allowance_left)
            run.history.ranking.set_share(limit.available)
        effects = run.save(session, mechanism) + _reserve_a_certificate(session, scoring)
        return Change(entries.runs.RunStart, run.describe(), effects, run=run.name)

    return transact(session, decide)


def _require_room_for_searcher(session: Session) -> None:
    """Starting a run is free, so no allowance stops searchers from taking all the places."""
    live = session.service.ledgers.documents(session.ledger, session.snapshot.now_ms)
    own = sum(name.endswith(f"@{session.grant.id}") for name in live)
    remedy = f"Join an existing one; each expires after {limits.RUN_IDLE_DAYS} idle days."
    limits.check(own + 1, limits.SEARCHER_RUNS, "runs of this token", remedy)
    if len(live) >= limits.RUNS - limits.SEARCHER_RUNS:
        raise LimitExceeded(f"This holdout has no room for more runs of searchers. {remedy}")


def _new_settings(kind: type[Mechanism], scoring: Scoring, given: Request) -> dict[str, Any]:
    foreign = sorted(given.keys() - {*_COMMON_SETTINGS, *INPUTS[kind.name].settings})
    if foreign:
        raise InvalidRequest(f"A {kind.name} run has no `{foreign[0]}`. Leave it out.")
    metric = scoring.metric
    metric.require_loss()
    if "cap" in given and metric.definition.relative and not metric.definition.takes_cap:
        raise InvalidRequest(f"A cap would flatter {metric.name}. Leave `cap` out.")
    return {
        **given,
        "mechanism": kind.name,
        **metric.to_log(),
        "cap": scoring.scale.cap,
        "chosen_cap": given.get("cap") if metric.definition.takes_cap else None,
    }


def _reserve_a_certificate(session: Session, scoring: Scoring) -> list[Effect]:
    reserve = session.account.reserve
    price = entries.vault.reserve_for(session.record, scoring.metric)
    if price <= reserve:
        return []
    return [changes.expect_account("reserve", reserve), changes.set_account("reserve", price)]


def _join(run: Run, given: Request) -> Reply:
    stored = {"direction": "forward"} | run.settings
    if "metric" in given:
        asked = Metric.parse(given["metric"]).to_log()
        given = {**given, **{name: each for name, each in asked.items() if each is not None}}
    for setting, value in given.items():
        # A metric in text form gives its positive class as text.
        if value not in (stored.get(setting), str(stored.get(setting))):
            raise Conflict(
                f"The run {run.name!r} exists with {setting}={stored.get(setting)!r}, "
                f"not {value!r}. Use its settings, or another name."
            )
    return run.describe()


def describe(session: Session, name: str) -> Reply:
    return transact(session, Run.load(session, name).describe)


def query(session: Session, name: str, request: Request) -> Reply:
    """Raises BudgetExhausted if the batch is cut short, after committing what it reached."""

    def answer(search: Answering, sent: Candidates, estimates: list[float] | None) -> Reply | None:
        answers = search.query(sent, estimates)
        return {"answers": answers} if answers else None

    reply = _advance(session, name, request, entries.runs.Query, answer)
    if "cut_short" in reply:
        refusal = BudgetExhausted.from_problem(reply["cut_short"])
        refusal.details["answers"] = reply["answers"]
        raise refusal
    return reply


def step(session: Session, name: str, request: Request) -> Reply:
    adds = None if request.get("move") is None else request["move"] == "add"

    def choose(search: Answering, sent: Candidates, estimates: list[float] | None) -> Reply | None:
        winner = search.step(sent, estimates, Move(request.get("size"), adds))
        return winner and winner | {"candidates": len(sent.losses)}

    return _advance(session, name, request, entries.runs.Step, choose)


def calibrate(session: Session, name: str, request: Request) -> Reply:
    scoring, candidates, estimates = _score(session, name, request)
    claimed = [scoring.metric.to_loss(estimate) for estimate in estimates or []]
    settings = stored_settings(session, name)

    def decide() -> Change:
        run = _reload(session, name, settings)
        mechanism = run.mechanism.calibrate(scoring.scale, request["models"], candidates, claimed)
        effects = run.save(session, mechanism)
        return Change(entries.runs.Calibration, run.describe(), effects, run=run.name)

    return transact(session, decide)


def _score(
    session: Session, name: str, request: Request
) -> tuple[Scoring, Candidates, list[float] | None]:
    open_run(session, name)
    settings = stored_settings(session, name)
    scoring = Scoring.of(session, Metric.from_log(settings), settings["cap"])
    if "candidates" in request:
        batch, estimates = scoring.many(request), request.get("estimates")
    else:
        batch, estimate = scoring.one(request)[np.newaxis], request.get("estimate")
        estimates = None if estimate is None else [estimate]
    takes = INPUTS[settings["mechanism"]]
    checked = check_estimates(estimates, len(batch), scoring.metric, takes)
    return scoring, Candidates(scoring.scorer(), batch), checked


def _reload(session: Session, name: str, scored_under: Request) -> Run:
    run = Run.load(session, name)
    if any(run.settings.get(each) != scored_under.get(each) for each in _COMMON_SETTINGS):
        raise Conflict(f"The run {name!r} expired and was started anew meanwhile. Join it again.")
    return run


def _advance(
    session: Session,
    name: str,
    request: Request,
    kind: type[LogEntry],
    proceed: Callable[[Answering, Candidates, list[float] | None], Reply | None],
) -> Reply:
    """Let `proceed` take the run further, and commit its reply. It gives None if refused."""
    _, candidates, estimates = _score(session, name, request)
    settings = stored_settings(session, name)

    def decide() -> Change:
        run = _reload(session, name, settings)
        limit = session.spending_limit(run_left=run.allowance_left)
        code, max_reveals = run.history.code, run.settings.get("max_reveals")
        stood, revealed, ranked = code.stood, code.revealed, run.history.ranking.answers
        search = Answering(run.mechanism, run.history, system_noise(), limit.available, max_reveals)
        details = proceed(search, candidates, estimates)
        if details is None:
            raise _exhausted(search, limit)
        if search.unaffordable is not None:
            details["cut_short"] = _exhausted(search, limit).to_problem()
        answers = len(details["answers"]) if "answers" in details else 1
        if run.history.ranking.answers > ranked:
            details |= run.history.ranking.set_share(limit.available - search.cost)
        run.spent += search.cost
        run.answers += answers
        effects = run.save(session, search.mechanism) + vault_memory.count_answers(
            run.mechanism.name, code.stood - stood, code.revealed - revealed
        )
        return Change(
            kind, details, effects, search.cost, search.needed, answers=answers, run=run.name
        )

    return transact(session, decide)


def _exhausted(search: Answering, limit: SpendingLimit) -> BudgetExhausted:
    if search.out_of_reveals:
        return BudgetExhausted(
            f"This run has reached its `max_reveals` of {search.max_reveals}. Certify the best "
            "model, or start a run with a larger `max_reveals`.",
            scope="reveals",
            needed=1,
            remaining=0,
        )
    return replace(limit, available=limit.available - search.cost).exhausted(
        search.unaffordable or 0
    )
