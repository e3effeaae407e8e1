"""Sends commands to the Redis node that holds a ledger."""

import hashlib
from dataclasses import dataclass
from importlib import resources
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from holdoutguard.errors import ConfigurationError, Unavailable

Command = tuple[Any, ...]

_TIMEOUT_SECONDS = 10
_CONNECT_SECONDS = 1


@dataclass(frozen=True)
class Script:
    source: str
    sha: str

    @classmethod
    def load(cls, name: str) -> "Script":
        source = resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
        return cls(source, hashlib.sha1(source.encode()).hexdigest())


class Backend:
    """Never retries: a command that timed out may have run, and only the caller can tell."""

    def __init__(self, url: str) -> None:
        try:
            self._pool = redis.ConnectionPool.from_url(
                url,
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_CONNECT_SECONDS,
            )
        except ValueError as error:
            raise ConfigurationError(f"The Redis URL is invalid: {error}") from None

    def call(self, ledger: str, *commands: Command, durable: bool = False) -> list[Any]:
        """The raw replies to `commands`, in one round trip. `durable` ends with `confirm`."""
        try:
            connection = self._pool.get_connection()
            try:
                connection.send_packed_command(connection.pack_commands(commands))  # type: ignore[no-untyped-call]
                return [connection.read_response() for _ in commands]
            except BaseException:
                connection.disconnect()  # type: ignore[no-untyped-call]
                raise
            finally:
                self._pool.release(connection)
        except redis.exceptions.NoScriptError:
            raise
        except redis.RedisError as error:
            raise Unavailable(
                f"Redis did not take the request ({type(error).__name__}). Try again shortly."
            ) from error

    def run(
        self, ledger: str, script: Script, keys: list[str], *arguments: Any, durable: bool = False
    ) -> Any:
        tail = (len(keys), *keys, *arguments)
        try:
            return self.call(ledger, ("EVALSHA", script.sha, *tail), durable=durable)[0]
        except redis.exceptions.NoScriptError:
            return self.call(ledger, ("EVAL", script.source, *tail), durable=durable)[0]

    def confirm(self, ledger: str) -> None:
        """Return once all that `ledger` holds now would survive a fault.

        A single server syncs each write before anyone can read it, so there is nothing to await.
        """

    def compact(self, ledger: str) -> None:
        """Ask Redis to rewrite its files, which drops what was erased. It may decline."""
        try:
            self.call(ledger, ("BGREWRITEAOF",))
        except Unavailable:
            return
