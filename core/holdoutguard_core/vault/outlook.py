"""How precise a holdout's next certificate will be. It uses nothing secret."""

import math
from dataclasses import replace

from holdoutguard_core.vault import certificate_code
from holdoutguard_core.vault.certificate_code import Disclosure, Layout
from holdoutguard_core.vault.terms import Memory, Terms


def next_error_margin(terms: Terms, error: float = 0.5) -> float:
    """How far an error's interval would reach. With groups or weights, it is an estimate."""
    rows = math.ceil(terms.rows)
    as_plain = replace(terms.description, weighted=False, groups=0, vault_rows=0, rows=rows)
    plain = replace(terms, description=as_plain)
    layout = Layout(plain, Disclosure())
    low, high = layout.exact_interval(layout.to_axis(error), terms.nats(1.0))
    return max(error - low, high - error)


def next_margin(terms: Terms, then: Terms, said: Disclosure | None, ends: list[float]) -> float:
    """How far the interval would reach from its value, for a model like one certified earlier.

    That certificate had the terms `then`, disclosed `said` (None in format 1), and gave `ends`:
    its low end, value and high end, in losses.
    """
    low, loss, high = ends
    layout = Layout(terms, said or Disclosure())
    if said and layout.stand_chance >= 0.5:
        standing = certificate_code.read(terms, replace(said, stands=True))
        return max(standing.value - standing.low, standing.high - standing.value)
    if terms.exact_rows:
        return next_error_margin(terms, loss)
    first_window = bool(said and said.margin and terms.memory.values == 1)
    before = Layout(replace(then, memory=Memory(values=not first_window)), layout.said)
    widening = _reach(layout) / _reach(before)
    return min(max(loss - low, high - loss) * widening, terms.metric.worst_loss)


def _reach(layout: Layout) -> float:
    """In standard errors, for a normal value. Rounding to a window's step adds to it."""
    rounding = layout.step_errors if layout.has_window else 0.0
    return math.hypot(math.sqrt(2 * layout.nats(0, stands=False)), rounding)
