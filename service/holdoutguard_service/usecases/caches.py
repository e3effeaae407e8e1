"""What a worker keeps between requests. Losing any of it costs only time."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from cachetools import TTLCache

from holdoutguard_core import limits

T = TypeVar("T")

_CACHE_SECONDS = 3600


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
