"""The Flask application."""

from flask import Flask

from holdoutguard_service import pages
from holdoutguard_service.http import durability, log_readers, monitoring, problems, public
from holdoutguard_service.http.prefix import honouring_prefix
from holdoutguard_service.http.routes import APIS
from holdoutguard_service.usecases.service import Service


def create_app(service: Service) -> Flask:
    service.ledgers.is_serving = True
    app = Flask("holdoutguard", static_folder=None)
    app.extensions["holdoutguard"] = service
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    app.url_map.merge_slashes = False
    problems.install(app)
    app.wsgi_app = honouring_prefix(app.wsgi_app)  # type: ignore[method-assign,assignment]
    monitoring.install(app)
    durability.install(app, service)
    app.register_blueprint(public.blueprint)
    app.register_blueprint(pages.blueprint)
    for api in APIS:
        for endpoint in api.endpoints:
            app.add_url_rule(
                endpoint.path, endpoint.view.__name__, endpoint, methods=[endpoint.method]
            )
    log_readers.install(app)
    return app
