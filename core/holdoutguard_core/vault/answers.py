"""Each kind of certificate: what it discloses, what that means, and what it costs.

The service and the verifier both read an answer from its fields and its terms alone. Hints cost
the budget, and not the vault. The probabilities of all answers sum to at most 1 (claim 13).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from holdoutguard_core.metrics.grids import RIGHT_ANGLE, to_angle
from holdoutguard_core.metrics.measuring import LOWER, UPPER
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import counts, tuning
from holdoutguard_core.vault.outlines import Outline, place_chance
from holdoutguard_core.vault.risk import critical_value
from holdoutguard_core.vault.terms import Memory, Terms
from holdoutguard_core.vault.tuning import layout_of

_DIRECT, _UNDEFINED = 0.02, 0.05
_WINDOW = 1 - _DIRECT - _UNDEFINED
_KINDS: dict[str, type["Answer"]] = {}


class Cost(NamedTuple):
    """Amounts of the budget, and of the vault's bits."""

    budget: float = math.inf
    vault: float = math.inf

    def covers(self, charge: "Charge") -> bool:
        return charge.cost <= self.budget and charge.vault_cost <= self.vault


class Charge(NamedTuple):
    """What an answer costs the budget and the vault, and what the next of its series remembers.

    `vault_full` is the vault's cost without the discount for exact windows.
    """

    cost: int
    vault_cost: int
    vault_full: int
    memory: Memory

    @classmethod
    def of(
        cls, memory: Memory, hints: float, answer: float, if_true: float | None = None
    ) -> "Charge":
        """From probabilities. `if_true` is the answer's among those that hold one value."""
        vault_cost = codes.price(answer if if_true is None else if_true)
        cost = max(codes.price(hints * answer), vault_cost, codes.LEAST_COST)
        return cls(cost, vault_cost, max(codes.price(answer), vault_cost), memory)


class Reading(NamedTuple):
    """In losses. `value` is NaN if there is none. `worst_row` is a power of 2, by its exponent."""

    value: float
    low: float
    high: float
    charge: Charge
    worst_row: int | None = None


class Answer(ABC):
    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        _KINDS[cls.name] = cls

    @staticmethod
    def parse(disclosed: Mapping[str, Any]) -> "Answer":
        fields = dict(disclosed)
        for name, listed in disclosed.items():
            if isinstance(listed, list):
                fields[name] = tuple(listed) if name == "stretches" else Outline(*listed)
        return _KINDS[fields.pop("answer")](**fields)

    def disclosed(self) -> dict[str, Any]:
        fields = vars(self).items()
        listed = {name: list(each) if isinstance(each, tuple) else each for name, each in fields}
        return {"answer": self.name, **listed}

    @lru_cache(maxsize=16)  # noqa: B019 - a request reads one to test it, afford it and log it
    def read(self, terms: Terms) -> Reading:
        """Raises ValueError if these terms do not offer such an answer."""
        reading = self._read(terms)
        if math.isnan(reading.value):
            return reading
        least, most = terms.extremes
        value = min(max(reading.value, least), most)
        low, high = max(min(reading.low, value), least), min(max(reading.high, value), most)
        return reading._replace(value=value, low=low, high=high)

    @abstractmethod
    def _read(self, terms: Terms) -> Reading: ...


@dataclass(frozen=True)
class Forecast(Answer):
    """The search rows' value, plus the usual gap, is near enough (Rogers et al., 2020)."""

    name = "forecast"
    hints: Outline

    def _read(self, terms: Terms) -> Reading:
        layout = layout_of(terms, self.hints)
        _require(bool(layout.stand_chance))
        chance = layout.hint_chance
        charge = Charge.of(layout.after_stand(), chance, layout.stand_chance)
        is_named = self.hints.worst_row is not None
        worst_row = layout.worst_row(terms.memory.worst_step if is_named else None)
        return Reading(
            layout.from_axis(layout.forecast), *layout.standing_interval(), charge, worst_row
        )


@dataclass(frozen=True)
class Window(Answer):
    """The vault's value, on a grid that is shifted at random.

    `stretches` widen the interval that the hints expected, below and above. They differ only for an
    unbounded loss, where None says that the rows' tail is too heavy for any end. `worst_step` then
    says how the worst row differs from the hinted one.
    """

    name = "window"
    hints: Outline
    shift: float
    cell: int
    stretches: tuple[int | None, ...]
    worst_step: int | None = None

    def _read(self, terms: Terms) -> Reading:
        layout = layout_of(terms, self.hints)
        _require(terms.has_vault and not (terms.counted_rows or terms.is_final))
        centre, margins = layout.centre(self.cell, self.shift), layout.margins(self.stretches)
        below, above = layout.reaches(layout.window_z, margins)
        chance = (1 - layout.stand_chance) * _WINDOW * self._ends_chance(layout)
        memory = layout.after_window(centre)
        if None not in margins and memory.stray_gap in (None, memory.gap):
            memory = replace(memory, margins=margins, worst_step=self.worst_step or 0)
        # On average over the shift, width / step of the cells hold any one value (claim 14).
        if_true = chance * min(layout.step / (below + above), 1) if terms.is_exact else None
        chance *= layout.cell_chance(self.cell, self.shift)
        charge = Charge.of(memory, layout.hint_chance, chance, if_true)
        worst_row = layout.worst_row(self.worst_step)
        return Reading(centre, centre - below, centre + above, charge, worst_row)

    def _ends_chance(self, layout: tuning.Layout) -> float:
        (below, above), spreads = self.stretches, layout.margin_spreads
        if not layout.terms.is_unbounded:
            _require(below == above and self.worst_step is None)
            return codes.near(below, 0, spreads[0])
        chance = place_chance(self.worst_step, layout.terms.memory.worst_step, 0.2)
        # A wild row that only the vault has moves both ends.
        chance *= place_chance(below, 0, spreads[0] * (1 + abs(above or 0) / spreads[1] / 3))
        return chance * place_chance(above, 0, spreads[1])


@dataclass(frozen=True)
class CountWindow(Answer):
    """A window on a count of errors. Its interval follows from its cell, so no margin is paid."""

    name = "count"
    hints: Outline | None
    shift: float
    cell: int

    def _read(self, terms: Terms) -> Reading:
        layout, rows = tuning.CountLayout(terms, self.hints), terms.counted_rows
        _require(bool(rows) and not terms.is_final and bool(self.hints) == terms.has_vault)
        centre, step, nats = layout.centre(self.cell, self.shift), layout.step, layout.window_nats
        low, high = (counts.rate_limit(side, centre, step, rows, nats) for side in (LOWER, UPPER))
        chance = 1 - layout.stand_chance
        # The centres whose intervals hold one value are within a known reach of it (claim 14).
        reach, share = layout.usual_reach
        if max(centre - to_angle(low), to_angle(high) - centre) > reach:
            reach, share = counts.farthest_reach(step, rows, nats), 1 - share
        charge = Charge.of(
            layout.after_window(centre),
            layout.hint_chance,
            chance * layout.cell_chance(self.cell, self.shift),
            chance * share * step / (2 * reach),
        )
        return Reading(layout.from_axis(centre), low, high, charge)


@dataclass(frozen=True)
class Direct(Answer):
    """The vault's own outline, for when there are no hints or they mislead. It is dear.

    In a final answer, `digit` places the value within its cell, to about one row's share.
    """

    name = "direct"
    outline: Outline
    digit: int = 0

    @staticmethod
    def digits(terms: Terms) -> int:
        return math.isqrt(round(terms.rows)) // 2 + 1 if terms.is_final else 1

    def _read(self, terms: Terms) -> Reading:
        outline, digits, z = self.outline, self.digits(terms), critical_value(terms.nats())
        _require(self.digit in range(digits) and not terms.counted_rows)
        has_windows = terms.has_vault and not terms.is_final
        chance = _DIRECT if has_windows else 1 - _UNDEFINED
        chance *= outline.chance(terms) / digits
        value = outline.value + ((self.digit + 0.5) / digits - 0.5) * outline.error / 2
        below, above = (z * reach for reach in outline.reaches)
        charge = _without_hints(terms, chance, outline)
        return Reading(
            value, outline.value - below, outline.value + above, charge, outline.worst_row
        )


@dataclass(frozen=True)
class FinalCount(Answer):
    """The number of errors itself."""

    name = "final count"
    errors: int

    def _read(self, terms: Terms) -> Reading:
        rows = terms.counted_rows
        _require(terms.is_final and self.errors in range(rows + 1))
        angle, nats = to_angle(self.errors / rows), terms.nats()
        low, high = (counts.rate_limit(side, angle, 0.0, rows, nats) for side in (LOWER, UPPER))
        return Reading(self.errors / rows, low, high, Charge.of(terms.memory, 1, 1 / (rows + 1)))


@dataclass(frozen=True)
class Undefined(Answer):
    """No interval: the value is so surprising that what is left to spend cannot describe it."""

    name = "undefined"

    def _read(self, terms: Terms) -> Reading:
        _require(not terms.counted_rows)
        chance = _UNDEFINED / 2 if terms.is_segment else _UNDEFINED  # it shares with NoRows
        return Reading(
            math.nan, *terms.extremes, _without_hints(terms, chance, terms.memory.outline)
        )


@dataclass(frozen=True)
class NoRows(Undefined):
    """No interval: the segment has no row of any weight in the vault, which is a secret too."""

    name = "no rows"

    def _read(self, terms: Terms) -> Reading:
        _require(terms.is_segment)
        return super()._read(terms)


@dataclass(frozen=True)
class OutOfReach(Answer):
    """No certificate: the hints say that the user's margin cannot be met. The vault is not read."""

    name = "out of reach"
    hints: Outline

    def _read(self, terms: Terms) -> Reading:
        layout = layout_of(terms, self.hints)
        _require(layout.is_out_of_reach)
        charge = Charge.of(terms.memory, layout.hint_chance * _WINDOW, 1.0)
        return Reading(math.nan, *terms.extremes, charge)


def worst_case(terms: Terms) -> Cost:
    """What must be left to ask. An answer that would cost more than is left is `Undefined`."""
    fall = codes.price(1 - tuning.usual_stand_chance(terms))
    if rows := terms.counted_rows:
        if terms.is_final:
            return Cost(*[codes.uniform(rows + 1)] * 2)
        return _dearest_count(terms, fall)
    budget = codes.to_amount(40 + 8 * terms.is_unbounded + 12 * terms.is_final)
    has_windows = terms.has_vault and not terms.is_final
    return Cost(
        budget, fall + codes.to_amount(8 + 4 * terms.is_unbounded) if has_windows else budget
    )


def _dearest_count(terms: Terms, fall: int) -> Cost:
    """The least likely hint and cell, on the finest grid that the hints could lead to."""
    layout = tuning.CountLayout(terms, None)
    step = tuning.FINEST_STEP * layout.error if terms.margin else layout.step
    hinted = tuning.ANY_HINT * tuning.ANY_CELL / layout.hint_cells if terms.has_vault else 1.0
    nats = terms.nats(1 - tuning.usual_stand_chance(terms))
    if_true = step / (2 * counts.farthest_reach(step, terms.counted_rows, nats))
    of_vault = codes.price(if_true * (1 - tuning.USUAL_REACH_CHANCE * terms.has_vault))
    of_budget = codes.price(hinted / (RIGHT_ANGLE / step + 2))
    return Cost(fall + max(of_budget, of_vault), fall + of_vault)


def _without_hints(terms: Terms, chance: float, outline: Any) -> Charge:
    stand_chance = tuning.usual_stand_chance(terms)
    memory = replace(terms.memory, checks=terms.memory.checks + bool(stand_chance), outline=outline)
    return Charge.of(memory, 1.0, (1 - stand_chance) * chance)


def _require(is_offered: bool) -> None:
    if not is_offered:
        raise ValueError("that answer is not on its list")
