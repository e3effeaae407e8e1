"""One worker's handle on the store. It holds caches and locks, and no state of its own."""

import threading
import time

from holdoutguard_core import limits
from holdoutguard_core.errors import ConfigurationError, RateLimited
from holdoutguard_service.store.connection import Backend
from holdoutguard_service.store.keyring import Cipher, Keyring
from holdoutguard_service.store.keys import SERVICE
from holdoutguard_service.store.ledgers import Ledgers
from holdoutguard_service.store.log import Log
from holdoutguard_service.store.records import Snapshot
from holdoutguard_service.store.registry import Registry
from holdoutguard_service.usecases.caches import SealedCache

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
