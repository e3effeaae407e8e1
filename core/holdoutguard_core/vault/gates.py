"""A gate discloses only whether the true value is shown to be better than a limit."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

from holdoutguard_core.bounds.base import UPPER, Risk
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import choices
from holdoutguard_core.vault.choices import Caps
from holdoutguard_core.vault.measuring import Measurement
from holdoutguard_core.vault.terms import Memory, Terms

CHANCES = (0.004, 0.03, 0.15, 0.5, 0.85, 0.97, 0.996)
"""Of a pass, as the search rows may put it."""

_EVEN = 0.5
_LEAST_TRUST = 0.05
_JITTER_STEP = 0.5  # in standard errors: about the noise that makes a bet most powerful


@dataclass(frozen=True)
class GateDisclosure:
    """`cap_start` and `chance` are hints from the search rows, where those guide the gate."""

    cap_start: int | None = None
    chance: float | None = None
    doublings: int = 0
    passed: bool = False


def gate(
    terms: Terms, vault: Measurement, search: Measurement | None, limit: float, jitter: float
) -> GateDisclosure:
    """`limit` is a loss. `jitter` is uniform from -1 to 1, and drawn once the request is fixed."""
    said = GateDisclosure() if search is None else _hints(terms, search, limit)
    caps = Caps(terms, said.cap_start)
    said = replace(said, doublings=caps.doublings_for(vault.cap_needed if terms.finds_cap else 0.0))
    if said.doublings == caps.undefined:
        return said
    cap = caps.cap(said.doublings)
    risk = Risk(
        nats(terms, pass_chance(terms, said), caps.chance(said.doublings)), jitter, _JITTER_STEP
    )
    bound = vault.bound(cap)
    highest = max(bound.limit(UPPER, risk, search and search.bound(cap)), bound.value)
    return replace(said, passed=bool(highest < limit))


def pass_chance(terms: Terms, said: GateDisclosure) -> float:
    """A blend of what the search rows expect, and of how often this series' gates have passed."""
    memory = terms.memory
    usual = codes.adaptive_chance(memory.passes, memory.gates)
    return usual if said.chance is None else usual + memory.trust * (said.chance - usual)


def nats(terms: Terms, chance: float, share: float = 1.0) -> float:
    """A gate may risk all that later answers would not inherit from a fail.

    Where a pass would be false, the fail is the only history that the guarantee still follows.
    Where it would be true, nothing is at risk.
    """
    inherited = (1 - chance) * terms.number / (terms.number + 1)
    return -math.log(share * (1 - inherited)) - terms.wealth


def _hints(terms: Terms, search: Measurement, limit: float) -> GateDisclosure:
    start = Caps.start_above(terms, search.cap_needed) if terms.finds_cap else None
    guide = search.bound(Caps(terms, start).cap(0))
    slack = limit - guide.limit(UPPER, Risk(nats(terms, _EVEN), 0.0, _JITTER_STEP), guide)
    apart = math.sqrt(1 + terms.rows / terms.description.effective_rows)
    chance = NormalDist().cdf(slack / (apart * guide.standard_error or 1e-300))

    def expected_bits(stated: float) -> float:
        return -chance * math.log2(stated) - (1 - chance) * math.log2(1 - stated)

    return GateDisclosure(start, min(CHANCES, key=expected_bits))


def read(terms: Terms, said: GateDisclosure) -> tuple[int, int, Memory]:
    """The cost to the budget and to the vault, and what later gates remember.

    Raises ValueError or LookupError for a choice that is not on its list.
    """
    caps, memory, hinted = Caps(terms, said.cap_start), terms.memory, 1.0
    outcome = caps.chance(said.doublings)
    memory = replace(memory, doublings=caps.remembered(said.doublings))
    if said.cap_start is not None:
        hinted *= choices.near(said.cap_start, None, choices.CAP_STARTS)
    if said.chance is not None:
        hinted *= choices.near(CHANCES.index(said.chance), None, range(len(CHANCES)))
    if said.doublings != caps.undefined:
        blended = abs((not said.passed) - pass_chance(terms, said))
        outcome *= blended
        memory = replace(memory, gates=memory.gates + 1, passes=memory.passes + said.passed)
        if said.chance is not None:
            earned = memory.trust * abs((not said.passed) - said.chance) / blended
            memory = replace(memory, trust=min(max(earned, _LEAST_TRUST), 1 - _LEAST_TRUST))
    return max(codes.price(hinted * outcome), choices.LEAST_COST), codes.price(outcome), memory


def worst_case(terms: Terms, *, guided: bool) -> int:
    caps = Caps(terms, 0 if guided else None)
    chances = [GateDisclosure(chance=each) for each in (CHANCES if guided else [None])]
    rarest = min(min(each, 1 - each) for each in (pass_chance(terms, said) for said in chances))
    lists = len(CHANCES) * (len(choices.CAP_STARTS) if terms.finds_cap else 1)
    return codes.price(caps.least_chance * rarest / (lists if guided else 1)) + 1
