"""Readers of the audit log take turns. Their work holds the GIL, which queries need too."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

from flask import Flask, Response

_TURNS = threading.Semaphore(2)


def install(app: Flask) -> None:
    """Call it once all routes are added. It covers the log's routes and the auditors' pages."""
    readers = {
        rule.endpoint
        for rule in app.url_map.iter_rules()
        if "/audit" in rule.rule and "GET" in (rule.methods or ())
    }
    for endpoint in readers:
        app.view_functions[endpoint] = _in_turn(app.view_functions[endpoint])


def _in_turn(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view, updated=())
    def waiting(**parts: str) -> Any:
        with _TURNS:
            reply = view(**parts)
        if isinstance(reply, Response) and reply.is_streamed and not reply.direct_passthrough:
            reply.response = _each_in_turn(reply.iter_encoded())
        return reply

    return waiting


def _each_in_turn(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """A turn covers making a piece and not sending it, so a slow reader holds none."""
    remaining = iter(pieces)
    while True:
        with _TURNS:
            piece = next(remaining, None)
        if piece is None:
            return
        yield piece
