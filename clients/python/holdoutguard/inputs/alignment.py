"""Lines predictions up with a holdout: rows by id, and probability columns by class."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard.inputs import containers
from holdoutguard.inputs.prediction_columns import ColumnChooser
from holdoutguard_core.errors import InvalidRequest, blaming
from holdoutguard_core.inputs.arrays import Column, to_builtin
from holdoutguard_core.inputs.ids import Order, RowIds
from holdoutguard_core.inputs.predictions import PredictionFormat, for_candidate, stacked
from holdoutguard_core.inputs.rows import Mask, RowMatcher, take
from holdoutguard_core.wire import Categorical, Hashes

Predictions = NDArray[Any] | Categorical | Hashes

_NO_IDS = (
    "This holdout was sealed without ids, so the predictions' {} cannot be matched. If the rows "
    "are in the holdout's order, {}; otherwise seal it with ids."
)
_PLAIN_ARRAY = "pass a plain array"


@dataclass(frozen=True)
class Aligner:
    """`row_ids` fetches the holdout's ids, and is None if it has none.

    With `search_mask`, it takes all rows or just the search rows, and gives the search rows.
    `id_name` is the column that held the ids when they were sealed.
    """

    expected: PredictionFormat
    row_ids: Callable[[], RowIds] | None
    search_mask: Callable[[], Mask] | None = None
    id_name: str | None = None

    def one(self, predictions: Any, ids: Any = None, classes: Any = None) -> NDArray[Any]:
        """Checked predictions in the holdout's order. `ids` may name a column of a frame."""
        values, ids, classes = self._unpack(predictions, ids, classes)
        checked = self.expected.one(values, listed(classes))
        return take(checked, self.order(ids, len(checked)))

    def many(self, candidates: Any, ids: Any = None, classes: Any = None) -> NDArray[Any]:
        """The same for a batch. In a frame, each column is a candidate."""
        if containers.is_frame(candidates):
            candidates, ids = self._unpack_batch(candidates, ids)
        if isinstance(candidates, (np.ndarray, Categorical, Hashes)):
            checked = self.expected.many(containers.to_values(candidates), listed(classes))
            return take(checked, self.order(ids, checked.shape[1]), axis=1)
        batch: list[NDArray[Any]] = []
        order = last = None
        for index, predictions in enumerate(candidates):
            try:
                values, own_ids, own_classes = self._unpack(predictions, ids, classes)
                checked = self.expected.one(values, listed(own_classes))
                if last is None or len(checked) != last[0] or own_ids is not last[1]:
                    order, last = self.order(own_ids, len(checked)), (len(checked), own_ids)
            except InvalidRequest as error:
                raise for_candidate(error, index) from None
            batch.append(take(checked, order))
        if not batch:
            raise InvalidRequest("There are no candidates. Send at least one.")
        return stacked(batch)

    def with_baseline(
        self, predictions: Any, baseline: Any, ids: Any = None, classes: Any = None
    ) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """As `one`, for a model and for the model that it is compared with, if there is one."""
        checked = self.one(predictions, ids, classes)
        if baseline is None:
            return checked, None
        with blaming("baseline"):
            baseline, _, ids = self._paired(predictions, baseline, ids)
            return checked, self.one(baseline, ids, classes)

    def with_attributes(
        self, predictions: Any, attributes: Any, ids: Any = None, classes: Any = None
    ) -> tuple[NDArray[Any], dict[str, Column]]:
        """As `one`, and a frame, a dict or an array of other columns in the same order."""
        if attributes is None:
            return self.one(predictions, ids, classes), {}
        if isinstance(attributes, (str, list, tuple)):
            raise InvalidRequest(
                "`attributes` takes a DataFrame or a dict of columns. To choose among the sealed "
                "attributes, pass their names as `sealed=`."
            )
        if isinstance(attributes, np.ndarray) and attributes.ndim == 2:
            attributes = {f"x{index}": column for index, column in enumerate(attributes.T)}
        attributes, ids, other_ids = self._paired(predictions, attributes, ids, by_key=False)
        columns = self.columns(attributes, other_ids)
        return self.one(predictions, ids, classes), columns

    def beside(self, predictions: Any, values: Any, ids: Any = None) -> Column:
        """A value for each row of `predictions`, such as its region, in the holdout's order."""
        values, _, ids = self._paired(predictions, values, ids)
        if isinstance(values, Mapping):
            values, ids = list(values.values()), list(values)
        elif containers.is_series(values) and self.row_ids:
            ids = self._ids_or_index(ids, values.index)
        return self.columns({"by": values}, ids)["by"]

    def in_order(self, values: Any, classes: Any, order: Order | None) -> Predictions:
        """`values`, checked and put in a known `order`, as the client takes them unchanged."""
        return self.sendable(take(self.expected.one(values, listed(classes)), order))

    def sendable(self, checked: NDArray[Any]) -> Predictions:
        """Checked predictions as they go into a request, or into another call."""
        return self.expected.sendable(checked)

    def order(self, ids: Any, rows: int | None = None) -> Order | None:
        """For each row wanted, its position in `ids` or among `rows`. None if nothing moves."""
        if not hasattr(ids, "is_") or rows not in (None, len(ids)):
            return self._matcher.order(_to_ids(ids), rows)
        # A search's predictions mostly share one pandas Index, which cannot change.
        index, order = self._remembered.get("index", (None, None))
        if not ids.is_(index):
            order = self._matcher.order(_to_ids(ids), rows)
            self._remembered["index"] = ids, order
        return order

    def in_holdout_order(self, ids: Any) -> bool:
        """Whether rows with these ids would be read the same without them."""
        return _same(self.order(ids), self.order(None, len(ids)))

    def id_column(self, names: Iterable[Any]) -> Any:
        """Which of a table's columns holds ids: the one that did at sealing, or else `id`."""
        by_name = {str(name).strip().casefold(): name for name in names}
        return by_name.get((self.id_name or "id").casefold(), by_name.get("id"))

    def usable_ids(self, ids: Any, remedy: str = _PLAIN_ARRAY) -> Any:
        """A column of ids to match rows by. None if it only counts a holdout's nameless rows."""
        if self.row_ids is None and not self.are_row_numbers(_to_ids(ids)):
            raise InvalidRequest(_NO_IDS.format("ids", remedy))
        return ids if self.row_ids else None

    def require_one_order(self, first_ids: Any, second_ids: Any, remedy: str) -> None:
        """Rows without ids could follow the holdout's order or the other input's: never guess."""
        known = [ids for ids in (first_ids, second_ids) if ids is not None]
        if len(known) == 1 and not self.in_holdout_order(*known):
            raise InvalidRequest(
                "Only one of the two inputs has ids, and they are not in the holdout's order, so "
                f"the other's rows could be in either order. {remedy}"
            )

    def are_row_numbers(self, ids: Any, *, shuffled: bool = False) -> bool:
        """Whether `ids` just number the holdout's rows, from 0 or 1: in order, or `shuffled`."""
        numbers = np.asarray(ids)
        if numbers.dtype.kind not in "iu" or not self.expected.fits(len(numbers)):
            return False
        whole = len(numbers) == self.expected.rows
        rows = np.arange(len(numbers)) if whole else self.order(None, self.expected.rows)
        offsets = (np.sort(numbers) if shuffled else numbers) - np.asarray(rows)
        return bool(offsets.min() == offsets.max() in (0, 1))

    def rows_of(self, table: Any, ids: Any = None) -> tuple[Any, Order | None]:
        """A frame of other data on the holdout's rows, and the order that lines it up."""
        table, ids = self._split_features(table, ids)
        if ids is not None or isinstance(table, Mapping):
            return table, self.order(ids)
        return table, self.order(None, table.shape[0] if hasattr(table, "shape") else len(table))

    def columns(self, table: Any, ids: Any = None) -> dict[str, Column]:
        """A frame or a dict of other data on the holdout's rows, as columns in its order."""
        table, ids = self._split_features(table, ids)
        return self._matcher.columns(containers.to_columns(table), _to_ids(ids))

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out what it has cached."""
        return type(self), (self.expected, self.row_ids, self.search_mask, self.id_name)

    @cached_property
    def _remembered(self) -> dict[str, tuple[Any, Order | None]]:
        return {}

    @cached_property
    def _matcher(self) -> RowMatcher:
        return RowMatcher(
            self.expected.rows, self.row_ids, self.expected.search_rows, self.search_mask
        )

    @cached_property
    def _chooser(self) -> ColumnChooser:
        remedy = "Pass only the predictions, and for scores, each column's class as `classes=`."
        return ColumnChooser(self.expected, remedy)

    def _paired(
        self, first: Any, second: Any, ids: Any, *, by_key: bool = True
    ) -> tuple[Any, Any, Any]:
        """`second`, and the `ids` argument for each of two inputs on the same rows.

        `by_key` says that a dict in `second` has an item for each row, and not for each column.
        """
        if isinstance(ids, str):
            having = [containers.is_frame(each) and ids in each.columns for each in (first, second)]
            shared = first[ids] if having[0] else second[ids] if having[1] else ids
            return second, ids if having[0] else shared, ids if having[1] else shared
        if self.row_ids is None:
            return in_order_of(first, second), ids, ids
        if ids is None:
            remedy = "Give both their ids, or if both follow these, pass them as `ids=`."
            self.require_one_order(self._own_ids(first), self._own_ids(second, by_key), remedy)
        return second, ids, ids

    def _own_ids(self, data: Any, by_key: bool = True) -> Any:
        if isinstance(data, Mapping):
            return list(data) if by_key else None
        if containers.is_frame(data) and (name := self.id_column(data.columns)) is not None:
            return data[name]
        return data.index if hasattr(data, "iloc") else None

    def _unpack(self, predictions: Any, ids: Any, classes: Any) -> tuple[Any, Any, Any]:
        """The bare values, with their ids and their columns' classes."""
        if isinstance(predictions, Mapping):
            if ids is not None:
                raise InvalidRequest("A dict's keys are its ids. Leave `ids` out.")
            predictions, ids = list(predictions.values()), list(predictions)
        elif containers.is_frame(predictions):
            frame, ids = self._split_predictions(predictions, ids)
            values, classes = self._choose_columns(frame, classes)
            return values, ids, classes
        elif not isinstance(predictions, (np.ndarray, list)):
            if containers.is_series(predictions):
                ids = self._ids_or_index(ids, predictions.index)
            name = getattr(predictions, "name", None)
            if classes is None and name is not None and self.expected.by_class:
                classes = _classes(self._chooser.lone(str(name)))
        values = containers.to_values(predictions)
        if isinstance(values, list) and values and np.ndim(values[0]):
            values = [row if isinstance(row, list) else np.asarray(row).tolist() for row in values]
        return values, ids, classes

    def _choose_columns(self, frame: Any, classes: Any) -> tuple[Any, Any]:
        columns = {str(name): column for name, column in containers.named_columns(frame)}
        if len(columns) != frame.shape[1]:
            raise InvalidRequest("Two columns of the predictions have one name. Remove one.")
        # A frame that was made from a bare array has numbers for names, which mean nothing.
        if classes is None and not _is_default(frame.columns):
            chosen = self._chooser.choose(columns)
            if unused := [name for name in columns if name not in chosen]:
                raise InvalidRequest(
                    f"The column {unused[0]!r:.60} is neither a class of this holdout nor the "
                    "predictions. Drop it, or if it holds the ids, pass its name as `ids=`."
                )
            classes = _classes(chosen)
        if len(columns) == 1:
            return containers.to_values(*columns.values()), classes
        return np.column_stack([each.to_numpy() for each in columns.values()]), classes

    def _unpack_batch(self, frame: Any, ids: Any) -> tuple[Any, Any]:
        if not self.expected.fits(len(frame)) and self.expected.fits(frame.shape[1]):
            # Each row is a candidate, so pandas' column names serve as the index.
            named = hasattr(frame, "index")
            return frame.to_numpy(), self._ids_or_index(ids, frame.columns) if named else ids
        frame, ids = self._split_predictions(frame, ids)
        return [containers.to_values(column) for _, column in containers.named_columns(frame)], ids

    def _split_predictions(self, frame: Any, ids: Any) -> tuple[Any, Any]:
        """A frame of predictions without its id column, and its ids."""
        if ids is None:
            ids = self.id_column(frame.columns)
        if not isinstance(ids, str):
            return frame, self._ids_or_index(ids, frame.index) if hasattr(frame, "index") else ids
        frame, ids = _pop(frame, ids)
        return frame, self.usable_ids(ids)

    def _split_features(self, table: Any, ids: Any) -> tuple[Any, Any]:
        """The same for other data, whose `id` column is ordinary if the holdout has no ids."""
        if not containers.is_frame(table):
            return table, ids
        if ids is None and self.row_ids:
            ids = self.id_column(table.columns)
        if isinstance(ids, str):
            return _pop(table, ids)
        if ids is None and self.row_ids and hasattr(table, "index"):
            ids = self._ids_or_index(None, table.index)
        return table, ids

    def _ids_or_index(self, ids: Any, index: Any) -> Any:
        """The ids to match by, given the `ids` argument and a pandas index."""
        if self.row_ids is None:
            if ids is None and not _is_default(index):
                self._check_unmatched(index)
            return ids
        if ids is not None:
            if not _is_default(index) and self._contradicts(index, ids):
                raise InvalidRequest(
                    "The index and `ids` hold the holdout's ids in different orders. Leave `ids` "
                    "out, or pass a plain array."
                )
            return ids
        if _is_default(index) and not self.in_holdout_order(index):
            raise InvalidRequest(
                "These rows have pandas' default index, and the holdout has these ids in another "
                "order. If the index holds their ids, pass it as `ids`; if the rows are in the "
                "holdout's order, pass a plain array."
            )
        return index

    def _contradicts(self, index: Any, ids: Any) -> bool:
        try:
            return not _same(self.order(index), self.order(ids))
        except InvalidRequest:  # the index is something else, or `ids` is refused later
            return False

    def _check_unmatched(self, index: Any) -> None:
        if self.are_row_numbers(index):
            return
        if self.are_row_numbers(index, shuffled=True):
            raise InvalidRequest(
                "The predictions' index holds row numbers in another order, and this holdout has "
                "no ids. Pass `.sort_index()` if they number its rows, or `.to_numpy()` if the "
                "rows are in its order."
            )
        warnings.warn(_NO_IDS.format("index", _PLAIN_ARRAY), stacklevel=6)


def _is_default(index: Any) -> bool:
    """pandas numbers rows and columns by default, and those numbers may be ids by chance."""
    return type(index).__name__ == "RangeIndex" and index.name is None and index.step == 1


def _pop(frame: Any, name: str) -> tuple[Any, Any]:
    if name not in frame.columns:
        raise InvalidRequest(f"There is no column {name!r} to take the ids from.")
    return containers.without_column(frame, name), frame[name]


def _same(first: Order | None, second: Order | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second)


def _to_ids(ids: Any) -> Any:
    return None if ids is None else containers.to_ids(ids)


def _classes(chosen: Mapping[str, Any]) -> list[Any] | None:
    return None if None in chosen.values() else list(chosen.values())


def listed(classes: Any) -> Sequence[Any] | None:
    return None if classes is None else list(map(to_builtin, classes))


def in_order_of(labels: Any, other: Any) -> Any:
    """pandas data that has the labels' index in another order, put in the labels' order."""
    if not (hasattr(labels, "iloc") and hasattr(other, "iloc")) or other.index.equals(labels.index):
        return other
    same_rows = (
        len(other) == len(labels) and other.index.is_unique and other.index.isin(labels.index).all()
    )
    return other.loc[labels.index] if same_rows else other
