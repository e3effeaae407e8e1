"""Turns every failure into an RFC 9457 problem document."""

import logging
import traceback
from contextlib import suppress

from flask import Flask, Response, request
from werkzeug import exceptions

from holdoutguard_core import limits
from holdoutguard_core.errors import HoldoutGuardError, MalformedRequest, MethodNotAllowed, NotFound
from holdoutguard_core.tokens import redact
from holdoutguard_service.http.api import bearer_token, json_response

MEDIA_TYPE = "application/problem+json"
_PIECE_BYTES = 1 << 17

_logger = logging.getLogger("holdoutguard")


def install(app: Flask) -> None:
    app.register_error_handler(HoldoutGuardError, _problem)
    app.register_error_handler(exceptions.HTTPException, _routing_problem)
    app.register_error_handler(Exception, _fault)


def _problem(error: HoldoutGuardError) -> Response:
    _discard_body()
    problem = error.to_problem() | {"detail": redact(str(error), bearer_token(request))}
    response = json_response(problem, error.status, MEDIA_TYPE)
    if error.status in (429, 503):
        response.headers["Retry-After"] = "1"
    elif error.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _routing_problem(error: exceptions.HTTPException) -> Response:
    if isinstance(error, exceptions.MethodNotAllowed):
        allowed = ", ".join(sorted(error.valid_methods or ()))
        response = _problem(MethodNotAllowed(f"This route takes only {allowed}."))
        response.headers["Allow"] = allowed
        return response
    if isinstance(error, exceptions.NotFound):
        return _problem(NotFound("There is no such route. /docs lists them."))
    return _problem(MalformedRequest(error.description or "The request is invalid."))


def _fault(error: Exception) -> Response:
    # An exception's message may quote a label, so only its type and its frames are logged.
    frames = "".join(traceback.format_tb(error.__traceback__))
    _logger.error("%s in %s\n%s", type(error).__name__, request.endpoint, frames)
    return _problem(HoldoutGuardError("The service failed. Its log says where; please report it."))


def _discard_body() -> None:
    """Read what the client is still sending, or it would see a broken connection, not the reply."""
    stream = request.environ["wsgi.input"]
    # gunicorn marks a body that stalled, and reading on would wait for it a second time.
    if (request.content_length or 0) <= limits.BODY_BYTES and not getattr(stream, "failed", False):
        with suppress(OSError):
            for _ in range(limits.BODY_BYTES // _PIECE_BYTES):  # a chunked body may never end
                if not stream.read(_PIECE_BYTES):
                    break
