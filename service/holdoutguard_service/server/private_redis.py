"""A Redis of the service's own, on a unix socket in the state folder."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from holdoutguard_core.errors import ConfigurationError, Unavailable
from holdoutguard_service.server import redis_programs
from holdoutguard_service.server.redis_supervisor import READY
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE

_SOCKET = "redis.sock"
_LONGEST_SOCKET_PATH = 100
_EMPTY_BYTES = 256  # a first start that crashed leaves no file larger
_SETTINGS = {
    "port": "0",
    "unixsocket": _SOCKET,
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "save": "",
    "maxmemory-policy": "noeviction",
    "repl-diskless-sync-delay": "0",  # or `redis-cli --rdb` waits five seconds for company
    "logfile": "redis.log",
}


def exists(state_dir: Path) -> bool:
    return (state_dir / "redis").is_dir()


@contextmanager
def socket_url(state_dir: Path) -> Iterator[str]:
    """The private Redis's URL. A socket's path must be short, so a deep one goes by a symlink."""
    folder = state_dir / "redis"
    if len(os.fsencode(folder / _SOCKET)) <= _LONGEST_SOCKET_PATH:
        yield f"unix://{quote(str(folder / _SOCKET))}"
        return
    owner, link = os.getpid(), Path(tempfile.mkdtemp(prefix="holdoutguard-", dir="/tmp"), "redis")
    link.symlink_to(folder)
    try:
        yield f"unix://{link / _SOCKET}"
    finally:
        if os.getpid() == owner:
            shutil.rmtree(link.parent)


@contextmanager
def running(state_dir: Path) -> Iterator[str]:
    """Starts and supervises the private Redis, and yields its URL once it has loaded its data."""
    folder, owner = state_dir / "redis", os.getpid()
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        url = stack.enter_context(socket_url(state_dir))
        with (folder / "lock").open("w") as lock:
            _take_over(lock, Backend(url))
            _require_manifest(folder)
            program = redis_programs.for_folder(folder)
            supervisor = _start_supervisor(program, folder, lock)
        try:
            _await_ready(Backend(url), supervisor, folder)
            redis_programs.remember(folder, program)
            yield url
        finally:
            if os.getpid() == owner:  # forked workers leave through here too
                supervisor.communicate(b"stop")


def _take_over(lock: IO[str], backend: Backend) -> None:
    """Wait for the Redis of a killed service to go, and tell it to if its supervisor died too."""
    for _ in range(600):
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with suppress(Unavailable):
            backend.call(SERVICE, ("SHUTDOWN",))
        time.sleep(0.1)
    raise ConfigurationError(f"Another process holds {lock.name}. Stop it, then start again.")


def _require_manifest(folder: Path) -> None:
    """Without it Redis would start empty, and write over the files that it should have loaded."""
    files = folder / "appendonlydir"
    has_data = any(path.stat().st_size > _EMPTY_BYTES for path in files.glob("appendonly.aof.*"))
    if has_data and not any(files.glob("appendonly.aof.manifest")):
        raise ConfigurationError(
            f"{files} has lost appendonly.aof.manifest, so Redis would forget what it holds. Put "
            f"that file back, or move {folder} away and run `holdoutguard admin restore`."
        )


def _start_supervisor(program: str, folder: Path, lock: IO[str]) -> subprocess.Popen[bytes]:
    options = [word for name, value in _SETTINGS.items() for word in (f"--{name}", value)]
    script = Path(__file__).with_name("redis_supervisor.py")
    return subprocess.Popen(
        [sys.executable, "-IS", script, str(lock.fileno()), program, *options],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[lock.fileno()],
        umask=0o077,
        # Ctrl-C must not stop Redis before the workers have finished their requests.
        start_new_session=True,
    )


def _await_ready(backend: Backend, supervisor: subprocess.Popen[bytes], folder: Path) -> None:
    while supervisor.poll() is None:
        with suppress(Unavailable):
            backend.call(SERVICE, ("DBSIZE",))
            backend.close()
            assert supervisor.stdin is not None
            supervisor.stdin.write(READY)
            return supervisor.stdin.flush()
        time.sleep(0.01)
    writer = redis_programs.writer_of(folder)
    hint = f" Its files need {writer}, or a later version." if writer else ""
    raise ConfigurationError(
        f"The private Redis did not start. {folder / 'redis.log'} says why.{hint}"
    )
