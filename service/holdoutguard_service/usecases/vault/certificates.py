"""Answers certificates and gates from the vault, and finds them again."""

import heapq
import secrets
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from holdoutguard_core.errors import MarginOutOfReach, NotFound
from holdoutguard_core.log.entries.vault import (
    CERTIFYING,
    Certificate,
    Gate,
    MarginRefusal,
    Report,
    VaultAnswer,
    answers_in,
)
from holdoutguard_core.log.references import digest_tag
from holdoutguard_core.vault import answers, certifying, gates
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.log import LogFilter
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.vault import questions
from holdoutguard_service.usecases.vault.questions import Payment, Question, Request

_RANDOM = secrets.SystemRandom()


def certify(session: Session, request: Request) -> Reply:
    """Raises MarginOutOfReach, after charging for the hints that showed it."""
    question = Question(session, request)
    tag, margin = digest_tag(Certificate.name, question.identity["digest"]), question.terms.margin

    def decide() -> Change | Reply:
        alone = questions.earlier_answers(session, tag, question.identity)
        for earlier in chain(alone, _in_reports(session, question.identity)):
            if _serves(earlier, margin):
                return earlier
        payment = Payment(session, Certificate)
        terms = payment.afford(question.terms)
        answer = certifying.certify(terms, *question.bounds, _RANDOM.random(), payment.available)
        tags = (tag, *question.tags)
        if isinstance(answer, answers.OutOfReach):
            payment, tags = Payment(session, MarginRefusal), ()
        fields = question.identity | question.names | {"margin": margin}
        return payment.change(fields | payment.add(terms, answer.disclosed()), *tags)

    reply = questions.answer_in_turn(session, decide, question)
    if reachable := reply.get("reachable"):
        raise MarginOutOfReach(
            f"This holdout cannot certify that model's {reply['metric']} within ±{margin:g}: its "
            f"search rows expect about ±{reachable:.2g}. Finding that out cost "
            f"{reply['cost_bits']:.0f} bits, and none of the vault's. Ask for a wider margin or "
            "for none, or add fresh rows.",
            reachable=reachable,
        )
    return reply


def _in_reports(session: Session, identity: Reply) -> Iterator[Reply]:
    """What reports have said of the same question. A new certificate would mostly be wider."""
    for report in questions.earlier_answers(
        session, digest_tag(Report.name, identity["digest"]), {}
    ):
        for each in answers_in(report):
            if each["segment"] is None and identity.items() <= each.items():
                yield questions.repeated(each)


def _serves(earlier: Reply, margin: float | None) -> bool:
    """Whether an earlier certificate of the same question is as narrow as is asked for now."""
    value, low, high = (earlier[name] for name in ("value", "low", "high"))
    if value is None:
        return False
    if earlier.get("margin") == margin:
        return True
    return None not in (margin, low, high) and max(value - low, high - value) <= margin


def gate(session: Session, request: Request) -> Reply:
    question = Question(session, request)
    limit = question.terms.checked_limit(request.get("limit"))
    identity = question.identity | {"limit": limit}
    tag = digest_tag(Gate.name, question.identity["digest"])

    def decide() -> Change | Reply:
        for earlier in questions.earlier_answers(session, tag, identity):
            return earlier
        payment = Payment(session, Gate)
        terms = payment.afford(question.terms)
        outcome = gates.gate(terms, *question.bounds, terms.to_loss(limit))
        fields = identity | question.names | payment.add(terms, vars(outcome))
        return payment.change(fields, tag, *question.tags)

    return questions.answer_in_turn(session, decide, question)


def find(session: Session, kind: type[VaultAnswer], answer_id: str) -> Reply:
    page = session.service.log.page(session.ledger, LogFilter((f"{kind.name}:{answer_id}",)))
    logged = (each for entry in page.entries for each in answers_in(entry.details))
    found = [each for each in logged if each["id"] == answer_id]
    if page.entries and not found:
        raise NotFound(f"That id is a closing's. Look it up at …/answers?reference={answer_id}.")
    if not found:
        raise NotFound(
            f"{session.record.name!r} has no {kind.name} {answer_id!r:.80}. Check the id and "
            "the holdout before you trust that score."
        )
    return questions.as_replies(session, found)[0]


def list_answers(session: Session, kind: type[VaultAnswer], query: Request) -> Reply:
    """Newest first; with a `digest`, only those that these predictions earned.

    The certificates of a report or a closing stay together, and count as one against `limit`.
    """
    digest, limit = query.get("digest"), query["limit"]
    kinds = CERTIFYING if kind is Certificate else (kind,)
    tags = [digest_tag(each.name, digest) if digest else f"kind:{each.name}" for each in kinds]
    wanted = LogFilter(cursor=query.get("cursor"), newest_first=True, limit=limit + 1)
    log, ledger = session.service.log, session.ledger
    by_kind = [log.entries(ledger, replace(wanted, tags=(tag,))) for tag in tags]
    newest = heapq.merge(*by_kind, key=lambda entry: entry.sequence, reverse=True)
    entries = list(islice(newest, limit + 1))
    found = [each for entry in entries[:limit] for each in answers_in(entry.details)]
    found = [each for each in found if digest in (None, each["digest"])]
    cursor = entries[limit - 1].id if entries[limit:] else None
    return {f"{kind.name}s": questions.as_replies(session, found), "cursor": cursor}
