"""The route that finds where a model fails."""

from typing import Any, get_args

from marshmallow import Schema, fields, validate

from holdoutguard_core import limits
from holdoutguard_service.analyses.slices import search
from holdoutguard_service.analyses.slices.attributes import DEFAULT_BINS
from holdoutguard_service.http import examples
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, nullable
from holdoutguard_service.http.routes.predictions import MetricChoice, RowLayout, predictions
from holdoutguard_service.usecases.authentication import SPENDERS
from holdoutguard_service.usecases.runs import slices
from holdoutguard_service.usecases.session import Reply, Session

_DEFAULT = search.Options()


class SliceSettings(Schema):
    k = f.integer("The most slices to return.", 1, search.MAX_K, load_default=_DEFAULT.k)
    method = f.choice(
        "`lattice` tries every combination of conditions, and `tree` grows a decision tree.",
        search.STRATEGIES,
        load_default=_DEFAULT.method,
    )
    max_depth = f.integer(
        "The most conditions in a slice. By default 2, or 3 in a tree.", 1, search.MAX_DEPTH
    )
    min_size = f.integer(
        "The fewest search rows in a slice, and outside it.",
        search.MIN_SIZE,
        limits.ROWS,
        load_default=_DEFAULT.min_size,
    )
    min_effect = f.number(
        "How much worse than the rest a slice must be, in standard deviations.",
        0,
        100,
        load_default=_DEFAULT.min_effect,
    )
    alpha = f.number(
        "The chance of a false slice that you accept.",
        0,
        0.5,
        above=True,
        load_default=_DEFAULT.alpha,
    )
    correction = f.choice(
        "How to allow for the number of slices tested.",
        get_args(search.Correction),
        load_default=_DEFAULT.correction,
    )
    bins = f.integer(
        "How many ranges a numeric attribute is cut into.",
        2,
        search.MAX_BINS,
        load_default=DEFAULT_BINS,
    )


class SliceRequest(SliceSettings, MetricChoice, RowLayout):
    predictions = predictions(required=True)
    attributes = f.Columns(
        "Columns to slice by. Like predictions, they cover all rows or the search rows."
    )
    sealed = fields.List(
        fields.String(),
        validate=validate.Length(max=limits.COLUMNS),
        metadata=f.about("The sealed attributes to slice by too. By default, all."),
    )


class SliceCondition(Schema):
    attribute = documented("The attribute's name.", "age")
    operator = documented("=, !=, <, <=, >, >=, is missing or is not missing.", ">=")
    value = fields.Raw(
        required=True,
        allow_none=True,
        metadata=f.about("The value to compare with, or null if the operator takes none."),
    )


class Slice(Schema):
    description = documented("The slice in words.", "age >= 50")
    conditions = fields.List(fields.Nested(SliceCondition), required=True)
    depth = documented("Its level in the lattice or the tree.", 1)
    size = documented("How many search rows it has, perhaps rounded down.", 412)
    size_is_exact = documented(
        "False if `size` was rounded down, as it is with a sealed attribute.", True
    )
    loss = documented("Its mean loss, rounded.", 0.41)
    loss_cells = documented("How many values `loss` could have been rounded to.", 129)
    effect_size = documented("The effect size is at least this.", 0.6)
    p_value = documented("The uncorrected p-value is at most this.", 1e-8)


class SliceCode(Schema):
    """The lengths of the lists that the answer was chosen from, which set its price."""

    k = documented("The most slices that it could return.", 5)
    slices = fields.List(
        fields.Integer(),
        required=True,
        metadata=f.about("How many slices there were to choose from, at each depth."),
    )
    loss_cells = documented("How many values the overall loss could be rounded to.", 282)
    sizes = documented("How many values a size could be rounded to.", 1)
    effect_sizes = documented("How many values an effect size could be rounded to.", 13)
    p_values = documented("How many values a p-value could be rounded to.", 4)


class Slices(Schema):
    metric = documented("What was measured.", "error")
    parameters = fields.Dict(metadata=f.about("The metric's parameters."))
    pos_label = f.Label("The positive class, if one was chosen.", allow_none=True)
    cap = documented("The cap on one row's loss.", 1.0)
    overall_loss = nullable(
        "The rounded mean loss of all search rows, or null if no slice was found.", 0.2
    )
    slices = fields.List(fields.Nested(Slice), required=True)
    code = fields.Nested(SliceCode, required=True)
    settings = fields.Nested(SliceSettings, required=True)
    sealed = f.strings("The sealed attributes that were searched.")
    unused = f.strings("Your attributes that could form no slice, as no value has enough rows.")
    digest = documented("The SHA-256 of the predictions.", "5e" * 32)
    cost_bits = documented("What it cost.", 33.2)


api = Api("Slices")


@api.route(
    "POST",
    "/holdouts/<name>/slices",
    roles=SPENDERS,
    body=SliceRequest(),
    reply=Slices,
    example={
        "predictions": examples.PREDICTIONS,
        "attributes": examples.ATTRIBUTES,
        "min_size": 10,
    },
)
def find_slices(session: Session, body: dict[str, Any]) -> Reply:
    """Find the slices on which predictions do badly.

    Finding none costs 1 bit. Otherwise it costs about 12 bits, and 15 to 40 for each slice.
    """
    return slices.find_slices(session, body)
