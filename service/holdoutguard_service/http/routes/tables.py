"""Routes that seal a table and analyse it. Its budget, tokens and log are a holdout's."""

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
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, nullable
from holdoutguard_service.http.routes.holdouts import Holdout
from holdoutguard_service.usecases.authentication import CUSTODIANS, SPENDERS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.tables import explorations, models, sealing
from holdoutguard_service.usecases.tables.analysis import document_name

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
        "The rate of false discoveries that you accept. It is also the price.",
        table_limits.LOWEST_ALPHA,
        table_limits.HIGHEST_ALPHA,
        load_default=0.05,
    )


class ExplorationRequest(_AnalysisRequest):
    outcomes = _Names("The columns, or groups of columns, to explain.", required=True)
    factors = _Names("The columns or groups to test against them. By default, all other columns.")
    hierarchy = _by_group(_Names("Its members."), "Each group's columns and subgroups.")
    aggregate = f.choice(
        "How a group's columns become one. By default, their mean.", get_args(Aggregate)
    )
    aggregates = _by_group(
        f.choice("Its aggregate.", get_args(Aggregate)),
        "Another aggregate for each group that is named here.",
    )
    factor_clusters = _count("Cluster the factors into at most this many groups.")
    outcome_clusters = _count("Cluster the outcomes into at most this many groups.")
    max_rows = _count("Expand groups of factors while the grid stays within this many rows.")
    max_columns = _count("Expand groups of outcomes while it stays within this many columns.")
    test = f.choice("The test of each pair.", get_args(Test), load_default="correlation")
    algorithm = f.choice(
        "How to choose the groups to expand.", get_args(Algorithm), load_default="group_quality"
    )
    correction = f.choice(
        "How to allow for the number of tests.", get_args(Correction), load_default="bh"
    )


class ExpansionRequest(Schema):
    group = _name("A group that the grid shows.", required=True)


class _ModelRequest(_AnalysisRequest):
    outcome = _name("The column to model.", required=True)
    features = _Names("The columns to select from; by default all others.")


class InferenceRequest(_ModelRequest):
    method = f.choice("How to select features.", get_args(Method), load_default="lasso")
    penalty = f.number(
        "The lasso's λ, in ½‖y − Xβ‖² + λ‖β‖₁. By default it is set from `sigma`.", _SMALL, _LARGE
    )
    standardize = fields.Boolean(
        truthy={True},
        falsy={False},
        metadata=f.about("Scale X to unit variance; by default only if no penalty is given."),
    )
    steps = f.integer("The most steps of forward selection.", 1, MAX_STEPS)
    stop = f.choice("By default `fixed` if steps are given, and otherwise `aic`.", get_args(Stop))
    sigma = f.number("The noise's standard deviation; by default estimated.", _SMALL, _LARGE)


class PermutationRequest(_ModelRequest):
    permutations = f.integer(
        "How often to shuffle the labels.", 1, table_limits.PERMUTATIONS, load_default=1000
    )
    folds = f.integer(
        "Folds for cross-validation. Rows or groups are dealt to them in turn.",
        2,
        table_limits.FOLDS,
        load_default=5,
    )
    seed = f.integer("Another seed gives other shuffles.", 0, 2**53)


class _Analysis(Schema):
    id = documented(
        "Its id. Asking the same question again gives the same one.", "9c1185a5c5e9fc54"
    )
    alpha = documented("The `alpha` that was asked for.", 0.05)
    cost = documented("The α charged; 0 for a question asked before.", 0.05)


class Exploration(_Analysis):
    test = documented("The test of each pair.", "correlation")
    correction = documented("The first grid's correction.", "bh")
    factors = f.strings("The grid's rows.")
    outcomes = f.strings("The grid's columns.")
    groups = documented("The groups shown, and their members.", {"sleep": ["naps"]})
    expanded = f.strings("The groups that analysts have expanded, in order.")
    wealth = nullable("The α that is left for testing expansions. Null before the first.", 0.09)
    effect = _grid(
        _MAYBE_NUMBER, "Each pair's correlation, or the factor's mean minus the outcome's."
    )
    p_value = _grid(
        _MAYBE_NUMBER, "Each pair's uncorrected p-value, or null if it cannot be tested."
    )
    discovery = _grid({"type": "boolean"}, "Whether each pair is significant after the correction.")
    rounded = _grid(
        {"type": "boolean"},
        "Whether made-up rows were mixed in to hide single rows, weakening the effect.",
    )


class Coefficient(Schema):
    variable = documented("A selected variable.", "bmi")
    estimate = documented("Its least-squares coefficient.", 5.64)
    p_value = documented("A two-sided p-value that allows for the selection.", 0.002)
    low = nullable("The interval's lower end, or null if it has none.", 4.27)
    high = nullable("The interval's upper end, or null if it has none.", 7.01)
    discovery = documented("Whether it passed both the corrected test and the robust one.", True)
    withheld = nullable(
        "Why it is not a discovery, if it failed only the robust test.",
        "It is significant only if ...",
    )


class _ModelAnalysis(_Analysis):
    outcome = documented("The variable modelled.", "progression")
    rows = documented("How many rows were used.", 442)


class Inference(_ModelAnalysis):
    method = documented("How features were selected.", "lasso")
    stop = nullable("The rule that ended forward selection.", "aic")
    features = documented("How many features it selected from.", 10)
    penalty = nullable("The lasso's λ.", 1925.0)
    standardized = nullable("Whether the features were scaled to unit variance.", True)
    sigma = nullable("The noise's standard deviation, as given or estimated.", 54.2)
    note = nullable("Why there are no coefficients.", "No variable was selected.")
    coefficients = fields.List(fields.Nested(Coefficient), required=True)


class PermutationTest(_ModelAnalysis):
    subsets = documented("How many subsets of features were tried.", 63)
    folds = documented("How many folds the cross-validation had.", 5)
    permutations = documented("How often the search was repeated.", 1000)
    subset = f.strings("A small set of features whose error is within a few rows of the lowest.")
    error = documented("The lowest cross-validated error, with noise.", 0.31)
    p_value = documented("The chance of doing as well on shuffled labels.", 0.004)
    discovery = documented("Whether the p-value is at most α.", True)
    critical_error = nullable("The highest error that would count as a discovery.", 0.34)
    null_errors = f.Array(f.NUMBER, "The lowest errors on shuffled labels.", required=True)
    null_counts = f.Array(
        {"type": "integer"}, "How often each of `null_errors` came up.", required=True
    )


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
    body=TableRequest(),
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
    body=ExplorationRequest(),
    reply=Exploration,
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
    reply=Exploration,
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
    body=ExpansionRequest(),
    reply=Exploration,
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
    body=InferenceRequest(),
    reply=Inference,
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
    body=PermutationRequest(),
    reply=PermutationTest,
    example={"outcome": "tired", "permutations": 1000},
)
def permutation_test(session: Session, body: dict[str, Any]) -> Reply:
    """Find the best subset of features, and test whether its score is luck.

    It costs `alpha`.
    """
    return models.permutation_test(session, body)
