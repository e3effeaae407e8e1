"""The entries of certificates and gates. The service writes them with what the verifier checks."""

import math
from dataclasses import replace
from typing import Any

from holdoutguard_core.description import Description
from holdoutguard_core.log.entries.base import (
    Details,
    Discrepancy,
    History,
    LogEntry,
    require_cell_value,
    same,
)
from holdoutguard_core.metrics.metric import METRICS, Metric, choose_metric
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import certificate_code, format_1, gates
from holdoutguard_core.vault.choices import Caps
from holdoutguard_core.vault.terms import Memory, Terms


class _Memories(dict[str, Memory]):
    """By series."""


class VaultAnswer(LogEntry):
    """A subclass's `fields` are those that follow from what was disclosed, and from that alone."""

    def price(self, history: History) -> int:
        details, bits = self.details, codes.to_bits(history.vault_amount)
        history.certificates += 1
        if (details["number"], details["disclosed_bits"]) != (history.certificates, bits):
            raise Discrepancy(
                f"it claims to be number {details['number']} after {details['disclosed_bits']} "
                f"bits, and is number {history.certificates} after {bits}"
            )
        if "disclosed" not in details:
            return self._price_of_format_1(history)
        terms, memories = terms_of(history.description, details), history.kept(_Memories)
        terms = replace(terms, memory=memories.get(terms.series, Memory()))
        fields, memories[terms.series] = self.fields(terms, details["disclosed"])
        for name, recomputed in fields.items():
            logged = details[name]
            if logged != recomputed and not (logged and recomputed and same(logged, recomputed)):
                raise Discrepancy(f"its {name} should be {recomputed}")
        cost = codes.to_amount(fields["cost_bits"])
        history.charge_vault(codes.to_amount(fields["vault_cost_bits"]), cost)
        return cost

    @staticmethod
    def fields(terms: Terms, disclosed: Details) -> tuple[dict[str, Any], Memory]:
        """They come with what the next answer of the series remembers."""
        raise NotImplementedError

    @staticmethod
    def worst_case(terms: Terms, *, guided: bool) -> int:
        """A `guided` answer takes hints from the search rows, and pays the budget for them."""
        raise NotImplementedError

    def _price_of_format_1(self, history: History) -> int:
        details, (metric, scale) = self.details, history.scale(self.details)
        if history.description.vault_rows:
            raise Discrepancy("it does not say what it disclosed")
        require_cell_value(details, metric, scale, details["cell"])
        bits, number = details["disclosed_bits"], details["number"]
        if losses := format_1.interval(scale, details["cell"], bits, number):
            low, high = sorted(map(metric.from_loss, losses))
            if not (same(details["low"], low) and same(details["high"], high)):
                raise Discrepancy(f"its interval should be [{low:.6g}, {high:.6g}]")
        return format_1.price(scale)

    def _subject(self) -> str:
        return f"{'gain in ' * bool(self.details.get('baseline'))}{self.details['metric']}"


class Certificate(VaultAnswer):
    name = "certificate"

    def summary(self) -> str:
        value, low, high = (
            missing if self.details[name] is None else f"{self.details[name]:.4g}"
            for name, missing in (("value", "undefined"), ("low", "-inf"), ("high", "inf"))
        )
        return f"{self._subject()} {value} in [{low}, {high}]"

    @staticmethod
    def fields(terms: Terms, disclosed: Details) -> tuple[dict[str, Any], Memory]:
        reading = certificate_code.read(terms, certificate_code.Disclosure(**disclosed))
        low, high = sorted(map(terms.shown, (reading.low, reading.high)))
        figures = {"value": terms.shown(reading.value), "low": low, "high": high}
        finite = {name: each if math.isfinite(each) else None for name, each in figures.items()}
        return finite | _charges(reading.cap, reading.cost, reading.vault_cost), reading.memory

    @staticmethod
    def worst_case(terms: Terms, *, guided: bool) -> int:
        return certificate_code.worst_case(terms, guided=guided)


class Gate(VaultAnswer):
    name = "gate"

    def summary(self) -> str:
        outcome = "passed" if self.details["passed"] else "not shown"
        return f"{self._subject()} better than {self.details['limit']:.4g}: {outcome}"

    @staticmethod
    def fields(terms: Terms, disclosed: Details) -> tuple[dict[str, Any], Memory]:
        said = gates.GateDisclosure(**disclosed)
        cap = Caps(terms, said.cap_start).cap(said.doublings)
        cost, vault_cost, memory = gates.read(terms, said)
        return {"passed": said.passed} | _charges(cap, cost, vault_cost), memory

    @staticmethod
    def worst_case(terms: Terms, *, guided: bool) -> int:
        return gates.worst_case(terms, guided=guided)


def _charges(cap: float, cost: int, vault_cost: int) -> dict[str, Any]:
    return {
        "cap": cap,
        "cost_bits": codes.to_bits(cost),
        "vault_cost_bits": codes.to_bits(vault_cost),
    }


def terms_of(description: Description, details: Details) -> Terms:
    """Those of a logged answer, but for the memory."""
    metric = Metric.from_log(details)
    if metric.pos_label is not None:
        metric = choose_metric(metric, description)
    paired, amount = bool(details.get("baseline")), codes.to_amount(details["disclosed_bits"])
    return Terms(description, metric, paired, chosen_cap(details), details["number"], amount)


def chosen_cap(details: Details) -> float | None:
    """Format 1 capped every loss but the rates, and did not say who chose the cap."""
    if "chosen_cap" in details:
        return details["chosen_cap"]  # type: ignore[no-any-return]
    return details["cap"] if METRICS[details["metric"]].definition.relative else None


def reserve_for(description: Description, metric: Metric, cap: float | None = None) -> int:
    """What searches must leave, so that their best model can still be certified."""
    return Certificate.worst_case(Terms(description, metric, chosen_cap=cap), guided=False)
