"""Answers certificates and gates from the vault, and finds them again."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cache
from typing import Any

from holdoutguard_core.errors import InvalidRequest, NotFound
from holdoutguard_core.inputs import predictions
from holdoutguard_core.log.entries.vault import Certificate, Gate, VaultAnswer, chosen_cap
from holdoutguard_core.pricing.codes import to_amount, to_bits
from holdoutguard_core.vault import certifying, gates
from holdoutguard_core.vault.measuring import Measurement, measure
from holdoutguard_core.vault.terms import RISK, Terms
from holdoutguard_service.store.ledger import changes, vault_memory
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.log import LogFilter
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.scoring import Scoring, requested_metric
from holdoutguard_service.usecases.sealing import inheritance
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.standing.past import every_entry, past_of
from holdoutguard_service.usecases.standing.status import vault_amount
from holdoutguard_service.usecases.transaction import transact

Request = Mapping[str, Any]
Disclose = Callable[[Terms, Measurement, Measurement | None], Any]

_RANDOM = secrets.SystemRandom()


def certify(session: Session, request: Request) -> Reply:
    def disclose(terms: Terms, vault: Measurement, search: Measurement | None) -> Any:
        return certifying.certify(terms, vault, search, _RANDOM.random())

    return _Question(session, request).answer(Certificate, disclose, {})


def gate(session: Session, request: Request) -> Reply:
    question = _Question(session, request)
    limit = question.terms.checked_limit(request.get("limit"))

    def disclose(terms: Terms, vault: Measurement, search: Measurement | None) -> Any:
        return gates.gate(terms, vault, search, terms.to_loss(limit), _RANDOM.uniform(-1, 1))

    return question.answer(Gate, disclose, {"limit": limit})


class _Question:
    """A request's checked predictions. Making one reads no label."""

    def __init__(self, session: Session, request: Request) -> None:
        scoring = Scoring.of(session, requested_metric(session, request))
        paired = request.get("baseline") is not None
        self._session = session
        self.terms = Terms.asked(session.record, scoring.metric, paired, request.get("cap"))
        self._models = [scoring.all_rows(request)]
        if paired:
            try:
                self._models.append(scoring.all_rows(request, "baseline"))
            except InvalidRequest as error:
                raise type(error)(f"baseline, {error}", **error.details) from None
        self._measured = cache(self._measure)  # not again after a lost race

    def answer(self, kind: type[VaultAnswer], disclose: Disclose, asked: Reply) -> Reply:
        session, metric = self._session, self.terms.metric
        digest, *baseline = map(predictions.digest, self._models)
        positive = session.record.classes[metric.positive] if metric.binary_only else None
        asked = asked | {
            "metric": metric.name,
            "pos_label": positive,
            "chosen_cap": self.terms.chosen_cap,
            "digest": digest,
            "baseline": baseline[0] if baseline else None,
        }
        tag = _digest_tag(kind, digest)

        def decide() -> Change | Reply:
            if earlier := _earlier(session, tag, asked):
                return earlier | {"repeated": True, "cost_bits": 0.0, "vault_cost_bits": 0.0}
            return self._change(kind, disclose, asked, tag)

        inheritance.catch_up(session)
        return transact(session, decide)

    def _change(
        self, kind: type[VaultAnswer], disclose: Disclose, asked: Reply, tag: str
    ) -> Change:
        session, record, account = self._session, self._session.record, self._session.account
        terms = replace(
            self.terms,
            number=account.certificates + 1,
            vault_amount=vault_amount(record, account),
            memory=vault_memory.read(session.service.backend, session.ledger, self.terms.series),
        )
        limit = session.spending_limit(may_use_reserve=True)
        worst = kind.worst_case(terms, guided=True)
        guided = terms.has_vault and worst <= limit.available
        worst = worst if guided else kind.worst_case(terms, guided=False)
        limit.require(worst)
        said = asdict(disclose(terms, *self._measured(guided)))
        fields, memory = kind.fields(terms, said)
        details = {
            "id": f"{kind.name[0]}-{secrets.token_hex(8)}",
            "holdout": record.name,
            **asked,
            **fields,
            "confidence": 1 - RISK,
            "number": terms.number,
            "disclosed_bits": to_bits(terms.vault_amount),
            "disclosed": {name: each for name, each in said.items() if each is not None},
            "notices": _notices(session),
            "issued": holdouts.timestamp(session.snapshot.now_ms),
        }
        cost = to_amount(fields["cost_bits"])
        # The answer holds only for the bits and the number that the commit confirms.
        effects = [
            changes.expect_account("entries", account.entries),
            changes.set_account("certificates", terms.number),
            *changes.charge_vault(to_amount(fields["vault_cost_bits"]), cost),
            vault_memory.write(terms.series, memory),
        ]
        tags = (f"{kind.name}:{details['id']}", tag)
        return Change(
            kind, details, effects, cost, worst, may_use_reserve=True, answers=1, tags=tags
        )

    def _measure(self, guided: bool) -> tuple[Measurement, Measurement | None]:
        session = self._session
        search = sealed_data.search_labels(session) if guided else None
        vault, mask = sealed_data.vault_labels(session), sealed_data.search_mask(session)
        return measure(self.terms, self._models, vault, search, mask)


def _digest_tag(kind: type[VaultAnswer], digest: str) -> str:
    return f"digest:{digest}" if kind is Certificate else f"{kind.name}-digest:{digest}"


def _earlier(session: Session, tag: str, asked: Reply) -> Reply | None:
    """The answer that the same question has had. All of a holdout's answers hold at once."""
    for entry in every_entry(session.service.log, session.ledger, LogFilter((tag,))):
        details = entry.details | {"chosen_cap": chosen_cap(entry.details)}
        if asked["pos_label"] is not None:
            details.setdefault("pos_label", session.record.classes[-1])  # format 1 knew no other
        if all(details.get(name) == value for name, value in asked.items()):
            return _with_notices(session, [details])[0]
    return None


def _notices(session: Session) -> list[str]:
    return past_of(session.service, session.record, session.account).notices


def _with_notices(session: Session, answers: list[Reply]) -> list[Reply]:
    """Format 1 logged none with a certificate, so those get the holdout's of today."""
    if all("notices" in each for each in answers):
        return answers
    notices = _notices(session)
    return [{"notices": notices, **each} for each in answers]


def find(session: Session, certificate_id: str) -> Reply:
    page = session.service.log.page(session.ledger, LogFilter((f"certificate:{certificate_id}",)))
    if not page.entries:
        raise NotFound(
            f"{session.record.name!r} has no certificate {certificate_id!r:.80}. Check the id and "
            "the holdout before you trust that score."
        )
    return _with_notices(session, [page.entries[0].details])[0]


def list_answers(session: Session, kind: type[VaultAnswer], query: Request) -> Reply:
    """Newest first; with a `digest`, only those that these predictions earned."""
    tag = _digest_tag(kind, query["digest"]) if "digest" in query else f"kind:{kind.name}"
    wanted = LogFilter((tag,), cursor=query.get("cursor"), newest_first=True, limit=query["limit"])
    page = session.service.log.page(session.ledger, wanted)
    answers = _with_notices(session, [entry.details for entry in page.entries])
    return {f"{kind.name}s": answers, "cursor": page.cursor}
