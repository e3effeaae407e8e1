"""Lets analyses take turns at a worker's processor, so that queries keep their share of it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from holdoutguard_core.errors import Unavailable

_LONG_SECONDS = 1.0
# A request that waits keeps its body in memory, so it soon gives up, and its client retries.
_PATIENCE_SECONDS = 3.0
_SHORT_LANE, _LONG_LANE = threading.Lock(), threading.Lock()


@contextmanager
def turn(seconds: float) -> Iterator[None]:
    """A worker runs one long analysis and one short one at a time. `seconds` is a rough guess."""
    lane = _SHORT_LANE if seconds < _LONG_SECONDS else _LONG_LANE
    if not lane.acquire(timeout=_PATIENCE_SECONDS):
        raise Unavailable("This worker is busy with other analyses. Try again shortly.")
    try:
        yield
    finally:
        lane.release()
