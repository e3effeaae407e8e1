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
_FRUGAL_AFTER = "Once answers without an estimate have cost this much, only new bests get values."
_CANDIDATES = {"type": "array", "items": f.PREDICTION}


class RunRequest(MetricChoice):
    mechanism = f.choice(
        "The rule by which it answers. A new run uses thresholdout by default.", INPUTS
    )
    name = f.path_name(
        "The run to join, or to start if there is none. By default the name is random."
    )
    threshold = f.number(
        "For thresholdout, how far an estimate may be off, in the metric's units.", 0, _LARGE
    )
    noise = f.number(
        "For thresholdout, the scale of its random noise. By default, `threshold` / 50.", 0, _LARGE
    )
    max_reveals = f.integer("Stop after this many holdout values.", 1, 10**9)
    allowance_bits = f.number("The most that the run may spend.", 0, limits.BUDGET)
    direction = f.choice(
        "For autoset and aat, whether features are added (the default) or dropped.",
        ("forward", "backward"),
    )
    features = f.integer("For aat, how many features there are in all.", 1, 10**6)


class RunInputs(Schema):
    estimates = documented(
        "Whether it takes your estimates: `required`, `optional` or `none`.", "optional"
    )
    requests = f.strings(
        "Which of `query` and `step` it answers, with the usual one first.", required=False
    )
    calibrations = f.strings("The models that it may ask to be calibrated on.", required=False)
    settings = f.strings("The mechanism's own settings.", required=False)
    vetoes = documented("Whether a step may refuse candidates, as veto does.", False)
    shifts = documented("Whether it learns how far off the estimates are.", True)


class Run(RunRequest):
    name_in_log = documented(
        "Its name in the log. For a searcher, that ends with @ and the token's id.", "search"
    )
    parameters = fields.Dict(metadata=f.about("The metric's parameters."))
    pos_label = f.Label("The positive class, if one was chosen.", allow_none=True)
    takes = fields.Nested(RunInputs, required=True)
    chosen_cap = nullable("The cap, if one was asked for.", 1.0)
    shift = documented(
        "What it adds to each estimate's loss, once it has learned that all are off.", 0.0
    )
    relative = documented("Whether `shift` is a share of that loss.", False)
    prior = fields.List(
        fields.Integer(),
        metadata=f.about("How many estimates earlier runs confirmed, and how many they corrected."),
    )
    next = documented("What to send next: query, step or calibration.", "query")
    calibration = nullable("Which models the next calibration needs.", "starting_model")
    answers = documented("How many answers it has given.", 0)
    reveals = documented("How many holdout values it has disclosed.", 0)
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
    estimates = f.Array(
        f.NUMBER, "Your estimate for each candidate. For thresholdout they are optional."
    )


class StepRequest(_Batch):
    move = f.choice(
        "For aat, what this step does. By default it follows the run's direction.", ("add", "drop")
    )
    size = f.integer(
        "For aat, how many features each candidate has. By default, one more or one fewer "
        "than in the last step.",
        0,
        10**6,
    )


class CalibrationRequest(_Batch):
    models = f.choice(
        "What the candidates are, as the run's `calibration` asks.",
        [models for takes in INPUTS.values() for models in takes.calibrations],
        required=True,
    )


class Answer(Schema):
    value = documented("The value to steer the search by. It is not a score to report.", 0.21)
    source = documented("`estimate` if your estimate stands, and otherwise `holdout`.", "estimate")
    threshold = nullable(
        "How far the estimate could be off and still stand. Null if that is hidden.", 0.025
    )
    cost_bits = documented("What this answer cost.", 0.07)
    cell = optional("The place of a holdout value in the grid that it was rounded to.", 190)
    estimate = documented("The estimate that was corrected.", 0.1, required=False)
    shift = documented(
        "What was added to the estimate. It is left out if it is 0.", 0.07, required=False
    )
    improved = documented(
        "Without an estimate, whether this candidate is the best so far.", True, required=False
    )
    placeholder = documented(
        "True if the candidate is far behind the best, so that `value` is only a stand-in.",
        True,
        required=False,
    )
    frugal = documented("True if the run now gives values only to new bests.", True, required=False)


class Answers(Schema):
    answers = fields.List(fields.Nested(Answer), required=True)
    frugal_after_bits = documented(_FRUGAL_AFTER, 30.0, required=False)


class Winner(Answer):
    index = nullable(
        "The winner's position, from 0. Null for a placeholder, or if veto refused all.", 2
    )
    value = nullable("The winner's guarded value.", 0.21)
    threshold = optional(
        "How far the estimate could be off and still stand. Null if that is hidden.", 1.0
    )
    rank = optional("The winner's place among your estimates, from 1.", 1)
    candidates = documented("How many candidates were sent.", 3)
    contenders = documented(
        "How many candidates had estimates good enough to win.", 3, required=False
    )
    vetoed = fields.List(
        fields.Integer(),
        metadata=f.about("For veto, the positions of the candidates that it refused."),
    )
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
