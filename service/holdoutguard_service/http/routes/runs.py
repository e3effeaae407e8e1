"""Routes for runs: one search under one mechanism and one metric."""

from typing import Any

from holdoutguard_service.http import examples
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import runs as schemas
from holdoutguard_service.usecases.authentication import ROLES, SPENDERS
from holdoutguard_service.usecases.runs import searches
from holdoutguard_service.usecases.session import Reply, Session

api = Api("Runs")

_RUN = "/holdouts/<name>/runs/<run>"
_DOCUMENT = searches.document_name("{run}")
_BATCH = {"candidates": [examples.PREDICTIONS, examples.BASELINE], "estimates": [0.21, 0.3]}


@api.route(
    "POST",
    "/holdouts/<name>/runs",
    roles=SPENDERS,
    body=schemas.RunRequest(),
    reply=schemas.Run,
    status=201,
    example={"mechanism": "thresholdout", "metric": "error", "name": "search"},
    second_example={"mechanism": "veto", "metric": "error", "name": "challenge"},
)
def start_run(session: Session, body: dict[str, Any]) -> Reply:
    """Start a run, or join one by name.

    This is free. Runs draw on the holdout's budget, so a new one resets nothing. A searcher's
    run names are its own: it can neither see nor join another token's run.
    """
    return searches.start(session, body)


@api.route("GET", _RUN, roles=ROLES, reply=schemas.Run, document=_DOCUMENT)
def describe_run(session: Session, run: str) -> Reply:
    """Describe a run, and say what it needs next."""
    return searches.describe(session, run)


@api.route(
    "POST",
    f"{_RUN}/queries",
    roles=SPENDERS,
    body=schemas.QueryRequest(),
    reply=schemas.Answers,
    document=_DOCUMENT,
    example={"predictions": examples.PREDICTIONS, "estimate": 0.21},
)
def query(session: Session, body: dict[str, Any], run: str) -> Reply:
    """Ask about one candidate, or a batch.

    A batch that the budget cuts short gets status 402, with the paid answers in `answers`.
    """
    return searches.query(session, run, body)


@api.route(
    "POST",
    f"{_RUN}/steps",
    roles=SPENDERS,
    body=schemas.StepRequest(),
    reply=schemas.Winner,
    document=_DOCUMENT,
    example=_BATCH,
)
def step(session: Session, body: dict[str, Any], run: str) -> Reply:
    """Choose among candidates, and disclose only the winner."""
    return searches.step(session, run, body)


@api.route(
    "POST",
    f"{_RUN}/calibrations",
    roles=SPENDERS,
    body=schemas.CalibrationRequest(),
    reply=schemas.Run,
    document=_DOCUMENT,
    path_examples={"run": "challenge"},
    example={"models": "starting_model", "candidates": [examples.BASELINE], "estimates": [0.3]},
)
def calibrate(session: Session, body: dict[str, Any], run: str) -> Reply:
    """Show an aat or veto run the models that it asks for.

    Nothing is disclosed, so this is free. The example needs the run `challenge`, the second
    example of starting a run.
    """
    return searches.calibrate(session, run, body)
