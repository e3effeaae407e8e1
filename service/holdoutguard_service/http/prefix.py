"""Makes links and cookies name the path under which a proxy shows the service."""

import re
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

# No "//host" and no "..", so a link cannot be made to lead elsewhere.
_PREFIX = re.compile(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)+")


def honouring_prefix(app: WSGIApplication) -> WSGIApplication:
    """Any caller may send X-Forwarded-Prefix, since it changes only that caller's own reply."""

    def prefixed(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        prefix = environ.get("HTTP_X_FORWARDED_PREFIX", "").rstrip("/")
        if prefix and _PREFIX.fullmatch(prefix):
            environ["SCRIPT_NAME"] = prefix
        return app(environ, start_response)

    return prefixed
