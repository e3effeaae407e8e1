"""What each entry should have cost, going only by what the log says was disclosed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from holdoutguard.protocol.metrics import METRICS, Metric
from holdoutguard_service.stats import bounds, certificates, codes, slices
from holdoutguard_service.stats.description import sealing_price
from holdoutguard_service.stats.mechanisms import MECHANISMS
from holdoutguard_service.stats.scales import Facts, Scale, scale_for
from holdoutguard_service.stats.scoring import SCORERS
from holdoutguard_service.stats.tally import Tally

Document = Mapping[str, Any]

_FREE = (
    *("budget", "token", "revocation", "retire", "calibration", "refusal"),
    *("start", "reset", "restore", "rotation"),
)


class Discrepancy(Exception):
    """An entry contradicts itself or those before it."""


@dataclass
class _Run:
    metric: Metric
    scale: Scale
    step_discloses_value: bool
    tally: Tally = field(default_factory=Tally)

    def answer(self, answer: Document) -> int:
        if answer["source"] == "estimate":
            return self.tally.stand()
        estimate, cell = answer.get("estimate"), answer["cell"]
        if answer.get("improved") is False:
            cost, cell = self.tally.stand(), self.tally.last_cell
        else:
            claimed = None if estimate is None else self.metric.to_loss(estimate)
            cost = self.tally.reveal(self.scale.grid, cell, claimed)
        _require_cell_value(answer, self.metric, self.scale, cell)
        return cost

    def step(self, winner: Document) -> int:
        cost = codes.rank(winner["rank"], winner["contenders"])
        if self.step_discloses_value and winner["index"] is not None:
            return cost + self.answer(winner)
        if winner["source"] != "estimate":
            raise Discrepancy("it holds a holdout value, which such a step does not disclose")
        return cost


class Repricer:
    """Takes one ledger's entries in order, since a run's prices follow from its earlier answers."""

    def __init__(self, description: Document) -> None:
        self._description = description
        self._runs: dict[str, _Run] = {}
        self._paid: set[tuple[str, str]] = set()
        self.certificates = 0

    def price(self, entry: Document, spent_before: int) -> int:
        """Raises Discrepancy if the entry could not have been issued as it stands."""
        try:
            if entry["unit"] == "alpha":
                return self._price_in_alpha(entry["kind"], entry["details"])
            return self._price_in_bits(entry, spent_before)
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
            raise Discrepancy(f"its details cannot be priced ({error!r:.80})") from None

    def _price_in_alpha(self, kind: str, details: Document) -> int:
        if kind == "seal" or kind in _FREE:
            return 0
        question = kind, details["id"]
        if "alpha" in details:
            self._paid.add(question)
        elif question not in self._paid:
            raise Discrepancy("it was free, and repeats no analysis that was paid for")
        return codes.to_amount(details.get("alpha", 0))

    def _price_in_bits(self, entry: Document, spent_before: int) -> int:
        details = entry["details"]
        match entry["kind"]:
            case "query":
                return sum(map(self._runs[entry["run"]].answer, details["answers"]))
            case "step":
                return self._runs[entry["run"]].step(details)
            case "run":  # an expired run starts anew under its old name
                discloses = MECHANISMS[details["mechanism"]].step_discloses_value
                self._runs[entry["run"]] = _Run(*self._scale(details), discloses)
                return 0
            case "certificate":
                return self._certificate(details, codes.to_bits(spent_before))
            case "slices":
                return slices.reprice(details, self._facts())
            case "seal":
                return sealing_price(details.get("rows", 0), details.get("telling", {}))
            case kind if kind in _FREE:
                return 0
        raise Discrepancy("this release does not know that kind. Upgrade holdoutguard here")

    def _certificate(self, details: Document, bits: float) -> int:
        self.certificates += 1
        if (details["number"], details["disclosed_bits"]) != (self.certificates, bits):
            raise Discrepancy(
                f"it claims to be number {details['number']} after {details['disclosed_bits']} "
                f"bits, and is number {self.certificates} after {bits}"
            )
        metric, scale = self._scale(details)
        _require_cell_value(details, metric, scale, details["cell"])
        if not SCORERS[scale.loss].compound:  # a compound interval needs the labels
            slack = bounds.slack(bits, self.certificates)
            losses = certificates.cell_interval(scale, details["cell"], slack)
            low, high = sorted(map(metric.from_loss, losses))
            if not (_same(details["low"], low) and _same(details["high"], high)):
                raise Discrepancy(f"its interval should be [{low:.6g}, {high:.6g}]")
        return certificates.certificate_price(scale)

    def _scale(self, details: Document) -> tuple[Metric, Scale]:
        metric = METRICS[details["metric"]]
        return metric, scale_for(metric.loss, self._facts(), details["cap"])

    def _facts(self) -> Facts:
        of = self._description
        classes = len(of["classes"])
        return Facts(of["rows"], of["effective_rows"], classes, of["loss_cap"], of["balance"])


def _require_cell_value(disclosed: Document, metric: Metric, scale: Scale, cell: int) -> None:
    """A finer value would say more than its cell was charged for."""
    if not _same(disclosed["value"], metric.from_loss(scale.grid.value(cell))):
        raise Discrepancy(f"its value {disclosed['value']} is not that of its cell, {cell}")


def _same(logged: float, recomputed: float) -> bool:
    """Up to the last digits, in which two machines' mathematical libraries may differ."""
    return math.isclose(logged, recomputed, rel_tol=1e-9)
