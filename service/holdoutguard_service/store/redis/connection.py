"""Sends commands to the Redis node that holds a ledger, and waits for its replicas."""

import hashlib
import logging
import re
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from importlib import resources
from typing import Any

import redis
from redis import exceptions

from holdoutguard_core.errors import ConfigurationError, HoldoutGuardError, Unavailable
from holdoutguard_service.store.redis.keys import key
from holdoutguard_service.store.redis.location import Address, Location, name_of
from holdoutguard_service.store.redis.node_connection import (
    SLOWEST_BYTES_A_SECOND,
    Command,
    NodeConnection,
)
from holdoutguard_service.store.redis.topology import Primary, Topology

__all__ = ["Backend", "Command", "Script"]

_ACKNOWLEDGEMENT_MS = 1000
_PROBE_MS = 100
_PROBE_OPTIONS = {"socket_timeout": 0.5, "socket_connect_timeout": 0.5}
# WAIT covers only what its connection wrote, so this writes, and leaves nothing behind. A script
# that begins with DEL may write even when Redis is out of memory.
_BARRIER = "redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], '') redis.call('DEL', KEYS[1])"
_DISABLED = re.compile(r"unknown command ['`](\w+)")
# What INFO says about the usual causes of a stall: a fork, a slow disk or too little memory.
_CLUES = (
    "role",
    "uptime_in_seconds",
    "latest_fork_usec",
    "aof_rewrite_in_progress",
    "aof_delayed_fsync",
    "rdb_bgsave_in_progress",
    "used_memory_human",
    "used_memory_rss_human",
    "connected_slaves",
)

_logger = logging.getLogger("holdoutguard")


@dataclass(frozen=True)
class Script:
    source: str
    sha: str

    @classmethod
    def load(cls, package: str | None, name: str) -> "Script":
        source = resources.files(str(package)).joinpath(name).read_text(encoding="utf-8")
        return cls(source, hashlib.sha1(source.encode()).hexdigest())


class _ThreadState(threading.local):
    """A thread's own connections, and the one by which its request has reached each ledger."""

    def __init__(self) -> None:
        self.connections: dict[Address, NodeConnection] = {}
        self.sources: dict[str, NodeConnection] = {}
        self.unconfirmed: set[str] = set()


class Backend:
    """Never retries: a command that timed out may have run, and only the caller can tell.

    A request reaches each ledger by one connection throughout, or fails. Otherwise it could read
    from a primary that then dies, and have its successor confirm what that one never received.
    """

    def __init__(self, url: str, *, timeout: float | None = None) -> None:
        self.location = Location.parse(url)
        self._options = self.location.options | ({"socket_timeout": timeout} if timeout else {})
        self._topology, self._thread = Topology(self.location), _ThreadState()
        self._stalled: dict[Address, float] = {}  # when each was found so
        self._probing = threading.Lock()

    def begin(self) -> None:
        """Start a request on this thread: nothing that it read before will be used again."""
        self._thread.sources.clear()
        self._thread.unconfirmed.clear()

    def call(self, ledger: str, *commands: Command, durable: bool = False) -> list[Any]:
        """The raw replies to `commands`, in one round trip. `durable` ends with `confirm`."""
        try:
            primary = self._topology.primary(ledger)
            if primary.address in self._stalled:
                self._probe(ledger, primary)
            try:
                connection = self._connection_for(ledger, primary.address)
                if not primary.replicas:
                    return connection.exchange(*commands) if commands else []
                if not durable:
                    self._thread.unconfirmed.add(ledger)
                    return connection.exchange(*commands)
                replies = _acknowledged(connection, ledger, commands, primary, _ACKNOWLEDGEMENT_MS)
                self._thread.unconfirmed.discard(ledger)
                return replies
            except (redis.TimeoutError, _UnacknowledgedError):
                self._stalled.setdefault(primary.address, time.monotonic())
                raise
        except exceptions.NoScriptError:
            raise
        except redis.RedisError as error:
            self._topology.expire()
            raise explain(error) from error

    def read(self, ledger: str, command: str, part: str, *arguments: Any) -> Any:
        """The reply to one command on one part of a ledger."""
        return self.call(ledger, (command, key(ledger, part), *arguments))[0]

    def run(
        self, ledger: str, script: Script, keys: list[str], *arguments: Any, durable: bool = False
    ) -> Any:
        tail = (len(keys), *keys, *arguments)
        try:
            return self.call(ledger, ("EVALSHA", script.sha, *tail), durable=durable)[0]
        except exceptions.NoScriptError:
            return self.call(ledger, ("EVAL", script.source, *tail), durable=durable)[0]

    def confirm(self, ledger: str) -> None:
        """Return once all that this request has read of `ledger` would survive a fault.

        A server with no replicas syncs each write before anyone can read it, so this sends nothing.
        """
        self.call(ledger, durable=True)

    def confirm_reads(self) -> None:
        """`confirm` each ledger that this request has read since it last did so."""
        for ledger in list(self._thread.unconfirmed):
            self.confirm(ledger)

    def address_of(self, ledger: str) -> Address:
        return self._topology.primary(ledger).address

    def primaries(self) -> list[Primary]:
        """One for each node that holds data. Raises redis-py's errors, as `connect` does."""
        return list({each.address: each for each in self._topology.primaries()}.values())

    def connect(self, address: Address) -> NodeConnection:
        """A new connection, for the caller to close."""
        return NodeConnection(address, self._options)

    def close(self) -> None:
        """Close this thread's connections, as before a fork. They reopen on the next call."""
        self._topology.close()
        for connection in self._thread.connections.values():
            connection.close()
        self.begin()

    def _connection_for(self, ledger: str, address: Address) -> NodeConnection:
        thread = self._thread
        connection = thread.connections.get(address)
        if connection is None or not connection.is_usable():
            connection = thread.connections[address] = self.connect(address)
        if thread.sources.setdefault(ledger, connection) is not connection:
            if thread.sources.pop(ledger).timed_out:
                raise explain(redis.TimeoutError())
            raise Unavailable("The connection to Redis closed or moved in mid-request. Try again.")
        return connection

    def _probe(self, ledger: str, primary: Primary) -> None:
        """After a timeout, one thread at a time tries the node briefly; the rest fail at once."""
        if not self._probing.acquire(blocking=False):
            raise Unavailable("Redis or its replicas are not answering. Try again shortly.")
        try:
            with closing(NodeConnection(primary.address, self._options | _PROBE_OPTIONS)) as node:
                if primary.replicas:
                    _acknowledged(node, ledger, (), primary, _PROBE_MS)
                info = node.info()
            if since := self._stalled.pop(primary.address, None):
                _log_recovery(primary.address, time.monotonic() - since, info)
        finally:
            self._probing.release()


def _log_recovery(address: Address, seconds: float, info: dict[str, str]) -> None:
    restarted = int(info.get("uptime_in_seconds", 0)) <= seconds + 1  # it is in whole seconds
    _logger.warning(
        "Redis at %s answers again, %.1f s after a timeout. %s (%s)",
        name_of(address),
        seconds,
        "It restarted." if restarted else "It did not restart: it, or a replica, had stalled.",
        ", ".join(f"{name}={info[name]}" for name in _CLUES if name in info),
    )


class _UnacknowledgedError(redis.RedisError):
    """Too few replicas have what the primary has."""


def _acknowledged(
    connection: NodeConnection,
    ledger: str,
    commands: tuple[Command, ...],
    primary: Primary,
    wait_ms: int,
) -> list[Any]:
    size = sum(len(word) for command in commands for word in command if isinstance(word, bytes))
    wait_ms += 1000 * size // SLOWEST_BYTES_A_SECOND
    barrier = ("EVAL", _BARRIER, 1, key(ledger, "barrier"))
    *replies, _, count = connection.exchange(
        *commands, barrier, ("WAIT", primary.replicas, wait_ms)
    )
    if count < primary.replicas:
        raise _UnacknowledgedError(f"{count} of the {primary.replicas} replicas needed")
    return replies


def explain(error: redis.RedisError) -> HoldoutGuardError:
    """Redis's own message is left out, since it may quote an argument or an address."""
    match error:
        case exceptions.AuthenticationError() | exceptions.AuthenticationWrongNumberOfArgsError():
            return ConfigurationError("Redis refused the login. Check the Redis URL's password.")
        case exceptions.NoPermissionError():
            return ConfigurationError(
                "Redis's ACL denies a command. Give the user the rules in docs/deployment.md."
            )
        case exceptions.OutOfMemoryError():
            return Unavailable(
                "Redis is out of memory, and nothing was charged. Raise its `maxmemory`."
            )
        case exceptions.TimeoutError():
            return Unavailable(
                "Redis did not answer in time (TimeoutError): it is stalled or out of reach. Try "
                "again shortly; the service's log says more."
            )
        case _UnacknowledgedError():
            return Unavailable(
                f"Only {error} acknowledged, so a failover could lose this. Try again shortly; "
                "if Redis's replicas are gone for good, set `min_replicas` in the Redis URL."
            )
        case exceptions.ResponseError() if disabled := _DISABLED.match(str(error)):
            return ConfigurationError(
                f"This Redis has disabled or renamed {disabled[1].upper()}, which the service "
                "needs. Enable that command, or use another Redis."
            )
        case exceptions.ResponseError() if str(error).startswith("DUMP payload"):
            return ConfigurationError(
                "Only the kind of server that wrote this backup, Redis or Valkey, can read it. "
                "Restore it there and back it up again: the new file restores anywhere."
            )
    code = str(error).partition(" ")[0]  # such as MISCONF, for a full disk
    cause = code if code.isupper() else type(error).__name__
    return Unavailable(f"Redis did not take the request ({cause}). Try again shortly.")
