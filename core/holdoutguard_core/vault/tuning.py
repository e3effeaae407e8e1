"""Lays a certificate out: its forecast, its window's step, and which answers are likely.

All of it follows from the terms and from the *hints*, which outline the model on the search rows.
A poor choice here makes intervals wider or dearer, and never false. `verify` reprices stored
answers with it, so it may change only together with the stored format.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median

from holdoutguard_core.metrics.grids import RIGHT_ANGLE, from_angle, to_angle
from holdoutguard_core.metrics.measuring import LOWER, UPPER, Bound
from holdoutguard_core.pricing.codes import near
from holdoutguard_core.vault import counts
from holdoutguard_core.vault.outlines import Outline, factor, place_above
from holdoutguard_core.vault.risk import critical_value
from holdoutguard_core.vault.terms import Memory, Terms

# All in standard errors.
_FIRST_STEP, _LATER_STEP = 1.5, 3.0
FINEST_STEP = 0.5
_STEPS_UNDER_A_MARGIN = (12.0, 8.0, 6.0, 4.0, 3.0, 2.0, 1.5, 1.0, FINEST_STEP)
_TOLERANCE, _TOLERANCE_GROWTH, _LEAST_TOLERANCE = 2.5, 0.5, 1.5

ANY_HINT, ANY_CELL = 0.25, 0.25  # the chances that a count's are not near those expected
USUAL_REACH_CHANCE = 0.9
_LIKELIEST_STAND = 255 / 256
_USUAL_MARGIN = 1
# Part of one model's gap is its own luck, which the next model will not share.
_FIRST_GAP_WEIGHT, _LATER_GAP_WEIGHT = 0.8, 0.2


def layout_of(terms: Terms, hints: Outline | None) -> "Layout":
    return (CountLayout if terms.counted_rows else Layout)(terms, hints)


def hints_from(terms: Terms, search: Bound) -> Outline:
    """`search` is the bound on the search rows, counted as if they were as many as the vault's."""
    if terms.counted_rows:
        return count_hint(terms, search.value)
    z = critical_value(terms.nats())
    ends = search.limit(LOWER, z), search.limit(UPPER, z)
    outline = outline_around(terms, search, ends, z)
    reaches = [abs(end - search.value) / z / outline.error for end in ends]
    longest = max((each for each in reaches if math.isfinite(each)), default=1.0)
    # An end that met the metric's own limit says little of the vault's.
    below, above = (
        place_above((longest if end in terms.extremes else reach) / math.sqrt(factor(1)))
        for end, reach in zip(ends, reaches, strict=True)
    )
    return outline._replace(below=below or 0, above=above or 0)


def count_hint(terms: Terms, error_rate: float) -> Outline:
    return Outline(round(2 * to_angle(error_rate) / CountLayout(terms, None).error))


def outline_around(terms: Terms, bound: Bound, ends: tuple[float, float], z: float) -> Outline:
    """The value, on a scale that also suits rows that are all alike, or a few wild ones."""
    reaches = [abs(end - bound.value) / z for end in ends if end not in terms.extremes]
    least = min(reaches, default=0.0 if terms.is_unbounded else terms.extremes[1] / z) / 4
    error = max(bound.standard_error, least, abs(bound.value) / (20 * math.sqrt(terms.rows)))
    if terms.is_relative and bound.value > 0:
        error = min(error, bound.value / 2)
    worst = bound.worst_row if terms.is_unbounded else None
    worst_row = math.floor(math.log2(worst)) if worst and math.isfinite(worst) else None
    return Outline.of(bound.value, error)._replace(worst_row=worst_row)


def usual_stand_chance(terms: Terms) -> float:
    """0 if the terms alone rule a forecast out."""
    memory = terms.memory
    has_basis = memory.windows or (terms.margin and not terms.is_unbounded)
    if not (terms.has_vault and terms.remembers and has_basis):
        return 0.0
    return min((memory.stands + 3) / (memory.checks + 3.5), _LIKELIEST_STAND)


class Layout:
    """Places are on an axis, which for most metrics is the loss itself."""

    _ROOM_USED = 0.95  # the vault may need a little more than the hints say

    def __init__(self, terms: Terms, hints: Outline | None) -> None:
        self.terms, self.hints, self._outline = terms, hints, hints or Outline(0)

    def to_axis(self, loss: float) -> float:
        return loss

    def from_axis(self, place: float) -> float:
        return place

    @property
    def error(self) -> float:
        return self._outline.error

    @property
    def search_value(self) -> float:
        return self._outline.cell * self.error / 2

    @property
    def forecast(self) -> float:
        return self.search_value + self.terms.memory.gap

    @property
    def hint_chance(self) -> float:
        return self._outline.chance(self.terms)

    def reaches(self, z: float, margins: Sequence[int | None] | None = None) -> list[float]:
        """Below and above the value. By default, with the margins that the vault last needed."""
        places = margins or self.terms.memory.margins or (_USUAL_MARGIN,) * 2
        usual = factor(self._outline.below), factor(self._outline.above)
        return [z * self.error * each * factor(at) for each, at in zip(usual, places, strict=True)]

    @cached_property
    def _room(self) -> float:
        """The largest critical value whose interval fits the user's margin."""
        forecast = self.forecast if self.hints else self.to_axis(0.5)
        loss, margin, rooms = self.from_axis(forecast), self.terms.margin or 0.0, [math.inf]
        for side, reach in zip((LOWER, UPPER), self.reaches(1.0), strict=True):
            if self.terms.extremes[0] < loss + side * margin < self.terms.extremes[1]:
                rooms.append(abs(self.to_axis(loss + side * margin) - forecast) / reach)
        return min(rooms)

    @property
    def is_out_of_reach(self) -> bool:
        """Whether the hints say that the user's margin cannot be met."""
        return bool(self.terms.margin and self.hints) and self._room < self.window_z

    @cached_property
    def stand_chance(self) -> float:
        """0 if no forecast is checked."""
        chance = usual_stand_chance(self.terms) if self.hints else 0.0
        if chance and self.terms.margin:
            needed = critical_value(self.terms.nats(chance)) + _LEAST_TOLERANCE
            return chance if needed <= self._room else 0.0
        return chance

    @property
    def tolerance(self) -> float:
        """How far the vault's value may be from a forecast that stands."""
        if self.terms.margin:
            return self.terms.margin
        return (_TOLERANCE + _TOLERANCE_GROWTH * self.terms.memory.near_misses) * self.error

    def standing_interval(self) -> tuple[float, float]:
        """In losses."""
        if margin := self.terms.margin:
            return self.from_axis(self.forecast) - margin, self.from_axis(self.forecast) + margin
        below, above = self.reaches(critical_value(self.terms.nats(self.stand_chance)))
        low, high = self.forecast - self.tolerance - below, self.forecast + self.tolerance + above
        return self.from_axis(low), self.from_axis(high)

    @property
    def window_nats(self) -> float:
        return self.terms.nats(1 - self.stand_chance)

    @cached_property
    def step(self) -> float:
        """A metric's first window is fine, since it is the one that most people report."""
        errors = _LATER_STEP if self.terms.memory.windows else _FIRST_STEP
        if self.terms.margin:
            room, steps = self._ROOM_USED * self._room, _STEPS_UNDER_A_MARGIN
            fitting = (each for each in steps if critical_value(self.window_nats, each / 2) <= room)
            errors = next(fitting, steps[-1])
        if self.terms.is_relative and self._outline.cell > 0:
            errors = min(errors, self._outline.cell / 5)
        return errors * self.error

    @property
    def noise(self) -> float:
        """How far rounding can move the value, in standard errors."""
        return self.step / 2 / self.error

    @property
    def window_z(self) -> float:
        return critical_value(self.window_nats, self.noise)

    def cell(self, place: float, shift: float) -> int:
        return round((place - self.forecast) / self.step + shift)

    def centre(self, cell: int, shift: float) -> float:
        return self.forecast + (cell - shift) * self.step

    def cell_chance(self, cell: int, shift: float) -> float:
        """The vault differs from the search rows by chance, and by more if a forecast fell."""
        apart = 0.75 * math.sqrt(1 + self.terms.rows / self.terms.description.effective_rows)
        return near(
            cell, shift, (2 * apart if self.stand_chance else apart) * self.error / self.step
        )

    @cached_property
    def _margin_lists(self) -> list[tuple[int, int, float]]:
        """For each side: the likeliest place, the stride between places, and the spread in strides.

        The more that an interval rests on its worst row, the less the hints can tell of it.
        """
        terms, lists = self.terms, []
        hinted = [max(each or 0, 0) for each in (self._outline.below, self._outline.above)]
        rows = terms.rows / (5 if terms.is_segment else 1)
        for side, last in enumerate(terms.memory.margins or (None, None)):
            skew = 0.2 * max(hinted) + 0.2 * hinted[side] * terms.is_unbounded
            spread = 0.3 + 40 / math.sqrt(rows) + skew
            stride = round(spread + 1) if terms.questions > 1 else max(round(spread / 3), 1)
            if terms.memory.windows or terms.is_segment:
                stride = round(1.5 * spread + 1)
            lists.append(
                (_USUAL_MARGIN + stride // 2 if last is None else last, stride, spread / stride)
            )
        return lists

    def margins(self, steps: Sequence[int | None]) -> list[int | None]:
        """The places that are so many strides from the likeliest."""
        lists = zip(steps, self._margin_lists, strict=True)
        return [
            None if step is None else start + step * stride for step, (start, stride, _) in lists
        ]

    def steps_to(self, places: Sequence[int | None]) -> list[int | None]:
        """The fewest strides whose margins are at least those."""
        lists = zip(places, self._margin_lists, strict=True)
        return [
            None if at is None else -((start - at) // stride) for at, (start, stride, _) in lists
        ]

    @property
    def margin_spreads(self) -> list[float]:
        return [0.8 * spread for *_, spread in self._margin_lists]

    def worst_row(self, steps: int | None) -> int | None:
        """The exponent of a row that is so many factors of 4 from the hinted one."""
        return None if steps is None else (self._outline.worst_row or 0) + 2 * steps - 1

    def after_stand(self) -> Memory:
        memory = self.terms.memory
        counts = {"checks": memory.checks + 1, "stands": memory.stands + 1}
        return replace(memory, outline=self.hints, stray_gap=None, **counts)  # type: ignore[arg-type]

    def after_window(self, centre: float) -> Memory:
        """One model far from the forecast moves nothing. Two in a row do."""
        memory, seen = self.terms.memory, centre - self.search_value
        fell = bool(self.stand_chance)
        memory = replace(memory, outline=self.hints, checks=memory.checks + fell)
        if memory.windows + memory.stands and (
            abs(centre - self.forecast) > 2 * _TOLERANCE * self.error + self.step / 2
            or self.terms.margin
        ):
            stray = memory.gap if memory.stray_gap is None else memory.stray_gap
            return replace(memory, gap=median((memory.gap, stray, seen)), stray_gap=seen)
        gap = memory.gap + (seen - memory.gap) * (
            _LATER_GAP_WEIGHT if memory.windows else _FIRST_GAP_WEIGHT
        )
        misses, windows = memory.near_misses + fell, memory.windows + 1
        return replace(memory, gap=gap, stray_gap=None, near_misses=misses, windows=windows)


class CountLayout(Layout):
    """A count is laid out in angles, where its standard error is known without any hints."""

    _ROOM_USED = 0.97

    def to_axis(self, loss: float) -> float:
        return to_angle(loss)

    def from_axis(self, place: float) -> float:
        return from_angle(place)

    @property
    def error(self) -> float:
        return 0.5 / math.sqrt(self.terms.counted_rows)

    @property
    def usual_reach(self) -> tuple[float, float]:
        """An angle within which the interval's ends are likely to be, and how likely that is."""
        rate = from_angle(self.forecast) if self.hints else 0.0
        if self.terms.counted_rows * min(rate, 1 - rate) < 15 * self.window_nats:
            return 0.0, 0.0
        return 1.07 * self.window_z * self.error, USUAL_REACH_CHANCE

    @property
    def tolerance(self) -> float:
        return RIGHT_ANGLE if self.terms.margin else super().tolerance

    @property
    def hint_cells(self) -> int:
        return round(2 * RIGHT_ANGLE / self.error) + 1

    @property
    def hint_chance(self) -> float:
        if self.hints is None:
            return 1.0
        cell, last = self.hints.cell, self.terms.memory.outline
        if self.hints != Outline(cell) or cell not in range(self.hint_cells):
            raise ValueError("its hint is not on the list")
        anywhere = 1.0 if last is None else ANY_HINT
        return anywhere / self.hint_cells + (1 - anywhere) * near(cell, (last and last[0]) or 0, 2)

    def cell_chance(self, cell: int, shift: float) -> float:
        cells = range(self.cell(0.0, shift), self.cell(RIGHT_ANGLE, shift) + 1)
        if cell not in cells:
            raise ValueError(f"its grid has no cell {cell}")
        hinted = (1 - ANY_CELL) * bool(self.hints)
        return hinted * super().cell_chance(cell, shift) + (1 - hinted) / len(cells)


def next_reaches(terms: Terms, hints: Outline) -> tuple[float, float]:
    """How far its likeliest answer would reach below and above its loss, for such a model."""
    layout, (least, most) = layout_of(terms, hints), terms.extremes
    place = layout.forecast if terms.has_vault else layout.search_value
    loss = min(max(layout.from_axis(place), least), most)
    if layout.stand_chance >= 0.5:
        low, high = layout.standing_interval()
    elif rows := terms.counted_rows:
        step, nats = layout.step, layout.window_nats
        low, high = (counts.rate_limit(side, place, step, rows, nats) for side in (LOWER, UPPER))
    else:
        z = layout.window_z if terms.has_vault else critical_value(terms.nats())
        below, above = layout.reaches(z)
        low, high = place - below, place + above
    return loss - max(low, least), min(high, most) - loss
