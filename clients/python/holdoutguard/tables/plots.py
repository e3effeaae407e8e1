"""Draws the results of analyses. Names are never read as TeX."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from holdoutguard.results.display import clipped
from holdoutguard_core.extras import requires

if TYPE_CHECKING:
    from holdoutguard.tables.results import Exploration, Floats, Inference, PermutationTest

with requires("plot"):
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Patch

ORANGE, BLUE, GREY, DARK = "#e8710a", "#1a66c2", "#dcdcdc", "#555555"

_LABELS = 60  # on one axis; beyond that, only every so many is named
_LABEL_LENGTH = 32
_BARS = 60


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def _short(name: str) -> str:
    return clipped(" ".join(name.split()), _LABEL_LENGTH)


def _name_ticks(axis: Axis, names: Sequence[str], bold: Collection[str] = ()) -> None:
    named = range(0, len(names), -(-len(names) // _LABELS) or 1)
    axis.set_ticks(named, [_short(names[at]) for at in named], parse_math=False, fontsize=9)
    for at, label in zip(named, axis.get_ticklabels(), strict=True):
        label.set_fontweight("bold" if names[at] in bold else "normal")


def heat_map(result: Exploration, ax: Axes | None, interest: Callable[[Floats], Floats]) -> Axes:
    rows, columns = result.effect.shape
    beside, below = (
        0.08 * max(map(len, map(_short, names))) for names in (result.factors, result.outcomes)
    )
    width = 2.2 + beside + max(2.4, 0.25 * min(columns, _LABELS))
    ax = _axes(ax, width, 0.9 + below + max(1, 0.25 * min(rows, _LABELS)))
    found = result.discovery
    colours = np.full((rows, columns, 4), to_rgba(GREY))
    colours[np.isnan(result.p_value)] = to_rgba("white")
    colours[found] = np.where(result.effect[found, None] >= 0, to_rgba(ORANGE), to_rgba(BLUE))
    strength = np.asarray(interest(result.effect), float)[found]
    colours[found, 3] = 0.35 + 0.65 * np.clip(strength / (strength.max(initial=0) or 1), 0, 1)
    ax.imshow(colours, aspect="auto")
    _name_ticks(ax.xaxis, result.outcomes, result.groups)
    _name_ticks(ax.yaxis, result.factors, result.groups)
    if max(rows, columns) <= _LABELS:
        ax.hlines(np.arange(1, rows) - 0.5, -0.5, columns - 0.5, "white", linewidth=2)
        ax.vlines(np.arange(1, columns) - 0.5, -0.5, rows - 0.5, "white", linewidth=2)
    ax.tick_params(length=0)
    ax.tick_params("x", labelrotation=90)
    ax.spines[:].set_visible(False)
    ax.set(xlabel="outcomes", ylabel="factors")
    ax.set_title(
        f"Discoveries at α = {result.alpha:g}" + ("; groups in bold" if result.groups else "")
    )
    key = {"positive": ORANGE, "negative": BLUE, "no discovery": GREY, "untestable": "white"}
    patches = [Patch(facecolor=colour, edgecolor=GREY, label=text) for text, colour in key.items()]
    ax.legend(handles=patches, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def intervals(result: Inference, ax: Axes | None) -> Axes:
    ax = _axes(ax, 6.4, 1.4 + 0.3 * min(len(result.variable), _LABELS))
    ends = np.concatenate([result.low, result.high, result.estimate, [0]])
    ends = ends[np.isfinite(ends)]
    margin = 0.05 * np.ptp(ends) or 1
    edges = ends.min() - margin, ends.max() + margin  # an unbounded interval runs to the edge
    rows = np.arange(len(result.variable))
    colours = [ORANGE if found else DARK for found in result.discovery]
    ax.axvline(0, color=GREY, zorder=0)
    ax.hlines(rows, result.low.clip(*edges), result.high.clip(*edges), colours or DARK)
    ax.scatter(result.estimate, rows, color=colours)
    _name_ticks(ax.yaxis, result.variable)
    ax.set(xlim=edges, ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel(f"coefficient and {100 * (1 - result.alpha):g}% interval; discoveries in orange")
    ax.set_title(f"{_short(result.outcome)}, given the selection", parse_math=False)
    return ax


def histogram(result: PermutationTest, ax: Axes | None) -> Axes:
    ax = _axes(ax, 6.4, 3.4)
    # Errors are whole rows, so each bar spans a whole number of them.
    wrong = np.rint(np.array(result.null_errors) * result.rows)
    step = np.ptp(wrong) // _BARS + 1
    edges = (np.arange(wrong[0], wrong[-1] + step + 1, step) - 0.5) / result.rows
    ax.hist(
        result.null_errors,
        edges.tolist(),
        weights=result.null_counts,
        color="#aaaaaa",
        label="shuffled labels",
    )
    ax.axvline(
        result.error, color=BLUE, linewidth=2, label=f"real labels, p = {result.p_value:.3g}"
    )
    if result.critical_error is not None:
        left, right = ax.get_xlim()
        edge = result.critical_error + 0.5 / result.rows
        label = f"rejects at α = {result.alpha:g}"
        ax.axvspan(left, edge, color=ORANGE, alpha=0.18, linewidth=0, zorder=0, label=label)
        ax.set_xlim(left, right)
    ax.set_xlabel(f"lowest {result.folds}-fold error of {result.subsets:,} subsets")
    ax.set_ylabel("permutations")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9)
    return ax
