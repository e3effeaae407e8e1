"""`holdoutguard serve`: Redis, the secrets, then gunicorn."""

import fcntl
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from flask import Flask
from threadpoolctl import threadpool_limits

from holdoutguard import local
from holdoutguard.errors import ConfigurationError
from holdoutguard_service.http import monitoring
from holdoutguard_service.http.app import create_app
from holdoutguard_service.server import private_redis, secrets
from holdoutguard_service.server.web import WebServer
from holdoutguard_service.store.connection import Backend
from holdoutguard_service.store.keyring import Keyring, new_sealing_key
from holdoutguard_service.store.keys import SERVICE
from holdoutguard_service.usecases import access, setup
from holdoutguard_service.usecases.service import Service


@dataclass(frozen=True, repr=False)
class Settings:
    host: str
    port: int
    state_dir: Path
    redis_url: str | None
    workers: int
    rate_limit: float


def serve(settings: Settings) -> None:
    """Runs until SIGTERM or Ctrl-C."""
    state_dir = settings.state_dir.absolute()
    with ExitStack() as stack:
        stack.enter_context(_claimed(state_dir))
        redis_url = settings.redis_url or stack.enter_context(private_redis.running(state_dir))
        keyring = _prepare(Backend(redis_url), state_dir)
        listener = _listen(settings.host, settings.port)
        url = _url(listener)
        stack.enter_context(local.announced(state_dir, url))
        monitoring.prepare()

        def build() -> Flask:
            threadpool_limits(1)  # workers and their threads are the parallelism
            return create_app(Service(Backend(redis_url), keyring, rate_limit=settings.rate_limit))

        _say(f"Serving on {url}, with the API at {url}/docs")
        WebServer(build, bind=f"fd://{listener.detach()}", workers=settings.workers).run()


@contextmanager
def _claimed(state_dir: Path) -> Iterator[None]:
    """A POSIX lock, which forked workers do not inherit and which dies with this process."""
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (state_dir / "lock").open("w")
    except OSError as error:
        raise ConfigurationError(
            f"Cannot use {state_dir}: {error.strerror}. Choose another --state-dir."
        ) from None
    with lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise ConfigurationError(
                f"A service is already running on {state_dir}. Stop it, or choose another --state-dir."
            ) from None
        yield


def _prepare(backend: Backend, state_dir: Path) -> Keyring:
    """Secrets are created only over an empty store: a new key could never open old data."""
    key, token = secrets.sealing_key(state_dir), secrets.admin_token(state_dir)
    service = Service(backend, Keyring(key.read().split()))
    if service.ledgers.snapshot(SERVICE) is None:
        service = Service(backend, Keyring((key.read() or key.write(new_sealing_key())).split()))
        setup.initialise(service, token.read() or token.write(access.new_admin_token()))
        if key.path.exists():
            _say(f"First start. Back up {key.path}: without it no label can be read.")
    if token.path.exists():
        _say(f"The admin token is in {token.path}")
    try:
        service.own_cipher()
    except ConfigurationError as error:
        _say(f"Not ready. {error}")
    return service.keyring


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for _ in range(25):  # the workers of a killed service take a moment to notice
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            time.sleep(0.1)
    raise ConfigurationError(
        f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host."
    )


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
