"""Draws scores with their intervals, in a panel for each metric."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from holdoutguard.results.certificates import Certificate
from holdoutguard.results.display import clipped, printable
from holdoutguard_core.extras import requires

with requires("plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes

Panel = Sequence[tuple[str, Certificate | str]]
"""Each row's name, and its score or the reason that it has none."""

_MOST_COLUMNS, _COLOUR = 4, "#1f6f8b"


def draw(panels: Mapping[str, Panel], axes: Sequence[Axes] | None) -> list[Axes]:
    if axes is None:
        columns, lines = min(len(panels), _MOST_COLUMNS), math.ceil(len(panels) / _MOST_COLUMNS)
        height = 1.0 + 0.3 * max(map(len, panels.values()))
        figure = pyplot.figure(figsize=(2.5 + 2.6 * columns, lines * height), layout="constrained")
        axes = [figure.add_subplot(lines, columns, at + 1) for at in range(len(panels))]
        for at, ax in enumerate(axes):
            ax.tick_params(left=False, labelleft=at % columns == 0)
    for ax, (title, panel) in zip(axes, panels.items(), strict=True):
        _draw_panel(ax, title, panel)
    return list(axes)


def _draw_panel(ax: Axes, title: str, panel: Panel) -> None:
    scores = {at: each for at, (_, each) in enumerate(panel) if isinstance(each, Certificate)}
    ax.plot([each.value for each in scores.values()], list(scores), "o", color=_COLOUR)
    ends = [end for each in scores.values() for end in (each.low, each.high) if math.isfinite(end)]
    ax.update_datalim([(end, 0) for end in ends])
    for first in list(scores.values())[:1]:
        is_gain = first.baseline or first.metric == "bias"
        ax.axvline(0 if is_gain else first.value, color="#999999", linestyle="--", linewidth=1)
    ax.autoscale_view()
    left, right = ax.set_xlim(ax.get_xlim())
    for at, (_, each) in enumerate(panel):
        if isinstance(each, str):
            ax.text(left, at, f" {each}", va="center", color="#666666", fontsize="small")
        else:  # an open end runs to the edge
            ax.hlines(at, max(each.low, left), min(each.high, right), color=_COLOUR)
    # Without parse_math, a dollar sign in a name would start a formula.
    names = [clipped(printable(name), 30) for name, _ in panel]
    ax.set_yticks(range(len(panel)), names, parse_math=False)
    ax.set_ylim(len(panel) - 0.5, -0.5)
    ax.set_title(textwrap.fill(printable(title), 32), fontsize="medium", parse_math=False)
    ax.locator_params(axis="x", nbins=4)
    ax.spines[["top", "right"]].set_visible(False)
