"""What explorations, inference and the permutation test return."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from holdoutguard.results.base import Result
from holdoutguard.results.display import format_table
from holdoutguard_core.extras import requires

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from holdoutguard.tables.handle import Table

Floats = NDArray[np.float64]

_LISTED, _NAMED_GROUPS = 20, 8
_COEFFICIENT = ("variable", "estimate", "p_value", "low", "high", "discovery")


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Result, ABC):
    """`alpha` is the error rate held, and `cost` the α charged: 0 for a question asked before."""

    id: str
    alpha: float
    cost: float

    # The generated comparison would take all results of a class for equal.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __repr__(self) -> str:
        return str(self)

    @abstractmethod
    def columns(self) -> dict[str, Any]:
        """The result as a table: a list or an array for each column's name."""

    def to_frame(self) -> "pd.DataFrame":
        """The same as a DataFrame."""
        with requires("pandas"):
            import pandas as pd

        return pd.DataFrame(self.columns())


@dataclass(frozen=True, repr=False, eq=False)
class Exploration(Analysis):
    """A grid of `factors` by `outcomes`. The findings are the cells where `discovery` is true.

    `p_value` is before correction, and NaN for an untestable pair. Where `rounded` is true, made-up
    rows were mixed in to hide single rows, which weakens the result. `groups` lists the members of
    each group that you can expand.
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


@dataclass(frozen=True, repr=False, eq=False)
class Inference(Analysis):
    """The selected variables in their order of entry, with an array entry for each.

    `p_value`, `low` and `high` allow for the selection, and hold for each variable on its own.
    `discovery` also allows for how many were selected. If a variable failed only the robust test,
    `withheld` says so. If none was selected, `note` says why.
    """

    outcome: str
    method: str
    stop: str | None
    rows: int
    features: int
    penalty: float | None
    standardized: bool | None
    sigma: float | None
    note: str | None
    variable: list[str]
    estimate: Floats
    p_value: Floats
    low: Floats
    high: Floats
    discovery: NDArray[np.bool_]
    withheld: list[str | None]

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        def column(name: str, null: float = math.nan) -> list[Any]:
            return [null if each[name] is None else each[name] for each in document["coefficients"]]

        columns = {
            "variable": column("variable"),
            "estimate": np.array(column("estimate"), float),
            "p_value": np.array(column("p_value"), float),
            "low": np.array(column("low", -math.inf), float),
            "high": np.array(column("high", math.inf), float),
            "discovery": np.array(column("discovery"), bool),
            "withheld": [each.get("withheld") for each in document["coefficients"]],
        }
        return super().parse({**document, **columns})

    def columns(self) -> dict[str, Any]:
        """One row for each selected variable."""
        return {name: getattr(self, name) for name in (*_COEFFICIENT, "withheld")}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each coefficient with its interval. It needs the `plot` extra."""
        from holdoutguard.tables.plots import intervals

        return intervals(self, ax)

    def __str__(self) -> str:
        rule = f"forward selection ({self.stop})" if self.stop else "the lasso"
        if self.penalty:
            rule += f" (λ = {self.penalty:.4g}{', standardized' if self.standardized else ''})"
        title = f"{self.outcome!r} by {rule}: {len(self.variable)} of {self.features} features"
        if self.note:
            return f"{title}. {self.note}"
        numbers = (getattr(self, name).tolist() for name in _COEFFICIENT[1:-1])
        marks = [
            "yes" if found else "withheld" if why else ""
            for found, why in zip(self.discovery, self.withheld, strict=True)
        ]
        listing = format_table(_COEFFICIENT, zip(self.variable, *numbers, marks, strict=True))
        level = f"{100 * (1 - self.alpha):g}%"
        footer = f"{level} intervals, given the selection; σ = {self.sigma:.4g}."
        reasons = {f"Withheld: {why}" for why in self.withheld if why}
        return "\n".join([title, listing, footer, *reasons])


@dataclass(frozen=True, repr=False, eq=False)
class PermutationTest(Analysis):
    """The best subset and its error, against the best errors of searches on shuffled labels.

    `null_counts` says how often each of `null_errors` came up. `error` flatters `subset`, as the
    best of many does: the test says whether it is luck, and not how it will generalize.
    """

    outcome: str
    rows: int
    subsets: int
    folds: int
    permutations: int
    subset: list[str]
    error: float
    p_value: float
    discovery: bool
    critical_error: float | None
    null_errors: list[float]
    null_counts: list[int]

    @property
    def rejection_region(self) -> tuple[float, float] | None:
        """The errors that always reject, ends included. At the next one up, a tie-break decides."""
        return None if self.critical_error is None else (0.0, self.critical_error)

    def columns(self) -> dict[str, Any]:
        """The null histogram: each `error`, its `count`, and whether it `rejects`."""
        bound = -1 if self.critical_error is None else self.critical_error
        rejects = [error <= bound for error in self.null_errors]
        return {"error": self.null_errors, "count": self.null_counts, "rejects": rejects}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The null histogram, the rejection region and the error. It needs the `plot` extra."""
        from holdoutguard.tables.plots import histogram

        return histogram(self, ax)

    def __str__(self) -> str:
        verdict = "more than luck" if self.discovery else "it may be luck"
        critical = self.critical_error
        region = "no error" if critical is None else f"an error of {critical:.4g} or less"
        typical = np.average(self.null_errors, weights=self.null_counts)
        return (
            f"Best of {self.subsets:,} subsets for {self.outcome!r}: {self.subset}\n"
            f"{self.folds}-fold error {self.error:.4g}; the best on shuffled labels averages "
            f"{typical:.4g} ({self.permutations:,} permutations)\n"
            f"p = {self.p_value:.3g}: {verdict}. At α = {self.alpha:g}, {region} is significant."
        )
