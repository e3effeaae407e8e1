"""Small helpers for messages."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def interval_text(value: float, low: float, high: float) -> tuple[str, str, str]:
    """To four digits, or more if the width needs them. The ends are rounded outward."""
    size, width = max(abs(low), abs(high)), high - low
    digits = max(4, math.ceil(math.log10(size / width)) + 2) if 0 < width < math.inf else 4

    def text(number: float, rounding: str) -> str:
        rounded = Context(digits, rounding).create_decimal(repr(number))
        whole = 10**digits <= abs(number) < 1e12
        return f"{float(rounded):.0f}" if whole else f"{float(rounded):.{digits}g}"

    return text(value, ROUND_HALF_EVEN), text(low, ROUND_FLOOR), text(high, ROUND_CEILING)


def short(number: float) -> str:
    """To four digits, with no exponent where a whole number reads better."""
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"
