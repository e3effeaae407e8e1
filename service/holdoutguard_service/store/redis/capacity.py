"""Tells when Redis's memory or disk is full."""

import os
import shutil
import time
from pathlib import Path

from holdoutguard_core.errors import Unavailable
from holdoutguard_core.limits import MIB
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.node_connection import info_fields

LEAST_FREE_BYTES = MIB
"""Less than this counts as full. What is left serves revocations and retirements."""

_SPARE_FILE_BYTES = 256 << 10
_RECHECK_SECONDS = 0.05


class Disk:
    """The state folder's disk. Redis exits if it cannot append, so writes stop before that.

    A spare file holds back a little space, and is deleted once something else has taken the rest.
    """

    def __init__(self, state_dir: Path) -> None:
        self._folder, self._spare = state_dir, state_dir / "spare"
        self._free, self._expires = 0, 0.0

    def keep_spare(self) -> None:
        self._spare.write_bytes(os.urandom(_SPARE_FILE_BYTES))  # zeros might be compressed away

    def is_full(self, wanted_bytes: int = 0) -> bool:
        if (now := time.monotonic()) > self._expires:
            self._free, self._expires = shutil.disk_usage(self._folder).free, now + _RECHECK_SECONDS
            if self._free < _SPARE_FILE_BYTES:
                self._spare.unlink(missing_ok=True)
        return self._free < wanted_bytes + LEAST_FREE_BYTES

    def require_space(self, wanted_bytes: int = 0) -> None:
        if self.is_full(wanted_bytes):
            raise Unavailable(
                "The service's disk is full, and nothing was charged. Free some space on it. "
                "Budgets and logs can be read meanwhile."
            )
        self._free -= wanted_bytes


def require_memory(backend: Backend, ledger: str) -> None:
    """Raises Unavailable if the node that holds `ledger` is at its `maxmemory`."""
    info = info_fields(backend.call(ledger, ("INFO", "memory"))[0])
    limit, used, exempt = (
        int(info.get(name, 0)) for name in ("maxmemory", "used_memory", "mem_not_counted_for_evict")
    )
    if limit and used - exempt > limit - min(LEAST_FREE_BYTES, limit // 10):
        raise Unavailable(
            "Redis is out of memory. Raise its `maxmemory`, or retire a holdout. Reading, "
            "revoking, retiring and signing in still work."
        )
