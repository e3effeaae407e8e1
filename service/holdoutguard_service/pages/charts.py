"""Lays out spending, and scores, over time. Positions are percentages, to suit any width."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from holdoutguard_core import results
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.results import Details
from holdoutguard_service.store.ledger.log import Balance
from holdoutguard_service.store.ledger.records import Entry

_ENDS = ("value", "high", "low")
_BUDGET_OUT_OF_SIGHT = 20  # a budget this many times the spending would flatten the curve
_DAYS_WITHOUT_HOURS = 4


@dataclass(frozen=True)
class Chart:
    """`line` and `limit` are SVG paths in a 100 by 100 box; a tick is a position and its label."""

    line: str
    limit: str
    times: list[tuple[float, str]]
    levels: list[tuple[float, str]]


@dataclass(frozen=True)
class Mark:
    """A certificate's value and ends. None is undefined, or unbounded."""

    details: Details
    is_champion: bool
    x: float
    y: float | None
    top: float | None
    bottom: float | None


@dataclass(frozen=True)
class ScoreChart:
    """Comparable certificates, in the order of issue.

    `zero` is where a gain of nothing lies, and `editions` are where each later edition begins.
    """

    title: str
    marks: list[Mark]
    zero: float | None
    editions: list[float]
    times: list[tuple[float, str]]
    levels: list[tuple[float, str]]


def spending(history: Sequence[Balance]) -> Chart:
    spent, total = to_bits(history[-1].spent), to_bits(history[-1].total)
    in_sight = not spent or total < _BUDGET_OUT_OF_SIGHT * spent
    highest = (total if in_sight else spent) or 1
    step = _round_step(highest / 4)
    steps = math.floor(highest / step) + 1
    levels = [(100 - 100 * i / steps, f"{i * step:,.6g}") for i in range(steps + 1)]
    first_ms = history[0].time_ms
    span_ms = 1.03 * (history[-1].time_ms - first_ms) or 1  # with room to show the last entry
    across = [100 * (each.time_ms - first_ms) / span_ms for each in history]
    line = _staircase(across, [each.spent for each in history], steps * step)
    limit = _staircase(across, [each.total for each in history], steps * step)
    times = _times([(100 * share, first_ms + share * span_ms) for share in (0, 0.5, 1)])
    return Chart(line, limit, times, levels)


def scores(answers: Iterable[Entry], promoted: Sequence[Details]) -> list[ScoreChart]:
    """A chart for each series among `answers`, which come newest first. The longest leads."""
    champions = {each[field] for each in promoted for field in ("model", "digest")} - {None}
    series: dict[str, list[tuple[int, Details]]] = defaultdict(list)
    for answer in answers:
        for each in results.certificates_in(answer.details)[::-1]:
            if each.get("segment") is None and not (each.get("too_small") or "repeated" in each):
                series[_series(each)].insert(0, (answer.time_ms, each))
    drawn = (_score_chart(title, each, champions) for title, each in series.items())
    return sorted(drawn, key=lambda chart: -len(chart.marks))


def comparisons(details: Details) -> dict[str, list[Mark]]:
    """A report's or a closing's certificates by series, each placed on its series' own scale."""
    series: dict[str, list[tuple[int, Details]]] = defaultdict(list)
    for each in results.certificates_in(details):
        series[_series(each | {"segment": None})].append((0, each))
    return {title: _score_chart(title, each, set()).marks for title, each in series.items()}


def _series(details: Details) -> str:
    """Certificates of one series can be compared."""
    cap = results.cap(details) if details.get("chosen_cap") is not None else ""
    return ", ".join(filter(None, (results.subject(details), cap)))


def _score_chart(title: str, dated: list[tuple[int, Details]], champions: Set[str]) -> ScoreChart:
    is_gain = bool(dated[0][1].get("baseline"))
    known = [each[name] for _, each in dated for name in _ENDS if each.get(name) is not None]
    figures = known + [0.0] * (is_gain or not known)
    least, most = min(figures), max(figures)
    if most - least <= max(1e-4 * abs(most), 1e-100):
        padding = max(0.05 * abs(most), 0.01)
        least, most = least - padding, most + padding
    step = _round_step(most / 6 - least / 6)
    first, last = math.floor(least / step), math.ceil(most / step)

    def height(figure: float | None) -> float | None:
        return None if figure is None else round(100 * (last - figure / step) / (last - first), 2)

    marks = [
        Mark(
            each,
            bool({each.get("model"), each.get("digest")} & champions),
            round(100 * (place + 0.5) / len(dated), 2),
            *(height(each.get(name)) for name in _ENDS),
        )
        for place, (_, each) in enumerate(dated)
    ]
    editions = [
        (before.x + after.x) / 2
        for before, after in pairwise(marks)
        if before.details.get("edition") != after.details.get("edition")
    ]
    times = _times([(marks[i].x, dated[i][0]) for i in (0, len(marks) // 2, -1)])
    levels = [
        (100 * (last - i) / (last - first), f"{i * step:,.6g}") for i in range(first, last + 1)
    ]
    return ScoreChart(title, marks, height(0.0) if is_gain else None, editions, times, levels)


def _staircase(across: list[float], amounts: list[int], top: float) -> str:
    """A balance holds until the next entry, so the line never slopes."""
    heights = [max(100 - 100 * to_bits(amount) / top, -10) for amount in amounts]
    moves = (f"H{x:.2f}V{y:.2f}" for x, y in zip(across, heights, strict=True))
    return f"M0 {heights[0]:.2f}{''.join(moves)}H100"


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next((each * decade for each in (1, 2, 2.5, 5) if each * decade >= least), 10 * decade)


def _times(moments: list[tuple[float, float]]) -> list[tuple[float, str]]:
    """Labels for these positions and times, with no label twice."""
    days = abs(moments[-1][1] - moments[0][1]) / 86_400_000
    pattern = "%d %b %Y" if days >= _DAYS_WITHOUT_HOURS else "%d %b %H:%M"
    ticks: dict[str, float] = {}
    for position, time_ms in moments:
        ticks.setdefault(datetime.fromtimestamp(time_ms / 1000, UTC).strftime(pattern), position)
    return [(position, label) for label, position in ticks.items()]
