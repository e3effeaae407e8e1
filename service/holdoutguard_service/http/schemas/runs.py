"""Runs, and what is sent to them."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validates_schema

from holdoutguard_core import limits
from holdoutguard_core.mechanisms import INPUTS
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.http.schemas.predictions import MetricChoice, RowLayout, predictions

_LARGE = 1e120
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
    estimates = documented(fields.String, "`required`, `optional` or `none`.", "optional")
    requests = fields.List(fields.String(), metadata=f.about("`query`, `step`; the usual first."))
    calibrations = fields.List(fields.String(), metadata=f.about("The models that it asks to see."))
    settings = fields.List(fields.String(), metadata=f.about("The mechanism's own settings."))
    vetoes = documented(fields.Boolean, "Whether a step tells only which one passed.", False)
    shifts = documented(fields.Boolean, "Whether it learns how far off the estimates are.", True)


class Run(RunRequest):
    name_in_log = documented(
        fields.String, "A searcher's ends with @ and its token's id.", "search"
    )
    parameters = fields.Dict(metadata=f.about("Those of the metric."))
    pos_label = f.Label("The positive class, if one was chosen.", allow_none=True)
    takes = fields.Nested(RunInputs, required=True)
    chosen_cap = documented(fields.Float, "The cap, if one was asked for.", None, allow_none=True)
    shift = documented(fields.Float, "What it now adds to the loss of an estimate.", 0.0)
    relative = documented(fields.Boolean, "Whether `shift` is a share of that loss.", False)
    prior = fields.List(
        fields.Integer(), metadata=f.about("Earlier runs' answers that stood, and their reveals.")
    )
    next = documented(fields.String, "What to send: query, step or calibration.", "query")
    calibration = documented(fields.String, "The models to calibrate on.", None, allow_none=True)
    answers = documented(fields.Integer, "Answers so far.", 0)
    reveals = documented(fields.Integer, "Holdout values disclosed so far.", 0)
    spent_bits = documented(fields.Float, "What the run has spent.", 0.0)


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
    value = documented(fields.Float, "Steers the search; not a score to report.", 0.21)
    source = documented(fields.String, "`estimate` or `holdout`.", "estimate")
    threshold = documented(fields.Float, "Null where it is hidden.", 0.025, allow_none=True)
    cost_bits = documented(fields.Float, "What this answer cost.", 0.07)
    cell = documented(
        fields.Integer, "A holdout value's cell in the grid.", 190, allow_none=True, required=False
    )
    estimate = documented(fields.Float, "The estimate that was corrected.", 0.1, required=False)
    shift = documented(fields.Float, "Added to the estimate; left out if 0.", 0.07, required=False)
    improved = documented(fields.Boolean, "With no estimate: is it the best?", True, required=False)
    placeholder = documented(
        fields.Boolean, "It trails the best, and `value` is not its own.", True, required=False
    )
    frugal = documented(
        fields.Boolean, "The run now gives values only to new bests.", True, required=False
    )


class Answers(Schema):
    answers = fields.List(fields.Nested(Answer), required=True)


class Winner(Answer):
    index = documented(
        fields.Integer, "Null for a placeholder, or if veto refused all.", 2, allow_none=True
    )
    value = documented(fields.Float, "The winner's guarded value.", 0.21, allow_none=True)
    threshold = documented(
        fields.Float, "Null where it is hidden.", None, allow_none=True, required=False
    )
    rank = documented(
        fields.Integer, "Its place by estimate, from 1.", 1, allow_none=True, required=False
    )
    candidates = documented(fields.Integer, "How many were sent.", 3)
    contenders = documented(
        fields.Integer, "With estimates: how many could win.", 3, required=False
    )
    vetoed = fields.List(fields.Integer(), metadata=f.about("veto: the candidates it refused."))
