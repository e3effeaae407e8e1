"""Decides whether a challenger replaces the champion. That proves nothing, and so risks nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from holdoutguard_core.metrics.measuring import LOWER, Bound
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault.answers import Charge, Cost
from holdoutguard_core.vault.gates import Outcome
from holdoutguard_core.vault.risk import critical_value
from holdoutguard_core.vault.terms import Terms

# All in standard errors of the challenger's gain.
_FAVOURED_ABOVE, _OBJECTS_BELOW, _INSISTS_ABOVE = 0.25, -1.5, 4.0

_FALSE_SEGMENT_ALARMS = 0.025
_CHANCES = {"favoured": 0.97, "unfavoured": 0.004, "all rows": None}
_REASONS = {
    ("first", True): "It is the first champion, so it was compared with nothing.",
    ("forced", True): "A custodian made it the champion, with no comparison.",
    ("identical", False): "Its predictions are the same as the baseline's.",
    ("favoured", True): "It did better on the search rows, and the vault did not object.",
    ("favoured", False): "It did better on the search rows, but the vault objected: there it "
    "trails the baseline or an earlier champion{or_segment}.",
    ("unfavoured", True): "The search rows did not favour it, but the vault overruled them. "
    "The baseline may have overfitted the search rows.",
    ("unfavoured", False): "It gained little or nothing on the search rows, and the vault did "
    "not overrule them.",
    ("all rows", True): "It did better on the holdout.",
    ("all rows", False): "It gained little or nothing on the holdout{or_segment}.",
}


class Lag(NamedTuple):
    """How far a champion trails the best of all champions on the vault. It is secret.

    It sums paired differences, and so still holds once the rows have changed. `error` is the
    largest of their standard errors.
    """

    loss: float = 0.0
    error: float = 0.0


@dataclass(frozen=True)
class Decision:
    """`ground` is what the search rows say of the challenger, or else follows from the request."""

    ground: str
    promoted: bool

    def reason(self, *, has_segments: bool) -> str:
        """It does not say which objection it was, since that is not paid for."""
        or_segment = ", or it is clearly worse in a segment" * has_segments
        return _REASONS[self.ground, self.promoted].format(or_segment=or_segment)

    def charge(self, terms: Terms) -> Charge:
        """Raises ValueError if these terms do not offer such a decision."""
        if self not in choices(terms):
            raise ValueError("its decision is not on the list")
        memory = terms.memory
        if self.ground not in _CHANCES:
            return Charge.of(memory, 1.0, 1.0)
        outcome = Outcome(_CHANCES[self.ground], self.promoted)
        # The search rows favour a challenger about as often as one is promoted.
        usual = codes.adaptive_chance(memory.passes, memory.gates)
        hint = {"favoured": usual, "unfavoured": 1 - usual}.get(self.ground, 1.0)
        chance = outcome.pass_chance(memory)
        after = outcome.charge(memory).memory
        return Charge.of(after, hint, chance if self.promoted else 1 - chance)


def choices(terms: Terms) -> list[Decision]:
    compared = ("favoured", "unfavoured") if terms.has_vault else ("all rows",)
    grounds = (*compared, "identical") if terms.paired else ("first", "forced")
    return [Decision(*each) for each in _REASONS if each[0] in grounds]


def worst_case(terms: Terms) -> Cost:
    charges = [each.charge(terms) for each in choices(terms)]
    return Cost(max(each.cost for each in charges), max(each.vault_cost for each in charges))


def decide(
    terms: Terms, vault: Bound, search: Bound | None, lag: Lag, segments: Sequence[Bound] = ()
) -> tuple[Decision, Lag]:
    """The decision, and the challenger's lag. Each bound is on its excess loss over the baseline.

    `search` counts its rows as if they were as many as the vault's.
    """
    error, gain = vault.standard_error, -vault.value
    if search is None:
        ground, is_wanted = "all rows", gain > _FAVOURED_ABOVE * error
    else:
        fewer_rows = math.sqrt(terms.rows / terms.description.effective_rows)
        search_error, search_gain = fewer_rows * search.standard_error, -search.value
        if search_gain > _FAVOURED_ABOVE * search_error:
            # One disastrous row widens the vault's standard error enough to excuse itself.
            error = min(error, 2 * search.standard_error)
            ground, is_wanted = "favoured", gain >= _OBJECTS_BELOW * error
        else:
            # If the parts disagree so much, the baseline has overfitted the search rows.
            is_misled = gain - search_gain > _INSISTS_ABOVE * math.hypot(error, search_error)
            needed = _FAVOURED_ABOVE if is_misled else _INSISTS_ABOVE
            ground, is_wanted = "unfavoured", gain > needed * error
    lag = Lag(lag.loss - gain, max(lag.error, error)) if gain < lag.loss else Lag()
    keeps_up = -lag.loss >= _OBJECTS_BELOW * lag.error
    return Decision(ground, bool(is_wanted and keeps_up and not _has_worse(segments))), lag


def _has_worse(segments: Sequence[Bound]) -> bool:
    nats = math.log(max(len(segments), 1) / _FALSE_SEGMENT_ALARMS)
    return any(each.limit(LOWER, critical_value(nats)) > 0 for each in segments)
