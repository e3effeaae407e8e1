"""Limits the memory and the processor that large requests take, apart from small ones.

A body counts only as its bytes arrive, and takes its turn to run only once it is whole. So a slow
upload holds up nobody.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from holdoutguard_core.errors import Unavailable

_WAIT_SECONDS = 30


class Lane:
    """For bodies of one size: up to `slots` run at once, while they fit in `memory` together.

    Those that arrive or wait may hold `waiting_bytes`. One at a time may go past that, or
    half-received bodies could fill it and wait for each other.
    """

    def __init__(self, *, slots: int, memory: int, waiting_bytes: int) -> None:
        self._memory = self._free_memory = memory
        self._slot, self._free_bytes = memory // slots, waiting_bytes
        self._overdrawn = False
        self._changed, self._queue = threading.Condition(), threading.Lock()

    @contextmanager
    def receiving(self) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with each count of bytes read. It waits until they fit."""
        held, overdraws = 0, False

        def count(size: int) -> None:
            nonlocal held, overdraws
            if overdraws:
                return
            with self._changed:
                self._wait_for(lambda: self._free_bytes >= size or not self._overdrawn)
                if self._free_bytes >= size:
                    self._free_bytes -= size
                    held += size
                else:
                    self._overdrawn = overdraws = True

        try:
            yield count
        finally:
            with self._changed:
                self._free_bytes += held
                self._overdrawn &= not overdraws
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
