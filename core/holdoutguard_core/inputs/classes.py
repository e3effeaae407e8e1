"""Labels as class codes, fast. Whatever these cannot match is left to `arrays.to_categorical`."""

from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.inputs.arrays import code_type
from holdoutguard_core.wire import Label

_BLOCK_ROWS = 1 << 15  # each block is read from memory once, and then from the cache
_FEW_CLASSES = 6

Codes = NDArray[Any]


def codes_type(classes: int) -> Any:
    """Two classes are booleans, which pack into bits."""
    return bool if classes == 2 else code_type(classes)


def match_classes(values: list[Any] | NDArray[Any], classes: list[Label]) -> Codes | None:
    """Each of the flat `values` as its position in `classes`, or None if one is not there."""
    if isinstance(values, list):
        return _look_up(values, classes)
    match = _matcher(values.dtype.kind, classes)
    if len(values) <= _BLOCK_ROWS:
        return match(values, classes)
    codes = np.empty(len(values), codes_type(len(classes)))
    for start in range(0, len(values), _BLOCK_ROWS):
        block = match(values[start : start + _BLOCK_ROWS], classes)
        if block is None:
            return None
        codes[start : start + _BLOCK_ROWS] = block
    return codes


def _matcher(kind: str, classes: list[Label]) -> Callable[[Any, list[Label]], Codes | None]:
    if kind in "iu" and len(classes) > 2 and classes == list(range(len(classes))):
        return _already_codes
    comparable = "U" if isinstance(classes[0], str) else "biuf"
    if kind not in comparable or len(classes) > _FEW_CLASSES:
        return _look_up
    return _compare_strings if kind == "U" else _compare


def _already_codes(values: NDArray[Any], classes: list[Label]) -> Codes | None:
    in_range = values.min() >= 0 and values.max() < len(classes)
    return values.astype(codes_type(len(classes))) if in_range else None


def _compare(values: NDArray[Any], classes: list[Label]) -> Codes | None:
    matches = [values == label for label in classes]
    if sum(map(np.count_nonzero, matches)) != len(values):
        return None
    codes: Codes = matches[1]
    for code, match in enumerate(matches[2:], start=2):
        codes = codes + match * np.int8(code)
    return codes


def _compare_strings(values: NDArray[Any], classes: list[Label]) -> Codes | None:
    """Tells the classes apart by one letter, then checks all letters at once, as integers.

    That is three times as fast as `==`, and halves the time of a batch of string labels.
    """
    names = np.array(classes, values.dtype)
    values = np.ascontiguousarray(values)
    known, given = (each.view(np.uint32).reshape(len(each), -1) for each in (names, values))
    place = next((at for at, each in enumerate(known.T) if len(set(each)) == len(classes)), None)
    if place is None or names.tolist() != classes:  # a class may be too long for this array
        return _compare(values, classes)
    codes = _compare(given[:, place], known[:, place].tolist())
    same = codes is not None and np.array_equal(known.take(codes.view(np.int8), axis=0), given)
    return codes if same else None


def _look_up(values: list[Any] | NDArray[Any], classes: list[Label]) -> Codes | None:
    position = {label: code for code, label in enumerate(classes)}.__getitem__
    found = map(position, values if isinstance(values, list) else values.tolist())
    try:
        packed = bytes(found) if len(classes) <= 256 else array("H", found)
    except (KeyError, TypeError):
        return None
    return np.asarray(memoryview(packed)).astype(codes_type(len(classes)))
