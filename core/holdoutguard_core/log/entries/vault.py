"""The entries of the vault's answers. The service writes them with what the verifier checks."""

import math
import string
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from holdoutguard_core import results
from holdoutguard_core.description import Description
from holdoutguard_core.log.entries.base import Details, Discrepancy, History, LogEntry, same
from holdoutguard_core.metrics.metric import Metric, choose_metric
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import answers, gates, promotion, tuning
from holdoutguard_core.vault.answers import Answer, Charge, Cost
from holdoutguard_core.vault.risk import Wear
from holdoutguard_core.vault.terms import Memory, Terms
from holdoutguard_core.wording import counted

Fields = dict[str, Any]

# After so many forecasts that stood, one that falls is as dear as it can be.
_LONG_RUN = Memory(windows=1, checks=1000, stands=1000)


class _Memories(dict[str, Memory]):
    """By series."""


class VaultAnswer(LogEntry):
    """One request to the vault. One that `is_numbered` takes a certificate's share of the risk."""

    is_numbered: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def read(terms: Terms, disclosed: Details) -> tuple[Fields, Charge]:
        """The fields that follow from what was disclosed, and from that alone."""

    @staticmethod
    @abstractmethod
    def worst_case(terms: Terms) -> Cost: ...

    @classmethod
    def series(cls, terms: Terms) -> str:
        return terms.series

    @classmethod
    def fields(cls, terms: Terms, disclosed: Details) -> tuple[Fields, Charge]:
        """All that `price` checks of one answer."""
        fields, charge = cls.read(terms, disclosed)
        return fields | {
            "number": terms.wear.certificates + 1,
            "disclosed_bits": codes.to_bits(terms.wear.amount),
            "cost_bits": codes.to_bits(charge.cost),
            "vault_cost_bits": codes.to_bits(charge.vault_cost),
            "vault_full_bits": codes.to_bits(charge.vault_full),
        }, charge

    def questions(self, description: Description) -> Sequence[tuple[Terms, Details]]:
        """Each question's terms and its answer. None of them pays for the others' answers."""
        return [(terms_of(description, self.details), self.details)]

    def price(self, history: History) -> int:
        wear, memories = Wear(history.certificates, history.vault_amount), history.kept(_Memories)
        history.certificates += self.is_numbered
        before, cost = dict(memories), 0
        for asked, logged in self.questions(history.description):
            series = self.series(asked)
            memory = before.get(series, Memory()) if asked.remembers else Memory()
            terms = replace(asked, wear=wear, memory=memory)
            fields, charge = self.fields(terms, logged["disclosed"])
            for name, right in fields.items():
                found = logged[name]
                if found != right and not (found and right and same(found, right)):
                    raise Discrepancy(f"its {name} should be {right}")
            if asked.remembers:
                memories[series] = charge.memory
            history.charge_vault(charge.vault_cost, charge.cost, charge.vault_full)
            cost += charge.cost
        return cost


class Certificate(VaultAnswer):
    name, is_numbered = "certificate", True
    worst_case = staticmethod(answers.worst_case)

    def summary(self) -> str:
        return results.summary(self.details)

    @staticmethod
    def read(terms: Terms, disclosed: Details) -> tuple[Fields, Charge]:
        answer = Answer.parse(disclosed)
        if isinstance(answer, answers.OutOfReach):
            raise ValueError("a refusal is no certificate")
        reading = answer.read(terms)
        low, high = sorted(map(terms.shown, (reading.low, reading.high)))
        figures = {"value": terms.shown(reading.value), "low": low, "high": high}
        finite = {name: each if math.isfinite(each) else None for name, each in figures.items()}
        cap = terms.chosen_cap if reading.worst_row is None else 2.0**reading.worst_row
        return finite | {"cap": cap, "exact": terms.is_exact}, reading.charge


class MarginRefusal(VaultAnswer):
    """The search rows showed that a certificate could not meet its margin. That is paid for."""

    name = "margin_refusal"
    worst_case = staticmethod(answers.worst_case)

    def summary(self) -> str:
        return f"{self.details['metric']} cannot be certified within ±{self.details['margin']:g}"

    @staticmethod
    def read(terms: Terms, disclosed: Details) -> tuple[Fields, Charge]:
        answer = Answer.parse(disclosed)
        if not isinstance(answer, answers.OutOfReach):
            raise ValueError("it disclosed more than hints")
        reachable = max(tuning.next_reaches(terms, answer.hints))
        return {"reachable": reachable}, answer.read(terms).charge


class Gate(VaultAnswer):
    name = "gate"
    worst_case = staticmethod(gates.worst_case)

    def summary(self) -> str:
        return results.summary(self.details)

    @staticmethod
    def read(terms: Terms, disclosed: Details) -> tuple[Fields, Charge]:
        outcome = gates.Outcome(**disclosed)
        fields = {"passed": outcome.passed, "cap": terms.chosen_cap, "exact": terms.is_exact}
        return fields, outcome.charge(terms.memory)


def terms_of(description: Description, details: Details) -> Terms:
    """Those of a logged question, but for the vault's state."""
    metric = choose_metric(Metric.from_log(details), description)
    paired, cap, margin = bool(details["baseline"]), details["chosen_cap"], details.get("margin")
    return Terms(description, metric, paired, cap, margin)


def reserve_for(description: Description, metric: Metric, cap: float | None = None) -> int:
    """What searches must leave, so that their best model gets a certificate like any other."""
    terms = Terms(description, metric, chosen_cap=cap, memory=_LONG_RUN)
    return int(Certificate.worst_case(terms).budget)


class Promotion(VaultAnswer):
    name = "promotion"
    worst_case = staticmethod(promotion.worst_case)

    def summary(self) -> str:
        details = self.details
        outcome = "promoted" if details["promoted"] else "not promoted"
        against = details["baseline"] and f" over {details['baseline_model'] or 'the baseline'}"
        model = details["model"] or "the model"
        how = f"{against}, judged by" if against else " to champion in"
        return f"{model} was {outcome}{how} {results.metric_name(details)}"

    @classmethod
    def series(cls, terms: Terms) -> str:
        return f"{cls.name} {terms.series}"

    @staticmethod
    def read(terms: Terms, disclosed: Details) -> tuple[Fields, Charge]:
        decision = promotion.Decision(**disclosed)
        fields = {"promoted": decision.promoted, "cap": terms.chosen_cap, "exact": False}
        return fields, decision.charge(terms)


def contest(details: Details) -> str:
    """Answers about the same contest concern the same champion. Error and accuracy are one."""
    metric = Metric.from_log(details)
    return f"{metric.loss} {metric.parameters} {details['pos_label'] if metric.binary_only else ''}"


_USUAL_BYTES = frozenset((string.ascii_lowercase + string.digits + " .,[)<>=").encode())
_USUAL, _OTHER, _END_OF_NAME = 0.7 / len(_USUAL_BYTES), 0.15 / 256, 0.15


class _Together(VaultAnswer):
    """Its `questions` share one certificate's risk. Some may have been left `unanswered`."""

    is_numbered, is_final = True, False
    read, worst_case = staticmethod(Certificate.read), staticmethod(Certificate.worst_case)

    def questions(self, description: Description) -> Sequence[tuple[Terms, Details]]:
        details = self.details
        answered = issued_in(details)
        count = len(answered) + len(details.get("unanswered", ()))
        if details["questions"] != count:
            raise Discrepancy(f"it lists {count} questions, not {details['questions']}")

        def terms(each: Details) -> Terms:
            alone, is_segment = terms_of(description, each), each["segment"] is not None
            return replace(alone, questions=count, is_segment=is_segment, is_final=self.is_final)

        return [(terms(each), each) for each in answered]


def issued_in(details: Details) -> list[dict[str, Any]]:
    """Its certificates, without those that were `too_small` or that an earlier report issued."""
    return [each for each in details["certificates"] if not {"too_small", "repeated"} & each.keys()]


def answers_in(details: Details) -> list[dict[str, Any]]:
    """Those that any entry of the vault's issued, each whole."""
    if "certificates" not in details:
        return [dict(details)]
    return results.certificates_in({**details, "certificates": issued_in(details)})


class _PaidLevels(set[tuple[str, str]]):
    """Each sealed attribute and level that a report has named."""


class Report(_Together):
    """The first by a sealed attribute pays to name its `levels`, or has None if it could not."""

    name = "report"

    def summary(self) -> str:
        model, scores = self.details["model"], counted(len(self.details["certificates"]), "score")
        return f"{model}: {scores}" if model else scores

    def price(self, history: History) -> int:
        details, by, paid = self.details, self.details["by"], history.kept(_PaidLevels)
        paid.update((by, name) for name in details.get("levels") or ())
        named = {each["segment"] for each in (*details["certificates"], *details["unanswered"])}
        if by in history.description.columns and {(by, name) for name in named - {None}} - paid:
            raise Discrepancy("it names a sealed attribute's level that was not paid for")
        cost = levels_price(details["levels"]) if "levels" in details else 0
        history.charge_vault(0, cost)
        return cost + super().price(history)


def levels_price(names: Sequence[str] | None) -> int:
    """A bit says whether they are listed, and one more before each name whether there is another.

    Names are then spelled out, at about 6 bits a letter.
    """
    if names is None:
        return codes.UNIT
    spelled = (byte for name in names for byte in name.encode())
    letters = sum(codes.price(_USUAL if byte in _USUAL_BYTES else _OTHER) for byte in spelled)
    return 2 * codes.UNIT + len(names) * codes.price(_END_OF_NAME / 2) + letters


class Closing(_Together):
    """If the budget could not pay for it, it raised that from `before` to `after`."""

    name, is_final = "closing", True

    def summary(self) -> str:
        first, *others = results.certificates_in(self.details)
        if not others:
            return results.summary(first)
        return f"final {results.metric_name(first)} of {len(others) + 1} models"

    def questions(self, description: Description) -> Sequence[tuple[Terms, Details]]:
        return super().questions(all_rows(description) if self.details["all_rows"] else description)

    def price(self, history: History) -> int:
        is_used = history.spent or history.vault_spent
        if self.details["all_rows"] and history.description.vault_rows and is_used:
            raise Discrepancy("it read the search rows, although the holdout had been used")
        return super().price(history)


CERTIFYING: tuple[type[VaultAnswer], ...] = (Certificate, Report, Closing)
"""The kinds of entry that issue certificates."""


def all_rows(description: Description) -> Description:
    """The same holdout, if its vault and its search rows answer as one."""
    rows = description.effective_rows + description.vault_effective_rows
    return replace(description, effective_rows=rows, vault_rows=0, vault_effective_rows=0)
