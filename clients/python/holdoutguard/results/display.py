"""Tables, lists and names, as a terminal or a plot shows them."""

from collections.abc import Iterable, Sequence
from typing import Any

from holdoutguard_core.wording import short

_NAMES_SHOWN = 12


def format_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Users' text stays text: it is never read as a number, and cannot steer the terminal."""
    from tabulate import tabulate

    listed = list(rows)
    numeric = [
        all(isinstance(row[i], (int, float, type(None))) for row in listed)
        for i in range(len(headers))
    ]
    alignment = ["right" if is_number else "left" for is_number in numeric] if listed else None
    cells = [[_cell(value) for value in row] for row in listed]
    return tabulate(cells, headers, disable_numparse=True, colalign=alignment)


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    shown = ", ".join(f"{name!r:.60}" for name in names[:_NAMES_SHOWN])
    return shown + (", ..." if len(names) > _NAMES_SHOWN else "")


def printable(text: str) -> str:
    """Users' text cannot steer the terminal, or break a label's line."""
    return text if text.isprintable() else repr(text)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return short(value)
    if type(value) is int:
        return f"{value:,}"
    return printable("" if value is None else str(value))
