"""The lists that the vault's answers choose from, and each choice's probability.

Stored logs are repriced with these, so none may change within a stored format.
"""

import math
from dataclasses import dataclass

from holdoutguard_core.pricing import codes
from holdoutguard_core.vault.terms import Terms

USUAL_MARGIN = 1.04
MARGINS = {
    **{0.6: 0.01, 0.75: 0.02, 0.88: 0.06, USUAL_MARGIN: 0.63},
    **{1.12: 0.14, 1.25: 0.06, 1.5: 0.03, 2.0: 0.012, 3.0: 0.008},
}
"""A window's interval as a multiple of the one that was expected, and how likely each is."""

CATCH_ALL = 1 - sum(MARGINS.values())

LEAST_COST = codes.to_amount(0.01)
"""Of any answer, so that a budget also limits how many there can have been."""

_NEARBY = {0: 0.2, 1: 0.25, 3: 0.2, 10: 0.12, 40: 0.08}
_ANYWHERE = 1 - sum(_NEARBY.values())

CAP_STARTS = range(-96, 97)
_UNGUIDED_START = -24
_DOUBLINGS = 64
_MOST_REMEMBERED = 2


def near(choice: int, expected: float | None, choices: range) -> float:
    """The probability of one of `choices`, where one close to `expected` is likely."""
    if choice not in choices:
        raise ValueError(f"{choice} is not on its list")
    if expected is None:
        return 1 / len(choices)
    distance = abs(choice - round(expected))
    close = sum(share / (2 * reach + 1) for reach, share in _NEARBY.items() if distance <= reach)
    return close + _ANYWHERE / len(choices)


def least_likely(choices: range) -> float:
    return _ANYWHERE / len(choices)


@dataclass(frozen=True)
class Caps:
    """The caps that an answer may use. Each is twice the last, and past the last is "undefined".

    `start` comes from the search rows, and is None if they give no guidance.
    """

    terms: Terms
    start: int | None

    @property
    def undefined(self) -> int:
        return _DOUBLINGS if self.terms.finds_cap else 1

    @classmethod
    def start_above(cls, terms: Terms, cap: float) -> int:
        """With room for a row that is worse than any among the search rows."""
        power = terms.metric.definition.cap_power
        place = 2 * (power * math.log2(max(cap / terms.scale.cap, 1e-30)) + math.log2(1.4))
        place += 2 * terms.memory.doublings
        return min(max(math.ceil(place), CAP_STARTS[0]), CAP_STARTS[-1])

    def cap(self, doublings: int) -> float:
        terms = self.terms
        if not terms.finds_cap:
            return terms.chosen_cap or terms.scale.cap
        place = (_UNGUIDED_START if self.start is None else self.start) / 2 + doublings
        return terms.scale.cap * math.pow(2, place / terms.metric.definition.cap_power)

    def doublings_for(self, cap: float) -> int:
        if not self.terms.finds_cap:
            return 0
        return next((each for each in range(_DOUBLINGS) if self.cap(each) >= cap), _DOUBLINGS)

    def chance(self, doublings: int) -> float:
        if not self.terms.finds_cap:
            return [1.0][doublings]
        likely = [0.06] * 14 if self.start is None else [0.84, 0.1, 0.02]
        rest = _DOUBLINGS + 1 - len(likely)
        return [*likely, *[(1 - sum(likely)) / rest] * rest][doublings]

    def remembered(self, doublings: int) -> int:
        """The vault's worst row stays with it from model to model. A wild model's does not."""
        before = self.terms.memory.doublings
        lasting = self.start is not None and before + doublings <= _MOST_REMEMBERED
        return before + doublings * lasting

    @property
    def least_chance(self) -> float:
        return self.chance(self.undefined if self.terms.finds_cap else 0)
