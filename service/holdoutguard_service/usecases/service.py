"""One worker's handle on the store. It holds caches and locks, and no state of its own."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar, cast

from cachetools import TTLCache

from holdoutguard_core import limits
from holdoutguard_core.errors import ConfigurationError, RateLimited, Unavailable
from holdoutguard_service.store.ledger.keyring import Cipher, Keyring
from holdoutguard_service.store.ledger.log import Log
from holdoutguard_service.store.ledger.records import Snapshot
from holdoutguard_service.store.ledger.registry import Registry
from holdoutguard_service.store.recovery.marks import Marks
from holdoutguard_service.store.recovery.watched_ledgers import WatchedLedgers
from holdoutguard_service.store.redis import capacity
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE

_LOCKS = 257


class Service:
    def __init__(
        self,
        backend: Backend,
        keyring: Keyring,
        *,
        rate_limit: float = limits.REQUESTS_PER_SECOND,
        marks: Marks | None = None,
        disk: capacity.Disk | None = None,
    ) -> None:
        self.backend, self.keyring = backend, keyring
        self.ledgers = WatchedLedgers(backend, keyring, marks, disk)
        self.log, self.registry = Log(backend), Registry(backend)
        self.cache = SealedCache()
        self.rate_limiter = RateLimiter(rate_limit)
        self._locks = [threading.Lock() for _ in range(_LOCKS)]

    def own_snapshot(self, **wanted: str) -> Snapshot:
        snapshot = self.ledgers.snapshot(SERVICE, **wanted)
        if snapshot is None:
            raise ConfigurationError(
                "Redis holds no holdoutguard data: it was emptied or replaced. Restore it with "
                "`holdoutguard admin restore`."
            )
        return snapshot

    def own_cipher(self) -> Cipher:
        """The service's data key. Reading it proves that Redis answers and the key is right."""
        return self.keyring.cipher(SERVICE, self.own_snapshot().account.wrapped_key or b"")

    def require_space(self) -> None:
        """Raises Unavailable if Redis's memory, on any node in use, or its disk is full."""
        spread = self.registry.holdouts() if self.backend.location.kind == "cluster" else ()
        for ledger in {self.backend.address_of(each): each for each in (SERVICE, *spread)}.values():
            capacity.require_memory(self.backend, ledger)
        if self.ledgers.disk:
            self.ledgers.disk.require_space()

    def lock_for(self, ledger: str, document: str) -> threading.Lock:
        """Threads of one worker take turns at a document, rather than race in Redis."""
        return self._locks[hash((ledger, document)) % _LOCKS]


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


_LONG_SECONDS = 1.0
# A request that waits keeps its body in memory, so it soon gives up, and its client retries.
_PATIENCE_SECONDS = 3.0
_SHORT_LANE, _LONG_LANE = threading.Lock(), threading.Lock()


def turn(seconds: float) -> AbstractContextManager[bool]:
    """A worker runs one long analysis and one short one at a time. `seconds` is a rough guess."""
    lane = _SHORT_LANE if seconds < _LONG_SECONDS else _LONG_LANE
    return holding(lane, _PATIENCE_SECONDS, "This worker is busy with other analyses.")


@contextmanager
def holding(lock: threading.Lock, seconds: float, why_busy: str) -> Iterator[bool]:
    """Waits up to `seconds` for `lock`, and yields whether it had to wait."""
    has_waited = not lock.acquire(blocking=False)
    if has_waited and not lock.acquire(timeout=seconds):
        raise Unavailable(f"{why_busy} Try again shortly.")
    try:
        yield has_waited
    finally:
        lock.release()
