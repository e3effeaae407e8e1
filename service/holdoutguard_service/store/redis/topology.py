"""Which node is the primary for a ledger, and how many replicas must acknowledge its writes.

That is every replica that a failover could promote now. Fewer would not do: when Sentinel promotes
one replica, the old primary still has the other to acknowledge writes that are about to be lost.
Where there have been replicas it is also at least one, since a primary with none left may be the
side of a partition that is being replaced.

redis-py's Sentinel and Cluster clients are not used, because WAIT covers only the connection that
sends it, and they choose connections themselves.
"""

import logging
import math
import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

import redis
from redis.crc import key_slot

from holdoutguard_core.errors import ConfigurationError
from holdoutguard_service.store.redis.location import Address, Location, name_of
from holdoutguard_service.store.redis.node_connection import NodeConnection, pairs

_REFRESH_SECONDS = 1
_SURVEY_OPTIONS = {"socket_timeout": 1}

_logger = logging.getLogger("holdoutguard")


class Primary(NamedTuple):
    first_slot: int
    address: Address
    replicas: int


class Survey(NamedTuple):
    """`replicated` says that there are replicas, or were, even if none is well now."""

    primaries: list[Primary]
    replicated: bool


class Topology:
    """A map that is at most a second old while a seed answers, and the last one otherwise."""

    def __init__(self, location: Location) -> None:
        self._location, self._survey = location, _SURVEYS[location.kind]
        self._seeds = list(location.seeds)
        self._primaries: list[Primary] = []
        self._replicated, self._expires = False, -math.inf
        self._connection: NodeConnection | None = None
        self._lock = threading.Lock()

    def primaries(self) -> list[Primary]:
        # Only the first map is worth queueing for.
        if time.monotonic() > self._expires and self._lock.acquire(blocking=not self._primaries):
            try:
                self._refresh()
            finally:
                self._lock.release()
        return self._primaries

    def primary(self, ledger: str) -> Primary:
        primaries = self.primaries()
        if len(primaries) == 1:
            return primaries[0]
        slot = key_slot(ledger.encode())
        return primaries[bisect_right(primaries, slot, key=lambda each: each.first_slot) - 1]

    def expire(self) -> None:
        """After a failure, which may be news of a failover. A lone server has nowhere to go."""
        if self._location.kind:
            self._expires = -math.inf

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _refresh(self) -> None:
        for seeds_left in reversed(range(len(self._seeds))):
            try:
                self._adopt(self._ask(self._seeds[0]))
                break
            except (redis.RedisError, ConfigurationError):
                self.close()
                self._seeds.append(self._seeds.pop(0))
                if not seeds_left and not self._primaries:
                    raise
        self._expires = time.monotonic() + _REFRESH_SECONDS

    def _ask(self, seed: Address) -> Survey:
        if not (self._connection and self._connection.is_usable()):
            self._connection = NodeConnection(seed, self._location.seed_options | _SURVEY_OPTIONS)
        return self._survey(self._connection, seed, self._location.group)

    def _adopt(self, survey: Survey) -> None:
        before, now = (
            sorted({name_of(each.address) for each in primaries})
            for primaries in (self._primaries, survey.primaries)
        )
        if before and before != now:
            _logger.warning(
                "Redis's primary changed from %s to %s.", *map(", ".join, (before, now))
            )
        self._replicated |= survey.replicated
        least = self._location.min_replicas
        least = int(self._replicated) if least is None else least
        self._primaries = [
            each._replace(replicas=max(each.replicas, least)) for each in sorted(survey.primaries)
        ]


def _survey_server(connection: NodeConnection, seed: Address, group: str) -> Survey:
    # `redis-cli --rdb` poses as a replica, with no port.
    replicas = sum(
        name.startswith("slave") and "state=online" in value and "port=0," not in value
        for name, value in connection.info("replication").items()
    )
    return Survey([Primary(0, seed, replicas)], replicas > 0)


def _survey_sentinel(connection: NodeConnection, seed: Address, group: str) -> Survey:
    try:
        (host, port), replicas, summary = connection.exchange(
            ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", group),
            ("SENTINEL", "REPLICAS", group),
            ("SENTINEL", "MASTER", group),
        )
    except redis.exceptions.NoPermissionError:
        raise
    except redis.ResponseError:
        raise ConfigurationError(
            f"The Redis URL names no Sentinel that watches a group {group!r}. Check its ports "
            "and the group's name."
        ) from None
    promotable = sum(
        replica["master-link-status"] == "ok"
        and not {"s_down", "disconnected"} & set(replica["flags"].split(","))
        for replica in map(pairs, replicas)
    )
    # One with `replica-announced no` is counted but not listed, so its health is unknown.
    unlisted = max(int(pairs(summary)["num-slaves"]) - len(replicas), 0)
    return Survey([Primary(0, (host.decode(), int(port)), promotable + unlisted)], replicated=True)


def _survey_cluster(connection: NodeConnection, seed: Address, group: str) -> Survey:
    try:
        ranges, nodes = connection.exchange(("CLUSTER", "SLOTS"), ("CLUSTER", "NODES"))
    except redis.exceptions.NoPermissionError:
        raise
    except redis.ResponseError:
        ranges = []
    if not ranges:
        raise ConfigurationError(
            "The Redis URL names no Cluster that has its slots assigned. Create the Cluster, or "
            "use redis:// for a single server."
        )
    primaries = [
        Primary(first, ((host or b"").decode() or seed[0], port), len(replicas))
        for first, _, (host, port, *_), *replicas in ranges
    ]
    # A line is 8 fields and then slots. A failed primary with no slots left was replaced.
    replicated = any(
        "slave" in (flags := fields[2].split(",")) or ("fail" in flags and len(fields) == 8)
        for fields in map(str.split, nodes.decode().splitlines())
    )
    return Survey(primaries, replicated)


_SURVEYS: dict[str, Callable[[NodeConnection, Address, str], Survey]] = {
    "": _survey_server,
    "sentinel": _survey_sentinel,
    "cluster": _survey_cluster,
}
