"""Sealing a table, and its analyses."""

from typing import Any, get_args

from marshmallow import Schema, ValidationError, fields, validate

from holdoutguard_core import limits
from holdoutguard_core.tables import limits as table_limits
from holdoutguard_service.analyses.multiple_testing import Correction
from holdoutguard_service.analyses.tables.explore import Algorithm
from holdoutguard_service.analyses.tables.hierarchy import Aggregate
from holdoutguard_service.analyses.tables.inference import Method
from holdoutguard_service.analyses.tables.pairs import Test
from holdoutguard_service.analyses.tables.selection import MAX_STEPS, Stop
from holdoutguard_service.http.schemas import fields as f
from holdoutguard_service.http.schemas.fields import documented

_NAME_LENGTH = 4 * limits.TEXT_LENGTH  # enough for `column=level`
_SMALL, _LARGE = 1 / limits.LABEL_MAGNITUDE, limits.LABEL_MAGNITUDE
_MAYBE_NUMBER = {"type": ["number", "null"]}


class _Names(f.Array):
    def __init__(self, description: str, **options: Any) -> None:
        super().__init__({"type": "string", "maxLength": _NAME_LENGTH}, description, **options)
        self.metadata = {**self.metadata, "minItems": 1}

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        if not isinstance(value, list) or set(map(type, value)) != {str}:
            raise ValidationError("Send a list of one or more names, as strings.")
        if len(value) > table_limits.VARIABLES or max(map(len, value)) > _NAME_LENGTH:
            raise ValidationError(
                f"Send at most {table_limits.VARIABLES:,} names, of {_NAME_LENGTH:,} characters."
            )
        return value


def _name(description: str, **options: Any) -> fields.String:
    length = validate.Length(max=_NAME_LENGTH)
    return fields.String(validate=length, metadata=f.about(description), **options)


def _by_group(values: fields.Field[Any], description: str) -> fields.Dict:
    size = validate.Length(max=table_limits.VARIABLES)
    return fields.Dict(_name("A group."), values, validate=size, metadata=f.about(description))


def _count(description: str) -> fields.Integer:
    return f.integer(description, 1, limits.ROWS)


def _grid(item: dict[str, Any], description: str) -> f.Array:
    return f.Array({"type": "array", "items": item}, description, required=True)


def _strings(description: str) -> fields.List[str]:
    return fields.List(fields.String(), required=True, metadata=f.about(description))


class TableRequest(Schema):
    name = f.path_name("The table's name.", required=True)
    columns = f.Columns("Numbers or text by column, with null for a gap.", required=True)
    groups = f.Array(f.LABEL, "Each row's customer or patient, if one may have several rows.")
    budget_alpha = f.number(
        "The α that all analyses may spend together.",
        0,
        1,
        load_default=table_limits.DEFAULT_BUDGET,
    )


class _AnalysisRequest(Schema):
    alpha = f.number(
        "The error rate to hold, which is also the price.",
        table_limits.LOWEST_ALPHA,
        table_limits.HIGHEST_ALPHA,
        load_default=0.05,
    )


class ExplorationRequest(_AnalysisRequest):
    outcomes = _Names("Columns or groups.", required=True)
    factors = _Names("Columns or groups; by default all other columns.")
    hierarchy = _by_group(_Names("Its members."), "Each group's columns and subgroups.")
    aggregate = f.choice("What sums up a group; by default the mean.", get_args(Aggregate))
    aggregates = _by_group(f.choice("Its aggregate.", get_args(Aggregate)), "For single groups.")
    factor_clusters = _count("Derive this many groups of factors by clustering.")
    outcome_clusters = _count("Derive this many groups of outcomes by clustering.")
    max_rows = _count("Expand factors up to this many; by default none is expanded.")
    max_columns = _count("The same for outcomes.")
    test = f.choice("The test of each pair.", get_args(Test), load_default="correlation")
    algorithm = f.choice(
        "Picks groups to expand.", get_args(Algorithm), load_default="group_quality"
    )
    correction = f.choice("For the number of tests.", get_args(Correction), load_default="bh")


class ExpansionRequest(Schema):
    group = _name("A group that the grid shows.", required=True)


class _ModelRequest(_AnalysisRequest):
    outcome = _name("The column to model.", required=True)
    features = _Names("The columns to select from; by default all others.")


class InferenceRequest(_ModelRequest):
    method = f.choice("How to select.", get_args(Method), load_default="lasso")
    penalty = f.number("λ in ½‖y − Xβ‖² + λ‖β‖₁; by default set from σ.", _SMALL, _LARGE)
    standardize = fields.Boolean(
        truthy={True},
        falsy={False},
        metadata=f.about("Scale X to unit variance; by default only if no penalty is given."),
    )
    steps = f.integer("The most steps of forward selection.", 1, MAX_STEPS)
    stop = f.choice("By default `fixed` if steps are given, and otherwise `aic`.", get_args(Stop))
    sigma = f.number("The noise's standard deviation; by default estimated.", _SMALL, _LARGE)


class PermutationRequest(_ModelRequest):
    permutations = f.integer("Shuffles.", 1, table_limits.PERMUTATIONS, load_default=1000)
    folds = f.integer(
        "Row i, or group i, is in fold i mod this.", 2, table_limits.FOLDS, load_default=5
    )
    seed = f.integer("Another seed gives other shuffles.", 0, 2**53)


class _Analysis(Schema):
    id = documented(fields.String, "The same for the same question.", "9c1185a5c5e9fc54")
    alpha = documented(fields.Float, "The error rate held.", 0.05)
    cost = documented(fields.Float, "The α charged; 0 for a question asked before.", 0.05)


class Exploration(_Analysis):
    test = documented(fields.String, "The test of each pair.", "correlation")
    correction = documented(fields.String, "The first grid's correction.", "bh")
    factors = _strings("The grid's rows.")
    outcomes = _strings("The grid's columns.")
    groups = documented(fields.Dict, "The groups shown, and their members.", {"sleep": ["naps"]})
    expanded = _strings("The groups that analysts have expanded, in order.")
    wealth = documented(fields.Float, "The α-wealth, once expanded.", 0.09, allow_none=True)
    effect = _grid(_MAYBE_NUMBER, "The correlation, or the factor's mean less the outcome's.")
    p_value = _grid(_MAYBE_NUMBER, "Before correction; null for an untestable pair.")
    discovery = _grid({"type": "boolean"}, "After correction.")
    rounded = _grid({"type": "boolean"}, "Where decoy rows pull the result toward no effect.")


class Coefficient(Schema):
    variable = documented(fields.String, "A selected variable.", "bmi")
    estimate = documented(fields.Float, "Its least-squares coefficient.", 5.64)
    p_value = documented(fields.Float, "Two-sided, given the selection.", 0.002)
    low = documented(fields.Float, "Null if unbounded.", 4.27, allow_none=True)
    high = documented(fields.Float, "Null if unbounded.", 7.01, allow_none=True)
    discovery = documented(fields.Boolean, "After correction, and a robust check.", True)
    withheld = documented(
        fields.String, "Why it is no discovery, if only the check failed.", None, allow_none=True
    )


class _ModelAnalysis(_Analysis):
    outcome = documented(fields.String, "The variable modelled.", "progression")
    rows = documented(fields.Integer, "The rows used.", 442)


class Inference(_ModelAnalysis):
    method = documented(fields.String, "How it selected.", "lasso")
    stop = documented(fields.String, "Forward selection's rule.", "aic", allow_none=True)
    features = documented(fields.Integer, "How many it selected from.", 10)
    penalty = documented(fields.Float, "The lasso's λ.", 1925.0, allow_none=True)
    standardized = documented(fields.Boolean, "Whether λ is for scaled X.", True, allow_none=True)
    sigma = documented(fields.Float, "The noise, given or estimated.", 54.2, allow_none=True)
    note = documented(fields.String, "Why there are no coefficients.", None, allow_none=True)
    coefficients = fields.List(fields.Nested(Coefficient), required=True)


class PermutationTest(_ModelAnalysis):
    subsets = documented(fields.Integer, "How many were searched.", 63)
    folds = documented(fields.Integer, "Of the partition.", 5)
    permutations = documented(fields.Integer, "How often the search was repeated.", 1000)
    subset = _strings("Features whose error is within a few rows of the lowest.")
    error = documented(fields.Float, "The lowest cross-validated error, with noise.", 0.31)
    p_value = documented(fields.Float, "The chance of doing as well on shuffled labels.", 0.004)
    discovery = documented(fields.Boolean, "Whether the p-value is at most α.", True)
    critical_error = documented(fields.Float, "Errors up to this reject.", 0.34, allow_none=True)
    null_errors = f.Array(f.NUMBER, "The lowest errors on shuffled labels.", required=True)
    null_counts = f.Array({"type": "integer"}, "How often each came up.", required=True)
