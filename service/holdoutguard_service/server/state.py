"""The state folder, with the Redis and the secrets that go with it."""

import errno
import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import redis

from holdoutguard_core import state_folder
from holdoutguard_core.errors import ConfigurationError, Unavailable
from holdoutguard_service.server import private_redis
from holdoutguard_service.store.redis import settings
from holdoutguard_service.store.redis.connection import Backend, explain

_REDIS_PATIENCE_SECONDS = 5


@contextmanager
def writing(state_dir: Path) -> Iterator[None]:
    """Explains a failure to write in the state folder."""
    try:
        yield
    except OSError as error:
        remedy = "Free some space" if error.errno == errno.ENOSPC else "Choose another --state-dir"
        raise ConfigurationError(f"Cannot use {state_dir}: {error.strerror}. {remedy}.") from None


def require_unused(state_dir: Path) -> None:
    """Redis is empty, which is a first start only if this folder has never served."""
    if (state_dir / "marks").exists() or (state_dir / "metrics").exists():
        raise ConfigurationError(
            f"Redis is empty, but {state_dir} has served before, so its data was lost or this is "
            "another Redis. Put the data back, or run `holdoutguard admin restore`. To begin anew "
            "on unseen labels, choose another --state-dir."
        )


@contextmanager
def claimed(state_dir: Path) -> Iterator[None]:
    """A POSIX lock, which forked workers do not inherit and which dies with this process."""
    with writing(state_dir):
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (state_dir / "lock").open("w")
    with lock:
        for _ in range(5):  # a command that looks for the service holds it for an instant
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.02)
        else:
            raise ConfigurationError(
                f"A service is already running on {state_dir}. Stop it, or choose another "
                "--state-dir."
            )
        (state_dir / "url").unlink(missing_ok=True)  # left by a service that was killed
        yield


@contextmanager
def private_redis_url(state_dir: Path) -> Iterator[str]:
    """The private Redis of the service that runs on `state_dir`, or else one started for now."""
    with ExitStack() as stack:
        if state_folder.running_state_dir(state_dir):
            yield stack.enter_context(private_redis.socket_url(state_dir))
        else:
            stack.enter_context(claimed(state_dir))
            yield stack.enter_context(private_redis.running(state_dir))


def await_durable(backend: Backend, stated_settings: str) -> None:
    """Wait for a Redis that may still be starting, and refuse one that could forget a charge."""
    stated = settings.parse_stated(stated_settings)
    deadline = time.monotonic() + _REDIS_PATIENCE_SECONDS
    while True:
        try:
            return settings.require_durable(backend, stated)
        except redis.RedisError as error:
            problem = explain(error)
            if not isinstance(problem, Unavailable):
                raise problem from None
            if time.monotonic() > deadline and not isinstance(error, redis.BusyLoadingError):
                raise ConfigurationError(
                    f"Cannot reach Redis: {str(error).rstrip('.')}. Start it, or check its URL."
                ) from None
        time.sleep(0.1)


@dataclass(frozen=True)
class Secret:
    """Read from `variable`, from the file that `variable`_FILE names, or from `default_path`."""

    variable: str
    default_path: Path

    @property
    def path(self) -> Path:
        return Path(os.environ.get(f"{self.variable}_FILE") or self.default_path)

    @property
    def is_supplied(self) -> bool:
        """Whether it comes from the operator, and so may be shared by other replicas."""
        return bool(os.environ.get(self.variable) or os.environ.get(f"{self.variable}_FILE"))

    @property
    def place(self) -> str:
        return self.variable if os.environ.get(self.variable) else str(self.path)

    def read_all(self) -> list[str]:
        """The secrets, where there may be several, apart by commas or white space."""
        return self.read().replace(",", " ").split()

    def read(self) -> str:
        """The secret, or "" if there is none yet."""
        if os.environ.get(self.variable):
            return os.environ[self.variable].strip()
        try:
            return self.path.read_text(encoding="utf-8-sig").strip()
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise ConfigurationError(f"Cannot read {self.path}: {reason}. Mend the file.") from None

    def write(self, secret: str) -> str:
        try:
            with replacing(self.path) as file:
                file.write(f"{secret}\n".encode())
        except OSError as error:
            raise ConfigurationError(
                f"Cannot write {self.path}: {error.strerror}. Provide it, or set {self.variable}."
            ) from None
        return secret


def sealing_key(state_dir: Path) -> Secret:
    return Secret("HOLDOUTGUARD_SEALING_KEY", state_dir / "sealing-key")


def admin_token(state_dir: Path) -> Secret:
    return Secret("HOLDOUTGUARD_ADMIN_TOKEN", state_dir / "admin-token")


def redis_url() -> str:
    """From the file that HOLDOUTGUARD_REDIS_URL_FILE names, since a URL may hold a password."""
    secret = Secret("HOLDOUTGUARD_REDIS_URL", Path(os.devnull))
    if secret.is_supplied and not secret.read():
        raise ConfigurationError(f"{secret.place} is missing or empty. Put the Redis URL in it.")
    return secret.read()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Writes `path` whole or not at all, for its owner only, and syncs it to disk."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
