"""Prices: a choice costs -log2 of its probability, under a code that sums to 1 or less.

Amounts are integers, in millionths of a bit, rounded up.
"""

import math

UNIT = 1_000_000
"""Amounts in one bit."""

_NEARBY_CELLS = 20


def price(probability: float) -> int:
    return math.ceil(-math.log2(probability) * UNIT)


def to_amount(bits: float) -> int:
    return round(bits * UNIT)


def to_bits(amount: int) -> float:
    return amount / UNIT


def uniform(choices: int) -> int:
    """One of `choices`, all equally likely."""
    return price(1 / choices)


def adaptive(count: int, answers: int) -> int:
    """One of two outcomes, seen `count` times in `answers` so far (Krichevsky and Trofimov)."""
    return price((count + 0.5) / (answers + 1))


def rank(position: int | None, candidates: int) -> int:
    """The candidate at `position`, counted from 1, or with None, none of them."""
    return price(1 / (candidates + 1 if position is None else position * (position + 1)))


def worst_rank(candidates: int) -> int:
    return rank(candidates or None, candidates)


def cell_near(cell: int, expected: int, cells: int) -> int:
    """A cell of a grid, with half of the probability kept for the cells around `expected`.

    Most corrections land just past the threshold, so this saves them about 3 bits.
    """
    nearby = abs(cell - expected) <= _NEARBY_CELLS
    window = min(cells - 1, expected + _NEARBY_CELLS) - max(0, expected - _NEARBY_CELLS) + 1
    return price(0.5 / cells + 0.5 * nearby / window)


def worst_cell(cells: int) -> int:
    return price(0.5 / cells)
