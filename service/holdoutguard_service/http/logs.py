"""The service's log: one JSON object a line, on standard error."""

import logging
import os
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson
from flask import has_request_context, request

from holdoutguard.errors import ConfigurationError

REQUEST_ID = "holdoutguard.request_id"
"""Its key in the WSGI environment."""

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_FORMAT = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
_STANDARD_ERROR = 2


def least_level() -> int:
    name = os.environ.get("HOLDOUTGUARD_LOG_LEVEL") or "info"
    if name.lower() not in _LEVELS:
        raise ConfigurationError(
            f"HOLDOUTGUARD_LOG_LEVEL is {name!r:.40}. Choose from {', '.join(_LEVELS)}."
        )
    return _LEVELS[name.lower()]


def write(level: int, fields: dict[str, Any]) -> None:
    """One system call, so workers' lines do not mix. `logging` would cost several times as much."""
    line = {"time": datetime.now(UTC), "level": logging.getLevelName(level).lower(), **fields}
    try:
        os.write(_STANDARD_ERROR, orjson.dumps(line, option=_FORMAT))
    except OSError:  # a full disk must not lose an answer that is paid for
        return


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = {"event": "message", "message": record.getMessage()}
        if has_request_context():
            fields["request_id"] = request.environ.get(REQUEST_ID, "")
        if record.exc_info and record.exc_info[0]:
            # An exception's own message may quote a label.
            fields["exception"] = record.exc_info[0].__name__
            fields["frames"] = "".join(traceback.format_tb(record.exc_info[2]))
        write(record.levelno, fields)


def capture(logger_name: str, level: int) -> None:
    """Send what this logger says to the same log."""
    logger = logging.getLogger(logger_name)
    logger.handlers, logger.propagate = [_JsonHandler()], False
    logger.setLevel(level)
