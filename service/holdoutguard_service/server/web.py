"""Runs a WSGI application under gunicorn, so that a slow client delays nobody else.

An idle connection waits in the poller, with no thread. One that is in mid-request has a thread, of
which there are plenty, and loses it once it stalls. `http.lanes` limits what runs at once.
"""

import ctypes
import errno
import os
import resource
import selectors
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from gunicorn import http, util
from gunicorn.app.base import BaseApplication
from gunicorn.http.body import LengthReader
from gunicorn.sock import ssl_wrap_socket
from gunicorn.workers.gthread import TConn, ThreadWorker

from holdoutguard_core.errors import ConfigurationError

Application = Callable[[dict[str, Any], Any], Any]

_PORT_PATIENCE_SECONDS = 2
_SETTINGS = {
    # Threads start only as they are needed, and most of a crowd of them wait for slow clients.
    "threads": 1000,
    "worker_connections": 2000,
    "keepalive": 75,  # by default it is only 2 s
    "graceful_timeout": 10,
    "timeout": 120,
    "control_socket_disable": True,
    "loglevel": "warning",
    "proc_name": "holdoutguard",
}
STALL_SECONDS = 60
READY_THREADS = 48
_THREAD_LIFE_SECONDS = 60
_OWN_FILES = 64
_STACK_BYTES = 2 << 20  # the usual 8 MiB for each thread would count against `ulimit -d`
_M_ARENA_MAX = -8  # from malloc.h
# A small query gives up the GIL a dozen times, and by default waits 5 ms each time to get it back.
_SWITCH_SECONDS = 0.001


class WebServer(BaseApplication):  # type: ignore[misc]
    """`build` runs in each worker, so that none shares a connection or a lock with another."""

    def __init__(self, build: Callable[[], Application], **settings: Any) -> None:
        self._build, self._settings = build, _SETTINGS | settings | {"worker_class": Worker}
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Application:
        return self._build()


def tls_settings(certificate: Path | None, key: Path | None) -> dict[str, Any]:
    """Loaded now, since gunicorn would find a bad file only at each connection."""
    if certificate is None and key is None:
        return {}
    if certificate is None or key is None:
        raise ConfigurationError("TLS needs both --tls-cert and --tls-key. Give the other too.")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise ConfigurationError(
            f"Cannot use {certificate} and {key} for TLS ({error}). Give a PEM certificate and "
            "its unencrypted key."
        ) from None
    return {"certfile": str(certificate), "keyfile": str(key), "ssl_context": lambda _, __: context}


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + _PORT_PATIENCE_SECONDS
    while True:
        try:
            listener = socket.create_server((host, port), family=family)
            break
        except OSError as error:
            # The workers of a killed service take a moment to notice.
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                reason = str(error.strerror).partition(" (while")[0]
                raise ConfigurationError(
                    f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host."
                ) from None
        time.sleep(0.05)
    # Connections inherit this option, so it is set before the first can arrive.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, *, secure: bool) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


class _Connection(TConn):  # type: ignore[misc]
    sock: socket.socket
    initialized: bool

    def init(self) -> None:
        """Runs before each request. Unlike SO_RCVTIMEO, this timeout also holds under TLS."""
        self.sock.settimeout(STALL_SECONDS)
        if not self.initialized:
            self.initialized = True
            if self.cfg.is_ssl:
                self.sock = ssl_wrap_socket(self.sock, self.cfg)  # the first read shakes hands
            self.parser = http.get_parser(self.cfg, self.sock, self.client)

    def close(self, graceful: bool = False) -> None:
        """A graceful close waits for the client, which the poller's thread must never do."""
        super().close()


class Worker(ThreadWorker):  # type: ignore[misc]
    worker_connections: int
    tpool: ThreadPoolExecutor

    def init_process(self) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        threading.stack_size(_STACK_BYTES)
        # glibc would give threads their own heaps, each keeping what its largest request used.
        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
        # Each connection is a file, and its thread may have one more, to Redis.
        files = _allow_open_files(2 * self.worker_connections + _OWN_FILES)
        self.worker_connections = min(self.cfg.worker_connections, (files - _OWN_FILES) // 2)
        self.max_keepalived = self.worker_connections
        self._renew_threads_at = time.monotonic() + _THREAD_LIFE_SECONDS
        super().init_process()

    def get_thread_pool(self) -> ThreadPoolExecutor:
        """With some threads ready: under load, starting one holds up the poller for 20 ms."""
        pool: ThreadPoolExecutor = super().get_thread_pool()
        all_started = threading.Barrier(READY_THREADS)
        with suppress(RuntimeError):  # the worker is exiting
            for _ in range(READY_THREADS):
                pool.submit(all_started.wait, 10)
        return pool

    def accept(self, listener: socket.socket) -> None:
        """A new connection counts as idle until it sends something."""
        try:
            client, address = listener.accept()
        except (BlockingIOError, ConnectionAbortedError):  # another worker took it, or it left
            return
        self.nr_conns += 1
        if self.nr_conns >= self.worker_connections and self.keepalived_conns:
            self.keepalived_conns[0].timeout = 0  # the longest idle makes way
        conn = _Connection(self.cfg, client, address, listener.getsockname())
        conn.data_ready = True
        conn.set_timeout()
        self.keepalived_conns.append(conn)
        self.poller.register(
            client, selectors.EVENT_READ, partial(self.on_client_socket_readable, conn)
        )

    def handle(self, conn: Any) -> Any:
        keep_alive = super().handle(conn)
        if not keep_alive:
            util.close_graceful(conn.sock)
        return keep_alive

    def handle_request(self, req: Any, conn: Any) -> Any:
        if isinstance(req.body.reader, LengthReader):
            req.body.readinto = partial(_read_into, req.body, conn.sock)
        return super().handle_request(req, conn)

    def notify(self) -> None:
        """A pool never shrinks. A new one ends a burst's threads and Redis connections."""
        super().notify()
        if time.monotonic() > self._renew_threads_at:
            self._renew_threads_at = time.monotonic() + _THREAD_LIFE_SECONDS
            # Its threads are started away from the poller, which then takes it over.
            self.tpool.submit(lambda: self.method_queue.defer(self._use, self.get_thread_pool()))

    def _use(self, pool: ThreadPoolExecutor) -> None:
        self.tpool.shutdown(wait=False)  # its requests go on
        self.tpool = pool

    def handle_quit(self, sig: int, frame: Any) -> None:
        """Left to the poller: a signal may interrupt `submit` while it holds the pool's lock."""
        self.method_queue.defer(super().handle_quit, sig, frame)

    def is_parent_alive(self) -> bool:
        """An orphan goes at once, to free the port for the next start. Its clients will retry."""
        if not super().is_parent_alive():
            os._exit(1)
        return True


def _allow_open_files(wanted: int) -> int:
    """Raises the soft limit towards `wanted`, and returns how many of those are allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError, OSError):
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _read_into(body: Any, connection: socket.socket, target: bytearray | memoryview) -> int:
    """Straight from the socket. gunicorn's own `read` copies each byte five times or more."""
    reader, buffer = body.reader, memoryview(target)  # a bytearray's slice would be a copy
    wanted = buffer[: reader.length]
    held = body.buf.tell() or min(len(reader.unreader.buf.getbuffer()), len(wanted))
    if held:
        piece = body.read(min(held, len(buffer)))
        buffer[: len(piece)] = piece
        return len(piece)
    try:
        count = connection.recv_into(wanted) if wanted else 0
    except OSError:
        body.failed = True  # as `read` marks it, so that the connection is not used again
        raise
    reader.length -= count
    return count
