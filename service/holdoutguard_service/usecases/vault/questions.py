"""What all requests to the vault share: checking and measuring a model, and paying for answers."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from holdoutguard_core.errors import BudgetExhausted, blaming
from holdoutguard_core.inputs import predictions
from holdoutguard_core.inputs.rows import Mask
from holdoutguard_core.labels import Labels
from holdoutguard_core.log.entries.vault import VaultAnswer
from holdoutguard_core.metrics.measuring import Bound, Measurement, Shared
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault.answers import Cost
from holdoutguard_core.vault.risk import RISK, Wear
from holdoutguard_core.vault.terms import Terms
from holdoutguard_service.store.ledger import changes, vault_memory
from holdoutguard_service.store.ledger.changes import Change, Effect
from holdoutguard_service.store.ledger.log import LogFilter
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.scoring import Scoring, requested_metric
from holdoutguard_service.usecases.service import holding
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.standing.past import past_of
from holdoutguard_service.usecases.standing.status import vault_amount
from holdoutguard_service.usecases.transaction import Decide, transact
from holdoutguard_service.usecases.upgrade.old_entries import complete_answer
from holdoutguard_service.usecases.vault.segments import Segment

Request = Mapping[str, Any]

_PATIENCE_SECONDS = 60
_TOO_BUSY = "Too many requests are waiting for this vault."


class Question:
    """A request's model, and perhaps its baseline, under one metric. Making one reads no label.

    One `like` another takes that one's checked predictions, and shares its hashing and sorting.
    """

    recalls_name = True

    def __init__(self, session: Session, request: Request, like: "Question | None" = None) -> None:
        scoring = Scoring.of(session, requested_metric(session, request))
        paired = request.get("baseline") is not None
        self._session, self._request = session, request
        terms = Terms.asked(session.record, scoring.metric, paired, request.get("cap"))
        self.terms = replace(terms, margin=request.get("margin"))
        self._shared: Shared = like._shared if like else Shared()
        self.models: list[NDArray[Any]] = like.models if like else [scoring.all_rows(request)]
        if paired and not like:
            with blaming("baseline"):
                self.models.append(scoring.all_rows(request, "baseline"))

    @cached_property
    def identity(self) -> Reply:
        """The logged fields that tell this question from another."""
        metric = self.terms.metric
        digest, *baseline = (self._shared.once(predictions.digest, each) for each in self.models)
        positive = self._session.record.classes[metric.positive] if metric.binary_only else None
        return metric.to_log() | {
            "pos_label": positive,
            "chosen_cap": self.terms.chosen_cap,
            "digest": digest,
            "baseline": baseline[0] if baseline else None,
        }

    @cached_property
    def names(self) -> Reply:
        """Predictions that are not named have the name under which they were last sent."""
        model, baseline = self._request.get("model"), self.identity["baseline"]
        if not model and self.recalls_name:
            model = self._last_name(self.identity["digest"])
        baseline = baseline and (self._request.get("baseline_model") or self._last_name(baseline))
        return {"model": model, "baseline_model": baseline}

    def _last_name(self, digest: str) -> str | None:
        latest = LogFilter((f"named:{digest}",), newest_first=True, limit=1)
        found = self._session.service.log.page(self._session.ledger, latest).entries
        return found[0].details.get("model") if found else None

    @property
    def tags(self) -> tuple[str, ...]:
        """They find an entry by its models' names, and a name by its predictions."""
        named = [f"named:{self.identity['digest']}"] * bool(self.names["model"])
        return *named, *{f"model:{name}" for name in self.names.values() if name}

    @cached_property
    def bounds(self) -> tuple[Bound, Bound | None]:
        return self.bounds_on(None)

    def bounds_on(self, segment: Segment | None) -> tuple[Bound, Bound | None]:
        """On the vault, and on the search rows if there are any. Both are secret until paid for."""
        session, terms, shared = self._session, self.terms, self._shared
        vault, mask = sealed_data.vault_labels(session), sealed_data.search_mask(session)

        def on(labels: Labels, is_search: bool) -> Measurement:
            models = [shared.once(_part, each, mask, is_search) for each in self.models]
            classes = len(terms.description.classes)
            return Measurement(terms.metric, labels, classes, models, terms.chosen_cap, shared)

        on_vault = on(vault, False).bound(segment.vault if segment else None)
        if mask is None:
            return on_vault, None
        rows, units = (segment.search, segment.units) if segment else (None, vault.units)
        on_search = on(sealed_data.search_labels(session), True).bound(rows, units=units)
        on_vault.allow_for(on_search)
        return on_vault, on_search


def _part(model: NDArray[Any], search_mask: Mask | None, is_search: bool) -> NDArray[Any]:
    return model if search_mask is None else model.compress(search_mask == is_search, axis=0)


class Payment:
    """Collects the charges of one request, as of the session's snapshot, into one `Change`."""

    def __init__(self, session: Session, kind: type[VaultAnswer]) -> None:
        self._session, self._kind = session, kind
        record, account = session.record, session.account
        self._wear = Wear(account.certificates, vault_amount(record, account))
        self._limit = session.spending_limit(may_use_reserve=True)
        self.cost = self.vault_cost = self.vault_full = 0
        self._effects: list[Effect] = []
        # Taking a number lowers the risk that is left, so an allowance counts that too.
        number = account.certificates + 1
        self._numbering = codes.price(number / (number + 1)) * kind.is_numbered
        self._vault_left = float("inf")
        if (allowance := session.grant.vault_allowance) is not None:
            spent = vault_memory.spent_by(session.service.backend, session.ledger, session.grant.id)
            self._vault_left = allowance - spent - self._numbering

    def current(self, terms: Terms) -> Terms:
        """With the vault's wear and their series' memory, as they were before this request."""
        if not terms.remembers:
            return replace(terms, wear=self._wear)
        backend, series = self._session.service.backend, self._kind.series(terms)
        memory = vault_memory.read(backend, self._session.ledger, series)
        return replace(terms, wear=self._wear, memory=memory)

    def afford(self, terms: Terms) -> Terms:
        """The `current` terms. Raises BudgetExhausted unless their worst case can be paid for."""
        terms = self.current(terms)
        self.require(self._kind.worst_case(terms))
        return terms

    @property
    def available(self) -> Cost:
        return Cost(self._limit.available - self.cost, self._vault_left - self.vault_cost)

    def require(self, needed: Cost) -> None:
        """Raises BudgetExhausted unless that much is available."""
        available = self.available
        replace(self._limit, available=int(available.budget)).require(int(needed.budget))
        if needed.vault > available.vault:
            bits, left = (
                codes.to_bits(int(max(each + self._numbering, 0)))
                for each in (needed.vault, available.vault)
            )
            raise BudgetExhausted(
                f"This may cost {bits:.3g} of the vault's bits, but the token has {left:.3g} left. "
                "Ask a custodian for a token with a larger `vault_allowance_bits`.",
                scope="vault",
                needed=bits,
                remaining=left,
            )

    def add(self, terms: Terms, disclosed: Reply) -> Reply:
        """Charge for one answer, and return its fields."""
        fields, charge = self._kind.fields(terms, disclosed)
        self.cost += charge.cost
        self.vault_cost += charge.vault_cost
        self.vault_full += charge.vault_full
        if terms.remembers:
            self._effects.append(vault_memory.write(self._kind.series(terms), charge.memory))
        return fields | {"disclosed": disclosed}

    def change(self, fields: Reply, *tags: str) -> Change:
        """The entry, with an id and the other fields that all the vault's answers have."""
        session, kind, account = self._session, self._kind, self._session.account
        details = {
            "id": f"{kind.name[0]}-{secrets.token_hex(8)}",
            "holdout": session.record.name,
            **fields,
            "confidence": 1 - RISK,
            "period": session.record.period,
            "edition": session.record.edition,
            "notices": _notices(session),
            "issued": holdouts.timestamp(session.snapshot.now_ms),
        }
        # The answers hold only for the wear that the commit confirms.
        effects = [
            changes.expect_account("entries", account.entries),
            changes.set_account("certificates", account.certificates + kind.is_numbered),
            *changes.charge_vault(self.vault_cost, self.cost, self.vault_full),
            vault_memory.add_spending(session.grant.id, self.vault_cost + self._numbering),
            *self._effects,
        ]
        tags = (f"{kind.name}:{details['id']}", *tags)
        return Change(
            kind, details, effects, self.cost, self.cost, may_use_reserve=True, answers=1, tags=tags
        )


def answer_in_turn(session: Session, decide: Decide, question: Question | None = None) -> Reply:
    """Each answer changes the terms of the next, so a worker's requests queue rather than race.

    A request that has to wait measures its `question` first, so that its own turn is short.
    """
    turn = session.service.lock_for(session.ledger, "vault")
    if is_late := turn.locked():
        _ = question and question.bounds
    with holding(turn, _PATIENCE_SECONDS, _TOO_BUSY) as has_waited:
        if is_late or has_waited:
            session.refresh()
        return transact(session, decide)


def earlier_answers(session: Session, tag: str, identity: Reply) -> Iterator[Reply]:
    """Those that the same question has had from the vault's present rows. They are free."""
    for entry in session.service.log.tagged(session.ledger, tag):
        [details] = as_replies(session, [entry.details])
        is_current = details["edition"] >= session.record.vault_edition
        if is_current and all(details.get(name) == value for name, value in identity.items()):
            yield repeated(details)


def repeated(details: Reply) -> Reply:
    return details | {"repeated": True, "cost_bits": 0.0, "vault_cost_bits": 0.0}


def as_replies(session: Session, logged: list[Reply]) -> list[Reply]:
    if all("edition" in each for each in logged):  # only an earlier release's lack fields
        return logged
    notices = _notices(session)
    return [complete_answer(each, session.record, notices) for each in logged]


def _notices(session: Session) -> list[str]:
    return past_of(session.service, session.record, session.account).notices
