"""A run as it is stored: public settings and counts, and its mechanism's encrypted state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from holdoutguard_core import limits
from holdoutguard_core.description import Description
from holdoutguard_core.errors import NotFound
from holdoutguard_core.metrics.metric import METRICS, Metric
from holdoutguard_core.pricing.codes import to_amount, to_bits
from holdoutguard_core.pricing.run_history import RunHistory
from holdoutguard_service.mechanisms import MECHANISMS, Mechanism
from holdoutguard_service.store.ledger.changes import Effect
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.scoring import Scoring
from holdoutguard_service.usecases.session import Reply, Session


def document_name(run: str) -> str:
    return f"run:{run}"


def stored_settings(session: Session, name: str) -> dict[str, Any]:
    session.require_active()
    if session.snapshot.document is None:
        raise NotFound(
            f"There is no run {name!r:.80} on {session.record.name!r}, or it was idle for "
            f"{limits.RUN_IDLE_DAYS} days. Start it first."
        )
    settings: dict[str, Any] = session.snapshot.document.public["settings"]
    if "code" not in settings:
        return settings | _missing_from_format_1(session.record, settings)
    return settings


def scoring_for(session: Session, settings: dict[str, Any]) -> Scoring:
    return Scoring.of(session, Metric.from_log(settings), settings["cap"])


@dataclass(repr=False)
class Run:
    name: str
    settings: dict[str, Any]
    mechanism: Mechanism
    history: RunHistory
    spent: int = 0
    answers: int = 0

    @classmethod
    def load(cls, session: Session, name: str) -> "Run":
        settings, document = stored_settings(session, name), session.snapshot.document
        assert document is not None
        assert document.secret is not None
        state = orjson.loads(sealed_data.decrypt_document(session, "secret", document.secret))
        if document.bulk:
            state["incumbent"] = np.frombuffer(
                sealed_data.decrypt_document(session, "bulk", document.bulk), "<f8"
            )
        mechanism, public = MECHANISMS[settings["mechanism"]](**state), document.public
        scoring = scoring_for(session, settings)
        history = RunHistory(scoring.metric, scoring.scale, settings, public)
        return cls(name, settings, mechanism, history, public["spent"], public["answers"])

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
            "name": self.name,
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


def _missing_from_format_1(record: Description, settings: dict[str, Any]) -> dict[str, Any]:
    """The last class was always the positive one, and a cap not the holdout's was chosen."""
    kind, cap = METRICS[settings["metric"]].definition, settings["cap"]
    chosen = kind.takes_cap and cap != kind.default_cap(record.summary)
    return {
        "pos_label": record.classes[-1] if kind.has_positive_class else None,
        "chosen_cap": cap if chosen else None,
        "code": 1,
        "prior": [0, 0],
    }
