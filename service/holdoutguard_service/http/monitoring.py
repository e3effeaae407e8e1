"""Gives each request an id, counts it and logs it.

Only the route's pattern is recorded. A path, a query, a header or a body may hold a secret.
"""

import logging
import os
import random
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from time import perf_counter
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, g

from holdoutguard_service.http import logs

Observe = Callable[[str, str, int, float], None]

_GIVEN_ID = re.compile(r"[A-Za-z0-9-]{8,64}")  # a token has underscores
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_ROUTINE = frozenset(("/healthz", "/readyz", "/metrics"))

_logger = logging.getLogger("holdoutguard")


def prepare(state_dir: Path) -> None:
    """Runs once in the master process, before the workers are forked."""
    logs.least_level()
    folder = state_dir / "metrics"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)


def install(app: Flask) -> None:
    """Runs in each worker."""
    from holdoutguard_service.http.metrics import Metrics

    metrics = Metrics()
    logs.start()
    app.add_url_rule("/metrics", "metrics", metrics.scrape)
    app.wsgi_app = Monitor(app.wsgi_app, metrics.observe)  # type: ignore[method-assign]


class Monitor:
    """WSGI middleware, which costs less than Flask's hooks and sees every reply."""

    def __init__(self, app: WSGIApplication, observe: Observe) -> None:
        self._app, self._observe = app, observe

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        began, request_id = perf_counter(), environ.get("HTTP_X_REQUEST_ID", "")
        is_plain = _GIVEN_ID.fullmatch(request_id)
        if not is_plain or request_id in environ.get("HTTP_AUTHORIZATION", ""):
            request_id = f"{random.getrandbits(64):016x}"
        environ[logs.REQUEST_ID] = request_id

        # Flask calls this while the request's context still stands.
        def respond(status: str, headers: list[tuple[str, str]], *rest: Any) -> Any:
            headers.append(("X-Request-Id", request_id))
            self._record(environ, int(status[:3]), perf_counter() - began)
            return start_response(status, headers, *rest)

        return self._app(environ, respond)

    def _record(self, environ: WSGIEnvironment, status: int, seconds: float) -> None:
        rule, method = environ["werkzeug.request"].url_rule, environ["REQUEST_METHOD"]
        route = rule.rule if rule else "unmatched"
        method = method if method in _METHODS else "other"
        self._observe(method, route, status, seconds)
        level = logging.INFO if status < 400 else logging.WARNING if status < 500 else logging.ERROR
        if not _logger.isEnabledFor(level) or (status < 400 and route in _ROUTINE):
            return
        session = g.get("session")
        fields = {
            "event": "request",
            "request_id": environ[logs.REQUEST_ID],
            "method": method,
            "route": route,
            "status": status,
            "microseconds": int(seconds * 1e6),
            "ledger": session and session.ledger,
            "token_id": session and session.grant.id,
        }
        # `log` would search the stack for its caller, which no line shows.
        _logger.handle(logging.LogRecord(_logger.name, level, "", 0, fields, None, None))
