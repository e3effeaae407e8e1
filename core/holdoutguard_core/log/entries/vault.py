"""The entries of the vault's answers. The service writes them with what the verifier checks."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from holdoutguard_core import results
from holdoutguard_core.description import Description
from holdoutguard_core.log.entries.base import Details, Discrepancy, History, LogEntry, same
from holdoutguard_core.metrics.metric import Metric, choose_metric
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import answers, gates, outlook
from holdoutguard_core.vault.answers import Answer, Charge, Cost
from holdoutguard_core.vault.risk import Wear
from holdoutguard_core.vault.terms import Memory, Terms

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
    def digest_tag(cls, digest: str) -> str:
        """It finds the entries of this kind that are about those predictions."""
        return f"digest:{digest}" if cls is Certificate else f"{cls.name}-digest:{digest}"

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
        reachable = max(outlook.next_reaches(terms, answer.hints))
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
