"""What all analyses share: an identity and a price."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import orjson

from holdoutguard_core.log.entries.tables import Analysis
from holdoutguard_core.pricing import codes
from holdoutguard_service.store.ledger.changes import Change, Effect
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.sealing import inheritance
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.transaction import transact


def document_name(kind: str, analysis_id: str) -> str:
    return f"{kind}:{analysis_id}"


def check_budget(session: Session, price: Callable[[], int]) -> None:
    """Refuses, on the record and before any work, what the budget does not cover."""

    def decide() -> Reply:
        session.spending_limit().require(price())
        return {}

    inheritance.catch_up(session)
    transact(session, decide)


def charge(
    session: Session,
    kind: type[Analysis],
    details: dict[str, Any],
    cost: int,
    effects: list[Effect],
) -> Change:
    """The log entry of an answer. It holds `alpha` only if that was charged."""
    session.spending_limit().require(cost)
    price = {"alpha": codes.to_bits(cost)} if cost else {}
    return Change(kind, details | price, effects, cost=cost, needed=cost, answers=1)


class Question:
    """An analysis, identified by its request. Making one checks that the budget covers it.

    Its answer is a function of the question, so asking again risks no new error and is free.
    For the same reason no answer is stored: a retry computes it again.
    """

    def __init__(self, session: Session, kind: type[Analysis], request: Mapping[str, Any]) -> None:
        self._session, self._kind = session, kind
        self._amount = kind.worst_case(request["alpha"])
        asked = orjson.dumps([kind.name, request])
        self.id = sealed_data.cipher(session).fingerprint(asked)[:16]
        # Unlike the id, it is the same for a table that is sealed again, and so is the noise.
        self.digest = hashlib.sha256(asked).hexdigest()
        session.open_document(document_name(kind.name, self.id))
        check_budget(session, self._price)

    def _price(self) -> int:
        return 0 if self._session.snapshot.document else self._amount

    def pay(self, summary: dict[str, Any], **state: bytes) -> Reply:
        """Logs `summary`, and the first time charges α and stores `state`. Returns id and cost."""
        session = self._session

        def decide() -> Change:
            cost = self._price()
            effects = sealed_data.save_document(session, {}, **(state if cost else {}))
            return charge(session, self._kind, {"id": self.id, **summary}, cost, effects)

        return {"id": self.id, "cost": transact(session, decide).get("alpha", 0.0)}
