"""Runs a WSGI application under gunicorn."""

import errno
import socket
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication

from holdoutguard_core.errors import ConfigurationError
from holdoutguard_service.server.worker import Worker

Application = Callable[[dict[str, Any], Any], Any]

_PORT_PATIENCE_SECONDS = 2
_SETTINGS = {
    # The sync worker closes every connection, and gthread by default keeps one for only 2 s.
    "worker_class": Worker,
    # Threads start only as they are needed, and most of a crowd of them wait for slow clients.
    "threads": 1000,
    "worker_connections": 2000,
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
    # Connections inherit this option, so it is set before the first can arrive.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, *, secure: bool) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
