"""The binary encoding of a document that holds arrays, as docs/http.md lays it out.

A frame is a length, a JSON header, then each array's bytes. Neither end copies an array.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.errors import MalformedRequest

MEDIA_TYPE = "application/vnd.holdoutguard.arrays"

Label = str | int | float | bool
Buffer = bytes | memoryview

_ALIGNMENT = 8
_MOST_TEXTS = 2 * limits.ROWS  # each row's id, and its group or answer
_NUMBERS = {name: np.dtype("<" + name) for name in ("u1", "u2", "i1", "i2", "i4", "i8", "f4", "f8")}
_STORED_AS = {"bits": "u1", "hash": "i8"}


@dataclass(frozen=True, eq=False, repr=False)
class Categorical:
    """Values as positions in `categories`; -1 is a missing value."""

    codes: NDArray[Any]
    categories: list[Label]

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True, eq=False, repr=False)
class Texts:
    """Strings that hold no NUL, too many for the header."""

    items: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Hashes:
    """Strings by their 64-bit hashes, which must not be mistaken for numbers."""

    keys: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.keys)


Array = NDArray[Any] | Categorical | Texts | Hashes
ARRAY_TYPES = (np.ndarray, Categorical, Texts, Hashes)


def encode(document: Mapping[str, Any]) -> list[Buffer]:
    """The pieces of a frame. An array is a field of `document`, or of a dict in it."""
    arrays: list[dict[str, Any]] = []
    buffers: list[Buffer] = []

    def lift(fields: Mapping[str, Any], path: list[str]) -> dict[str, Any]:
        plain = {}
        for name, value in fields.items():
            if isinstance(value, ARRAY_TYPES):
                entry, data = _encode_array(value)
                arrays.append({"path": [*path, name], **entry})
                buffers.extend((data, bytes(-len(data) % _ALIGNMENT)))
            else:
                plain[name] = lift(value, [name]) if isinstance(value, dict) and not path else value
        return plain

    fields = lift(document, [])
    header = orjson.dumps({"fields": fields, "arrays": arrays}, option=orjson.OPT_SERIALIZE_NUMPY)
    header += b" " * (-(len(header) + 4) % _ALIGNMENT)
    return [len(header).to_bytes(4, "little") + header, *filter(len, buffers)]


def _encode_array(array: Array) -> tuple[dict[str, Any], Buffer]:
    if isinstance(array, Texts):
        text = "\0".join(array.items).encode()
        return {"dtype": "text", "shape": [len(array.items)], "bytes": len(text)}, text
    if isinstance(array, Categorical):
        entry, data = _encode_array(array.codes)
        return {**entry, "categories": array.categories}, data
    if isinstance(array, Hashes):
        entry, data = _encode_array(array.keys)
        return {**entry, "dtype": "hash"}, data
    if array.dtype == bool:
        name, packed = "bits", np.packbits(array, axis=-1)
    else:
        name = array.dtype.str[1:] if array.dtype.str[1:] in _NUMBERS else "f8"
        packed = array.astype(_NUMBERS[name], copy=False)
    return {"dtype": name, "shape": array.shape}, packed.ravel().view(np.uint8).data


def decode(frame: Buffer, parse: Callable[[bytes], Any] = orjson.loads) -> dict[str, Any]:
    """The document in `frame`. Its arrays are views of the frame, and bits become booleans."""
    view = memoryview(frame)
    offset = 4 + int.from_bytes(view[:4], "little")
    _require(offset <= len(view), "its header is cut short")
    limits.check(offset, limits.JSON_BYTES, "bytes of header", "Send long lists as arrays.")
    match parse(bytes(view[4:offset])):
        case {"fields": dict(document), "arrays": list(arrays)}:
            pass
        case _:
            raise _malformed("its header must hold `fields` and `arrays`")
    values = texts = 0
    for entry in arrays:
        shape = _shape(entry)
        values += math.prod(shape)
        limits.check(values, limits.BATCH_VALUES, "values in one request", "Send fewer at once.")
        texts += shape[0] * (entry.get("dtype") == "text")
        limits.check(texts, _MOST_TEXTS, "texts in one request", "Send text columns as categories.")
        offset += -offset % _ALIGNMENT
        array, size = _decode_array(entry, shape, view[offset:])
        _place(document, entry.get("path"), array)
        offset += size
    _require(len(view) - offset < _ALIGNMENT, "bytes are left over after its last array")
    return document


def _shape(entry: Any) -> list[int]:
    shape = entry.get("shape") if isinstance(entry, dict) else None
    if not isinstance(shape, list) or not 1 <= len(shape) <= 3:
        raise _malformed("an array's shape must list 1 to 3 lengths")
    for length in shape:
        _require(type(length) is int and length >= 0, "an array's lengths must be whole numbers")
        limits.check(length, limits.ROWS, "rows", "Use a sample.")
    return shape


def _decode_array(entry: dict[str, Any], shape: list[int], view: memoryview) -> tuple[Array, int]:
    name = entry.get("dtype")
    if name == "text":
        return _decode_texts(entry.get("bytes"), shape, view)
    dtype = _NUMBERS.get(_STORED_AS.get(str(name), str(name)))
    if dtype is None:
        raise _malformed(f"an array's dtype must be bits, text, hash or {', '.join(_NUMBERS)}")
    stored = [*shape[:-1], (shape[-1] + 7) // 8] if name == "bits" else shape
    size = math.prod(stored) * dtype.itemsize
    _require(size <= len(view), "an array is cut short")
    array = np.frombuffer(view[:size], dtype).reshape(stored)
    if name == "bits":
        array = np.unpackbits(array, axis=-1, count=shape[-1]).view(bool)
    if name == "hash":
        return Hashes(array), size
    if "categories" in entry:
        return _categorical(array, entry["categories"]), size
    return array, size


def _decode_texts(size: Any, shape: list[int], view: memoryview) -> tuple[Texts, int]:
    _require(type(size) is int and 0 <= size <= len(view), "a text array is cut short")
    try:
        items = str(view[:size], "utf-8").split("\0", shape[0])
    except UnicodeDecodeError:
        raise _malformed("a text array is not UTF-8") from None
    _require([len(items)] == shape, "a text array does not match its shape")
    return Texts(items), size


def _categorical(codes: NDArray[Any], categories: Any) -> Categorical:
    _require(
        isinstance(categories, list) and set(map(type, categories)) <= {str, int, float, bool},
        "categories must be a list of strings, numbers or booleans",
    )
    _require(codes.dtype.kind != "f", "an array with categories must hold integers")
    if codes.size and (codes.dtype != bool or len(categories) < 2):
        in_range = int(codes.min()) >= -1 and int(codes.max()) < len(categories)
        _require(in_range, "an array holds a code with no category")
    return Categorical(codes, categories)


def _place(document: dict[str, Any], path: Any, array: Array) -> None:
    match path:
        case [str(name)]:
            document[name] = array
        case [str(parent), str(name)] if isinstance(document.setdefault(parent, {}), dict):
            document[parent][name] = array
        case _:
            raise _malformed("an array's path must name a field, or a field of an object")


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise _malformed(problem)


def _malformed(problem: str) -> MalformedRequest:
    return MalformedRequest(
        f"The binary body is invalid: {problem}. See docs/http.md, or use JSON."
    )
