"""Gives each request an id, counts it, and logs it as a line of JSON on standard error.

Only the route's pattern is recorded. A path, a query, a header or a body may hold a secret.
"""

import atexit
import logging
import os
import random
import re
import shutil
import sys
import traceback
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path
from queue import SimpleQueue
from time import perf_counter
from typing import Any, TextIO
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import orjson
from flask import Flask, g, has_request_context, request

from holdoutguard_core.errors import ConfigurationError
from holdoutguard_core.tokens import redact

Observe = Callable[[str, str, int, float], None]

_GIVEN_ID = re.compile(r"[A-Za-z0-9-]{8,64}")  # a token has underscores
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_ROUTINE = frozenset(("/healthz", "/readyz", "/metrics"))

_logger = logging.getLogger("holdoutguard")
_REQUEST_ID = "holdoutguard.request_id"  # its key in the WSGI environment
_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_MOST_WAITING = 10_000


def prepare(state_dir: Path) -> None:
    """Runs once in the master process, before the workers are forked."""
    _least_level()
    folder = state_dir / "metrics"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)


def install(app: Flask) -> None:
    """Runs in each worker."""
    from holdoutguard_service.http.metrics import Metrics

    metrics = Metrics()
    start_log()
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
        environ[_REQUEST_ID] = request_id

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
            "request_id": environ[_REQUEST_ID],
            "method": method,
            "route": route,
            "status": status,
            "microseconds": int(seconds * 1e6),
            "ledger": session and session.ledger,
            "token_id": session and session.grant.id,
        }
        # `log` would search the stack for its caller, which no line shows.
        _logger.handle(logging.LogRecord(_logger.name, level, "", 0, fields, None, None))


def _least_level() -> int:
    name = os.environ.get("HOLDOUTGUARD_LOG_LEVEL") or "info"
    if name.lower() not in _LEVELS:
        raise ConfigurationError(
            f"HOLDOUTGUARD_LOG_LEVEL is {name!r:.40}. Choose from {', '.join(_LEVELS)}."
        )
    return _LEVELS[name.lower()]


def start_log(stream: TextIO | None = None) -> QueueListener:
    """Writes from another thread, so that no answer waits for a full pipe or a slow disk."""
    waiting: SimpleQueue[logging.LogRecord] = SimpleQueue()
    writer, handler = logging.StreamHandler(stream or sys.__stderr__), _Handler(waiting)
    writer.setFormatter(_JsonLines())
    least = _least_level()
    for name, level in ("holdoutguard", least), ("gunicorn.error", max(least, logging.WARNING)):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
    listener = QueueListener(waiting, writer)
    listener.start()
    atexit.register(listener.stop)
    return listener


class _Handler(QueueHandler):
    """Queues each record with its line's fields as its `msg`. Past a limit it counts them."""

    queue: SimpleQueue[logging.LogRecord]
    _dropped = 0

    def prepare(self, record: logging.LogRecord) -> logging.LogRecord:
        if not isinstance(record.msg, dict):
            record.msg, record.args, record.exc_info = _describe(record), None, None
        return record

    def enqueue(self, record: logging.LogRecord) -> None:
        if self.queue.qsize() >= _MOST_WAITING:
            self._dropped += 1
            return
        if self._dropped:
            fields, self._dropped = {"event": "dropped", "lines": self._dropped}, 0
            self.queue.put(logging.makeLogRecord({"msg": fields, "levelname": "ERROR"}))
        self.queue.put(record)


def _describe(record: logging.LogRecord) -> dict[str, str]:
    fields = {"event": "message", "message": record.getMessage()}
    if has_request_context():
        fields["request_id"] = request.environ.get(_REQUEST_ID, "")
    kind, _, frames = record.exc_info or (None, None, None)
    if kind is TimeoutError and record.name == "gunicorn.error":
        record.levelname, fields["message"] = "WARNING", "Closed a connection that had stalled."
    elif kind:  # an exception's own message may quote a label
        fields |= {"exception": kind.__name__, "frames": "".join(traceback.format_tb(frames))}
    # gunicorn quotes a bad request's line. A lone surrogate, as in a garbled path, is no JSON.
    return {name: redact(text).encode(errors="replace").decode() for name, text in fields.items()}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields: Any = record.msg
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            **fields,
        }
        return orjson.dumps(line, option=orjson.OPT_UTC_Z).decode()
