"""Something for every route to address, made from the routes' own examples."""

import random
import re
import uuid

from holdoutguard_service.http.routes import APIS

_ENDINGS = ("refresh_holdout", "close", "retire")


def ends_scene(endpoint):
    return endpoint.view.__name__ in _ENDINGS


# These end a scene's runs, or the scene itself, so they come last.
ENDPOINTS = sorted(
    (endpoint for api in APIS for endpoint in api.endpoints),
    key=lambda endpoint: (
        ("", *_ENDINGS).index(endpoint.view.__name__) if ends_scene(endpoint) else 0
    ),
)
_BY_ROUTE = {(endpoint.method, endpoint.path): endpoint for endpoint in ENDPOINTS}
_RUNS = "/v1/holdouts/<name>/runs"
_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")


def label_of(endpoint):
    return f"{endpoint.method} {endpoint.path}"


def succeeded(path, status):
    """A recount needs lost spending, which the store's own tests arrange."""
    return status in (409, 410) if path.endswith("/recounts") else status < 300


def example_for(endpoint):
    """The route's own example, changed so that it can be sealed again and again."""
    body = dict(endpoint.example)
    if endpoint.path in ("/v1/holdouts", "/v1/tables"):
        body["name"] = f"t-{uuid.uuid4().hex[:12]}"
    if endpoint.path == "/v1/tables":  # the same numbers would inherit the last table's spending
        body["columns"] = {
            name: [each if isinstance(each, str) else each + random.random() / 9 for each in column]
            for name, column in body["columns"].items()
        }
    if "override" in endpoint.body.fields:
        body["override"] = ["duplicate"]
    return body


class Scene:
    """A holdout with a run and a certificate, and a table with an exploration."""

    def __init__(self, http):
        self.http, self.parts = http, {"run": "search", "token": "nightly"}
        self.headers = {"Authorization": f"Bearer {http.token}"}
        self.holdout = self._create("/v1/holdouts", budget_bits=100_000)["name"]
        self.table = self._create("/v1/tables", budget_alpha=1)["name"]
        self._create(_RUNS)
        self._create(_RUNS, **_BY_ROUTE["POST", _RUNS].second_example or {})
        self._create("/v1/holdouts/<name>/tokens")
        self._create("/v1/tokens")
        self.parts["certificate"] = self._create("/v1/holdouts/<name>/certificates")["id"]
        self.parts["exploration"] = self._create("/v1/tables/<name>/explorations")["id"]

    def name_for(self, endpoint):
        return self.table if endpoint.path.startswith("/v1/tables/") else self.holdout

    def parts_for(self, endpoint):
        known = self.parts | endpoint.path_examples | {"name": self.name_for(endpoint)}
        return {part: known[part] for part in _PARAMETER.findall(endpoint.path)}

    def path_for(self, endpoint):
        return _PARAMETER.sub(lambda part: self.parts_for(endpoint)[part[1]], endpoint.path)

    def send(self, endpoint, token=..., /, **changes):
        """The route's example request."""
        body = endpoint.example and example_for(endpoint) | changes
        return self.http(endpoint.method, self.path_for(endpoint), body, token=token)

    def token(self, name, role, **options):
        """For the holdout or table `name`, or service-wide if that is None."""
        path = f"/v1/holdouts/{name}/tokens" if name else "/v1/tokens"
        return self.http("POST", path, {"name": role, "role": role, **options}).json()["token"]

    def _create(self, path, **changes):
        response = self.send(_BY_ROUTE["POST", path], **changes)
        assert response.status < 300, response.data
        return response.json()
