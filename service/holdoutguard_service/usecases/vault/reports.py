"""Answers certificates that are asked for together: a report on one model, or a closing."""

import secrets
from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest, blaming
from holdoutguard_core.labels import Labels
from holdoutguard_core.log.entries.vault import Closing, Report, all_rows, issued_in, levels_price
from holdoutguard_core.log.references import digest_tag
from holdoutguard_core.metrics.measuring import Bound, Measurement
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.vault import certifying
from holdoutguard_core.vault.answers import NoRows
from holdoutguard_core.vault.reports import choose_metrics, most_demanding
from holdoutguard_core.wire import Categorical
from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.vault import questions, segments
from holdoutguard_service.usecases.vault.questions import Payment, Question, Request
from holdoutguard_service.usecases.vault.segments import Segment

_RANDOM = secrets.SystemRandom()


def report(session: Session, request: Request) -> Reply:
    """Questions are answered in turn, overall ones first, for as long as they can be paid for.

    One that an earlier report answered gets that answer again, free.
    """
    record, by = session.record, request.get("by")
    metrics = choose_metrics(request.get("metrics", ()), record, request.get("pos_label"))
    _check_size(session, len(metrics), 1 + (by is not None))
    if isinstance(by, str) and not record.vault_rows:
        raise InvalidRequest(
            "This holdout has no vault, so naming a sealed attribute's levels would widen all its "
            "later intervals. Give `by` a value for each row."
        )
    leader, asked = _questions(session, request, metrics)
    most = min(limits.QUESTIONS // len(metrics) - 1, segments.MOST_LEVELS)
    parts = segments.segments_of(session, by, request.get("ids"), most)
    _check_size(session, len(metrics), 1 + len(parts))
    models = {name: leader.identity[name] for name in ("digest", "baseline")}
    subject = models | {"by": segments.identity(by, parts), "metrics": list(map(str, metrics))}
    tag = digest_tag(Report.name, models["digest"])
    levels_tag = f"levels:{record.edition}:{most}:{subject['by']}"

    def decide() -> Change | Reply:
        payment, fields, tags = Payment(session, Report), dict[str, Any](subject), [tag]
        if isinstance(by, str) and not session.service.log.counts(session.ledger, levels_tag)[0]:
            fields["levels"] = _paid_levels(payment, asked, parts)
            tags += [levels_tag] * (fields["levels"] is not None)
        earlier = list(questions.earlier_answers(session, tag, models))
        known = [
            each
            for found in earlier
            for each in found["certificates"]
            if each["segment"] is None or found["by"] == fields["by"]
            if _is_settled(each)
        ]
        fields |= _answers(payment, asked, parts if fields.get("levels", True) else [], known)
        if "levels" in fields or fields["questions"] > len(fields["unanswered"]):
            return _change(payment, fields | leader.names, *tags, *leader.tags)
        # Nothing is new, so nothing is logged. With no score to show either, it is refused.
        if not any("value" in each for each in fields["certificates"]):
            payment.afford(replace(asked[0].terms, questions=max(fields["questions"], 1)))
        alike = [each for each in earlier if subject.items() <= each.items()]
        return (alike or earlier)[-1] | fields | {"levels": []}

    return questions.answer_in_turn(session, decide)


def _is_settled(certificate: Reply) -> bool:
    """Whether asking again, with more to spend, could tell no more."""
    is_empty = certificate.get("disclosed") == NoRows().disclosed()
    return is_empty or certificate.get("value") is not None


def _check_size(session: Session, scores: int, parts: int = 1) -> None:
    remedy = "Each metric or model counts once for all rows, and once for each segment."
    limits.check(scores * parts, limits.QUESTIONS, "questions", f"{remedy} Ask fewer.")
    limits.check(scores * session.record.rows, limits.BATCH_VALUES, "rows to score", "Ask fewer.")


def _questions(
    session: Session, request: Request, metrics: list[Metric]
) -> tuple[Question, list[Question]]:
    """The one that reads the predictions as they were sent, and one for each metric."""
    leading = most_demanding(metrics)
    leader = Question(session, {**request, "metric": leading})
    readers, asked = {leading.takes: leader}, []
    if leading.takes == "probabilities" and leading.positive:
        readers["scores"] = leader
    for metric in metrics:
        own = {**request, "metric": metric}
        if metric.takes == "labels" and "labels" not in readers:
            classes = [_likeliest(each, leading, metric) for each in leader.models]
            given = (Categorical(each, session.record.classes) for each in classes)
            own |= dict(zip(("predictions", "baseline"), given, strict=False), ids=None)
        asked.append(Question(session, own, like=readers.get(metric.takes)))
        readers.setdefault(metric.takes, asked[-1])
    return leader, asked


def _likeliest(scores: NDArray[Any], read_by: Metric, metric: Metric) -> NDArray[Any]:
    """Each row's class, as a model's own `predict` chooses it from its probabilities."""
    if scores.ndim > 1:
        return np.asarray(scores.argmax(axis=1))
    if read_by.takes == "scores" and not read_by.positive:  # the first class's, negated
        scores = 1 + scores
    if scores.min() < 0 or scores.max() > 1:
        raise InvalidRequest(
            f"{metric.name} needs classes, and these scores are not probabilities. Say where to "
            f"cut them, as in {metric.name}:threshold=0."
        )
    return scores > 0.5


def _paid_levels(payment: Payment, asked: list[Question], parts: list[Segment]) -> list[str] | None:
    """A sealed attribute's, or None if naming them would leave too little to score any."""
    needs = [Report.worst_case(payment.current(each.terms)) for each in (*asked, asked[0])]
    payment.require(needs[0]._replace(budget=needs[0].budget + levels_price(None)))
    names, left = [each.name for each in parts], payment.available.budget
    levels = names if levels_price(names) + sum(each.budget for each in needs) <= left else None
    payment.cost += levels_price(levels)
    return levels


def _answers(
    payment: Payment, asked: list[Question], parts: list[Segment], known: list[Reply]
) -> Reply:
    """All that is new is listed first, so that its risks are fixed before the vault is read."""
    certificates, new, unanswered = [], [], []
    for part, question in product((None, *parts), asked):
        subject = question.identity | {"segment": part and part.name}
        if earlier := next((each for each in known if subject.items() <= each.items()), None):
            subject = questions.repeated(earlier)
        elif part and part.too_small:
            subject["too_small"] = True
        else:
            new.append((part, question, subject))
        certificates.append(subject)
    # Two names for one loss, such as error and accuracy, get one shift, and so the same answer.
    shifts: dict[tuple[str, Segment | None], float] = defaultdict(_RANDOM.random)
    for part, question, subject in new:
        terms = payment.current(replace(question.terms, questions=len(new), is_segment=bool(part)))
        needed, available = Report.worst_case(terms), payment.available
        if needed.budget > available.budget or needed.vault > available.vault:
            certificates.remove(subject)
            unanswered.append(subject)
            continue
        shift = shifts[terms.series, part]
        answer = certifying.certify(terms, *question.bounds_on(part), shift, available)
        subject.update(payment.add(terms, answer.disclosed()))
    return {"questions": len(new), "certificates": certificates, "unanswered": unanswered}


def _change(payment: Payment, fields: Reply, *tags: str) -> Change:
    """Each certificate gets an id, by which the entry is found too."""
    tagged = list(tags)
    for each in issued_in(fields):
        each["id"] = f"c-{secrets.token_hex(8)}"
        tagged.append(f"certificate:{each['id']}")
    totals = {
        "cost_bits": to_bits(payment.cost),
        "vault_cost_bits": to_bits(payment.vault_cost),
        "vault_full_bits": to_bits(payment.vault_full),
    }
    return payment.change(fields | totals, *tagged)


def close(session: Session, request: Request) -> Reply:
    """One commit issues the final scores and retires the holdout. No budget can stop it."""
    models = request["models"]
    _check_size(session, len(models))

    def decide() -> Change:
        session.require_active()
        account, payment = session.account, Payment(session, Closing)
        is_used = account.spent or account.vault_spent or account.linked
        joins_parts = bool(session.record.vault_rows) and not is_used
        certificates, tags = [], set()
        for name, predictions in models.items():
            with blaming(f"model {name!r:.80}"):
                question = Question(session, {**request, "predictions": predictions, "model": name})
            terms = payment.current(replace(question.terms, questions=len(models), is_final=True))
            if joins_parts:
                terms = replace(terms, description=all_rows(terms.description))
            bound = _on_all_rows(session, question) if joins_parts else question.bounds[0]
            answer = certifying.certify(terms, bound, None, 0.0).disclosed()
            subject = question.identity | {"model": name, "segment": None}
            certificates.append(subject | payment.add(terms, answer))
            tags |= {*question.tags, digest_tag(Closing.name, question.identity["digest"])}
        reads_all = joins_parts or not session.record.vault_rows
        fields = {"questions": len(models), "all_rows": reads_all, "certificates": certificates}
        change = _change(payment, fields, *tags)
        change.effects += changes.close()
        change.needed, change.tags = 0, (*change.tags, f"certificate:{change.details['id']}")
        if account.spent + change.cost > account.total:
            change.total = account.spent + change.cost
            change.details |= {"before": to_bits(account.total), "after": to_bits(change.total)}
        return change

    reply = questions.answer_in_turn(session, decide)
    holdouts.erase(session)
    return reply


def _on_all_rows(session: Session, question: Question) -> Bound:
    """Each part's weights have a mean of 1, so the parts count by their numbers of rows."""
    vault, search = sealed_data.vault_labels(session), sealed_data.search_labels(session)
    mask, terms, [model] = sealed_data.search_mask(session), question.terms, question.models
    assert mask is not None
    labels = Labels(np.concatenate([vault.values, search.values]))
    if vault.weights is not None and search.weights is not None:
        labels = replace(labels, weights=np.concatenate([vault.weights, search.weights]))
    if vault.groups is not None and search.groups is not None:
        renumbered = np.add(search.groups, vault.units, dtype=np.int32)
        labels = replace(labels, groups=np.concatenate([vault.groups, renumbered]))
    joined, classes = np.concatenate([model[~mask], model[mask]]), len(terms.description.classes)
    return Measurement(terms.metric, labels, classes, [joined], terms.chosen_cap).bound()
