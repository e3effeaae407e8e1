"""Chooses a certificate's answer: a cheap one whose interval holds the bound's own (claim 11)."""

import math
from collections.abc import Iterator

from holdoutguard_core.metrics.grids import to_angle
from holdoutguard_core.metrics.measuring import LOWER, UPPER, Bound
from holdoutguard_core.pricing import codes
from holdoutguard_core.vault import answers, counts, tuning
from holdoutguard_core.vault.answers import Answer, Cost
from holdoutguard_core.vault.outlines import place_above
from holdoutguard_core.vault.risk import critical_value
from holdoutguard_core.vault.terms import Terms
from holdoutguard_core.vault.tuning import Layout

# More than a direct answer costs the vault, since later forecasts learn only from a window.
_DEAREST_WINDOW = codes.to_amount(40)
_LARGEST_VALUE, _FARTHEST_CELL = 1e130, 10_000
_UNLIMITED = Cost()


def certify(
    terms: Terms, vault: Bound, search: Bound | None, shift: float, available: Cost = _UNLIMITED
) -> Answer:
    """`shift` is uniform from 0 to 1, and drawn once the request is fixed.

    `available` is what may be spent, which covers `answers.worst_case` at least.
    """
    if terms.is_segment and math.isnan(vault.value):
        return answers.NoRows()
    hints = None
    if search and not math.isnan(search.value) and not terms.is_final:
        hints = tuning.hints_from(terms, search)
    for answer in _valid_answers(tuning.layout_of(terms, hints), vault, shift):
        if available.covers(answer.read(terms).charge):
            return answer
    return answers.Undefined()


def limit(terms: Terms, bound: Bound, side: int, nats: float) -> float:
    """The true loss is beyond this end with a probability of exp(-`nats`) at most."""
    if rows := terms.counted_rows:
        return counts.rate_limit(side, to_angle(bound.value), 0.0, rows, nats)
    return bound.limit(side, critical_value(nats))


def _valid_answers(layout: Layout, vault: Bound, shift: float) -> Iterator[Answer]:
    """The best first. A forecast is one test, and all the other answers share a second."""
    terms, hints = layout.terms, layout.hints
    if hints and layout.is_out_of_reach:
        yield answers.OutOfReach(hints)
    if not abs(vault.value) < _LARGEST_VALUE:
        return
    if hints and layout.stand_chance and _stands(layout, answers.Forecast(hints), vault):
        yield answers.Forecast(hints)
    if terms.counted_rows and terms.is_final:
        yield answers.FinalCount(round(vault.value * terms.counted_rows))
    elif terms.counted_rows:
        yield answers.CountWindow(hints, shift, layout.cell(to_angle(vault.value), shift))
    elif hints:
        yield from _window_or_direct(layout, vault, shift)
    else:
        low, high = (limit(terms, vault, side, terms.nats()) for side in (LOWER, UPPER))
        yield _direct(terms, vault, low, high)


def _stands(layout: Layout, forecast: answers.Forecast, vault: Bound) -> bool:
    terms, nats = layout.terms, layout.terms.nats(layout.stand_chance)
    if abs(layout.to_axis(vault.value) - layout.forecast) > layout.tolerance:
        return False
    reading = forecast.read(terms)
    return (
        _is_fair(terms, reading.value, vault)
        and (reading.worst_row is None or 2.0**reading.worst_row <= (vault.worst_row or 0.0))
        and reading.low <= limit(terms, vault, LOWER, nats)
        and reading.high >= limit(terms, vault, UPPER, nats)
    )


def _window_or_direct(layout: Layout, vault: Bound, shift: float) -> Iterator[Answer]:
    terms, z = layout.terms, layout.window_z
    assert layout.hints
    cell = layout.cell(vault.value, shift)
    centre = layout.centre(cell, shift)
    rounding = min(max((centre - vault.value) / layout.error, -layout.noise), layout.noise)
    low, high = vault.limit(LOWER, z - rounding), vault.limit(UPPER, z + rounding)
    below, above = layout.reaches(z, (0, 0))
    needed = [(centre - low) / below, (high - centre) / above]
    if not terms.is_unbounded:
        needed = [max(needed)] * 2
    stretches = tuple(layout.steps_to(list(map(place_above, needed))))
    window = answers.Window(layout.hints, shift, cell, stretches, _worst_step(layout, vault))
    is_near = abs(cell) < _FARTHEST_CELL and _is_fair(terms, centre, vault)
    if is_near and window.read(terms).charge.vault_cost <= _DEAREST_WINDOW:
        yield window
    yield _direct(terms, vault, low, high)


def _direct(terms: Terms, vault: Bound, low: float, high: float) -> Answer:
    z, digits = critical_value(terms.nats()), answers.Direct.digits(terms)
    outline = tuning.outline_around(terms, vault, (low, high), z)
    below, above = (
        None
        if end in terms.extremes
        else place_above(side * (end - outline.value) / z / outline.error)
        for side, end in ((LOWER, low), (UPPER, high))
    )
    digit = math.floor((2 * (vault.value - outline.value) / outline.error + 0.5) * digits)
    outline = outline._replace(below=below, above=above)
    return answers.Direct(outline, min(max(digit, 0), digits - 1))


def _worst_step(layout: Layout, vault: Bound) -> int | None:
    """Rounded down, since the interval allows for no worse a row than the bound did."""
    if not (layout.terms.is_unbounded and vault.worst_row and math.isfinite(vault.worst_row)):
        return None
    return math.floor((math.log2(vault.worst_row) - (layout.worst_row(0) or 0)) / 2)


def _is_fair(terms: Terms, shown: float, vault: Bound) -> bool:
    """Where a few wild rows make the grid coarse, a dreadful loss could round to none."""
    return not terms.is_relative or abs(shown - vault.value) <= vault.value / 4
