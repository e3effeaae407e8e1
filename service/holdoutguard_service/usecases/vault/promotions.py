"""Promotes challengers, and says which model is the champion."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits, results
from holdoutguard_core.errors import Conflict, InvalidRequest
from holdoutguard_core.log.entries.vault import CERTIFYING, Promotion, answers_in, contest
from holdoutguard_core.log.references import digest_tag
from holdoutguard_core.vault import promotion
from holdoutguard_core.vault.promotion import Decision, Lag
from holdoutguard_service.store.ledger import vault_memory
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.vault_memory import Champion
from holdoutguard_service.usecases import authentication, sealed_data
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.upgrade.old_entries import complete_answer
from holdoutguard_service.usecases.vault import questions, segments
from holdoutguard_service.usecases.vault.questions import Payment, Question, Request

_LAG = struct.Struct("<2d")
_SKETCH_SUMS = 8
_ROUNDING = 1e-3  # of the predictions' spread


def promote(session: Session, request: Request) -> Reply:
    """Raises Conflict, free, if there is a champion and the baseline is another model."""
    challenge = _Challenge(session, request)
    return questions.answer_in_turn(session, challenge.decide, challenge)


class _Challenge(Question):
    recalls_name = False  # a champion's name is never a guess

    def __init__(self, session: Session, request: Request) -> None:
        self._is_forced = bool(request.get("force"))
        if self._is_forced:
            authentication.require_role(session.grant, authentication.CUSTODIANS)
            request = {**request, "baseline": None}
        super().__init__(session, request)
        self.terms.metric.require_loss()
        self._contest, self._cipher = contest(self.identity), sealed_data.cipher(session)
        self._segments = segments.segments_of(session, request.get("by"), request.get("ids"))
        self._by = segments.identity(request.get("by"), self._segments)

    def decide(self) -> Change | Reply:
        session = self._session
        asked = self.identity | {"model": self.names["model"], "by": self._by}
        held = vault_memory.champions(session.service.backend, session.ledger)
        champion = None if self._is_forced else held.get(self._contest)
        if champion:
            if self._was_promoted(champion):
                return questions.repeated(champion.promotion)
            self._require_baseline(champion)
            self.names["baseline_model"] = champion.promotion["model"]
        limits.check(
            len({*held, self._contest}), limits.CHAMPIONS, "champions", "Reuse an earlier metric."
        )
        tag = digest_tag(Promotion.name, self.identity["digest"])
        for earlier in questions.earlier_answers(session, tag, asked):
            if not earlier["promoted"]:
                return earlier
            if champion:
                raise Conflict(
                    f"This model was promoted before, as {earlier['id']}, and was then rolled "
                    "back. To bring it back, a custodian can promote it with `force`."
                )
        payment = Payment(session, Promotion)
        terms = payment.afford(self.terms)
        decision, lag = self._decision(champion)
        fields = asked | self.names | payment.add(terms, vars(decision))
        fields["reason"] = decision.reason(has_segments=self._by is not None)
        change = payment.change(fields, tag, *self.tags, *["promoted"] * decision.promoted)
        if decision.promoted:
            secret = self._cipher.encrypt(self._contest, _LAG.pack(*lag)).hex()
            champion = Champion(change.details, lag=secret, **self._marks("digest"))
        elif champion and champion.edition < session.record.edition:
            champion = replace(champion, **self._marks("baseline"))
        if champion not in (None, held.get(self._contest)):
            change.effects.append(vault_memory.write_champions(held | {self._contest: champion}))
        return change

    def _decision(self, champion: Champion | None) -> tuple[Decision, Lag]:
        if not self.terms.paired:
            return Decision("forced" if self._is_forced else "first", True), Lag()
        if self.identity["digest"] == self.identity["baseline"]:
            return Decision("identical", False), Lag()
        secret = champion and self._cipher.decrypt(self._contest, bytes.fromhex(champion.lag))
        lag = Lag(*_LAG.unpack(secret)) if secret else Lag()
        in_segments = [self.bounds_on(each)[0] for each in self._segments if not each.too_small]
        return promotion.decide(self.terms, *self.bounds, lag, in_segments)

    def _was_promoted(self, champion: Champion) -> bool:
        """Whether the job that promoted the champion is running again."""
        if self.names["model"] is None:
            return bool(self.identity["digest"] == champion.digest)
        return self.names["model"] == champion.promotion["model"] and self._is(champion, "digest")

    def _require_baseline(self, champion: Champion) -> None:
        name = champion.promotion["model"] or champion.promotion["id"]
        is_refreshed = champion.edition < self._session.record.edition
        start = f"The champion in {results.metric_name(self.identity)} is {name!r}"
        if not self.terms.paired:
            raise InvalidRequest(f"{start}. Pass its predictions as the baseline.")
        if self.names["model"] == name:
            raise Conflict(f"{start}, with other predictions. Give the challenger its own name.")
        is_named = is_refreshed and self.names["baseline_model"] == name
        if is_named or self._is(champion, "baseline"):
            return
        if is_refreshed:
            raise Conflict(
                f"{start}, and the holdout has new rows since. Pass its predictions for them as "
                f"the baseline, and name it: baseline_model={name!r}, or --baseline-model."
            )
        raise Conflict(
            f"{start}, and the baseline is another model. Pass the champion's predictions, with "
            "the same `pos_label` as before. If they are lost, or were for the wrong class, a "
            "custodian can promote any model with `force`."
        )

    def _is(self, champion: Champion, field: str) -> bool:
        """Whether those predictions are the champion's. Predicting again may change last digits."""
        if self.identity[field] == champion.digest:
            return True
        values = self.models[field == "baseline"]
        if values.dtype.kind != "f" or champion.edition < self._session.record.edition:
            return False
        apart = np.linalg.norm(np.subtract(self._sketch(values), champion.sketch))
        return bool(apart <= _ROUNDING * values.std() * np.sqrt(values.size))

    def _marks(self, field: str) -> dict[str, Any]:
        sketch = self._sketch(self.models[field == "baseline"])
        edition = self._session.record.edition
        return {"edition": edition, "digest": self.identity[field], "sketch": sketch}

    def _sketch(self, values: NDArray[Any]) -> list[float]:
        """Sums with secret signs. Two sketches are about as far apart as their predictions."""
        random = np.random.default_rng(int(self._cipher.sign("sketch"), 16))
        signs = 2 * random.integers(2, size=values.size, dtype=np.int8) - 1
        return [float(part.sum()) for part in np.array_split(values.ravel() * signs, _SKETCH_SUMS)]


def champions(service: Service, ledger: str) -> list[Reply]:
    """Each metric's champion, with its latest certificate in that metric."""
    found = []
    for champion in vault_memory.champions(service.backend, ledger).values():
        promoted, certified = champion.promotion, _certificates(service, ledger, champion)
        found.append(
            {name: promoted[name] for name in ("metric", "pos_label", "parameters", "model")}
            | {"digest": champion.digest, "since": promoted["issued"], "promotion": promoted["id"]}
            | {"certificate": max(certified, key=lambda each: each["issued"], default=None)}
        )
    return found


def _certificates(service: Service, ledger: str, champion: Champion) -> Iterator[Reply]:
    """Those of its predictions, and those under its name since it was promoted."""
    promoted, name = champion.promotion, champion.promotion["model"]
    digests = {champion.digest, promoted["digest"]}
    wanted: list[tuple[str, ...]] = [
        (digest_tag(kind.name, each),) for kind in CERTIFYING for each in digests
    ]
    if name:
        wanted += [(f"model:{name}", f"kind:{kind.name}") for kind in CERTIFYING]
    entries = (each for tags in wanted for each in service.log.tagged(ledger, *tags))
    for logged in (each for entry in entries for each in answers_in(entry.details)):
        found = complete_answer(logged, service.ledgers.record(ledger), [])
        is_named = name and found["model"] == name
        is_its = found["digest"] in digests or (is_named and found["issued"] >= promoted["issued"])
        is_overall = not found["baseline"] and found.get("segment") is None
        if is_its and is_overall and contest(found) == contest(promoted):
            yield found
