"""A bar chart of slices."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from holdoutguard.results.display import printable
from holdoutguard_core.extras import requires

if TYPE_CHECKING:
    from holdoutguard.results.slices import Slices

with requires("plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes

_LABEL_WIDTH = 42
_LABEL_LINES = 3


def draw(found: Slices, ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = pyplot.subplots(figsize=(9, 1.3 + 0.55 * max(len(found), 1)), layout="constrained")
    if found.overall_loss is None:
        ax.text(0.5, 0.5, "No problematic slice was found.", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    places = range(len(found))
    bars = ax.barh(places, [each.loss for each in found], height=0.62, color="#c8553d")
    notes = [f"{each.size_text} search rows, effect ≥ {each.effect_size:g}" for each in found]
    ax.bar_label(bars, notes, padding=5, fontsize="small")
    # Without parse_math, a dollar sign in a category would start a formula.
    ax.set_yticks(places, [_label(str(each)) for each in found], parse_math=False)
    ax.set_ylim(len(found) - 0.5, -0.5)
    ax.set_xlim(0, 1.55 * max(found.overall_loss, *(each.loss for each in found)) or 1)
    ax.set_xlabel(found.metric)
    ax.axvline(found.overall_loss, color="#222222", linestyle="--", linewidth=1)
    overall = f"all rows: {found.overall_loss:.3g}"
    ax.text(
        found.overall_loss,
        1.01,
        overall,
        ha="center",
        va="bottom",
        transform=ax.get_xaxis_transform(),
    )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _label(description: str) -> str:
    shown = printable(description)
    return textwrap.fill(
        shown, _LABEL_WIDTH, max_lines=_LABEL_LINES, placeholder=" …", break_on_hyphens=False
    )
