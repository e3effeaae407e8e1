"""Reads request bodies within the limits, in JSON or as frames."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import jiter
import numpy as np
from flask import Request

from holdoutguard_core import limits, wire
from holdoutguard_core.errors import LimitExceeded, MalformedRequest, Unavailable

_PIECE_BYTES = 1 << 16
_UNGATED_BYTES = 1 << 18
_WAIT_SECONDS = 30
# How much memory a byte of body may take once parsed: packed bits and JSON both swell.
_FRAME_GROWTH, _JSON_GROWTH = 8, 24


class _MemoryGate:
    """Lets large bodies in while they fit together. The very largest go one at a time."""

    def __init__(self, capacity: int) -> None:
        self._capacity = self._free = capacity
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        size = min(size, self._capacity)
        with self._changed:
            if not self._changed.wait_for(lambda: self._free >= size, _WAIT_SECONDS):
                raise Unavailable("This worker is busy with other large requests. Try again.")
            self._free -= size
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()


_GATE = _MemoryGate(384 * limits.MIB)


def _is_frame(request: Request) -> bool:
    return bool(request.environ.get("CONTENT_TYPE", "").startswith(wire.MEDIA_TYPE))


@contextmanager
def received(request: Request) -> Iterator[wire.Buffer]:
    """The body, which counts against the worker's memory for as long as the context lasts."""
    frame, length = _is_frame(request), request.content_length
    limit = limits.BODY_BYTES if frame else limits.JSON_BYTES
    if length is not None and length > limit:
        raise _too_large(limit)
    if length is not None and length <= _UNGATED_BYTES:
        yield _read(request.environ["wsgi.input"], length, limit)
        return
    with _GATE.holding((length or limit) * (_FRAME_GROWTH if frame else _JSON_GROWTH)):
        # A chunked body has no length, and werkzeug would silently cut it at the limit.
        yield _read(request.environ["wsgi.input"], length, limit)


def _read(stream: IO[bytes], length: int | None, limit: int) -> wire.Buffer:
    body: wire.Buffer
    try:
        if length is not None and length <= _PIECE_BYTES:
            body = stream.read(length)
        else:
            body = _read_pieces(stream, limit if length is None else length, limit)
    except OSError:
        raise MalformedRequest("The body broke off or is badly chunked. Send it again.") from None
    if length is not None and len(body) < length:
        raise MalformedRequest("The body is shorter than its Content-Length. Send it again.")
    return body


def _read_pieces(stream: IO[bytes], room: int, limit: int) -> memoryview:
    buffer, filled = np.empty(room, np.uint8).data, 0  # its pages cost nothing until written
    if hasattr(stream, "readinto"):  # offered only for a body of known length
        while filled < room and (count := stream.readinto(buffer[filled:])):
            filled += count
        return buffer[:filled]
    while piece := stream.read(_PIECE_BYTES):
        if filled + len(piece) > room:
            raise _too_large(limit)
        buffer[filled : filled + len(piece)] = piece
        filled += len(piece)
    return buffer[:filled]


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
    try:
        # NaN is let through here, so that the check on predictions can name its row.
        return jiter.from_json(text, allow_inf_nan=True, catch_duplicate_keys=True)
    except ValueError as error:
        raise MalformedRequest(
            f"The body is not JSON nested at most {limits.NESTING} deep: {error!s:.200}. "
            "See /docs for an example."
        ) from None
