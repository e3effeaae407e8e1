"""`holdoutguard serve`: Redis, the secrets, then gunicorn."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from holdoutguard_core import state_folder
from holdoutguard_core.errors import ConfigurationError
from holdoutguard_service.http import monitoring
from holdoutguard_service.http.app import create_app
from holdoutguard_service.server import private_redis, secrets, state, web
from holdoutguard_service.store.connection import Backend
from holdoutguard_service.store.keyring import Keyring, new_sealing_key
from holdoutguard_service.store.keys import SERVICE
from holdoutguard_service.usecases import authentication, setup
from holdoutguard_service.usecases.service import Service


@dataclass(frozen=True, repr=False)
class Settings:
    host: str
    port: int
    state_dir: Path
    redis_url: str | None
    redis_settings: str
    workers: int
    rate_limit: float
    tls_cert: Path | None
    tls_key: Path | None


def serve(settings: Settings) -> None:
    """Runs until SIGTERM or Ctrl-C."""
    state_dir = settings.state_dir.absolute()
    tls = web.tls_settings(settings.tls_cert, settings.tls_key)
    with ExitStack() as stack:
        stack.enter_context(state.claimed(state_dir))
        redis_url = settings.redis_url or secrets.redis_url()
        backend = Backend(redis_url or stack.enter_context(private_redis.running(state_dir)))
        state.await_fit(backend, settings.redis_settings)
        listener = web.listen(settings.host, settings.port)
        keyring = _prepare(backend, state_dir)
        backend.close()  # workers inherit what it knows of replicas, and none of its sockets
        url = web.url_of(listener, secure=bool(tls))
        stack.enter_context(state_folder.announced(state_dir, url))
        monitoring.prepare(state_dir)
        # Workers and their threads are the parallelism. SciPy's own BLAS loads later, if at all.
        threadpool_limits(1)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"

        def build() -> web.Application:
            return create_app(Service(backend, keyring, rate_limit=settings.rate_limit))

        _say(f"Serving on {url}, with the API at {url}/docs")
        web.WebServer(
            build, bind=f"fd://{listener.detach()}", workers=settings.workers, **tls
        ).run()


def _prepare(backend: Backend, state_dir: Path) -> Keyring:
    """Secrets are created only over an empty store: a new key could never open old data."""
    key, token = secrets.sealing_key(state_dir), secrets.admin_token(state_dir)
    service = Service(backend, Keyring((), reread=key.read_all))
    if service.ledgers.snapshot(SERVICE) is None:
        keyring = Keyring(key.read_all() or [key.write(new_sealing_key())])
        setup.initialise(
            Service(backend, keyring), token.read() or token.write(authentication.new_admin_token())
        )
        _say(f"First start. Back up {key.place}: without it no label can be read.")
    if setup.is_admin_token(service, token.read()):
        _say(f"The admin token is in {token.place}")
    elif token.read():
        _say(
            f"The token in {token.place} is not this service's admin token. To replace that, run "
            "`holdoutguard admin reset-token`."
        )
    try:
        service.own_cipher()
    except ConfigurationError as error:
        _say(f"Not ready, with the key from {key.place}. {error}")
    return service.keyring


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
