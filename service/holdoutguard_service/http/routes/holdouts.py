"""Routes that seal, describe, fund and retire holdouts."""

from typing import Any

import numpy as np

from holdoutguard_service.http import examples
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import budget
from holdoutguard_service.http.schemas import holdouts as schemas
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.authentication import CUSTODIANS, ROLES, SPENDERS
from holdoutguard_service.usecases.sealing import holders, refresh, sealing
from holdoutguard_service.usecases.session import Reply, Session

api = Api("Holdouts")


@api.route(
    "POST",
    "/holdouts",
    roles=CUSTODIANS,
    body=schemas.SealRequest(),
    reply=schemas.Holdout,
    status=201,
    example={"name": "churn", "labels": examples.LABELS, "ids": examples.IDS, "budget_bits": 500},
    second_example={"name": "orders", "labels": examples.LABELS[4:], "ids": examples.IDS[4:]},
)
def seal(session: Session, body: dict[str, Any]) -> Reply:
    """Seal a holdout.

    The labels are encrypted, and no route returns them. It needs a service-wide token.
    """
    return sealing.seal_holdout(session, body)


@api.route(
    "POST",
    "/holdouts/<name>/editions",
    roles=CUSTODIANS,
    body=schemas.RefreshRequest(),
    reply=schemas.Holdout,
    status=201,
    example={"labels": examples.LABELS, "ids": examples.IDS},
    path_examples={"name": "orders"},
)
def refresh_holdout(session: Session, body: dict[str, Any]) -> Reply:
    """Refresh a holdout, from all its current rows.

    Rows that are left out are erased. Later predictions must come with `ids`, or state their
    edition in the path, as in `/holdouts/orders@2/certificates`. It needs a service-wide token.
    """
    return refresh.refresh(session, body)


@api.route(
    "POST",
    "/holders",
    roles=CUSTODIANS,
    body=schemas.HoldersRequest(),
    reply=schemas.Holders,
    binary_reply=True,
    example={"labels": examples.LABELS, "keys": examples.IDS},
)
def find_holders(session: Session, body: dict[str, Any]) -> Reply:
    """Find the holdouts that have any of these rows.

    It is free, and logged. It needs a service-wide token.
    """
    return holders.find_holders(session, body)


@api.route("GET", "/holdouts", roles=ROLES, reply=schemas.Holdouts)
def list_holdouts(session: Session) -> Reply:
    """List the holdouts and tables that the token may see."""
    return {"holdouts": holdouts.list_holdouts(session)}


@api.route("GET", "/holdouts/<name>", roles=ROLES, reply=schemas.Holdout)
def describe_holdout(session: Session) -> Reply:
    """Describe a holdout."""
    return holdouts.describe(session)


@api.route("DELETE", "/holdouts/<name>", roles=CUSTODIANS, reply=schemas.Holdout)
def retire(session: Session) -> Reply:
    """Retire a holdout.

    This erases its labels for good, and keeps its log.
    """
    return holdouts.retire(session)


@api.route("GET", "/holdouts/<name>/budget", roles=ROLES, reply=budget.Budget)
def read_budget(session: Session) -> Any:
    """Read the budget."""
    return holdouts.describe(session)["budget"]


@api.route(
    "PUT",
    "/holdouts/<name>/budget",
    roles=CUSTODIANS,
    body=budget.BudgetRequest(),
    reply=budget.Budget,
    example={"total": 500},
)
def set_budget(session: Session, body: dict[str, Any]) -> Any:
    """Set the budget.

    Spending more widens later certificates, and never invalidates one.
    """
    holdouts.set_budget(session, body["total"])
    return holdouts.describe(session)["budget"]


@api.route("GET", "/holdouts/<name>/ids", roles=SPENDERS, reply=schemas.RowKeys, binary_reply=True)
def read_ids(session: Session) -> Reply:
    """Read the rows' ids, in order.

    A client can then align predictions itself, rather than send `ids` with each request.
    """
    return {"keys": sealed_data.sealed_ids(session).keys}


@api.route(
    "GET",
    "/holdouts/<name>/search-rows",
    roles=ROLES,
    reply=schemas.SearchRows,
    binary_reply=True,
)
def read_search_rows(session: Session) -> Reply:
    """Read which rows are search rows.

    Runs and slices read only these, so a client may send predictions for them alone.
    """
    mask = sealed_data.search_mask(session)
    return {"mask": np.ones(session.record.rows, bool) if mask is None else mask}
