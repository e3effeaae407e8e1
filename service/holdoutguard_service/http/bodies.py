"""Reads request bodies within the limits, in JSON or as frames."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
# How much memory a byte of body may take once parsed: packed bits and JSON both swell.
_FRAME_GROWTH, _JSON_GROWTH = 8, 24
_MEDIUM = Lane(slots=4, memory=96 * MIB, waiting_bytes=64 * MIB)
_LARGE = Lane(slots=2, memory=288 * MIB, waiting_bytes=128 * MIB)


def _is_frame(request: Request) -> bool:
    return bool(request.environ.get("CONTENT_TYPE", "").startswith(wire.MEDIA_TYPE))


def _lane_for(size: int) -> Lane:
    return _MEDIUM if size <= _MEDIUM_BYTES else _LARGE


@contextmanager
def received(request: Request) -> Iterator[wire.Buffer]:
    """The body. Unless it is small, it holds a place in its lane as long as the context lasts."""
    frame, length = _is_frame(request), request.content_length
    limit = limits.BODY_BYTES if frame else limits.JSON_BYTES
    # Not werkzeug's stream, which would silently cut a chunked body at the limit.
    stream = request.environ["wsgi.input"]
    if length is not None and length > limit:
        raise _too_large(limit)
    if length is not None and length <= _SMALL_BYTES:
        yield _read(stream, length, limit, lambda _: None)
        return
    with _lane_for(length or limit).receiving() as count:
        body = _read(stream, length, limit, count)
        if len(body) <= _SMALL_BYTES:
            yield body
            return
        with _lane_for(len(body)).running(len(body) * (_FRAME_GROWTH if frame else _JSON_GROWTH)):
            yield body


def _read(
    stream: IO[bytes], length: int | None, limit: int, count: Callable[[int], None]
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


def _read_pieces(stream: IO[bytes], most: int, count: Callable[[int], None]) -> memoryview:
    buffer, filled = np.empty(most, np.uint8).data, 0  # its pages cost nothing until written
    while size := _read_piece(stream, buffer[filled:], most):
        filled += size
        if filled > _SMALL_BYTES:
            count(size)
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
    began = time.thread_time()
    try:
        # NaN is let through here, so that the check on predictions can name its row.
        document = jiter.from_json(text, allow_inf_nan=True, catch_duplicate_keys=True)
    except ValueError as error:
        raise MalformedRequest(
            f"The body is not JSON nested at most {limits.NESTING} deep: {error!s:.200}. "
            "See /docs for an example."
        ) from None
    if len(text) > _MEDIUM_BYTES:
        # The parser held the GIL throughout. Requests that queued up meanwhile get to finish.
        time.sleep((time.thread_time() - began) / 2)
    return document
