"""How precise a series' next certificate will be, for the budget and the planner alike."""

from holdoutguard_core.metrics.measuring import LOWER, UPPER
from holdoutguard_core.vault import counts
from holdoutguard_core.vault.outlines import Outline
from holdoutguard_core.vault.risk import critical_value
from holdoutguard_core.vault.terms import Terms
from holdoutguard_core.vault.tuning import layout_of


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
