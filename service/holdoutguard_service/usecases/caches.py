"""What a worker keeps between requests. Losing any of it costs only time."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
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
        self._loading: dict[tuple[str, str], Future[Any]] = {}
        self._lock = threading.Lock()

    def get(self, ledger: str, name: str, load: Callable[[], tuple[T, int]]) -> T:
        """`load` gives the value and its size.

        Threads that want one item at once share one load, even if it is too large to keep. Those
        that want another do not wait for it.
        """
        key = ledger, name
        while True:
            with self._lock:
                if item := self._items.get(key):
                    return cast(T, item[0])
                loading = self._loading.get(key)
                if loading is None:
                    loading = self._loading[key] = Future()
                    break
            if item := loading.result():
                return cast(T, item[0])
        try:
            item = load()
            return item[0]
        finally:
            with self._lock, suppress(ValueError):  # larger than the whole cache
                # It is missing if the ledger was forgotten meanwhile.
                if self._loading.get(key) is loading and self._loading.pop(key) and item:
                    self._items[key] = item
            loading.set_result(item)  # None after a failure, which may be this caller's alone

    def forget(self, ledger: str) -> None:
        with self._lock:
            for kept in (self._items, self._loading):
                for key in [key for key in kept if key[0] == ledger]:
                    kept.pop(key, None)
