"""One worker's handle on the store. It holds caches and locks, and no state of its own."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from cachetools import TTLCache

from holdoutguard.errors import ConfigurationError, RateLimited
from holdoutguard.protocol import limits
from holdoutguard_service.store.connection import Backend
from holdoutguard_service.store.keyring import Cipher, Keyring
from holdoutguard_service.store.keys import SERVICE
from holdoutguard_service.store.ledgers import Ledgers
from holdoutguard_service.store.log import Log
from holdoutguard_service.store.records import Snapshot
from holdoutguard_service.store.registry import Registry

T = TypeVar("T")

_CACHE_SECONDS = 3600
_LOCKS = 257


class Service:
    def __init__(
        self, backend: Backend, keyring: Keyring, *, rate_limit: float = limits.REQUESTS_PER_SECOND
    ) -> None:
        self.backend, self.keyring = backend, keyring
        self.ledgers, self.log, self.registry = Ledgers(backend), Log(backend), Registry(backend)
        self.cache = SealedCache()
        self.rate_limiter = RateLimiter(rate_limit)
        self._locks = [threading.Lock() for _ in range(_LOCKS)]

    def own_snapshot(self, **wanted: str) -> Snapshot:
        snapshot = self.ledgers.snapshot(SERVICE, **wanted)
        if snapshot is None:
            raise ConfigurationError(
                "Redis holds no holdoutguard data: it was emptied or replaced. Restore it, or "
                "restart `holdoutguard serve` to begin anew."
            )
        return snapshot

    def own_cipher(self) -> Cipher:
        """The service's data key. Reading it proves that Redis answers and the key is right."""
        return self.keyring.cipher(SERVICE, self.own_snapshot().account.wrapped_key or b"")

    def lock_for(self, ledger: str, document: str) -> threading.Lock:
        """Threads of one worker take turns at a document, rather than race in Redis."""
        return self._locks[hash((ledger, document)) % _LOCKS]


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


class RateLimiter:
    """Counts each token's requests in the current second."""

    def __init__(self, per_second: float) -> None:
        self._per_second, self._second = per_second, 0
        self._counts: dict[str, int] = {}

    def admit(self, token_id: str) -> None:
        second = int(time.monotonic())
        if second != self._second:
            self._second, self._counts = second, {}
        count = self._counts[token_id] = self._counts.get(token_id, 0) + 1
        if count > self._per_second:
            raise RateLimited(
                f"This token sent over {self._per_second:g} requests in a second. "
                "Wait a second, and send candidates in batches."
            )
