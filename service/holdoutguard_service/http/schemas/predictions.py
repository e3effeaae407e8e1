"""What every request that holds predictions has in common."""

from typing import Any

from marshmallow import Schema

from holdoutguard_core.metrics.names import METRICS
from holdoutguard_service.http.schemas import fields as f

_LARGE = 1e120


class MetricChoice(Schema):
    metric = f.choice("By default error, or mse for regression.", METRICS)
    cap = f.number("A lower cap on one row's loss than the holdout's.", 0, _LARGE, above=True)
    pos_label = f.Label("Of two classes, the positive one, which a lone column of scores is for.")


class RowLayout(Schema):
    """How a request's predictions line up with the holdout."""

    ids = f.Array({"type": ["string", "integer"]}, "Each row's id, if rows are in another order.")
    classes = f.Classes("The class of each probability column, if not the holdout's own order.")


def predictions(**options: Any) -> f.Array:
    return f.Array(f.PREDICTION, "A label, a number or probabilities for each row.", **options)
