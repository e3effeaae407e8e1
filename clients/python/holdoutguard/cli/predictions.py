"""A user's file of predictions, lined up with a holdout: rows by id, and columns by class."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from numpy.typing import NDArray

from holdoutguard import inputs
from holdoutguard.alignment import Aligner, Predictions
from holdoutguard.cli import files
from holdoutguard.cli.options import together
from holdoutguard.holdout import Holdout
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.wire import Label

if TYPE_CHECKING:
    import pandas as pd

_USUAL_NAMES = ("prediction", "predictions", "predicted", "probability", "score")
_TRUTH_VALUES = {"true": "1", "false": "0"}

# The arguments `id_`, `columns` and `separator` of `read_predictions`.
predictions_options = together(
    click.option("--id", "id_", metavar="COLUMN", help="Row ids.  [default: id, if it has ids]"),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="[CLASS=]COLUMN",
        help="The predictions, or one class's probabilities; repeat it for each class.  "
        "[default: the columns named after classes, or the only one, or prediction]",
    ),
    files.separator_option,
)


def read_predictions(
    holdout: Holdout,
    metric: str | None,
    path: Path,
    *,
    id_: str | None,
    columns: Sequence[str],
    separator: str | None,
) -> Predictions:
    """Checked predictions in the holdout's order, for any of its methods. This is free."""
    file = _PredictionsFile(holdout, metric, path, separator)
    ids = file.take_ids(id_)
    chosen = file.choose(columns)
    if ids is None:
        file.require_no_other_columns(chosen)
    return file.aligned(chosen, ids)


def order_of(aligner: Aligner, ids: "pd.Series[Any]") -> NDArray[np.intp] | None:
    """`aligner.order` for a file's ids. Sealed keys do not say if they were numbers or text."""
    try:
        return aligner.order(files.whole_if_possible(ids))
    except InvalidRequest:
        if ids.dtype.kind != "O":
            raise
        texts = ids.astype(str).str.strip()
        whole = texts.str.fullmatch(r"-?\d{1,18}(\.0)?").all()
        return aligner.order(texts.str.removesuffix(".0").astype("int64") if whole else texts)


class _PredictionsFile:
    """Cells are read as text, since only the holdout knows whether 007 or NA is a name."""

    def __init__(
        self, holdout: Holdout, metric: str | None, path: Path, separator: str | None
    ) -> None:
        self._holdout, self._path, self._aligner = holdout, path, holdout.aligner(metric)
        self._frame = files.read_table(path, separator, as_text=True)
        self._takes = self._aligner.form.takes
        self._by_class = self._takes in ("probabilities", "scores")
        if len(self._frame) != holdout.rows:
            raise InvalidRequest(
                f"{path} has {len(self._frame):,} rows, but the holdout has {holdout.rows:,}. Give "
                "each a line, below one line of column names, with no title, total or blank."
            )
        first = str(self._frame.columns[0])
        if self._frame.shape[1] == 1 and set(first) & set(";\t"):
            raise InvalidRequest(
                f"{path}: the columns {first!r:.80} ran together. Pass --separator."
            )

    def take_ids(self, name: str | None) -> "pd.Series[Any] | None":
        """Removes the id column. One that nobody named counts only if the holdout has ids."""
        if name:
            return self._frame.pop(files.column(self._frame, name, self._path))
        found = self._named("id")
        ids = None if found is None else self._frame.pop(found)
        return ids if self._aligner.row_ids else None

    def choose(self, given: Sequence[str]) -> dict[str, Label | None]:
        """The columns that hold the predictions, each with its class if it has one."""
        if given:
            chosen = dict(map(self._parse, given))
            if len(given) > 1 and (None in chosen.values() or not self._by_class):
                raise InvalidRequest(
                    "Several --column options are for probabilities, each as CLASS=COLUMN. "
                    "Name each one's class, or give one column."
                )
            return chosen
        # pandas writes its index under an empty name, which it then reads as "Unnamed: 0".
        names = [name for name in self._frame.columns if not str(name).startswith("Unnamed: ")]
        if self._by_class and (of_classes := self._of_classes(names)):
            return of_classes
        usual = names if len(names) == 1 else [*filter(None, map(self._named, _USUAL_NAMES))]
        if len(usual) == 1:
            return dict([self._parse(usual[0])])
        listed = ", ".join(f"{name!r:.60}" for name in names[:12]) or "none"
        raise InvalidRequest(
            f"It is not clear where {self._path} holds the predictions. Its columns besides ids: "
            f"{listed}. Pass --column, or for probabilities, a --metric that takes them."
        )

    def _of_classes(self, names: list[str]) -> dict[str, Label | None]:
        """The columns named after classes, or else one for each class with a name like p_yes."""
        exact = {name: label for name in names if (label := self._class(name)) is not None}
        ending = {name: label for name in names if (label := self._ending(name)) is not None}
        complete = len(ending) == len(set(ending.values())) == len(self._holdout.classes)
        return {**(exact or (ending if complete else {}))}

    def _ending(self, name: str) -> Label | None:
        return self._class(str(name).partition("_")[2])

    def require_no_other_columns(self, chosen: dict[str, Label | None]) -> None:
        """One of them may be the ids of rows in another order, which would be scored wrongly."""
        others = [name for name in self._frame.columns if name not in chosen]
        if others and self._aligner.row_ids:
            raise InvalidRequest(
                f"{self._holdout.name!r} has row ids, and {self._path} has no column 'id'. Name "
                f"its ids with --id; or if it has none, remove the column {others[0]!r:.60}."
            )

    def aligned(self, chosen: dict[str, Label | None], ids: "pd.Series[Any] | None") -> Predictions:
        classes = [label for label in chosen.values() if label is not None]
        try:
            values = [self._values(self._frame[name]) for name in chosen]
            predictions = values[0] if len(values) == 1 else np.column_stack(values)
            order = None if ids is None else order_of(self._aligner, ids)
            return self._aligner.in_order(predictions, classes or None, order)
        except InvalidRequest as error:
            raise self._in_file(error) from None

    def _parse(self, option: str) -> tuple[str, Label | None]:
        prefix, _, name = option.rpartition("=")
        if not prefix or self._named(option) is not None:
            name = files.column(self._frame, option, self._path)
            return name, self._lone_class(name) if self._by_class else None
        label = self._class(prefix)
        if label is None or not self._by_class:
            raise InvalidRequest(
                f"--column {option:.80} must name one of the holdout's classes, "
                f"{self._holdout.classes[:10]}, and goes with a --metric on probabilities."
            )
        return files.column(self._frame, name, self._path), label

    def _lone_class(self, name: str) -> Label | None:
        """A lone column is the second class's, but p_0 is likelier the first's, or model 0's."""
        label, classes = self._class(name), self._holdout.classes
        if label is None and len(classes) == 2 and self._ending(name) == classes[0]:
            raise InvalidRequest(
                f"Whose probabilities does {name!r:.60} hold? Pass --column CLASS=COLUMN."
            )
        return label

    def _named(self, name: str) -> str | None:
        try:
            return files.column(self._frame, name, self._path)
        except InvalidRequest:
            return None

    def _class(self, name: str) -> Label | None:
        """The class that a column is named after: exactly, or but for letter case and spaces."""
        for spelling in (str, lambda text: str(text).strip().casefold().removesuffix(".0")):
            found = [each for each in self._holdout.classes if spelling(each) == spelling(name)]
            if len(found) == 1:
                return found[0]
        return None

    def _values(self, cells: "pd.Series[Any]") -> Any:
        if cells.dtype.kind != "O":  # Parquet knows its types
            return inputs.to_values(cells)
        if self._takes != "labels":
            return _numbers(cells)
        if not isinstance(self._holdout.classes[0], str):
            return _numbers(cells.astype(str).str.strip().str.lower().replace(_TRUTH_VALUES))
        exact = cells.isin(self._holdout.classes)
        return inputs.to_values(
            cells if exact.all() else cells.astype(str).str.strip().str.normalize("NFC")
        )

    def _in_file(self, error: InvalidRequest) -> InvalidRequest:
        if error.row is None:
            return InvalidRequest(f"{self._path}: {error}")
        return files.at_data_row(error, self._frame.index, self._path)


def _numbers(cells: "pd.Series[Any]") -> NDArray[Any]:
    import pandas as pd

    try:
        return cells.astype("float64").to_numpy()
    except (TypeError, ValueError):
        row = int(np.argmax(pd.to_numeric(cells, errors="coerce").isna() & cells.notna()))
        raise InvalidRequest(
            f"predictions, row {row}: {cells.iloc[row]!r:.40} is not a plain number. Write numbers "
            "like 0.25 or 1234.5; if the columns ran together, pass --separator.",
            row=row,
        ) from None
