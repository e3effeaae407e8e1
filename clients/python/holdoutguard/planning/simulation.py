"""Runs the vault's own code on a made-up model, to see what a holdout would answer."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist

from holdoutguard.planning.synthetic_rows import Predictions, SyntheticModel
from holdoutguard_core.metrics.measuring import UPPER
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import certifying, outlook, tuning
from holdoutguard_core.vault.answers import Charge, Forecast
from holdoutguard_core.vault.gates import Outcome
from holdoutguard_core.vault.risk import Wear, critical_value
from holdoutguard_core.vault.terms import Memory, Terms

POWER = 0.8
"""How often a gate passes a gain that it is said to detect."""

# What earlier answers are taken to be. Of nightly retrains, one in thirty misses its forecast, and
# a third are better; each pair is a gate's chance as the search rows put it, and its outcome.
_MISSES_EVERY = 30
_NIGHTS = [(0.004, False), (0.5, True), (0.03, False), (0.004, False), (0.97, True), (0.03, False)]
_HINT_DRIFT = codes.to_amount(1.5)  # real models differ, so each hint costs more than a repeat's
_SIMULATED = 120


class Simulation:
    """A holdout that answers on `terms`, and keeps count of what it `spent` of the budget."""

    def __init__(self, terms: Terms, model: SyntheticModel) -> None:
        self.terms, self.spent, self._model = terms, 0, model
        self._gate_memory, self._bound = Memory(), model.bound(terms.rows, terms.chosen_cap)

    def certify(self, count: int) -> None:
        search = self._bound if self.terms.has_vault else None
        hints = tuning.hints_from(self.terms, self._bound)
        drift = _HINT_DRIFT * (1 if self.terms.counted_rows else len(hints))

        def charge_of(terms: Terms, index: int) -> Charge:
            usual = tuning.usual_stand_chance(terms)
            if usual and (index + 1) % _MISSES_EVERY:
                charge = Forecast(hints).read(terms).charge
                return charge._replace(cost=charge.cost + drift)
            # A model whose forecast falls costs what a window does, and the fall on top.
            fresh = replace(terms, memory=replace(terms.memory, windows=0))
            charge = certifying.certify(fresh, self._bound, search, 0.0).read(fresh).charge
            fall, memory = codes.price(1 - usual), terms.memory
            memory = replace(charge.memory, gap=0.0, checks=memory.checks + bool(usual))
            return Charge(charge.cost + fall, charge.vault_cost + fall, 0, memory)

        self.terms = self._after(self.terms, charge_of, count, is_numbered=True)

    def gate(self, count: int) -> None:
        def charge_of(terms: Terms, index: int) -> Charge:
            chance, passed = _NIGHTS[index % len(_NIGHTS)]
            return Outcome(chance if terms.has_vault else None, passed).charge(terms.memory)

        before = replace(self.terms, memory=self._gate_memory)
        after = self._after(before, charge_of, count, is_numbered=False)
        self._gate_memory, self.terms = after.memory, replace(self.terms, wear=after.wear)

    def next_reaches(self) -> tuple[float, float]:
        """How far the next certificate's interval would reach below and above its loss."""
        terms = replace(self.terms, memory=replace(self.terms.memory, gap=0.0))
        return outlook.next_reaches(terms, tuning.hints_from(terms, self._bound))

    def next_detectable_gain(self, rival: Predictions) -> float:
        """The true gain over such a baseline that the next gate would pass, with `POWER`."""
        bound = self._model.bound(self.terms.rows, self.terms.chosen_cap, rival)
        chance = Outcome(0.5 if self.terms.has_vault else None).pass_chance(self._gate_memory)
        end = bound.limit(UPPER, critical_value(self.terms.wear.gate_nats(chance)))
        if end >= replace(self.terms, paired=True).extremes[1]:
            return math.inf
        return end - bound.value + NormalDist().inv_cdf(POWER) * bound.standard_error

    def _after(
        self, terms: Terms, charge_of: Callable[[Terms, int], Charge], count: int, is_numbered: bool
    ) -> Terms:
        """Prices soon settle, so the later half of a long simulation stands for all the rest."""
        for index in range(min(count, _SIMULATED)):
            charge, half, wear = charge_of(terms, index), _SIMULATED // 2, terms.wear
            times = 1 if index < half else len(range(index, count, half))
            self.spent += charge.cost * times
            wear = Wear(
                wear.certificates + times * is_numbered, wear.amount + charge.vault_cost * times
            )
            terms = replace(terms, wear=wear, memory=charge.memory)
        return terms
