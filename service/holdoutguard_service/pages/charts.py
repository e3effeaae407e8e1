"""Lays out step charts and intervals. Positions are percentages, so the page can be any width."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

Point = Mapping[str, Any]

_TIME_TICKS = 4
_BUDGET_OUT_OF_SIGHT = 20  # a budget this many times the spending would flatten the curve
_TIME_FORMATS = (
    (200 * 86_400, "%b %Y"),
    (4 * 86_400, "%d %b"),
    (6 * 3600, "%d %b %H:%M"),
    (300, "%H:%M"),
    (0, "%H:%M:%S"),
)


@dataclass(frozen=True)
class Chart:
    """`line` and `limit` are SVG paths in a 100 by 100 box; a tick is a position and its label."""

    line: str
    limit: str
    times: list[tuple[float, str]]
    levels: list[tuple[float, str]]


def spending(history: Sequence[Point]) -> Chart:
    spent, total = history[-1]["spent"], history[-1]["total"]
    in_sight = not spent or total < _BUDGET_OUT_OF_SIGHT * spent
    return _chart(history, "spent", total if in_sight else spent, "total")


def margin(history: Sequence[Point]) -> Chart:
    return _chart(history, "margin", history[-1]["margin"])


def _chart(history: Sequence[Point], series: str, highest: float, limit: str = "") -> Chart:
    step = _round_step((highest or 1) / 4)
    steps = math.floor((highest or 1) / step) + 1
    levels = [(100 - 100 * i / steps, f"{i * step:,.6g}") for i in range(steps + 1)]
    line, ceiling = (name and _steps(history, name, steps * step) for name in (series, limit))
    return Chart(line, ceiling, _times(*_period(history)), levels)


def _period(history: Sequence[Point]) -> tuple[int, float]:
    """Its start and its length, which goes a little past the last entry so that this shows."""
    first = history[0]["time_ms"]
    return first, 1.03 * (history[-1]["time_ms"] - first) or 1


def _steps(history: Sequence[Point], series: str, top: float) -> str:
    """A balance holds until the next entry, so the line never slopes."""
    first, span = _period(history)
    heights = [max(100 - 100 * point[series] / top, -10) for point in history]
    moves = (
        f"H{100 * (point['time_ms'] - first) / span:.2f}V{height:.2f}"
        for point, height in zip(history, heights, strict=True)
    )
    return f"M0 {heights[0]:.2f}{''.join(moves)}H100"


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next((each * decade for each in (1, 2, 2.5, 5) if each * decade >= least), 10 * decade)


def _times(first_ms: int, span_ms: float) -> list[tuple[float, str]]:
    seconds = span_ms / 1000
    pattern = next(pattern for least, pattern in _TIME_FORMATS if seconds >= least)
    ticks: dict[str, float] = {}
    for i in range(_TIME_TICKS):
        share = i / (_TIME_TICKS - 1)
        moment = datetime.fromtimestamp(first_ms / 1000 + share * seconds, UTC)
        ticks.setdefault(moment.strftime(pattern), 100 * share)
    return [(position, label) for label, position in ticks.items()]


def intervals(certificates: Sequence[Point]) -> list[dict[str, float]]:
    """Where each certificate's low, value and high go. Those of one metric share a scale."""
    ends: dict[str, list[float]] = {}
    for each in certificates:
        ends.setdefault(each["metric"], []).extend(_finite(each))
    return [
        _placed(each, min(ends[each["metric"]]), max(ends[each["metric"]])) for each in certificates
    ]


def _finite(certificate: Point) -> list[float]:
    return [certificate[end] for end in ("low", "value", "high") if certificate[end] is not None]


def _placed(certificate: Point, least: float, most: float) -> dict[str, float]:
    def place(value: float | None) -> float:
        return 0 if value is None else round(4 + 92 * (value - least) / (most - least or 1), 2)

    return {end: place(certificate[end]) for end in ("low", "value", "high")}
