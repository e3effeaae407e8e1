"""Makes heavy requests take turns, so that they fit in memory and small ones pass them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from flask import Flask, Response

from holdoutguard_core.errors import Unavailable

_WAIT_SECONDS = 30
_LOG_READERS = threading.Semaphore(2)


class Lane:
    """Up to `slots` requests run at once, while they fit in `memory` together.

    A body counts only as its bytes arrive, and its request takes a turn only once it is whole.
    """

    def __init__(self, *, slots: int, memory: int, waiting_bytes: int) -> None:
        self._memory = self._free_memory = memory
        self._slot, self._waiting_bytes = memory // slots, waiting_bytes
        self._received: dict[object, int] = {}
        self._changed, self._queue = threading.Condition(), threading.Lock()

    @contextmanager
    def receiving(self) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with each count of bytes read. It may wait.

        A body goes on while the others, but for the largest, hold at most `waiting_bytes`. So no
        one slow upload holds up another, and the body that grew last can always be finished.
        """
        own = object()

        def has_room() -> bool:
            others = [size for body, size in self._received.items() if body is not own]
            return sum(others) - max(others, default=0) <= self._waiting_bytes

        def count(size: int) -> None:
            with self._changed:
                self._wait_for(has_room)
                self._received[own] = self._received.get(own, 0) + size

        try:
            yield count
        finally:
            with self._changed:
                self._received.pop(own, 0)
                self._changed.notify_all()

    @contextmanager
    def running(self, memory: int) -> Iterator[None]:
        """Waits for a slot and for `memory`. What needs more than the lane has runs alone."""
        share = min(max(memory, self._slot), self._memory)
        # Only the head of the queue competes, or smaller requests could pass it for ever.
        if not self._queue.acquire(timeout=_WAIT_SECONDS):
            raise _busy()
        try:
            with self._changed:
                self._wait_for(lambda: self._free_memory >= share)
                self._free_memory -= share
        finally:
            self._queue.release()
        try:
            yield
        finally:
            with self._changed:
                self._free_memory += share
                self._changed.notify_all()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        if not self._changed.wait_for(condition, _WAIT_SECONDS):
            raise _busy()


def _busy() -> Unavailable:
    return Unavailable("This worker is busy with other large requests. Try again.")


def queue_log_readers(app: Flask) -> None:
    """Reading the audit log holds the GIL, which queries need too. Add all routes before this."""
    readers = {
        rule.endpoint
        for rule in app.url_map.iter_rules()
        if "/audit" in rule.rule and "GET" in (rule.methods or ())
    }
    for endpoint in readers:
        app.view_functions[endpoint] = _in_turn(app.view_functions[endpoint])


def _in_turn(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view, updated=())
    def waiting(**parts: str) -> Any:
        with _LOG_READERS:
            reply = view(**parts)
        if isinstance(reply, Response) and reply.is_streamed and not reply.direct_passthrough:
            reply.response = _each_in_turn(reply.iter_encoded())
        return reply

    return waiting


def _each_in_turn(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """A turn covers making a piece and not sending it, so a slow reader holds none."""
    remaining = iter(pieces)
    while True:
        with _LOG_READERS:
            piece = next(remaining, None)
        if piece is None:
            return
        yield piece
