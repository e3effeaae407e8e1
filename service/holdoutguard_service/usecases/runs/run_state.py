"""A run as it is stored: public settings and counts, and its mechanism's encrypted state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from holdoutguard_core import limits
from holdoutguard_core.errors import NotFound
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.pricing.codes import to_amount, to_bits
from holdoutguard_core.pricing.run_history import RunHistory
from holdoutguard_service.mechanisms import MECHANISMS, Mechanism
from holdoutguard_service.store.ledger.changes import Effect
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.scoring import Scoring
from holdoutguard_service.usecases.session import Reply, Session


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


def scoring_for(session: Session, settings: dict[str, Any]) -> Scoring:
    return Scoring.of(session, Metric.from_log(settings), settings["cap"])


@dataclass(repr=False)
class Run:
    """`name` is the run's name in the log, which for a searcher's ends with its token's id."""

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
        scoring = scoring_for(session, settings)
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
        }
