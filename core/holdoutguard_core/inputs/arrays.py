"""Lists and arrays as numbers or as categories, with errors that name the row."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.wire import Categorical, Label, Texts

_MOST_FLOATS = limits.BODY_BYTES // 8

Floats = NDArray[np.floating[Any]]
Column = Floats | Categorical
"""A column of a table: numbers with NaN for missing, or categories with -1 for missing."""


def refusal(subject: str, row: int | None, problem: str) -> InvalidRequest:
    """An error about `subject`, such as "predictions", at `row` if there is one."""
    if row is None:
        return InvalidRequest(f"{subject}: {problem}")
    return InvalidRequest(f"{subject}, row {row}: {problem}", row=row)


def first_row(mask: NDArray[np.bool_]) -> int:
    return int(np.unravel_index(mask.argmax(), mask.shape)[0])


def to_floats(values: Any, subject: str) -> Floats:
    """An array, a list of numbers or a list of such lists, as floats. None becomes NaN."""
    if isinstance(values, Categorical) and str not in map(type, values.categories):
        return np.array([*values.categories, np.nan], np.float64)[values.codes.astype(np.intp)]
    if isinstance(values, np.ndarray):
        if values.dtype.kind not in "biuf":
            return to_floats(values.tolist(), subject)
        if values.dtype in (np.float32, np.float64):
            return values
        limits.check(values.size, _MOST_FLOATS, "numbers", "Send fewer at once, or as float32.")
        return values.astype(np.float64)
    if not isinstance(values, list):
        raise refusal(subject, None, "send a list of numbers.")
    if values and isinstance(values[0], list):
        width = len(values[0])
        for row, items in enumerate(values):
            if not isinstance(items, list) or len(items) != width:
                raise refusal(subject, row, f"it should hold {width} numbers, as row 0 does.")
        flat = [item for items in values for item in items]
        return _flat_floats(flat, subject, width).reshape(len(values), width)
    return _flat_floats(values, subject, 1)


def _flat_floats(items: list[Any], subject: str, width: int) -> Floats:
    try:
        return np.frombuffer(array("d", items))  # unlike numpy, this refuses "0.5"
    except (TypeError, OverflowError):
        numbers = array("d")
        for item in items:
            try:
                numbers.append(np.nan if item is None else item)
            except (TypeError, OverflowError):
                problem = f"{item!r:.40} is not a number. Send numbers only."
                raise refusal(subject, len(numbers) // width, problem) from None
        return np.frombuffer(numbers)


def require_finite(numbers: Floats, subject: str) -> None:
    finite = np.isfinite(numbers)
    if not finite.all():
        problem = "it is missing, NaN or infinite. Give every row a finite number."
        raise refusal(subject, first_row(~finite), problem)


def code_type(categories: int) -> type[np.signedinteger[Any]]:
    """The narrowest type that holds every code, and -1."""
    return np.int8 if categories < 1 << 7 else np.int16 if categories < 1 << 15 else np.int32


def to_categorical(values: Any, subject: str) -> Categorical:
    """A flat list or array as codes. None and NaN become missing."""
    if isinstance(values, Categorical):
        return values
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        distinct, codes = np.unique(values, return_inverse=True)
        return recode(
            Categorical(codes, distinct.tolist()), distinct[distinct == distinct].tolist()
        )
    items = values.tolist() if isinstance(values, np.ndarray) else values
    items = items.items if isinstance(items, Texts) else items
    if not isinstance(items, list):
        raise refusal(subject, None, "send a list with one value for each row.")
    try:
        seen = dict.fromkeys(items)
    except TypeError:
        row = next(row for row, item in enumerate(items) if type(item).__hash__ is None)
        raise refusal(subject, row, "it holds several values. Give each row one.") from None
    present = [item for item in seen if item is not None and item == item]
    positions = dict.fromkeys(seen, -1) | {item: code for code, item in enumerate(present)}
    codes = np.fromiter(map(positions.__getitem__, items), code_type(len(present)), len(items))
    return Categorical(codes, [_label(item, items, subject) for item in present])


def to_builtin(item: Any) -> Any:
    """A numpy scalar as Python's own. Anything else stays as it is."""
    return item.item() if isinstance(item, np.generic) else item


def _label(item: Any, items: list[Any], subject: str) -> Label:
    label = to_builtin(item)
    if not isinstance(label, (str, int, float)):
        problem = f"a {type(item).__name__} is not a string, a number or a boolean. Convert it."
        raise refusal(subject, items.index(item), problem)
    return label


def recode(values: Categorical, categories: Sequence[Label]) -> Categorical:
    """`values` as positions in `categories`; anything else becomes missing."""
    positions = {category: code for code, category in enumerate(categories)}
    table = [positions.get(category, -1) for category in values.categories]
    codes = values.codes.view(np.int8) if values.codes.dtype == bool else values.codes
    return Categorical(np.array([*table, -1], code_type(len(categories)))[codes], list(categories))


def to_column(values: Any, subject: str) -> Column:
    """A column as numbers if it holds nothing else, and otherwise as categories."""
    numeric = (
        values.dtype.kind in "iuf"
        if isinstance(values, np.ndarray)
        else isinstance(values, list) and set(map(type, values)) <= {int, float, type(None)}
    )
    column = to_floats(values, subject) if numeric else to_categorical(values, subject)
    if isinstance(column, Categorical) and column.codes.dtype.kind != "i":
        column = recode(column, column.categories)
    if (column.codes if isinstance(column, Categorical) else column).ndim != 1:
        raise refusal(subject, None, "send a flat list with one value for each row.")
    return column
