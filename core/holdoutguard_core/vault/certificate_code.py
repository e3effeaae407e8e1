"""What a certificate discloses, what that means and what it costs. The verifier reads it too.

First come *hints* from the search rows: a value, a standard error and an interval's expected
reach. They cost the budget, and not the vault. The vault then gives one of these answers.

    the forecast stands   the search rows' value, plus the usual gap, is near enough
    a window              its value, on a grid that is shifted at random
    the catch-all         its value and both ends, rounded outward on a fixed grid
    undefined             no cap on the list covers its worst row
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import NamedTuple

from holdoutguard_core.bounds import binomial
from holdoutguard_core.bounds.base import LOWER, UPPER
from holdoutguard_core.metrics.grids import Grid
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import choices
from holdoutguard_core.vault.choices import CATCH_ALL, MARGINS, USUAL_MARGIN, Caps, near
from holdoutguard_core.vault.terms import Memory, Terms

FIRST_STEP, LATER_STEP, TOLERANCE = 1.5, 3.0, 1.8  # in standard errors
SPREADS, SPREAD_RATIO = range(-48, 49), 2 ** (1 / 4)
REACHES, REACH_RATIO = range(-12, 181), 1.03

_GAPS = 3  # their median ignores one wild model, and soon follows a search that overfits
_WINDOW_CELLS = range(129)
_DISTANCE_RATIO = 1.12


@dataclass(frozen=True)
class Disclosure:
    """Each field is a place on a list, or None where that list was not used.

    `shift` is random and says nothing. `ends` are the catch-all's distances from `cell`.
    """

    cap_start: int | None = None
    search_cell: int | None = None
    spread: int | None = None
    reach_below: int | None = None
    reach_above: int | None = None
    doublings: int = 0
    stands: bool | None = None
    shift: float | None = None
    margin: float | None = None
    cell: int | None = None
    ends: list[int] | None = None


class Reading(NamedTuple):
    """In losses. `value` is NaN if it is undefined."""

    value: float
    low: float
    high: float
    cap: float
    cost: int
    vault_cost: int
    memory: Memory


class Layout:
    """The lists that follow from a certificate's terms and hints.

    An exact count is laid out in angles, where its standard error is known. All else is in losses.
    """

    def __init__(self, terms: Terms, said: Disclosure) -> None:
        self.terms, self.said, self.caps = terms, said, Caps(terms, said.cap_start)
        self.step_errors = LATER_STEP if terms.memory.values else FIRST_STEP
        self.has_window = bool(terms.exact_rows) or said.search_cell is not None

    def to_axis(self, loss: float) -> float:
        return binomial.to_angle(loss) if self.terms.exact_rows else loss

    def from_axis(self, place: float) -> float:
        return binomial.from_angle(place) if self.terms.exact_rows else place

    @cached_property
    def hint_grid(self) -> Grid:
        return self.terms.grid(self.caps.cap(0))

    @cached_property
    def search_value(self) -> float | None:
        cell = self.said.search_cell
        return None if cell is None else self.to_axis(self.hint_grid.value(cell))

    @cached_property
    def cell_width(self) -> float:
        low, high = self.hint_grid.edges(self.said.search_cell or 0)
        return high - low

    @cached_property
    def standard_error(self) -> float:
        if self.terms.exact_rows:
            return 0.5 / math.sqrt(self.terms.exact_rows)
        return self.cell_width * SPREAD_RATIO ** (self.said.spread or 0)

    @property
    def step(self) -> float:
        return self.step_errors * self.standard_error

    @cached_property
    def forecast(self) -> float | None:
        gaps = self.terms.memory.gaps
        gap = median(gaps) if len(gaps) >= _GAPS else 0.0
        return None if self.search_value is None else self.search_value + gap

    @property
    def stand_chance(self) -> float:
        """0 where no forecast is checked."""
        memory = self.terms.memory
        checked = self.forecast is not None and len(memory.gaps) >= _GAPS
        return checked * (memory.stands + 3) / (memory.checks + 3.5)

    def nats(self, doublings: int, *, stands: bool) -> float:
        branch = self.stand_chance if stands else 1 - self.stand_chance
        return self.terms.nats(self.caps.chance(doublings) * branch)

    @cached_property
    def cells(self) -> range:
        if self.terms.exact_rows:
            return range(math.ceil(binomial.RIGHT_ANGLE / self.step) + 2)
        return _WINDOW_CELLS

    @property
    def _origin(self) -> float:
        return (
            0.0
            if self.terms.exact_rows
            else (self.forecast or 0.0) - self.cells[-1] / 2 * self.step
        )

    def cell(self, place: float, shift: float) -> int:
        return round((place - self._origin) / self.step + shift)

    def centre(self, cell: int, shift: float) -> float:
        return self._origin + (cell - shift) * self.step

    def reaches(self, nats: float) -> tuple[float, float]:
        """How far below and above its value an interval is expected to reach."""
        if rows := self.terms.exact_rows:
            middle = binomial.RIGHT_ANGLE / 2
            low = binomial.rate_limit(LOWER, middle, self.step, rows, nats)
            return (middle - binomial.to_angle(low),) * 2
        usual, said = self.standard_error * math.sqrt(2 * nats), self.said
        below, above = (REACH_RATIO ** (each or 0) for each in (said.reach_below, said.reach_above))
        usual *= self.terms.memory.widening
        return usual * below, usual * above

    def standing_interval(self, nats: float) -> tuple[float, float]:
        """In losses."""
        assert self.forecast is not None
        tolerance = TOLERANCE * self.standard_error
        low, high = self.forecast - tolerance, self.forecast + tolerance
        if rows := self.terms.exact_rows:
            lowest = binomial.rate_limit(LOWER, low, 0.0, rows, nats)
            return lowest, binomial.rate_limit(UPPER, high, 0.0, rows, nats)
        # The expected reach allows for a window's rounding, which a forecast does not have.
        below, above = (reach - self.step / 4 for reach in self.reaches(nats))
        return low - below, high + above

    def exact_interval(self, centre: float, nats: float) -> tuple[float, float]:
        rows = self.terms.exact_rows
        low, high = (binomial.rate_limit(side, centre, self.step, rows, nats) for side in (-1, 1))
        return low, high

    def distances(self, grid: Grid) -> list[int]:
        """Between the catch-all's cell and an end. Cells near a gain of 0 are too fine to skip."""
        if self.terms.paired:
            return list(range(grid.cells))
        distances = [1]
        while distances[-1] < grid.cells:
            distances.append(math.ceil(distances[-1] * _DISTANCE_RATIO))
        return distances

    def hints(self) -> list[tuple[str, float | None, range]]:
        """Each hint that a guided certificate gives: what is expected of it, and its list."""
        last, grid = self.terms.memory.hints, self.hint_grid
        value = last.get("search_value")
        cap = [("cap_start", last.get("cap_start"), choices.CAP_STARTS)] * self.terms.finds_cap
        cell = ("search_cell", None if value is None else grid.cell(value), range(grid.cells))
        lists = {"spread": SPREADS, "reach_below": REACHES, "reach_above": REACHES}
        widths = [(name, last.get(name, 3), places) for name, places in lists.items()]
        return [*cap, cell, *widths * (not self.terms.exact_rows)]


def read(terms: Terms, said: Disclosure) -> Reading:
    """Raises ValueError or LookupError if `said` holds a choice that is not on its list."""
    layout, memory = Layout(terms, said), terms.memory
    hinted = 1.0
    if said.search_cell is not None:
        hints = layout.hints()
        hinted = math.prod(near(getattr(said, name), last, places) for name, last, places in hints)
        kept = {name: getattr(said, name) for name, *_ in hints}
        memory = replace(
            memory, hints=kept | {"search_value": layout.hint_grid.value(said.search_cell)}
        )
    chance, cap = layout.caps.chance(said.doublings), layout.caps.cap(said.doublings)
    memory = replace(memory, doublings=layout.caps.remembered(said.doublings))
    if said.margin and not (terms.exact_rows or said.doublings):
        widening = memory.widening * said.margin / USUAL_MARGIN
        memory = replace(memory, widening=min(max(widening, 0.8), 1.5))
    least, most = terms.extremes(cap)
    if said.doublings == layout.caps.undefined:
        value, low, high = math.nan, -math.inf if terms.paired else 0.0, math.inf
        of_budget = of_vault = 1.0
    else:
        if (said.stands is None) != (not layout.stand_chance):
            raise ValueError("a forecast is checked exactly when there is one")
        if said.stands is not None:
            chance *= layout.stand_chance if said.stands else 1 - layout.stand_chance
            memory = replace(memory, checks=memory.checks + 1, stands=memory.stands + said.stands)
        value, low, high, of_budget, of_vault = _answer(layout, said, cap)
        value = min(max(value, least), most)
        low, high = max(min(low, value), least), min(max(high, value), most)
        if not said.stands:
            gap = (
                [] if layout.search_value is None else [layout.to_axis(value) - layout.search_value]
            )
            gaps = [*memory.gaps, *gap][-_GAPS:]
            memory = replace(memory, values=memory.values + 1, gaps=gaps)
    # An interval that may be false for some analysts gives the others no discount.
    vault_cost = codes.price(
        chance * (of_budget if terms.metric.definition.needs_random_rows else of_vault)
    )
    cost = max(codes.price(hinted * chance * of_budget), vault_cost, choices.LEAST_COST)
    return Reading(value, low, high, cap, cost, vault_cost, memory)


def _answer(
    layout: Layout, said: Disclosure, cap: float
) -> tuple[float, float, float, float, float]:
    """The value and the ends, then the answer's probability for the budget and for the vault.

    The vault's code need sum to 1 only over the answers whose interval holds any one value.
    """
    nats = layout.nats(said.doublings, stands=bool(said.stands))
    if said.stands:
        return layout.from_axis(layout.forecast or 0.0), *layout.standing_interval(nats), 1.0, 1.0
    if said.cell is None:
        raise ValueError("it names no cell")
    if said.ends is not None:
        grid = layout.terms.grid(cap)
        distances = layout.distances(grid)
        below, above = (distances[each] for each in said.ends)
        lowest, highest = max(said.cell - below, 0), min(said.cell + above, grid.cells - 1)
        low = grid.edges(lowest)[0] if lowest else -math.inf
        high = grid.edges(highest)[1] if highest < grid.cells - 1 else math.inf
        chance = (CATCH_ALL if layout.has_window else 1.0) / len(distances) ** 2
        cell = near(said.cell, None, range(grid.cells))
        return (
            grid.value(said.cell),
            low,
            high,
            chance * cell,
            chance * max(cell, 1 / (below + above + 2)),
        )
    if said.shift is None or said.margin is None or not layout.has_window:
        raise ValueError("its window has no grid")
    centre, chance = layout.centre(said.cell, said.shift), MARGINS[said.margin]
    down, up = (said.margin * reach for reach in layout.reaches(nats))
    low, high = centre - down, centre + up
    if layout.terms.exact_rows:
        low, high = layout.exact_interval(centre, nats)
    expected = None if layout.forecast is None else layout.cell(layout.forecast, said.shift)
    of_budget = near(said.cell, expected, layout.cells)
    of_vault = min(max(layout.step / (down + up), 1 / len(layout.cells)), 1.0)
    return layout.from_axis(centre), low, high, chance * of_budget, chance * of_vault


def worst_case(terms: Terms, *, guided: bool) -> int:
    """The most that a certificate can cost, with hints or without."""
    layout = Layout(
        terms, Disclosure(cap_start=0 if guided else None, search_cell=0 if guided else None)
    )
    grid, chance = layout.hint_grid, layout.caps.least_chance
    answers = [
        (CATCH_ALL if layout.has_window else 1.0) / len(layout.distances(grid)) ** 2 / grid.cells
    ]
    if guided:
        chance *= math.prod(choices.least_likely(places) for *_, places in layout.hints())
        chance *= min(1 - layout.stand_chance, layout.stand_chance or 1.0)
    if layout.has_window:
        cell = choices.least_likely(layout.cells) if guided else 1 / len(layout.cells)
        answers = [min(MARGINS.values()) * cell, *answers * (not terms.exact_rows)]
    return (
        codes.price(chance * min(answers)) + 1
    )  # products in another order may round the other way
