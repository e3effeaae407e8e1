"""The Flask application."""

import re
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask

from holdoutguard_service import pages
from holdoutguard_service.http import durability, lanes, monitoring, problems, public
from holdoutguard_service.http.routes import APIS
from holdoutguard_service.usecases.service import Service

# No "//host" and no "..", so a link cannot be made to lead elsewhere.
_PREFIX = re.compile(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)+")


def create_app(service: Service) -> Flask:
    service.ledgers.is_serving = True
    app = Flask("holdoutguard", static_folder=None)
    app.extensions["holdoutguard"] = service
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    app.url_map.merge_slashes = False
    problems.install(app)
    app.wsgi_app = _honouring_prefix(app.wsgi_app)  # type: ignore[method-assign,assignment]
    monitoring.install(app)
    durability.install(app, service)
    app.register_blueprint(public.blueprint)
    app.register_blueprint(pages.blueprint)
    for api in APIS:
        for endpoint in api.endpoints:
            app.add_url_rule(
                endpoint.path, endpoint.view.__name__, endpoint, methods=[endpoint.method]
            )
    lanes.queue_log_readers(app)
    return app


def _honouring_prefix(app: WSGIApplication) -> WSGIApplication:
    """Makes links and cookies name the path under which a proxy shows the service.

    Any caller may send X-Forwarded-Prefix, since it changes only that caller's own reply.
    """

    def prefixed(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        prefix = environ.get("HTTP_X_FORWARDED_PREFIX", "").rstrip("/")
        if prefix and _PREFIX.fullmatch(prefix):
            environ["SCRIPT_NAME"] = prefix
        return app(environ, start_response)

    return prefixed
