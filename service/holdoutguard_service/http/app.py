"""The Flask application, and what it does around every request."""

import re
from collections.abc import Iterable, Iterator
from wsgiref.types import WSGIEnvironment

from flask import Flask, Response, g, request

from holdoutguard_core import receipts
from holdoutguard_core.errors import HoldoutGuardError, Unavailable
from holdoutguard_service import pages
from holdoutguard_service.http import lanes, monitoring, problems, public
from holdoutguard_service.http.routes import APIS
from holdoutguard_service.usecases.service import Service

# No "//host" and no "..", so a link cannot be made to lead elsewhere.
_PREFIX = re.compile(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)+")
_RECEIPT = f"HTTP_{receipts.HEADER.upper().replace('-', '_')}"


def create_app(service: Service) -> Flask:
    service.ledgers.is_serving = True
    app = Flask("holdoutguard", static_folder=None)
    app.extensions["holdoutguard"] = service
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    app.url_map.merge_slashes = False
    problems.install(app)
    serve = app.wsgi_app
    app.wsgi_app = lambda environ, start: serve(_honour_prefix(environ), start)  # type: ignore[method-assign,assignment]
    monitoring.install(app)
    _confirm_replies(app, service)
    app.register_blueprint(public.blueprint)
    app.register_blueprint(pages.blueprint)
    for api in APIS:
        for endpoint in api.endpoints:
            app.add_url_rule(
                endpoint.path, endpoint.view.__name__, endpoint, methods=[endpoint.method]
            )
    lanes.queue_log_readers(app)
    return app


def _honour_prefix(environ: WSGIEnvironment) -> WSGIEnvironment:
    """Makes links and cookies name the path under which a proxy shows the service.

    Any caller may send X-Forwarded-Prefix, since it changes only that caller's own reply.
    """
    prefix = environ.get("HTTP_X_FORWARDED_PREFIX", "").rstrip("/")
    if _PREFIX.fullmatch(prefix):
        environ["SCRIPT_NAME"] = prefix
    return environ


def _confirm_replies(app: Flask, service: Service) -> None:
    """No reply leaves until all that its request read would survive a failover, and is marked."""

    def begin() -> None:
        service.backend.begin()
        service.ledgers.begin(request.environ.get(_RECEIPT, ""))

    def confirm(response: Response) -> Response:
        if response.status_code >= 500:
            return response
        try:
            service.backend.confirm_reads()
            write_marks()
        except HoldoutGuardError as error:
            return app.make_response(app.handle_user_exception(error))
        if (session := g.get("session")) and (receipt := service.ledgers.receipt(session.ledger)):
            response.headers.add(receipts.HEADER, receipt)
        if response.is_streamed and not response.direct_passthrough:
            response.response = confirmed(response.iter_encoded())
        return response

    def write_marks() -> None:
        try:
            service.ledgers.write_marks()
        except OSError as error:
            # Budgets stay readable, and custodians can act, but no answer leaves unmarked.
            session = g.get("session")
            if session and session.has_answer:
                raise Unavailable(
                    f"The service cannot write to its state folder: {error.strerror}. Mend that, "
                    "and send this again under the same Idempotency-Key."
                ) from None

    def confirmed(pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            service.backend.confirm_reads()
            yield piece

    app.before_request(begin)
    app.after_request(confirm)
