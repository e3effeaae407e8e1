"""Reads request bodies within the limits, in JSON or as frames."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import jiter
import numpy as np
from flask import Request

from holdoutguard_core import limits, wire
from holdoutguard_core.errors import LimitExceeded, MalformedRequest
from holdoutguard_core.limits import MIB
from holdoutguard_service.http.lanes import Lane

_PIECE_BYTES = 1 << 16
_SMALL_BYTES, _MEDIUM_BYTES = MIB // 4, 4 * MIB
# The memory that a request may take, for each byte of its body and for each row scored.
_FRAME_GROWTH, _JSON_GROWTH, _ROW_BYTES = 8, 24, 64
_SMALL_MEMORY, _MEDIUM_MEMORY = 4 * MIB, 96 * MIB
_MEDIUM = Lane(slots=4, memory=_MEDIUM_MEMORY, waiting_bytes=64 * MIB)
_LARGE = Lane(slots=2, memory=288 * MIB, waiting_bytes=128 * MIB)
_LONG_LIST = re.compile(rb"\[([-+.,0-9eE\s]{4096,}+)\]")
_SOME_ITEMS = re.compile(rb"(?s).{1,32768}[^,]*")


def _is_frame(request: Request) -> bool:
    return bool(request.environ.get("CONTENT_TYPE", "").startswith(wire.MEDIA_TYPE))


@contextmanager
def received(request: Request, rows: int = limits.ROWS) -> Iterator[wire.Buffer]:
    """The body of a request about `rows` at most.

    Unless its work is small, it holds a place in a lane for as long as the context lasts.
    """
    is_frame, length = _is_frame(request), request.content_length
    limit = limits.BODY_BYTES if is_frame else limits.JSON_BYTES
    # Not werkzeug's stream, which would silently cut a chunked body at the limit.
    stream = request.environ["wsgi.input"]
    most = limit if length is None else length
    if most > limit:
        raise _too_large(limit)
    with ExitStack() as stack:
        count = None
        if most > _SMALL_BYTES:
            lane = _MEDIUM if most <= _MEDIUM_BYTES else _LARGE
            count = stack.enter_context(lane.receiving())
        body = _read(stream, length, limit, count)
        # A row takes one bit of a frame, or two bytes of JSON, at the least.
        size = len(body)
        growth, held = (_FRAME_GROWTH, 8 * size) if is_frame else (_JSON_GROWTH, size // 2)
        memory = size * growth + min(rows, held) * _ROW_BYTES
        if memory > _SMALL_MEMORY:
            stack.enter_context((_MEDIUM if memory <= _MEDIUM_MEMORY else _LARGE).running(memory))
        yield body


def _read(
    stream: IO[bytes], length: int | None, limit: int, count: Callable[[int], None] | None
) -> wire.Buffer:
    body: wire.Buffer
    try:
        if length is not None and length <= _PIECE_BYTES:
            body = stream.read(length)
        else:
            body = _read_pieces(stream, limit if length is None else length, count)
    except OSError:
        raise MalformedRequest(
            "The body stalled, broke off or is badly chunked. Send it again."
        ) from None
    if length is not None and len(body) < length:
        raise MalformedRequest("The body is shorter than its Content-Length. Send it again.")
    return body


def _read_pieces(stream: IO[bytes], most: int, count: Callable[[int], None] | None) -> memoryview:
    buffer, filled = np.empty(most, np.uint8).data, 0  # its pages cost nothing until written
    while size := _read_piece(stream, buffer[filled:], most):
        filled += size
        if count and filled > _SMALL_BYTES:
            count(min(size, filled - _SMALL_BYTES))
    return buffer[:filled]


def _read_piece(stream: IO[bytes], target: memoryview, most: int) -> int:
    if hasattr(stream, "readinto"):  # offered only for a body of known length
        return int(stream.readinto(target[:_MEDIUM_BYTES]))
    piece = stream.read(_PIECE_BYTES)
    if len(piece) > len(target):
        raise _too_large(most)
    target[: len(piece)] = piece
    return len(piece)


def _too_large(limit: int) -> LimitExceeded:
    return LimitExceeded(
        f"The body is over {limit // limits.MIB} MiB. Send fewer candidates at once; the Python "
        f"client splits batches itself, and its binary bodies may reach "
        f"{limits.BODY_BYTES // limits.MIB} MiB."
    )


def parse(body: wire.Buffer, request: Request) -> Any:
    """Whatever is not a frame is read as JSON, so curl needs no Content-Type."""
    return wire.decode(body, _parse_json) if _is_frame(request) else _parse_json(bytes(body))


def _parse_json(text: bytes) -> Any:
    if len(text) > limits.JSON_CONTAINERS:
        remedy = "Send fewer at once, or use the Python client, which sends arrays in binary."
        limits.check(text.count(b","), limits.JSON_VALUES, "values in JSON", remedy)
        containers = text.count(b"[") + text.count(b"{") + text.count(b":")
        limits.check(
            containers, limits.JSON_CONTAINERS, "lists, objects and fields in JSON", remedy
        )
    if len(text) > _MEDIUM_BYTES:
        with suppress(ValueError):  # parsing it whole then says where the fault is
            return _parse_in_pieces(text)
    try:
        return _from_json(text)
    except ValueError as error:
        raise MalformedRequest(
            f"The body is not JSON nested at most {limits.NESTING} deep: {error!s:.200}. "
            "See /docs for an example."
        ) from None


def _parse_in_pieces(text: bytes) -> Any:
    """The parser holds the GIL, so it gets long lists of numbers a piece at a time.

    Each list is first replaced by a random name. One inside a string thus causes a ValueError.
    """
    lists: dict[str, list[Any]] = {}

    def lift(match: re.Match[bytes]) -> bytes:
        name = f"list-{os.urandom(16).hex()}"
        numbers = lists[name] = []
        for piece in _SOME_ITEMS.finditer(b"," + match[1]):  # each begins with a comma
            numbers += _from_json(b"[0%b]" % piece[0])[1:]
            time.sleep(0.0001)  # a small request needs the GIL a dozen times
        return b'"%b"' % name.encode()

    outline = _from_json(_LONG_LIST.sub(lift, text))
    return _put_back(outline, lists) if lists else outline


def _put_back(value: Any, lists: dict[str, list[Any]]) -> Any:
    # A closure that called itself would keep the lists until a full collection, which stalls.
    if isinstance(value, dict):
        return {name: _put_back(each, lists) for name, each in value.items()}
    if isinstance(value, list):
        return [_put_back(each, lists) for each in value]
    return lists.get(value, value)


def _from_json(text: bytes) -> Any:
    # NaN is let through here, so that the check on predictions can name its row.
    return jiter.from_json(text, allow_inf_nan=True, catch_duplicate_keys=True)
