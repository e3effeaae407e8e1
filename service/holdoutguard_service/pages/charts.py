"""Lays out spending, and scores, over time. Positions are percentages, to suit any width."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from holdoutguard_service.pages.answers import Answer

Point = Mapping[str, Any]

_TIME_TICKS = 3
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


@dataclass(frozen=True)
class Mark:
    """A certificate's value and ends, or a gate's limit. None is undefined, or unbounded."""

    answer: Answer
    x: float
    y: float | None
    top: float | None = None
    bottom: float | None = None


@dataclass(frozen=True)
class ScoreChart:
    """One series, in the order of issue. `zero` is where a gain of nothing lies."""

    title: str
    marks: list[Mark]
    zero: float | None
    times: list[tuple[float, str]]
    levels: list[tuple[float, str]]


def spending(history: Sequence[Point]) -> Chart:
    spent, total = history[-1]["spent"], history[-1]["total"]
    in_sight = not spent or total < _BUDGET_OUT_OF_SIGHT * spent
    highest = (total if in_sight else spent) or 1
    step = _round_step(highest / 4)
    steps = math.floor(highest / step) + 1
    levels = [(100 - 100 * i / steps, f"{i * step:,.6g}") for i in range(steps + 1)]
    line, limit = (_steps(history, name, steps * step) for name in ("spent", "total"))
    first_ms, span_ms = _period(history)
    shares = (i / (_TIME_TICKS - 1) for i in range(_TIME_TICKS))
    times = _times([(100 * share, first_ms + share * span_ms) for share in shares])
    return Chart(line, limit, times, levels)


def scores(answers: Sequence[Answer]) -> list[ScoreChart]:
    """A chart for each series among `answers`, which come newest first. The longest leads."""
    series: dict[str, list[Answer]] = defaultdict(list)
    for answer in answers:
        series[answer.series].append(answer)
    drawable = [each for each in series.values() if any(answer.figures for answer in each)]
    return [_score_chart(each[::-1]) for each in sorted(drawable, key=len, reverse=True)]


def _score_chart(answers: Sequence[Answer]) -> ScoreChart:
    is_gain = answers[0].is_gain
    figures = [figure for answer in answers for figure in answer.figures] + [0.0] * is_gain
    least, most = min(figures), max(figures)
    if most - least <= max(1e-4 * abs(most), 1e-100):
        padding = max(0.05 * abs(most), 0.01)
        least, most = least - padding, most + padding
    step = _round_step(most / 6 - least / 6)
    first, last = math.floor(least / step), math.ceil(most / step)

    def height(figure: float | None) -> float | None:
        return None if figure is None else round(100 * (last - figure / step) / (last - first), 2)

    marks = []
    for place, answer in enumerate(answers):
        names = ("limit",) if answer.is_gate else ("value", "high", "low")
        heights = (height(answer.details[name]) for name in names)
        marks.append(Mark(answer, round(100 * (place + 0.5) / len(answers), 2), *heights))
    dated = marks[0], marks[len(marks) // 2], marks[-1]
    times = _times([(mark.x, mark.answer.entry.time_ms) for mark in dated])
    levels = [
        (100 * (last - i) / (last - first), f"{i * step:,.6g}") for i in range(first, last + 1)
    ]
    return ScoreChart(answers[0].series, marks, height(0.0) if is_gain else None, times, levels)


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


def _times(moments: list[tuple[float, float]]) -> list[tuple[float, str]]:
    """Labels for these positions and times, each as exact as their span needs, and none twice."""
    seconds = abs(moments[-1][1] - moments[0][1]) / 1000
    pattern = next(pattern for least, pattern in _TIME_FORMATS if seconds >= least)
    ticks: dict[str, float] = {}
    for position, time_ms in moments:
        ticks.setdefault(datetime.fromtimestamp(time_ms / 1000, UTC).strftime(pattern), position)
    return [(position, label) for label, position in ticks.items()]
