"""Chooses what a certificate discloses: the cheapest answer whose interval holds the valid one."""

import math
from dataclasses import replace

from holdoutguard_core.bounds.base import LOWER, UPPER, Bound, Risk
from holdoutguard_core.vault import certificate_code as code
from holdoutguard_core.vault.certificate_code import Disclosure, Layout
from holdoutguard_core.vault.choices import MARGINS, Caps
from holdoutguard_core.vault.measuring import Measurement
from holdoutguard_core.vault.terms import Terms

_LARGEST_MISSTATEMENT = 0.25


def certify(
    terms: Terms, vault: Measurement, search: Measurement | None, shift: float
) -> Disclosure:
    """`shift` is uniform from 0 to 1, and drawn once the request is fixed."""
    said = Disclosure() if search is None else hints(terms, search)
    layout = Layout(terms, said)
    doublings = layout.caps.doublings_for(vault.cap_needed if terms.finds_cap else 0.0)
    said = replace(said, doublings=doublings)
    if doublings == layout.caps.undefined:
        return said
    cap = layout.caps.cap(doublings)
    answer = _Answer(layout, doublings, vault.bound(cap), search.bound(cap) if search else None)
    if layout.stand_chance:
        said = replace(said, stands=answer.forecast_stands())
    return said if said.stands else answer.by_value(said, shift)


def hints(terms: Terms, search: Measurement) -> Disclosure:
    """What the search rows expect of the vault's answer."""
    start = Caps.start_above(terms, search.cap_needed) if terms.finds_cap else None
    layout = Layout(terms, Disclosure(cap_start=start))
    cap = layout.caps.cap(0)
    guide = search.bound(cap)
    said = Disclosure(cap_start=start, search_cell=layout.hint_grid.cell(guide.value))
    if terms.exact_rows:
        return said

    def with_error(error: float) -> Layout:
        spread = _place(
            error / Layout(terms, said).cell_width, code.SPREAD_RATIO, code.SPREADS, -0.5
        )
        return Layout(terms, replace(said, spread=spread))

    layout = with_error(guide.standard_error)
    nats, ends = layout.nats(0, stands=False), terms.extremes(cap)
    risk = Risk(nats, 0.0, _step_in_errors(layout, guide))
    limits = [guide.limit(side, risk, guide) for side in (LOWER, UPPER)]
    reaches = [abs(min(max(limit, ends[0]), ends[1]) - guide.value) for limit in limits]
    # An end that met the metric's own limit says little of the next one.
    reaches = [
        reach if ends[0] < limit < ends[1] else max(reaches)
        for limit, reach in zip(limits, reaches, strict=True)
    ]
    strength = math.sqrt(2 * nats)
    # Rows that are all alike have no standard error to speak of.
    layout = with_error(max(guide.standard_error, min(reaches) / strength / 8))
    usual = layout.standard_error * strength
    below, above = (_place(reach / usual, code.REACH_RATIO, code.REACHES) for reach in reaches)
    return replace(layout.said, reach_below=below, reach_above=above)


def _place(factor: float, ratio: float, places: range, rounding: float = 0.0) -> int:
    exponent = math.log(min(max(factor, 1e-300), 1e300), ratio)
    return min(max(math.ceil(exponent + rounding), places[0]), places[-1])


def _step_in_errors(layout: Layout, guide: Bound | None) -> float:
    if guide is None or not guide.standard_error:
        return 0.0
    return min(layout.step / guide.standard_error, 2 * layout.step_errors)


class _Answer:
    def __init__(self, layout: Layout, doublings: int, bound: Bound, guide: Bound | None) -> None:
        self._layout, self._doublings, self._bound, self._guide = layout, doublings, bound, guide
        self._terms, self._cap = layout.terms, layout.caps.cap(doublings)
        self._place = layout.to_axis(bound.value)

    def forecast_stands(self) -> bool:
        layout, forecast = self._layout, self._layout.forecast or 0.0
        if abs(self._place - forecast) > code.TOLERANCE * layout.standard_error:
            return False
        if self._terms.exact_rows:
            return True
        nats = layout.nats(self._doublings, stands=True)
        (low, high), (least, most) = layout.standing_interval(nats), self._valid(Risk(nats))
        return self._is_fair(forecast) and low <= least and most <= high

    def by_value(self, said: Disclosure, shift: float) -> Disclosure:
        layout, nats = self._layout, self._layout.nats(self._doublings, stands=False)
        if not layout.has_window:
            return self._catch_all(said, *self._valid(Risk(nats)))
        cell = layout.cell(self._place, shift)
        centre = layout.centre(cell, shift)
        if self._terms.exact_rows:
            least, most = map(layout.to_axis, layout.exact_interval(centre, nats))
        else:
            jitter = min(max(2 * (centre - self._place) / layout.step, -1.0), 1.0)
            least, most = self._valid(Risk(nats, jitter, _step_in_errors(layout, self._guide)))
        below, above = layout.reaches(nats)
        needed = max((centre - least) / below, (most - centre) / above)
        margin = next((each for each in MARGINS if each >= needed), None)
        if margin and cell in layout.cells and self._is_fair(centre):
            return replace(said, shift=shift, margin=margin, cell=cell)
        return self._catch_all(said, layout.from_axis(least), layout.from_axis(most))

    def _valid(self, risk: Risk) -> tuple[float, float]:
        ends = self._bound.interval(risk, self._guide).clip(*self._terms.extremes(self._cap))
        return float(ends.low), float(ends.high)

    def _is_fair(self, shown: float) -> bool:
        """Where a few wild rows make the grid coarse, a dreadful loss could round to none."""
        if self._terms.paired or not self._terms.metric.definition.relative:
            return True
        return abs(shown - self._bound.value) <= _LARGEST_MISSTATEMENT * self._bound.value

    def _catch_all(self, said: Disclosure, least: float, most: float) -> Disclosure:
        grid = self._terms.grid(self._cap)
        cell, distances = grid.cell(self._bound.value), self._layout.distances(grid)
        spans = cell - grid.cell(least), grid.cell(most) - cell
        ends = [next(at for at, each in enumerate(distances) if each >= span) for span in spans]
        return replace(said, cell=cell, ends=ends)
