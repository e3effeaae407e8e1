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
    k = f.integer("At most this many slices.", 1, search.MAX_K, load_default=_DEFAULT.k)
    method = f.choice("How to search.", search.STRATEGIES, load_default=_DEFAULT.method)
    max_depth = f.integer("Conditions in a slice: 2, or 3 in a tree.", 1, search.MAX_DEPTH)
    min_size = f.integer(
        "The fewest search rows in a slice, and outside it.",
        search.MIN_SIZE,
        limits.ROWS,
        load_default=_DEFAULT.min_size,
    )
    min_effect = f.number("The least effect size.", 0, 100, load_default=_DEFAULT.min_effect)
    alpha = f.number("The error rate to hold.", 0, 0.5, above=True, load_default=_DEFAULT.alpha)
    correction = f.choice(
        "The control of false discoveries.",
        get_args(search.Correction),
        load_default=_DEFAULT.correction,
    )
    bins = f.integer("Bins for a numeric attribute.", 2, search.MAX_BINS, load_default=DEFAULT_BINS)


class SliceRequest(SliceSettings, MetricChoice, RowLayout):
    predictions = predictions(required=True)
    attributes = f.Columns("Columns to slice by: all rows or the search rows, as for predictions.")
    sealed = fields.List(
        fields.String(),
        validate=validate.Length(max=limits.COLUMNS),
        metadata=f.about("The sealed attributes to slice by too. By default, all."),
    )


class SliceCondition(Schema):
    attribute = documented("The attribute's name.", "age")
    operator = documented("=, !=, <, <=, >, >=, is missing or is not missing.", ">=")
    value = fields.Raw(required=True, allow_none=True, metadata=f.about("Null if it takes none."))


class Slice(Schema):
    description = documented("The slice in words.", "age >= 50")
    conditions = fields.List(fields.Nested(SliceCondition), required=True)
    depth = documented("Its level in the lattice or the tree.", 1)
    size = documented("Its search rows, or a round number below that.", 412)
    size_is_exact = documented("False if it has a sealed attribute.", True)
    loss = documented("Its mean loss, rounded to its cell.", 0.41)
    loss_cells = documented("The cells in that grid.", 129)
    effect_size = documented("The effect size is at least this.", 0.6)
    p_value = documented("The uncorrected p-value is at most this.", 1e-8)


class SliceCode(Schema):
    """The lengths of the lists that the answer was chosen from, which set its price."""

    k = documented("Possible numbers of slices, besides none.", 5)
    slices = fields.List(fields.Integer(), required=True, metadata=f.about("Slices, by depth."))
    loss_cells = documented("Cells for the overall loss.", 282)
    sizes = documented("Round sizes.", 1)
    effect_sizes = documented("Floors for an effect size.", 13)
    p_values = documented("Ceilings for a p-value.", 4)


class Slices(Schema):
    metric = documented("The loss.", "error")
    parameters = fields.Dict(metadata=f.about("Those of the metric."))
    pos_label = f.Label("The positive class, if one was chosen.", allow_none=True)
    cap = documented("The cap on one row's loss.", 1.0)
    overall_loss = nullable("Rounded; null with no slice.", 0.2)
    slices = fields.List(fields.Nested(Slice), required=True)
    code = fields.Nested(SliceCode, required=True)
    settings = fields.Nested(SliceSettings, required=True)
    sealed = fields.List(fields.String(), required=True, metadata=f.about("Those searched."))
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
