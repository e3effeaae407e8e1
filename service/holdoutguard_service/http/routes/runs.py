"""Routes for runs: one search under one mechanism and one metric."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validates_schema

from holdoutguard_core import limits
from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_service.http import examples
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, nullable, optional
from holdoutguard_service.http.routes.predictions import MetricChoice, RowLayout, predictions
from holdoutguard_service.usecases.authentication import ROLES, SPENDERS
from holdoutguard_service.usecases.runs import searches
from holdoutguard_service.usecases.session import Reply, Session

_LARGE = 1e120
_FRUGAL_AFTER = "Once answers with no estimate have cost this much, only new bests get values."
_CANDIDATES = {"type": "array", "items": f.PREDICTION}


class RunRequest(MetricChoice):
    mechanism = f.choice("A new run's is thresholdout by default.", INPUTS)
    name = f.path_name("Joins the run of this name, or starts it. Random by default.")
    threshold = f.number("thresholdout: τ, in the metric's units.", 0, _LARGE)
    noise = f.number("thresholdout: σ, by default τ / 50.", 0, _LARGE)
    max_reveals = f.integer("Stop after this many holdout values.", 1, 10**9)
    allowance_bits = f.number("The most that the run may spend.", 0, limits.BUDGET)
    direction = f.choice("autoset and aat: forward by default.", ("forward", "backward"))
    features = f.integer("aat: how many features there are in all.", 1, 10**6)


class RunInputs(Schema):
    estimates = documented("`required`, `optional` or `none`.", "optional")
    requests = fields.List(fields.String(), metadata=f.about("`query`, `step`; the usual first."))
    calibrations = fields.List(fields.String(), metadata=f.about("The models that it asks to see."))
    settings = fields.List(fields.String(), metadata=f.about("The mechanism's own settings."))
    vetoes = documented("Whether a step tells only which one passed.", False)
    shifts = documented("Whether it learns how far off the estimates are.", True)


class Run(RunRequest):
    name_in_log = documented("A searcher's ends with @ and its token's id.", "search")
    parameters = fields.Dict(metadata=f.about("Those of the metric."))
    pos_label = f.Label("The positive class, if one was chosen.", allow_none=True)
    takes = fields.Nested(RunInputs, required=True)
    chosen_cap = nullable("The cap, if one was asked for.", 1.0)
    shift = documented("What it now adds to the loss of an estimate.", 0.0)
    relative = documented("Whether `shift` is a share of that loss.", False)
    prior = fields.List(
        fields.Integer(), metadata=f.about("Earlier runs' answers that stood, and their reveals.")
    )
    next = documented("What to send: query, step or calibration.", "query")
    calibration = nullable("The models to calibrate on.", "starting_model")
    answers = documented("Answers so far.", 0)
    reveals = documented("Holdout values disclosed so far.", 0)
    spent_bits = documented("What the run has spent.", 0.0)
    frugal_after_bits = nullable(_FRUGAL_AFTER, 30.0)


class QueryRequest(RowLayout):
    predictions = predictions()
    estimate = f.Number(metadata=f.about("Your own estimate of the metric, if you have one."))
    candidates = f.Array(_CANDIDATES, "For a batch: each candidate's predictions.")
    estimates = f.Array(f.NUMBER, "For a batch: each candidate's estimate.")

    @validates_schema
    def _one_or_many(self, given: dict[str, Any], **_: Any) -> None:
        one, many = (
            {"predictions", "estimate"} & given.keys(),
            {"candidates", "estimates"} & given.keys(),
        )
        if (one and many) or not ("predictions" in one or "candidates" in many):
            raise ValidationError(
                "Send `predictions` and `estimate`, or `candidates` and `estimates`."
            )


class _Batch(RowLayout):
    candidates = f.Array(_CANDIDATES, "Each candidate's predictions.", required=True)
    estimates = f.Array(f.NUMBER, "Each candidate's estimate; thresholdout can do without.")


class StepRequest(_Batch):
    move = f.choice("aat: the run's direction by default.", ("add", "drop"))
    size = f.integer("aat: features in each candidate; by default the last step's ± 1.", 0, 10**6)


class CalibrationRequest(_Batch):
    models = f.choice(
        "What the candidates are, as the run's `calibration` asks.",
        [models for takes in INPUTS.values() for models in takes.calibrations],
        required=True,
    )


class Answer(Schema):
    value = documented("Steers the search; not a score to report.", 0.21)
    source = documented("`estimate` or `holdout`.", "estimate")
    threshold = nullable("Null where it is hidden.", 0.025)
    cost_bits = documented("What this answer cost.", 0.07)
    cell = optional("A holdout value's cell in the grid.", 190)
    estimate = documented("The estimate that was corrected.", 0.1, required=False)
    shift = documented("Added to the estimate; left out if 0.", 0.07, required=False)
    improved = documented("With no estimate: is it the best?", True, required=False)
    placeholder = documented(
        "It trails the best, and `value` is not its own.", True, required=False
    )
    frugal = documented("The run now gives values only to new bests.", True, required=False)


class Answers(Schema):
    answers = fields.List(fields.Nested(Answer), required=True)
    frugal_after_bits = documented(_FRUGAL_AFTER, 30.0, required=False)


class Winner(Answer):
    index = nullable("Null for a placeholder, or if veto refused all.", 2)
    value = nullable("The winner's guarded value.", 0.21)
    threshold = optional("Null where it is hidden.", 1.0)
    rank = optional("Its place by estimate, from 1.", 1)
    candidates = documented("How many were sent.", 3)
    contenders = documented("With estimates: how many could win.", 3, required=False)
    vetoed = fields.List(fields.Integer(), metadata=f.about("veto: the candidates it refused."))
    frugal_after_bits = documented(_FRUGAL_AFTER, 30.0, required=False)


api = Api("Runs")

_RUN = "/holdouts/<name>/runs/<run>"
_DOCUMENT = searches.document_name("{run}")
_BATCH = {"candidates": [examples.PREDICTIONS, examples.BASELINE], "estimates": [0.21, 0.3]}


@api.route(
    "POST",
    "/holdouts/<name>/runs",
    roles=SPENDERS,
    body=RunRequest(),
    reply=Run,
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


@api.route("GET", _RUN, roles=ROLES, reply=Run, document=_DOCUMENT)
def describe_run(session: Session, run: str) -> Reply:
    """Describe a run, and say what it needs next."""
    return searches.describe(session, run)


@api.route(
    "POST",
    f"{_RUN}/queries",
    roles=SPENDERS,
    body=QueryRequest(),
    reply=Answers,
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
    body=StepRequest(),
    reply=Winner,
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
    body=CalibrationRequest(),
    reply=Run,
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
