"""Signing in with a token, and out again. Only the pages read the cookie; /v1 never does."""

import hmac
import secrets

from flask import Blueprint, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from holdoutguard_core.errors import Forbidden, Unauthorized
from holdoutguard_service.http.api import current_service
from holdoutguard_service.store.ledger.sign_ins import SignIns
from holdoutguard_service.usecases.authentication import OVERSEERS
from holdoutguard_service.usecases.session import Call, Session

blueprint = Blueprint("sign_in", __name__)

_COOKIE, _FORM_COOKIE = "holdoutguard", "holdoutguard-form"
_FORMS = ("pages.sign_in.submit", "pages.sign_in.sign_out")
_FORM_BYTES = 16_384


def open_session(holdout: str | None = None) -> Session:
    """The token is checked on every page, so a revocation takes hold at once."""
    token = _sign_ins().token(request.cookies.get(_COOKIE, ""))
    session = g.session = Session(current_service(), Call(token, holdout), OVERSEERS)
    return session


def ask_to_sign_in(error: Unauthorized) -> ResponseReturnValue:
    wanted = request.script_root + request.full_path.rstrip("?")
    return redirect(url_for("pages.sign_in.form", next=None if wanted == _home() else wanted))


@blueprint.get("/sign-in")
def form() -> str:
    return render_template("sign_in.html", next=request.args.get("next", ""))


@blueprint.post("/sign-in")
def submit() -> ResponseReturnValue:
    _require_own_form()
    request.max_content_length = _FORM_BYTES
    token, wanted = request.form.get("token", "").strip(), request.form.get("next", "")
    try:
        if not token:
            raise Unauthorized("Paste a token to sign in.")
        g.session = Session(current_service(), Call(token), OVERSEERS)
    except (Unauthorized, Forbidden) as error:
        return render_template("sign_in.html", next=wanted, problem=str(error)), error.status
    is_ours = wanted.startswith(f"{_home()}/") and wanted.isprintable()
    response = redirect(wanted if is_ours else _home(), 303)
    # The new cookie replaces the old one, which signing out could then no longer end.
    _sign_ins().end(request.cookies.get(_COOKIE, ""))
    # Behind a proxy that ends TLS, only the browser's Origin tells that the site is https.
    secure = request.is_secure or (request.origin or "").startswith("https:")
    ticket = _sign_ins().begin(token)
    response.set_cookie(_COOKIE, ticket, path=_home(), secure=secure, httponly=True, samesite="Lax")
    return response


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    _require_own_form()
    _sign_ins().end(request.cookies.get(_COOKIE, ""))
    response = redirect(url_for("pages.sign_in.form"), 303)
    response.delete_cookie(_COOKIE, path=_home())
    return response


@blueprint.url_defaults
def _add_form_check(endpoint: str, values: dict[str, str]) -> None:
    """Each form's address repeats a random cookie, which another site cannot read."""
    if endpoint in _FORMS:
        check = request.cookies.get(_FORM_COOKIE) or secrets.token_hex(16)
        values["check"] = g.setdefault("form_check", check)


@blueprint.after_app_request
def _set_form_cookie(response: Response) -> Response:
    if response.status_code == 200 and "form_check" in g and not request.cookies.get(_FORM_COOKIE):
        response.set_cookie(_FORM_COOKIE, g.form_check, path=_home(), httponly=True, samesite="Lax")
    return response


def _require_own_form() -> None:
    """Browsers send Sec-Fetch-Site to https and to localhost, and Origin with every form.

    A proxy may replace the Host that Origin should match. The form's check then decides.
    """
    site, origin = request.headers.get("Sec-Fetch-Site"), request.origin
    if site:
        own = site == "same-origin"
    elif not origin or origin.partition("://")[2] == request.host:
        own = True
    else:
        cookie, check = request.cookies.get(_FORM_COOKIE, ""), request.args.get("check", "")
        own = bool(cookie) and hmac.compare_digest(cookie.encode(), check.encode())
    if not own:
        raise Forbidden("This form was sent from another site. Use the service's own page.")


def _sign_ins() -> SignIns:
    return SignIns(current_service().backend)


def _home() -> str:
    return url_for("pages.views.overview")
