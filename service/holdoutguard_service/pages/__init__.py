"""The auditors' web pages: rendered here, with one style sheet and no script."""

import math
import re

from flask import Blueprint, Response, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from holdoutguard_core import results
from holdoutguard_core.errors import HoldoutGuardError, Unauthorized
from holdoutguard_core.log.entries import summarise
from holdoutguard_core.standing import about_tokens, condition, contents, next_certificate
from holdoutguard_core.wording import counted
from holdoutguard_service.pages import charts, sign_in, views
from holdoutguard_service.usecases.admin.holdouts import timestamp

blueprint = Blueprint(
    "pages",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/audit/static",
)
blueprint.register_blueprint(sign_in.blueprint, url_prefix="/audit")
blueprint.register_blueprint(views.blueprint, url_prefix="/audit")
blueprint.register_error_handler(Unauthorized, sign_in.ask_to_sign_in)
for wording in (counted, summarise, about_tokens, condition, contents, next_certificate, timestamp):
    blueprint.add_app_template_filter(wording)
blueprint.add_app_template_global(charts.comparisons)
blueprint.record_once(lambda state: state.app.jinja_env.globals.update(results=results))

_WEB_ADDRESS = re.compile(r"https?://[A-Za-z0-9.-]+(:[0-9]+)?([/?#][!-\[\]-~]*)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


@blueprint.get("/")
def root() -> ResponseReturnValue:
    return redirect(url_for("pages.views.overview"))


@blueprint.after_request
def _protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


@blueprint.errorhandler(HoldoutGuardError)
def _explain(error: HoldoutGuardError) -> ResponseReturnValue:
    return render_template("problem.html", problem=error.to_problem()), error.status


@blueprint.app_template_filter()
def figure(number: float, digits: int = 3) -> str:
    """Rounded to `digits`, but never so that it loses a digit before the point."""
    if not 1e-6 <= abs(number) < 1e12:
        return f"{number:.{digits}g}"
    text = f"{number:,.{max(digits - 1 - math.floor(math.log10(abs(number))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


@blueprint.app_template_filter()
def share(part: float, whole: float) -> float:
    """In percent. Of a budget of nothing, all is used."""
    return round(100 * part / whole, 2) if whole else 100.0


@blueprint.app_template_test()
def web_address(text: str) -> bool:
    """Whether it is safe as a link: it runs no script, and leads to the host that it shows."""
    return bool(_WEB_ADDRESS.fullmatch(text))
