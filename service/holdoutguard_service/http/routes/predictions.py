"""What every request that holds predictions has in common."""

from typing import Any

from marshmallow import Schema, ValidationError, fields

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.metrics.metric import METRICS, Metric
from holdoutguard_core.metrics.parameters import PARAMETERS
from holdoutguard_service.http import fields as f

_LARGE = 1e120


class MetricField(fields.Field[Metric]):
    def __init__(self, description: str, **options: Any) -> None:
        name = {"type": "string", "enum": list(METRICS)}
        properties: dict[str, Any] = {
            "name": name,
            "pos_label": f.Label("The positive class.").metadata,
        }
        for key, each in PARAMETERS.items():
            properties[key] = {"type": each.kind, **f.about(f"This is {each.meaning}.")}
        properties["matrix"]["items"] = {"type": "array", "items": {"type": "number"}}
        with_parameters = {"type": "object", "properties": properties, "required": ["name"]}
        text = f'{description} Give parameters as in {{"name": "pinball", "quantile": 0.9}}.'
        super().__init__(metadata={"anyOf": [name, with_parameters], **f.about(text)}, **options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Metric:
        try:
            return Metric.parse(value)
        except InvalidRequest as error:
            raise ValidationError(str(error)) from None


class MetricChoice(Schema):
    metric = MetricField("By default error, or mse for regression.")
    cap = f.number("A lower cap on one row's loss than the holdout's.", 0, _LARGE, above=True)
    pos_label = f.Label("Of two classes, the positive one, which a lone column of scores is for.")


class RowLayout(Schema):
    """How a request's predictions line up with the holdout."""

    ids = f.Array({"type": ["string", "integer"]}, "Each row's id, if rows are in another order.")
    classes = f.Classes("The class of each probability column, if not the holdout's own order.")


def predictions(**options: Any) -> f.Array:
    return f.Array(f.PREDICTION, "A label, a number or probabilities for each row.", **options)
