"""Declares a route once, for Flask and for openapi.yaml alike.

Every route declared here authenticates before it reads a body, so none under /v1 can be open.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson
from flask import Request, Response, current_app, g, request
from marshmallow import Schema, ValidationError
from marshmallow.fields import Dict, List
from xxhash import xxh3_128

from holdoutguard_core import limits, wire
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_service.http import bodies
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Call, Session

View = Callable[..., Mapping[str, Any] | Response]

IDEMPOTENCY_KEY_PATTERN = r"^[\x20-\x7e]{0,255}$"
_IDEMPOTENCY_KEY = re.compile(IDEMPOTENCY_KEY_PATTERN)


def current_service() -> Service:
    service: Service = current_app.extensions["holdoutguard"]
    return service


def bearer_token(incoming: Request) -> str:
    scheme, _, token = incoming.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    return str(token.strip()) if scheme.lower() == "bearer" else ""


def json_response(
    document: Mapping[str, Any], status: int = 200, media_type: str = "application/json"
) -> Response:
    body = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    return Response(body, status, content_type=media_type)


@dataclass(frozen=True)
class Endpoint:
    """`view` takes the session, then the loaded `body` or `query`, then the path's other parts.

    `<name>` in the path is the holdout; a path without it addresses the token's own ledger.
    `document` names the stored document to read with the session, as in "run:{run}".
    `reply` documents the result, and `example` is a request body. `second_example` is another,
    which a later route's example needs, and `path_examples` replace the usual parts of the path.
    With `binary_reply`, a client that accepts frames gets one.
    """

    method: str
    path: str
    view: View
    roles: Collection[str]
    reply: type[Schema] | None = None
    body: Schema | None = None
    query: Schema | None = None
    example: Mapping[str, Any] | None = None
    second_example: Mapping[str, Any] | None = None
    path_examples: Mapping[str, str] = field(default_factory=dict, hash=False)
    status: int = 200
    document: str = ""
    binary_reply: bool = False
    media_types: tuple[str, ...] = ()

    def __call__(self, name: str | None = None, **parts: str) -> Response:
        incoming: Request = request._get_current_object()  # type: ignore[attr-defined]
        key = incoming.environ.get("HTTP_IDEMPOTENCY_KEY", "") if self.method != "GET" else ""
        call = Call(bearer_token(incoming), name, self.document.format(**parts), key)
        session = g.session = Session(current_service(), call, self.roles)
        if not _IDEMPOTENCY_KEY.fullmatch(key):
            raise InvalidRequest("An Idempotency-Key is up to 255 ASCII characters. Use a UUID.")
        digest = xxh3_128(f"{self.method} {incoming.path}\n".encode())
        if self.body is None:
            session.request_digest = digest.hexdigest()
            given = [_load(self.query, incoming.args.to_dict())] if self.query else []
            return self._render(self.view(session, *given, **parts), incoming)
        with bodies.received(incoming, session.record.rows or limits.ROWS) as body:
            if key:
                digest.update(body)
                session.request_digest = digest.hexdigest()
            loaded = _load(self.body, bodies.parse(body, incoming))
            return self._render(self.view(session, loaded, **parts), incoming)

    def _render(self, reply: Mapping[str, Any] | Response, incoming: Request) -> Response:
        if isinstance(reply, Response):
            return reply
        if self.binary_reply and wire.MEDIA_TYPE in incoming.environ.get("HTTP_ACCEPT", ""):
            return Response(b"".join(wire.encode(reply)), self.status, content_type=wire.MEDIA_TYPE)
        return json_response(reply, self.status)


@dataclass
class Api:
    """The routes on one subject. A view's docstring is its summary and description."""

    tag: str
    endpoints: list[Endpoint] = field(default_factory=list)

    def route(self, method: str, path: str, **settings: Any) -> Callable[[View], View]:
        def register(view: View) -> View:
            self.endpoints.append(Endpoint(method, f"/v1{path}", view, **settings))
            return view

        return register


def _load(schema: Schema, given: Any) -> Any:
    if not isinstance(given, dict):
        raise InvalidRequest("The body must be a JSON object. See /docs for an example.")
    # Marshmallow would list every unknown field, however many there are.
    unknown = next((name for name in given if name not in schema.load_fields), None)
    if unknown is not None:
        known = ", ".join(schema.load_fields)
        raise InvalidRequest(f"{unknown!r:.80} is not a field of this request. Use only: {known}.")
    # It would also check each item of a list before the list's length.
    for name, value in given.items():
        if isinstance(schema.load_fields[name], (List, Dict)) and hasattr(value, "__len__"):
            _check_length(name, len(value))
    try:
        return schema.load(given)
    except ValidationError as error:
        raise InvalidRequest(_explain(error.messages)) from None


def _check_length(name: str, length: int) -> None:
    if length > limits.COLUMNS:
        raise InvalidRequest(
            f"Too many items in `{name}`: {length:,}. Send {limits.COLUMNS:,} at most."
        )


def _explain(messages: Any) -> str:
    if isinstance(messages, dict):
        name, inner = next(iter(messages.items()))
        return _explain(inner) if name == "_schema" else f"{name!s:.80}: {_explain(inner)}"
    return str(messages[0]) if isinstance(messages, list) else str(messages)
