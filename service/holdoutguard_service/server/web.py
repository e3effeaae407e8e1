"""Runs a WSGI application under gunicorn."""

import errno
import os
import select
import socket
import ssl
import struct
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.http.body import LengthReader
from gunicorn.workers.gthread import ThreadWorker

from holdoutguard_core.errors import ConfigurationError

Application = Callable[[dict[str, Any], Any], Any]

STALL_SECONDS = 60
_PORT_PATIENCE_SECONDS = 2
_LINGER_MS = 2


class Worker(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: Any) -> Any:
        """Serve a connection for as long as its requests follow closely, and nobody waits.

        That saves two hand-overs between threads for each request of a search.
        """
        while (keep := super().handle(conn)) is True and self._has_next_request(conn):
            pass
        return keep

    def handle_request(self, req: Any, conn: Any) -> Any:
        if isinstance(req.body.reader, LengthReader):
            req.body.readinto = partial(_read_into, req.body, conn.sock)
        return super().handle_request(req, conn)

    def _has_next_request(self, conn: Any) -> bool:
        if not self.alive or self.nr_conns - len(self.keepalived_conns) > self.cfg.threads:
            return False
        poller = select.poll()
        poller.register(conn.sock, select.POLLIN)
        return bool(poller.poll(_LINGER_MS))

    def is_parent_alive(self) -> bool:
        """An orphan goes at once, to free the port for the next start. Its clients will retry."""
        if not super().is_parent_alive():
            os._exit(1)
        return True


def _read_into(body: Any, connection: socket.socket, target: bytearray | memoryview) -> int:
    """Straight from the socket. gunicorn's own `read` copies each byte five times or more."""
    reader, buffer = body.reader, memoryview(target)  # a bytearray's slice would be a copy
    room = buffer[: reader.length]
    held = body.buf.tell() or min(len(reader.unreader.buf.getbuffer()), len(room))
    if held:
        piece = body.read(min(held, len(buffer)))
        buffer[: len(piece)] = piece
        return len(piece)
    count = connection.recv_into(room) if room else 0
    reader.length -= count
    return count


_SETTINGS = {
    # The sync worker closes every connection, and gthread by default keeps one for only 2 s.
    "worker_class": Worker,
    "threads": 8,
    "keepalive": 75,
    "graceful_timeout": 10,
    "timeout": 120,
    "control_socket_disable": True,
    "loglevel": "warning",
    "proc_name": "holdoutguard",
}


class WebServer(BaseApplication):  # type: ignore[misc]
    """`build` runs in each worker, so that none shares a connection or a lock with another."""

    def __init__(self, build: Callable[[], Application], **settings: Any) -> None:
        self._build, self._settings = build, _SETTINGS | settings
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
    # Connections inherit these options, so they are set before the first can arrive.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Without a timeout, a client that vanishes in mid-request would keep a thread for good.
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        listener.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", STALL_SECONDS, 0))
    return listener


def url_of(listener: socket.socket, *, secure: bool) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
