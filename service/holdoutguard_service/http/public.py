"""The routes that need no token: probes and the API's documentation."""

from functools import cache
from importlib import resources
from pathlib import Path

from flask import Blueprint, Response, request, send_from_directory

from holdoutguard_service.http.api import current_service, json_response

blueprint = Blueprint("public", __name__)

_DOCS = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>holdoutguard API</title>
<link rel="icon" href="docs/favicon-32x32.png">
<link rel="stylesheet" href="docs/swagger-ui.css">
<p style="margin: 20px; font-family: sans-serif"><a href="audit">Holdouts and their logs</a></p>
<div id="api"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "openapi.json", dom_id: "#api", validatorUrl: null})</script>
</html>
"""


@blueprint.get("/healthz")
def health() -> Response:
    return json_response({"status": "alive"})


@blueprint.get("/readyz")
def readiness() -> Response:
    """With `?for=reading` a full store is ready too, since custodians must still reach it."""
    service = current_service()
    service.own_cipher()
    if request.args.get("for") != "reading":
        service.require_space()
    return json_response({"status": "ready"})


@blueprint.get("/docs")
def docs() -> str:
    return _DOCS


@blueprint.get("/docs/<asset>")
def docs_asset(asset: str) -> Response:
    return send_from_directory(Path(str(resources.files("flask_swagger_ui"))) / "dist", asset)


@blueprint.get("/openapi.json")
def specification() -> Response:
    return json_response(_specification())


@cache
def _specification() -> dict[str, object]:
    from holdoutguard_service.http import openapi

    return openapi.build().to_dict()
