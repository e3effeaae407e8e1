"""Gets the sealed data of a retired holdout, or of a past edition, out of Redis's files.

Deleted data stays in those files until a rewrite that began after the deletion has finished. Redis
runs one rewrite at a time and refuses others. So a retired ledger counts as not erased until such a
rewrite is seen to succeed, and an `erasure` entry says so.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress

import redis

from holdoutguard_core.errors import HoldoutGuardError
from holdoutguard_core.log.entries.admin import Erasure
from holdoutguard_service.store.ledger.changes import Change, Expect, set_account
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.ledger.registry import Registry
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import Part
from holdoutguard_service.store.redis.location import Address, name_of
from holdoutguard_service.store.redis.node_connection import NodeConnection
from holdoutguard_service.store.redis.settings import shown_settings

NOTICE = "Its sealed data is deleted, but Redis has not yet rewritten its files without it."

_FIELDS = ("state", "edition_id", "erased")
_RETRY_SECONDS = 60
_POLL_SECONDS = 0.02
_AT_WORK = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")

_logger = logging.getLogger("holdoutguard")


def is_done(backend: Backend, ledger: str) -> bool:
    return bool(backend.read(ledger, "HEXISTS", Part.ACCOUNT, "erased"))


def erase_for_ever(ledgers: Ledgers) -> None:
    """A worker's thread, which finishes what a retirement or an earlier start left undone."""
    while True:
        ledgers.backend.begin()
        with suppress(HoldoutGuardError):  # Redis is down, as the requests' log lines say
            erase(ledgers, Registry(ledgers.backend).holdouts())
        time.sleep(_RETRY_SECONDS)


def erase(ledgers: Ledgers, candidates: Iterable[str], seconds: float = math.inf) -> None:
    """Erase what retired or refreshed `candidates` have left on disk, if `seconds` suffice."""
    backend, deadline = ledgers.backend, time.monotonic() + seconds
    by_node: dict[Address, dict[str, list[Expect]]] = defaultdict(dict)
    for ledger in candidates:
        found = backend.read(ledger, "HMGET", Part.ACCOUNT, *_FIELDS)
        state, edition_id, erased = values = [(each or b"").decode() for each in found]
        if (state == "retired" or edition_id) and not erased:
            unchanged = [Expect(Part.ACCOUNT, *pair) for pair in zip(_FIELDS, values, strict=True)]
            by_node[backend.address_of(ledger)][ledger] = unchanged
    for address, retired in by_node.items():
        try:
            with closing(backend.connect(address)) as node:
                _rewrite(node, "BGREWRITEAOF", "aof_last_bgrewrite_status", deadline)
                if shown_settings(node, ["save"]).get("save"):
                    _rewrite(node, "BGSAVE", "rdb_last_bgsave_status", deadline)
        except redis.RedisError as error:
            _logger.warning(
                "Redis at %s still has retired data in its files (%s). This is tried every minute.",
                name_of(address),
                error,
            )
            continue
        for ledger, unchanged in retired.items():
            once = [*unchanged, set_account("erased", 1)]
            ledgers.commit_as_operator(ledger, Change(Erasure, {}, once))


def _rewrite(node: NodeConnection, command: str, status: str, deadline: float) -> None:
    while True:
        _await_idle(node, deadline)
        try:
            node.exchange((command,))
            break
        except redis.ResponseError as error:
            if not any(cause in str(error) for cause in ("in progress", "child process")):
                raise
    if _await_idle(node, deadline)[status] != "ok":
        raise redis.ResponseError(f"{command} failed, and Redis's log says why")


def _await_idle(node: NodeConnection, deadline: float) -> dict[str, str]:
    while time.monotonic() < deadline:
        info = node.info("persistence")
        if all(info[name] == "0" for name in _AT_WORK):
            return info
        time.sleep(_POLL_SECONDS)
    raise redis.TimeoutError("a rewrite is still running")
