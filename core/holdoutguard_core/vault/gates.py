"""A gate discloses only whether the true value is shown to be better than a limit."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

from holdoutguard_core.metrics.measuring import LOWER, UPPER, Bound
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault.answers import Charge, Cost
from holdoutguard_core.vault.certifying import limit
from holdoutguard_core.vault.terms import Memory, Terms

CHANCES = (0.004, 0.03, 0.15, 0.5, 0.85, 0.97, 0.996)
"""Of a pass, as the search rows may put it."""

_LEAST_TRUST = 0.05


@dataclass(frozen=True)
class Outcome:
    """A yes or a no, with its `chance` as the search rows put it, if there are any."""

    chance: float | None = None
    passed: bool = False

    @classmethod
    def expected(cls, chance: float) -> Self:
        """With the one of `CHANCES` that is cheapest on average, if the true chance is `chance`."""

        def average_price(stated: float) -> float:
            return -chance * math.log(stated) - (1 - chance) * math.log(1 - stated)

        return cls(min(CHANCES, key=average_price))

    def pass_chance(self, memory: Memory) -> float:
        """A blend of what the search rows expect, and of how often this series has passed."""
        usual = codes.adaptive_chance(memory.passes, memory.gates)
        return usual if self.chance is None else usual + memory.trust * (self.chance - usual)

    def charge(self, memory: Memory) -> Charge:
        """Raises ValueError for a chance that is not on the list."""
        fails, trust, hint = not self.passed, memory.trust, 1.0
        outcome = abs(fails - self.pass_chance(memory))
        if self.chance is not None:
            hint = 1 / len(CHANCES)
            earned = trust * abs(fails - CHANCES[CHANCES.index(self.chance)]) / outcome
            trust = min(max(earned, _LEAST_TRUST), 1 - _LEAST_TRUST)
        passes = memory.passes + self.passed
        memory = replace(memory, gates=memory.gates + 1, passes=passes, trust=trust)
        return Charge.of(memory, hint, outcome)


def worst_case(terms: Terms) -> Cost:
    chances = CHANCES if terms.has_vault else [None]
    outcomes = (Outcome(chance, passed) for chance in chances for passed in (False, True))
    charges = [each.charge(terms.memory) for each in outcomes]
    return Cost(max(each.cost for each in charges), max(each.vault_cost for each in charges))


def gate(terms: Terms, vault: Bound, search: Bound | None, highest_loss: float) -> Outcome:
    """It may pass falsely with the risk that a pass would leave to later answers (claim 10)."""
    outcome = Outcome() if search is None else _expected(terms, search, highest_loss)
    nats = terms.wear.gate_nats(outcome.pass_chance(terms.memory))
    return replace(outcome, passed=_worst_end(terms, vault, nats) < highest_loss)


def _worst_end(terms: Terms, bound: Bound, nats: float) -> float:
    """A signed metric must be near 0. Its true value is on one side, so one test can mislead."""
    sides = (LOWER, UPPER) if terms.metric.definition.signed else (UPPER,)
    return max(side * limit(terms, bound, side, nats) for side in sides)


def _expected(terms: Terms, search: Bound, highest_loss: float) -> Outcome:
    slack = highest_loss - _worst_end(terms, search, terms.wear.gate_nats(0.5))
    apart = math.sqrt(1 + terms.rows / terms.description.effective_rows) * search.standard_error
    return Outcome.expected(NormalDist().cdf(slack / (apart or 1e-300)))
