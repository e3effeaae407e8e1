"""One worker's handle on the store. It holds caches and locks, and no state of its own."""

import threading
import time

from holdoutguard_core import limits
from holdoutguard_core.errors import ConfigurationError, RateLimited
from holdoutguard_service.store.ledger.keyring import Cipher, Keyring
from holdoutguard_service.store.ledger.log import Log
from holdoutguard_service.store.ledger.records import Snapshot
from holdoutguard_service.store.ledger.registry import Registry
from holdoutguard_service.store.recovery.marks import Marks
from holdoutguard_service.store.recovery.watched_ledgers import WatchedLedgers
from holdoutguard_service.store.redis import capacity
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE
from holdoutguard_service.usecases.caches import SealedCache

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
