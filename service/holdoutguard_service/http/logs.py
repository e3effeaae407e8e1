"""The service's log: one JSON object a line, on standard error."""

import atexit
import logging
import os
import select
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
from flask import has_request_context, request

from holdoutguard_core.errors import ConfigurationError

REQUEST_ID = "holdoutguard.request_id"
"""Its key in the WSGI environment."""

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_FORMAT = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
_STANDARD_ERROR = 2
_PAUSE_SECONDS = 0.05
_MOST_WAITING = 10_000


def least_level() -> int:
    name = os.environ.get("HOLDOUTGUARD_LOG_LEVEL") or "info"
    if name.lower() not in _LEVELS:
        raise ConfigurationError(
            f"HOLDOUTGUARD_LOG_LEVEL is {name!r:.40}. Choose from {', '.join(_LEVELS)}."
        )
    return _LEVELS[name.lower()]


class Writer:
    """Writes from a thread of its own, so that no answer waits for a full pipe or a slow disk."""

    def __init__(self, least: int, descriptor: int = _STANDARD_ERROR) -> None:
        self.least, self._descriptor = least, descriptor
        self._waiting: deque[tuple[float, int, dict[str, Any]]] = deque()
        self._wanted, self._writing = threading.Event(), threading.Lock()
        self._dropped = 0
        threading.Thread(target=self._run, name="log", daemon=True).start()
        atexit.register(self.flush)

    def add(self, level: int, fields: dict[str, Any]) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self._dropped += 1
            return
        self._waiting.append((time.time(), level, fields))
        if not self._wanted.is_set():
            self._wanted.set()

    def capture(self, logger_name: str, least: int) -> None:
        """Send what this logger says to the same log."""
        logger = logging.getLogger(logger_name)
        logger.handlers, logger.propagate = [_Handler(self)], False
        logger.setLevel(least)

    def flush(self) -> None:
        with self._writing:
            piece = b""
            for _ in range(len(self._waiting)):
                line = _line(*self._waiting.popleft())
                # Only writes this short stay whole in a pipe that the workers share.
                if len(piece) + len(line) > select.PIPE_BUF:
                    self._write(piece)
                    piece = b""
                piece += line
            self._write(piece)
            dropped, self._dropped = self._dropped, 0
            if dropped:
                self._write(
                    _line(time.time(), logging.ERROR, {"event": "dropped", "lines": dropped})
                )

    def _run(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            self.flush()
            time.sleep(_PAUSE_SECONDS)  # lines cost several times less in a batch

    def _write(self, piece: bytes) -> None:
        with suppress(OSError):  # there is nowhere left to say so
            while piece:
                piece = piece[os.write(self._descriptor, piece) :]


def _line(seconds: float, level: int, fields: dict[str, Any]) -> bytes:
    moment, name = datetime.fromtimestamp(seconds, UTC), logging.getLevelName(level).lower()
    return orjson.dumps({"time": moment, "level": name, **fields}, option=_FORMAT)


class _Handler(logging.Handler):
    def __init__(self, writer: Writer) -> None:
        super().__init__()
        self._writer = writer

    def emit(self, record: logging.LogRecord) -> None:
        fields = {"event": "message", "message": record.getMessage()}
        if has_request_context():
            fields["request_id"] = request.environ.get(REQUEST_ID, "")
        if record.exc_info and record.exc_info[0]:
            # An exception's own message may quote a label.
            fields["exception"] = record.exc_info[0].__name__
            fields["frames"] = "".join(traceback.format_tb(record.exc_info[2]))
        # A lone surrogate, as in a garbled path, is no JSON.
        valid = {name: text.encode(errors="replace").decode() for name, text in fields.items()}
        self._writer.add(record.levelno, valid)
