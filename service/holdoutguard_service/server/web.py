"""Runs a WSGI application under gunicorn."""

from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication

_SETTINGS = {
    # The sync worker closes every connection, and gthread by default keeps one for only 2 s.
    "worker_class": "gthread",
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

    def __init__(self, build: Callable[[], Any], **settings: Any) -> None:
        self._build, self._settings = build, _SETTINGS | settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return self._build()
