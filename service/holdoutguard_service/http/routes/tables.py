"""Routes that seal a table and analyse it. Its budget, tokens and log are a holdout's."""

from typing import Any

from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import tables as schemas
from holdoutguard_service.http.schemas.holdouts import Holdout
from holdoutguard_service.usecases.authentication import CUSTODIANS, SPENDERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.tables import explorations, models, sealing
from holdoutguard_service.usecases.tables.analysis import document_name

api = Api("Tables")

_EXPLORATION = "/tables/<name>/explorations/<exploration>"
_DOCUMENT = document_name(explorations.KIND.name, "{exploration}")
_COLUMNS = {
    "hours": [7, 6, 8, 5, 7, 9, 6, 8, 5, 7, 8, 4],
    "naps": [1, 2, 0, 3, 1, 0, 2, 1, 4, 0, 1, 3],
    "tired": ["no", "yes", "no", "yes", "no", "no", "yes", "no", "yes", "no", "yes", "yes"],
}


@api.route(
    "POST",
    "/tables",
    roles=CUSTODIANS,
    body=schemas.TableRequest(),
    reply=Holdout,
    status=201,
    example={"name": "survey", "columns": _COLUMNS},
)
def seal_table(session: Session, body: dict[str, Any]) -> Reply:
    """Seal a table.

    No route returns its rows. Its description, budget, tokens and log are under
    /v1/holdouts/{name}. It needs a service-wide token.
    """
    return sealing.seal_table(session, body)


@api.route(
    "POST",
    "/tables/<name>/explorations",
    roles=SPENDERS,
    body=schemas.ExplorationRequest(),
    reply=schemas.Exploration,
    binary_reply=True,
    example={"outcomes": ["tired"], "hierarchy": {"sleep": ["hours", "naps"]}},
)
def explore(session: Session, body: dict[str, Any]) -> Reply:
    """Test factors against outcomes, down a hierarchy.

    It costs `alpha`, the false discovery rate of the grid.
    """
    return explorations.start(session, body)


@api.route(
    "GET",
    _EXPLORATION,
    roles=SPENDERS,
    reply=schemas.Exploration,
    document=_DOCUMENT,
    binary_reply=True,
)
def show_exploration(session: Session, exploration: str) -> Reply:
    """Read an exploration, with all its expansions so far."""
    return explorations.show(session, exploration)


@api.route(
    "POST",
    f"{_EXPLORATION}/expansions",
    roles=SPENDERS,
    body=schemas.ExpansionRequest(),
    reply=schemas.Exploration,
    document=_DOCUMENT,
    binary_reply=True,
    example={"group": "sleep"},
)
def expand(session: Session, body: dict[str, Any], exploration: str) -> Reply:
    """Replace a group by its members, and test them under α-investing.

    The first expansion costs the exploration's `alpha` again, and the rest are free.
    """
    return explorations.expand(session, exploration, body["group"])


@api.route(
    "POST",
    "/tables/<name>/inferences",
    roles=SPENDERS,
    body=schemas.InferenceRequest(),
    reply=schemas.Inference,
    example={"outcome": "hours", "method": "lasso"},
)
def infer(session: Session, body: dict[str, Any]) -> Reply:
    """Select a linear model, with p-values and intervals that allow for the selection.

    It costs `alpha`.
    """
    return models.infer(session, body)


@api.route(
    "POST",
    "/tables/<name>/permutation-tests",
    roles=SPENDERS,
    body=schemas.PermutationRequest(),
    reply=schemas.PermutationTest,
    example={"outcome": "tired", "permutations": 1000},
)
def permutation_test(session: Session, body: dict[str, Any]) -> Reply:
    """Find the best subset of features, and test whether its score is luck.

    It costs `alpha`.
    """
    return models.permutation_test(session, body)
