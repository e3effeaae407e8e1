"""A report on one model, and the final scores of a closing."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from holdoutguard.results.certificates import Certificate
from holdoutguard.results.display import format_table, listed, printable
from holdoutguard_core import results
from holdoutguard_core.extras import requires
from holdoutguard_core.metrics.metric import Metric

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Row = dict[str, Any]

_MARKDOWN_SIGNS = re.compile(r"[\\`*|<&~$]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])")
_FIGURES = ("value", "low", "high")


class _Scores:
    """Certificates whose intervals hold together. `details` is the reply, as the API gave it."""

    _part: str
    """The field that tells a metric's rows apart."""

    def __init__(self, details: Mapping[str, Any]) -> None:
        self.details, self.id = details, details["id"]
        self.cost_bits, self.vault_cost_bits = details["cost_bits"], details["vault_cost_bits"]
        rows = results.certificates_in(details)
        rows += ({**each, "is_unanswered": True} for each in details.get("unanswered", ()))
        self._by_metric: dict[str, list[Row]] = {}
        order = [None, *(row[self._part] for row in rows)]  # the same under each metric
        for row in sorted(rows, key=lambda row: order.index(row[self._part])):
            self._by_metric.setdefault(results.subject(row | {"segment": None}), []).append(row)

    @property
    def certificates(self) -> list[Certificate]:
        return [Certificate.parse(row) for _, row in self._rows() if not _gap(row)]

    def _rows(self) -> Iterator[tuple[str, Row]]:
        return ((title, row) for title, rows in self._by_metric.items() for row in rows)

    def _name(self, row: Row) -> str:
        return str("all rows" if row[self._part] is None else row[self._part])

    def _table(self) -> tuple[list[str], list[list[str]]]:
        interval = f"{self.details['confidence']:.0%} interval"
        headers = ["metric", self._part, "value", interval, "bound"]
        lines = []
        for title, row in self._rows():
            cells = ["", _gap(row), ""]
            if not _gap(row):
                shown, notes = results.figures(row), (results.exactness(row), results.cap(row))
                cells = [shown.value, shown.interval, ", ".join(filter(None, notes))]
            lines.append([title * (row is self._by_metric[title][0]), self._name(row), *cells])
        if not any(row[self._part] is not None for _, row in self._rows()):
            return headers[:1] + headers[2:], [line[:1] + line[2:] for line in lines]
        return headers, lines

    def _notes(self) -> list[str]:
        details, rows = self.details, [row for _, row in self._rows()]
        names = " against ".join(filter(None, map(details.get, ("model", "baseline_model"))))
        source = f"{type(self).__name__} {self.id}{names and f' of {names}'}"
        period = "".join(f", {each}" for each in results.scope(rows[0] | {"cap": None}))
        notes = [f"{source} on {details['holdout']!r}{period}. All its intervals hold together."]
        if details.get("unanswered") or details.get("levels", ()) is None:
            left = "some scores" if details["unanswered"] else f"the segments of {details['by']!r}"
            notes.append(
                f"Too little was left to pay for {left}. Ask for fewer, or ask a custodian for a "
                "larger budget or allowance."
            )
        elif details.get("by") and all(row["segment"] is None for row in rows):
            notes.append("No value of `by` has enough rows to be a segment.")
        advice = (results.advice(row) for row in rows if not _gap(row))
        return [*notes, *dict.fromkeys(filter(None, advice)), *details["notices"]]

    def __repr__(self) -> str:
        return "\n".join([format_table(*self._table()), *map(printable, self._notes())])

    def to_markdown(self) -> str:
        """A table to paste into a model card, with the id by which readers can check it."""
        headers, lines = self._table()
        cells = [headers, ["---"] * len(headers), *lines]
        table = "\n".join(f"| {' | '.join(map(_escaped, line))} |" for line in cells)
        return "\n\n".join([table, *map(_escaped, self._notes())]) + "\n"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each score. One that is missing has NaN, and its `note` says why."""
        with requires("pandas"):
            import pandas as pd

        records = []
        for _, row in self._rows():
            found = {} if _gap(row) else vars(Certificate.parse(row))
            record = {"metric": str(Metric.from_log(row)), self._part: self._name(row)}
            record |= {name: found.get(name, math.nan) for name in _FIGURES}
            records.append(record | {name: found.get(name) for name in ("exact", "id")})
            records[-1]["note"] = _gap(row) or results.advice(row)
        return pd.DataFrame(records)

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """A panel for each metric, with each value and its interval. It needs the `plot` extra."""
        from holdoutguard.reports.plot import draw

        panels = {
            title: [(self._name(row), _gap(row) or Certificate.parse(row)) for row in rows]
            for title, rows in self._by_metric.items()
        }
        return draw(panels, axes)


class Report(_Scores):
    """`report["roc_auc"]` is the certificate for all rows, and `report["brier", "north"]` for one
    of its `segments`. With a baseline they are gains, where positive is better.

    Looking up a segment that was too small, or a score that was left unanswered, raises KeyError.
    """

    _part = "segment"

    def __init__(self, details: Mapping[str, Any]) -> None:
        super().__init__(details)
        self.model, self.repeated = details["model"], details.get("repeated", False)
        self.is_complete = not details["unanswered"] and details.get("levels", ()) is not None
        names = dict.fromkeys(row["segment"] for _, row in self._rows())
        self.segments: list[str] = [name for name in names if name is not None]

    def __getitem__(self, key: Any) -> Certificate:
        given, segment = key if isinstance(key, tuple) else (key, None)
        metric = Metric.parse(given)
        named = [row for _, row in self._rows() if row["metric"] == metric.name]
        same = [row for row in named if row["parameters"] == metric.parameters]
        if not same and not metric.parameters and len(named) == 1 + len(self.segments):
            same = named
        if not same:
            raise KeyError(
                f"Choose one of this report's metrics: {listed(self.details['metrics'])}."
            )
        # A number finds its segment however it is typed, as 3, 3.0 or "3".
        spellings = [None] if segment is None else [str(segment), str(segment).removesuffix(".0")]
        row = next((row for each in spellings for row in same if row["segment"] == each), None)
        if row is None:
            raise KeyError(f"Choose one of this report's segments: {listed(self.segments)}.")
        if _gap(row):
            raise KeyError(f"There is no {results.subject(row)}: {_gap(row)}.")
        return Certificate.parse(row)

    def __iter__(self) -> Iterator[Certificate]:
        return iter(self.certificates)


class Closing(_Scores, Mapping[str, Certificate]):
    """Each model's final certificate, by its name, the best first.

    `all_rows` says whether the search rows were scored too, as on a holdout that was never used.
    """

    _part = "model"

    def __init__(self, details: Mapping[str, Any]) -> None:
        super().__init__(details)
        self.all_rows = details["all_rows"]
        [rows] = self._by_metric.values()
        to_loss = Metric.from_log(rows[0]).to_loss
        rows.sort(key=lambda row: math.inf if row["value"] is None else abs(to_loss(row["value"])))
        self._by_model = {row["model"]: Certificate.parse(row) for row in rows}

    def __getitem__(self, model: str) -> Certificate:
        return self._by_model[model]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_model)

    def __len__(self) -> int:
        return len(self._by_model)


def _gap(row: Row) -> str:
    """Why a row has no score, or "" if it has one."""
    return "too few rows" if row.get("too_small") else "not answered" * ("is_unanswered" in row)


def _escaped(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(text))
