"""What a worker keeps between requests. Losing any of it costs only time."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

from cachetools import TTLCache

from holdoutguard.protocol import limits
from holdoutguard_service.store.records import Snapshot

T = TypeVar("T")

_CACHE_SECONDS = 3600
_RECALL_SECONDS = 1
_RECALLED_RUNS = 128
_RECALLED_BYTES = 1 << 18


class SealedCache:
    """Decrypted labels and the like, by ledger and name, within a limit on bytes."""

    def __init__(self) -> None:
        self._items: TTLCache[tuple[str, str], tuple[Any, int]] = TTLCache(
            limits.LABEL_CACHE_BYTES, _CACHE_SECONDS, getsizeof=lambda item: item[1]
        )
        self._lock, self._loading = threading.Lock(), threading.Lock()

    def get(self, ledger: str, name: str, load: Callable[[], tuple[T, int]]) -> T:
        """`load` gives the value and its size."""
        with self._lock:
            item = self._items.get((ledger, name))
        if item is None:
            # One load at a time, or a cold worker's threads would each decrypt a copy.
            with self._loading:
                with self._lock:
                    item = self._items.get((ledger, name))
                item = item or load()
                with self._lock, suppress(ValueError):  # larger than the whole cache
                    self._items[ledger, name] = item
        return cast(T, item[0])

    def forget(self, ledger: str) -> None:
        with self._lock:
            for cached in [cached for cached in self._items if cached[0] == ledger]:
                self._items.pop(cached, None)


class Recalled(NamedTuple):
    """A snapshot that was read at `read_at`, with this worker's commits since then applied."""

    ledger: str
    snapshot: Snapshot
    read_at: float


class RecentCommits:
    """Lets a search's next query skip its read. What is recalled may be stale."""

    def __init__(self) -> None:
        self._items: dict[Hashable, Recalled] = {}

    def get(self, key: Hashable) -> Recalled | None:
        item = self._items.get(key)
        return item if item and time.monotonic() - item.read_at < _RECALL_SECONDS else None

    def put(self, key: Hashable, item: Recalled) -> None:
        if len(self._items) >= _RECALLED_RUNS and key not in self._items:
            self._items = {}
        document = item.snapshot.document
        if document and len(document.bulk or b"") <= _RECALLED_BYTES:
            self._items[key] = item
