"""One connection to one Redis node."""

import logging
import time
from typing import Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from holdoutguard_service.store.redis.location import Address, name_of

Command = tuple[Any, ...]
"""Words, each a str, bytes, int or float. A subcommand is a word of its own."""

SLOWEST_BYTES_A_SECOND = 4 << 20
_DEFAULTS = {"socket_timeout": 5, "socket_connect_timeout": 1}
_FRESH_SECONDS = 0.05
_LARGE_BYTES = 1 << 20
_SLOW_SECONDS = 1

_logger = logging.getLogger("holdoutguard")


class NodeConnection:
    """It never retries and never reconnects, so all its replies come from one Redis process."""

    def __init__(self, address: Address, options: dict[str, Any]) -> None:
        options = _DEFAULTS | options
        kind = options.pop("connection_class", redis.Connection)
        host, port = address
        place = {"host": host, "port": port} if port else {"path": host}
        self._timeout: float = options["socket_timeout"]
        self._connection = kind(
            **place, **options, protocol=2, retry=Retry(NoBackoff(), 0), driver_info=None
        )
        self._connection.connect()
        self._name, self.timed_out = name_of(address), False
        self._used, self._broken = time.monotonic(), False

    def is_usable(self) -> bool:
        """False if it broke, or if Redis hung up while it was idle."""
        if not self._broken and time.monotonic() - self._used > _FRESH_SECONDS:
            try:
                self._broken = self._connection.can_read()
            except redis.RedisError:
                self._broken = True
        return not self._broken

    def exchange(self, *commands: Command) -> list[Any]:
        """The replies, in one round trip. If Redis refuses a command, this stays usable."""
        began = time.monotonic()
        try:
            return self._exchange(commands)
        except redis.TimeoutError:
            self.timed_out = True
            raise
        finally:
            if (seconds := time.monotonic() - began) > _SLOW_SECONDS:
                outcome = "gave no answer" if self._broken else "gave its answer"
                names = ", ".join(dict.fromkeys(str(command[0]) for command in commands))
                _logger.warning(
                    "Redis at %s %s to %s in %.1f s.", self._name, outcome, names, seconds
                )

    def _exchange(self, commands: tuple[Command, ...]) -> list[Any]:
        self._broken = True  # until every reply is read
        # redis-py's own packing takes as long as Redis does to commit.
        packed = b"".join(map(hiredis.pack_command, commands))
        pieces: list[bytes | memoryview] = [packed]
        patience = {}
        if len(packed) > _LARGE_BYTES:
            patience = {"timeout": self._timeout + len(packed) / SLOWEST_BYTES_A_SECOND}
            # The timeout bounds the sending of each piece, so no piece may be huge.
            starts = range(0, len(packed), _LARGE_BYTES)
            pieces = [memoryview(packed)[start : start + _LARGE_BYTES] for start in starts]
        self._connection.send_packed_command(pieces, check_health=False)
        replies, refusal = [], None
        for _ in commands:
            try:
                replies.append(self._connection.read_response(**patience))
            except redis.ResponseError as error:
                refusal = refusal or error
        self._used, self._broken = time.monotonic(), False
        if refusal:
            raise refusal
        return replies

    def info(self, *sections: str) -> dict[str, str]:
        return info_fields(self.exchange(("INFO", *sections))[0])

    def close(self) -> None:
        self._broken = True
        self._connection.disconnect()


def pairs(flat: list[bytes]) -> dict[str, str]:
    """A reply that alternates names and values."""
    texts = [item.decode() for item in flat]
    return dict(zip(texts[::2], texts[1::2], strict=True))


def info_fields(info: bytes) -> dict[str, str]:
    """A reply to INFO."""
    return dict(line.split(":", 1) for line in info.decode().splitlines() if ":" in line)
