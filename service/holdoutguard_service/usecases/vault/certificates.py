"""Answers certificates and gates from the vault, and finds them again."""

import secrets

from holdoutguard_core import results
from holdoutguard_core.errors import MarginOutOfReach, NotFound
from holdoutguard_core.log.entries.vault import Certificate, Gate, MarginRefusal, VaultAnswer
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
    tag, margin = _digest_tag(Certificate, question.identity["digest"]), question.terms.margin

    def decide() -> Change | Reply:
        for earlier in questions.earlier_answers(session, tag, question.identity):
            if _serves(earlier, margin):
                return earlier
        payment = Payment(session, Certificate)
        terms = payment.current(question.terms)
        payment.require(Certificate.worst_case(terms))
        answer = certifying.certify(terms, *question.bounds, _RANDOM.random(), payment.available)
        tags = (tag, *question.tags)
        if isinstance(answer, answers.OutOfReach):
            payment, tags = Payment(session, MarginRefusal), ()
        fields = question.identity | question.names | {"margin": margin}
        return payment.change(fields | payment.add(terms, answer.disclosed()), *tags)

    reply = questions.answer_in_turn(session, decide, lambda: question.bounds)
    if reachable := reply.get("reachable"):
        raise MarginOutOfReach(
            f"This holdout cannot certify that model's {reply['metric']} within ±{margin:g}: its "
            f"search rows expect about ±{reachable:.2g}. Finding that out cost "
            f"{reply['cost_bits']:.0f} bits, and none of the vault's. Ask for a wider margin or "
            "for none, or add fresh rows.",
            reachable=reachable,
        )
    return reply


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
    tag = _digest_tag(Gate, question.identity["digest"])

    def decide() -> Change | Reply:
        for earlier in questions.earlier_answers(session, tag, identity):
            return earlier
        payment = Payment(session, Gate)
        terms = payment.current(question.terms)
        payment.require(Gate.worst_case(terms))
        outcome = gates.gate(terms, *question.bounds, terms.to_loss(limit))
        fields = identity | question.names | payment.add(terms, vars(outcome))
        return payment.change(fields, tag, *question.tags)

    return questions.answer_in_turn(session, decide, lambda: question.bounds)


def _digest_tag(kind: type[VaultAnswer], digest: str) -> str:
    return f"digest:{digest}" if kind is Certificate else f"{kind.name}-digest:{digest}"


def find(session: Session, kind: type[VaultAnswer], answer_id: str) -> Reply:
    page = session.service.log.page(session.ledger, LogFilter((f"{kind.name}:{answer_id}",)))
    # A report or a closing holds several.
    logged = (each for entry in page.entries for each in results.certificates_in(entry.details))
    found = [each for each in logged if each["id"] == answer_id]
    if not found:
        raise NotFound(
            f"{session.record.name!r} has no {kind.name} {answer_id!r:.80}. Check the id and "
            "the holdout before you trust that score."
        )
    return questions.as_replies(session, found)[0]


def list_answers(session: Session, kind: type[VaultAnswer], query: Request) -> Reply:
    """Newest first; with a `digest`, only those that these predictions earned."""
    tag = _digest_tag(kind, query["digest"]) if "digest" in query else f"kind:{kind.name}"
    wanted = LogFilter((tag,), cursor=query.get("cursor"), newest_first=True, limit=query["limit"])
    page = session.service.log.page(session.ledger, wanted)
    found = questions.as_replies(session, [entry.details for entry in page.entries])
    return {f"{kind.name}s": found, "cursor": page.cursor}
