"""What a search may say, and its price.

A report is a run of choices from lists that are fixed by the request, the attributes' values and
the choices before them:

    how many slices     none with probability 1/2, else uniform over 1 to k
    the overall loss    its grid cell, only if there is a slice
    for each slice      its depth; which slice of that depth; its size, if a sealed attribute is
                        in it; its loss's cell; a floor under its effect; a ceiling over its p-value

The report records the length of each list, so `price` needs nothing else.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.metrics.grids import Grid
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import Scale, scale_for
from holdoutguard_core.pricing import codes


class Code(TypedDict):
    """The lengths of the lists that all of a report's choices came from."""

    k: int
    slices: list[int]  # by depth
    loss_cells: int
    sizes: int
    effect_sizes: int
    p_values: int


def price(report: Mapping[str, Any]) -> int:
    """What a report costs. A log entry holds all that this reads."""
    code, slices = report["code"], report["slices"]
    each = (slice_price(code, s["depth"], s["loss_cells"], s["size_is_exact"]) for s in slices)
    return opening_price(code, len(slices)) + sum(each)


def opening_price(code: Code, count: int) -> int:
    if count == 0:
        return codes.uniform(2)
    return codes.uniform(2 * code["k"]) + codes.uniform(code["loss_cells"])


def slice_price(code: Code, depth: int, loss_cells: int, size_is_exact: bool) -> int:
    which = len(code["slices"]), code["slices"][depth - 1]
    figures = 1 if size_is_exact else code["sizes"], loss_cells, code["effect_sizes"]
    return sum(map(codes.uniform, (*which, *figures, code["p_values"])))


def worst_price(code: Code) -> int:
    """The most that any report can cost. No slice's grid is finer than that of all rows."""
    depths = range(1, len(code["slices"]) + 1)
    dearest = max(slice_price(code, depth, code["loss_cells"], False) for depth in depths)
    return opening_price(code, code["k"]) + code["k"] * dearest


def slice_grid(scale: Scale, size: float) -> Grid:
    """A grid as coarse as a holdout of `size` rows would get."""
    summary = scale.summary
    part = replace(summary, effective_rows=summary.effective_rows * size / summary.rows)
    return scale_for(scale.metric, part, scale.cap).grid


def reprice(details: Mapping[str, Any], summary: LabelSummary) -> int:
    """The price of a log entry, with its grids rebuilt from the holdout's summary."""
    scale = scale_for(Metric.from_log(details), summary, details["cap"])
    slices = [s | {"loss_cells": slice_grid(scale, s["size"]).cells} for s in details["slices"]]
    return price({"code": details["code"] | {"loss_cells": scale.grid.cells}, "slices": slices})
