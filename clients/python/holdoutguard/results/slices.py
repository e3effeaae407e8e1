"""What a slice search returns."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

from holdoutguard.results.base import Result
from holdoutguard.results.display import format_table, listed, printable
from holdoutguard_core.extras import requires
from holdoutguard_core.wire import Label

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_FIGURES = ("size", "size_is_exact", "loss", "effect_size", "p_value")
_LABEL_WIDTH, _LABEL_LINES = 42, 3

_UNUSED = (
    "\nNot searched: {}. No value there divides the rows into two large enough parts. For a date, "
    "derive a month or a weekday."
)


class Condition(NamedTuple):
    """One test, such as ("age", ">=", 40). A missing value meets only "is missing" and "!="."""

    attribute: str
    operator: str
    value: Label | None


@dataclass(frozen=True)
class Slice(Result):
    """The search rows that meet all `conditions`.

    `loss` is rounded. `effect_size` is rounded down and `p_value` up, so both are on the safe side.
    `size` is rounded down unless `size_is_exact`.
    """

    description: str
    conditions: tuple[Condition, ...]
    size: int
    size_is_exact: bool
    loss: float
    effect_size: float
    p_value: float

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        conditions = (Condition(*map(c.get, Condition._fields)) for c in document["conditions"])
        return super().parse({**document, "conditions": tuple(conditions)})

    @property
    def size_text(self) -> str:
        return f"{self.size:,}{'' if self.size_is_exact else '+'}"

    def __str__(self) -> str:
        return self.description


@dataclass(frozen=True, repr=False)
class Slices(Result, Sequence[Slice]):
    """Slices with the fewest conditions come first, and then the largest.

    `overall_loss` is None if none was found. `unused` names your attributes that could form none.
    """

    slices: tuple[Slice, ...]
    metric: str
    cap: float
    overall_loss: float | None
    cost_bits: float
    settings: dict[str, Any]
    unused: Sequence[str] = ()

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        """Takes the `details` of an audit log entry too."""
        return super().parse({**document, "slices": tuple(map(Slice.parse, document["slices"]))})

    def __len__(self) -> int:
        return len(self.slices)

    @overload
    def __getitem__(self, index: int) -> Slice: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[Slice, ...]: ...

    def __getitem__(self, index: int | slice) -> Slice | tuple[Slice, ...]:
        return self.slices[index]

    def __repr__(self) -> str:
        return self._findings() + (_UNUSED.format(listed(self.unused)) if self.unused else "")

    def _findings(self) -> str:
        if not self.slices:
            return (
                f"No slice of {self.settings['min_size']:,} search rows or more was found whose "
                f"{self.metric} is significantly worse, with an effect size of at least "
                f"{self.settings['min_effect']:g}. This cost {self.cost_bits:.1f} bits."
            )
        rows = [
            (str(s), s.size_text, f"{s.loss:.3g}", f">= {s.effect_size:g}", f"<= {s.p_value:g}")
            for s in self.slices
        ]
        table = format_table(["slice", "search rows", self.metric, "effect size", "p-value"], rows)
        capped = "" if self.cap == 1 else f", with each row capped at {self.cap:g}"
        overall = f"Overall {self.metric} is {self.overall_loss:.3g}{capped}."
        return f"{table}\n{overall} This cost {self.cost_bits:.1f} bits."

    def to_frame(self) -> "pd.DataFrame":
        """One row for each slice."""
        with requires("pandas"):
            import pandas as pd

        rows = [(str(each), *(getattr(each, name) for name in _FIGURES)) for each in self.slices]
        return pd.DataFrame(rows, columns=["slice", *_FIGURES])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each slice's loss as a bar, against the overall loss. It needs the `plot` extra."""
        with requires("plot"):
            from matplotlib import pyplot

        if ax is None:
            _, ax = pyplot.subplots(
                figsize=(9, 1.3 + 0.55 * max(len(self), 1)), layout="constrained"
            )
        if self.overall_loss is None:
            ax.text(
                0.5, 0.5, "No problematic slice was found.", ha="center", transform=ax.transAxes
            )
            ax.set_axis_off()
            return ax
        places = range(len(self))
        bars = ax.barh(places, [each.loss for each in self], height=0.62, color="#c8553d")
        notes = [f"{each.size_text} search rows, effect ≥ {each.effect_size:g}" for each in self]
        ax.bar_label(bars, notes, padding=5, fontsize="small")
        # Without parse_math, a dollar sign in a category would start a formula.
        ax.set_yticks(places, [_label(str(each)) for each in self], parse_math=False)
        ax.set_ylim(len(self) - 0.5, -0.5)
        ax.set_xlim(0, 1.55 * max(self.overall_loss, *(each.loss for each in self)) or 1)
        ax.set_xlabel(self.metric)
        ax.axvline(self.overall_loss, color="#222222", linestyle="--", linewidth=1)
        overall, above = f"all rows: {self.overall_loss:.3g}", ax.get_xaxis_transform()
        ax.text(self.overall_loss, 1.01, overall, ha="center", va="bottom", transform=above)
        ax.spines[["top", "right"]].set_visible(False)
        return ax


def _label(description: str) -> str:
    shown = printable(description)
    return textwrap.fill(
        shown, _LABEL_WIDTH, max_lines=_LABEL_LINES, placeholder=" …", break_on_hyphens=False
    )
