"""`holdoutguard serve`: Redis, the secrets, then gunicorn."""

import os
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from threadpoolctl import threadpool_limits

from holdoutguard_core import state_folder
from holdoutguard_core.errors import ConfigurationError
from holdoutguard_service.http import monitoring
from holdoutguard_service.http.app import create_app
from holdoutguard_service.server import private_redis, state, web
from holdoutguard_service.store.ledger.keyring import Keyring, new_sealing_key
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.recovery import erasure
from holdoutguard_service.store.recovery.marks import Marks
from holdoutguard_service.store.redis.capacity import Disk
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE
from holdoutguard_service.usecases import authentication
from holdoutguard_service.usecases.admin import backups, setup
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.upgrade import migration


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
        _check_disk(state_dir)
        redis_url = settings.redis_url or state.redis_url()
        disk = None if redis_url else Disk(state_dir)
        backend = Backend(redis_url or stack.enter_context(private_redis.running(state_dir)))
        state.await_durable(backend, settings.redis_settings)
        listener = web.listen(settings.host, settings.port)
        keyring = _prepare(backend, state_dir, disk)
        backend.close()  # workers inherit what it knows of replicas, and none of its sockets
        url = web.url_of(listener, secure=bool(tls))
        with state.writing(state_dir):
            monitoring.prepare(state_dir)
            stack.enter_context(state_folder.announced(state_dir, url))
        # Workers and their threads are the parallelism. SciPy's own BLAS loads later, if at all.
        threadpool_limits(1)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"

        def build() -> web.Application:
            rate, marks = settings.rate_limit, Marks(state_dir)
            app = create_app(Service(backend, keyring, rate_limit=rate, marks=marks, disk=disk))
            Thread(target=erasure.erase_for_ever, args=[Ledgers(backend)], daemon=True).start()
            return app

        _say(f"Serving on {url}, with the API at {url}/docs")
        web.WebServer(
            build, bind=f"fd://{listener.detach()}", workers=settings.workers, **tls
        ).run()


def _check_disk(state_dir: Path) -> None:
    disk = Disk(state_dir)
    with state.writing(state_dir):
        if disk.is_full():
            _say(
                f"The disk of {state_dir} is full. Free some space: until then queries may get "
                "503, while budgets and logs can be read."
            )
        else:
            disk.keep_spare()


def _prepare(backend: Backend, state_dir: Path, disk: Disk | None) -> Keyring:
    """Secrets are created only over an empty store: a new key could never open old data."""
    key, token = state.sealing_key(state_dir), state.admin_token(state_dir)
    service = Service(backend, Keyring((), reread=key.read_all), marks=Marks(state_dir), disk=disk)
    if service.ledgers.snapshot(SERVICE) is None:
        state.require_unused(state_dir)
        keyring = Keyring(key.read_all() or [key.write(new_sealing_key())])
        setup.initialise(
            Service(backend, keyring), token.read() or token.write(authentication.new_admin_token())
        )
        _say(f"First start. Back up {key.place}: without it no label can be read.")
    if migration.upgrade(service):
        _say("Upgraded the stored data. Earlier releases can no longer open it.")
    service.backend.confirm_reads()
    with suppress(OSError):  # the disk is full, as was said
        service.ledgers.write_marks()
    for line in backups.losses_to_report(service):
        _say(line)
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
    with suppress(OSError):  # its log may be on a full disk
        print(message, file=sys.stderr, flush=True)
