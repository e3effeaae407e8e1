"""What an exploration returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard.results.display import format_table
from holdoutguard.tables.results import Analysis, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from holdoutguard.tables.handle import Table

_LISTED = 20
_NAMED_GROUPS = 8


@dataclass(frozen=True, repr=False, eq=False)
class Exploration(Analysis):
    """A grid of `factors` by `outcomes`. The findings are the cells where `discovery` is true.

    `p_value` is before correction, and NaN for an untestable pair. Where `rounded`, decoy
    rows pull it and `effect` toward no effect. `groups` holds the members of what can be expanded.
    """

    table: "Table"
    test: str
    correction: str
    factors: list[str]
    outcomes: list[str]
    groups: dict[str, list[str]]
    expanded: list[str]
    wealth: float | None
    effect: Floats
    p_value: Floats
    discovery: NDArray[np.bool_]
    rounded: NDArray[np.bool_]

    def expand(self, group: str) -> "Exploration":
        """The grid with `group` replaced by its members, and all earlier expansions kept.

        The first expansion costs `alpha`, which becomes the α-wealth that all of them share.
        Raises InvalidRequest unless `group` is one of `groups`, and BudgetExhausted.
        """
        return self.table.expand(self.id, group)

    def columns(self) -> dict[str, Any]:
        """One row for each pair. A finding about a group says nothing of any one member."""
        factor, outcome = np.indices(self.effect.shape).reshape(2, -1)
        grids = ("effect", "p_value", "discovery", "rounded")
        return {
            "factor": np.array(self.factors, object)[factor],
            "outcome": np.array(self.outcomes, object)[outcome],
            **{name: getattr(self, name).ravel() for name in grids},
            "testable": ~np.isnan(self.p_value.ravel()),
            "factor_is_group": np.array([name in self.groups for name in self.factors])[factor],
            "outcome_is_group": np.array([name in self.groups for name in self.outcomes])[outcome],
        }

    def plot(
        self, ax: "Axes | None" = None, *, interest: Callable[[Floats], Floats] = np.abs
    ) -> "Axes":
        """A heat map: discoveries in orange (positive) or blue (negative), the rest in grey.

        `interest` turns the effects into the strength of the colour. It needs the `plot` extra.
        """
        from holdoutguard.tables.plots import heat_map

        return heat_map(self, ax, interest)

    def __str__(self) -> str:
        found, untestable = np.flatnonzero(self.discovery), int(np.isnan(self.p_value).sum())
        lines = [
            f"{len(self.factors):,} × {len(self.outcomes):,} pairs, {len(found):,} discovered"
            + (f", {untestable:,} untestable" if untestable else "")
            + f" ({self.test}, {self.correction}, α = {self.alpha:g})"
        ]
        if len(found):
            lines.append(self._listing(found[np.argsort(self.p_value.flat[found])[:_LISTED]]))
        if len(found) > _LISTED:
            lines.append(f"... and {len(found) - _LISTED:,} more.")
        if self.groups:
            names = ", ".join(map(repr, list(self.groups)[:_NAMED_GROUPS]))
            more = ", ..." if len(self.groups) > _NAMED_GROUPS else ""
            lines.append(
                f"Groups, tested as a whole; expand one to test its members: {names}{more}"
            )
        if self.wealth is not None:
            lines.append(f"α-wealth for further expansions: {self.wealth:.4g}")
        return "\n".join(lines)

    def _listing(self, cells: NDArray[np.intp]) -> str:
        rows = [
            (
                self.factors[row],
                self.outcomes[column],
                float(self.effect[row, column]),
                float(self.p_value[row, column]),
                "yes" if self.rounded[row, column] else "",
            )
            for row, column in zip(*np.unravel_index(cells, self.effect.shape), strict=True)
        ]
        width = 5 if self.rounded.flat[cells].any() else 4
        headers = ("factor", "outcome", "effect", "p_value", "rounded")
        return format_table(headers[:width], (row[:width] for row in rows))
