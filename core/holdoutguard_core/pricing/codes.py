"""Prices: a choice costs -log2 of its probability, under a code that sums to 1 or less.

Amounts are integers, in millionths of a bit, rounded up.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

UNIT = 1_000_000
"""Amounts in one bit."""

LEAST_COST = UNIT // 100
"""Of any answer from the vault, so that a budget also limits how many there can have been."""

_NEARBY_CELLS = 20
_TYPICAL_MISS = 3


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
    return price(adaptive_chance(count, answers))


def adaptive_chance(count: int, answers: int) -> float:
    return (count + 0.5) / (answers + 1)


def near(choice: int | None, expected: float, spread: float) -> float:
    """The probability of a whole number that is likely to be within `spread` of `expected`.

    It follows Student's t with two degrees of freedom, whose tails keep a surprise affordable.
    """
    if type(choice) is not int:
        raise ValueError(f"{choice} is not a whole number")
    distance = abs(choice - expected)
    if distance > 1e6 * spread:  # the tails' difference would be lost to rounding
        return 0.5 * (spread / distance) ** 2 / distance
    return _t_tail((distance - 0.5) / spread) - _t_tail((distance + 0.5) / spread)


def _t_tail(start: float) -> float:
    root = math.sqrt(2 + start**2)
    return 1 / (root * (root + start))


def rank(position: int | None, candidates: int) -> int:
    """The candidate at `position`, counted from 1, or with None, none of them."""
    return price(rank_chance(position, candidates))


def rank_chance(position: int | None, candidates: int) -> float:
    return 1 / (candidates + 1 if position is None else position * (position + 1))


def cell_near(cell: int, expected: int, forecasts: Sequence[int], cells: int) -> int:
    """A cell of a grid: anywhere, within reach of `expected`, or close to one of `forecasts`.

    Most corrections land just past the threshold, and repeat the last one's gap or its value.
    """
    nearby = abs(cell - expected) <= _NEARBY_CELLS
    window = min(cells - 1, expected + _NEARBY_CELLS) - max(0, expected - _NEARBY_CELLS) + 1
    if not forecasts:
        return price(0.5 / cells + 0.5 * nearby / window)
    close = sum(_distance_chance(abs(cell - forecast)) for forecast in forecasts) / len(forecasts)
    return price(0.25 / cells + 0.25 * nearby / window + 0.5 * close)


def _distance_chance(distance: int) -> float:
    """Half of the probability lies within 2 cells, and the tails on both sides fall slowly."""
    either_side = _TYPICAL_MISS / ((distance + _TYPICAL_MISS) * (distance + _TYPICAL_MISS + 1))
    return either_side / 2 if distance else either_side


@lru_cache
def worst_cell(cells: int) -> int:
    return price(0.25 / cells)


def counted_against_vault(spent: int, vault_spent: int, vault_paid: int, has_vault: bool) -> int:
    """With no vault, searches read the same rows as certificates, and so count in full."""
    return vault_spent + (0 if has_vault else spent - vault_paid)
