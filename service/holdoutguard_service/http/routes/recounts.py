"""The route by which a custodian records what was truly spent before a loss."""

from typing import Any

from marshmallow import Schema

from holdoutguard_core import limits
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import budget
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.usecases.admin import holdouts, recount
from holdoutguard_service.usecases.authentication import CUSTODIANS
from holdoutguard_service.usecases.session import Session

api = Api("Holdouts")


class RecountRequest(Schema):
    spent = f.number("All that had been spent by the loss.", 0, limits.BUDGET, required=True)
    vault_bits = f.number("Its `vault_bits` then. By default, the most.", 0, limits.BUDGET)
    certificates = f.integer("Its certificates and gates then. By default, the most.", 0, 10**12)


@api.route(
    "POST",
    "/holdouts/<name>/recounts",
    roles=CUSTODIANS,
    body=RecountRequest(),
    reply=budget.Budget,
    example={"spent": 297.4, "vault_bits": 9.1, "certificates": 3},
)
def record_recount(session: Session, body: dict[str, Any]) -> Any:
    """Record what was truly spent before a loss or a restore.

    Until then, the most that could have been spent counts. A figure that is too low makes later
    certificates too narrow, so it is logged and shown on each of them.
    """
    recount.recount(session, **body)
    return holdouts.describe(session)["budget"]
