"""The service's log: one JSON object a line, on standard error."""

import atexit
import logging
import os
import sys
import traceback
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue
from typing import Any, TextIO

import orjson
from flask import has_request_context, request

from holdoutguard_core.errors import ConfigurationError
from holdoutguard_core.tokens import redact

REQUEST_ID = "holdoutguard.request_id"
"""Its key in the WSGI environment."""

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_MOST_WAITING = 10_000


def least_level() -> int:
    name = os.environ.get("HOLDOUTGUARD_LOG_LEVEL") or "info"
    if name.lower() not in _LEVELS:
        raise ConfigurationError(
            f"HOLDOUTGUARD_LOG_LEVEL is {name!r:.40}. Choose from {', '.join(_LEVELS)}."
        )
    return _LEVELS[name.lower()]


def start(stream: TextIO | None = None) -> QueueListener:
    """Writes from another thread, so that no answer waits for a full pipe or a slow disk."""
    waiting: SimpleQueue[logging.LogRecord] = SimpleQueue()
    writer, handler = logging.StreamHandler(stream or sys.__stderr__), _Handler(waiting)
    writer.setFormatter(_JsonLines())
    least = least_level()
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
        fields["request_id"] = request.environ.get(REQUEST_ID, "")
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
