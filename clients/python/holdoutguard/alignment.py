"""Lines predictions up with a holdout: rows by id, and probability columns by class."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard import inputs
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import RowIds
from holdoutguard_core.inputs.predictions import PredictionFormat, for_candidate, stacked
from holdoutguard_core.inputs.rows import Mask, RowMatcher
from holdoutguard_core.wire import Categorical, Hashes

Predictions = NDArray[Any] | Categorical | Hashes

_ID_COLUMN = "id"


@dataclass(frozen=True)
class Aligner:
    """`row_ids` fetches the holdout's ids, and is None if it has none.

    With `search_mask`, it takes all rows or just the search rows, and gives the search rows.
    """

    form: PredictionFormat
    row_ids: Callable[[], RowIds] | None
    search_mask: Callable[[], Mask] | None = None

    @cached_property
    def _matcher(self) -> RowMatcher:
        return RowMatcher(self.form.rows, self.row_ids, self.form.search_rows, self.search_mask)

    def one(self, predictions: Any, ids: Any = None, classes: Any = None) -> NDArray[Any]:
        """Checked predictions in the holdout's order. `ids` may name a column of a frame."""
        if not isinstance(predictions, (np.ndarray, list)):
            predictions, ids, classes = self._unpack(predictions, ids, classes)
        elif isinstance(predictions, list) and predictions and np.ndim(predictions[0]):
            predictions = [
                row if isinstance(row, list) else np.asarray(row).tolist() for row in predictions
            ]
        return self._matcher.take(self.form.one(predictions, listed(classes)), _to_ids(ids))

    def in_order(self, values: Any, classes: Any, order: NDArray[np.intp] | None) -> Predictions:
        """`values`, checked and put in a known `order`, as the client takes them unchanged."""
        return self.sendable(self._checked(values, classes, order))

    def _checked(self, values: Any, classes: Any, order: NDArray[np.intp] | None) -> NDArray[Any]:
        checked = self.form.one(values, listed(classes))
        return checked if order is None else checked[order]

    def many(self, candidates: Any, ids: Any = None, classes: Any = None) -> NDArray[Any]:
        """The same for a batch. In a frame, each column is a candidate."""
        if isinstance(candidates, (np.ndarray, Categorical, Hashes)):
            checked = self.form.many(candidates, listed(classes))
            return self._matcher.take(checked, _to_ids(ids), axis=1)
        if inputs.is_frame(candidates):
            frame, ids = self._split_ids(candidates, ids)
            by_row = not self.form.fits(len(frame)) and self.form.fits(frame.shape[1])
            if by_row:
                return self.many(frame.to_numpy(), None, classes)
            return self._each(
                [inputs.to_values(column) for _, column in frame.items()], ids, classes
            )
        return self._each(candidates, ids, classes)

    def _each(self, candidates: Any, ids: Any, classes: Any) -> NDArray[Any]:
        checked = []
        for index, predictions in enumerate(candidates):
            try:
                checked.append(self.one(predictions, ids, classes))
            except InvalidRequest as error:
                raise for_candidate(error, index) from None
        if not checked:
            raise InvalidRequest("There are no candidates. Send at least one.")
        return stacked(checked)

    def sendable(self, checked: NDArray[Any]) -> Predictions:
        """Checked predictions as they go into a request: class codes go with their classes."""
        return self.form.sendable(checked)

    def order(self, ids: Any, rows: int | None = None) -> NDArray[np.intp] | None:
        """For each row wanted, its position in `ids` or among `rows`. None if nothing moves."""
        return self._matcher.order(_to_ids(ids), rows)

    def in_holdout_order(self, ids: Any) -> bool:
        """Whether rows with these ids would be read the same without them."""
        by_id, by_position = self.order(ids), self.order(None, len(ids))
        if by_id is None or by_position is None:
            return by_id is by_position
        return np.array_equal(by_id, by_position)

    def _unpack(self, predictions: Any, ids: Any, classes: Any) -> tuple[Any, Any, Any]:
        if isinstance(predictions, Mapping):
            return list(predictions.values()), list(predictions), classes
        if inputs.is_frame(predictions):
            frame, ids = self._split_ids(predictions, ids)
            # A frame that was made from a bare array has numbers for names, which mean nothing.
            named = type(frame.columns).__name__ != "RangeIndex"
            if frame.shape[1] != 1:
                names = frame.columns.tolist() if named else None
                return frame.to_numpy(), ids, names if classes is None else classes
            predictions = frame.iloc[:, 0]
            name = predictions.name if named else None
        else:
            if ids is None and self.row_ids and inputs.is_series(predictions):
                ids = self._index_as_ids(predictions.index)
            name = getattr(predictions, "name", None)
            name = name if isinstance(name, str) else None
        if classes is None and name is not None and str(name) in map(str, self.form.classes):
            classes = [name]
        return inputs.to_values(predictions), ids, classes

    def _split_ids(self, given: Any, ids: Any) -> tuple[Any, Any]:
        """A frame as pandas without its id column, and its ids if it has any that count."""
        frame = inputs.without_polars(given)
        if ids is None and self.row_ids and _ID_COLUMN in frame.columns:
            ids = _ID_COLUMN
        if isinstance(ids, str):
            if ids not in frame.columns:
                raise InvalidRequest(f"There is no column {ids!r} to take the ids from.")
            return frame.drop(columns=ids), frame[ids]
        if ids is None and self.row_ids and frame is given:
            ids = self._index_as_ids(frame.index)
        return frame, ids

    def _index_as_ids(self, index: Any) -> Any:
        """pandas numbers rows by default, and those numbers may be the holdout's ids by chance."""
        by_default = type(index).__name__ == "RangeIndex" and index.name is None and index.step == 1
        if by_default and not self.in_holdout_order(index):
            raise InvalidRequest(
                "These rows have pandas' default index, and the holdout has these ids in another "
                "order. If the index holds their ids, pass it as `ids`; if the rows are in the "
                "holdout's order, pass a plain array."
            )
        return index

    def rows_of(self, table: Any, ids: Any = None) -> tuple[Any, NDArray[np.intp] | None]:
        """A frame of other data on the holdout's rows, and the order that lines it up."""
        if inputs.is_frame(table):
            table, ids = self._split_ids(table, ids)
        if ids is not None or isinstance(table, Mapping):
            return table, self.order(ids)
        return table, self.order(None, table.shape[0] if hasattr(table, "shape") else len(table))

    def columns(self, table: Any, ids: Any = None) -> dict[str, Column]:
        """A frame or a dict of other data on the holdout's rows, as columns in its order."""
        if inputs.is_frame(table):
            table, ids = self._split_ids(table, ids)
        return self._matcher.columns(inputs.to_columns(table), _to_ids(ids))


def _to_ids(ids: Any) -> Any:
    return None if ids is None else inputs.to_ids(ids)


def listed(classes: Any) -> Sequence[Any] | None:
    if classes is None:
        return None
    return [each.item() if isinstance(each, np.generic) else each for each in classes]


def in_order_of(labels: Any, other: Any) -> Any:
    """pandas data that has the labels' index in another order, put in the labels' order."""
    if not (hasattr(labels, "iloc") and hasattr(other, "iloc")) or other.index.equals(labels.index):
        return other
    same_rows = (
        len(other) == len(labels) and other.index.is_unique and other.index.isin(labels.index).all()
    )
    return other.loc[labels.index] if same_rows else other
