"""Fields that several schemas share."""

from functools import partial
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from holdoutguard_core import limits
from holdoutguard_core.wire import ARRAY_TYPES

LABEL = {"type": ["string", "number", "boolean"]}
NUMBER = {"type": "number"}
CELL = {"type": ["string", "number", "boolean", "null"]}
TIME = "2027-01-04T09:30:00.000Z"
_REPLY_FIELDS: dict[type, Any] = Schema.TYPE_MAPPING | {dict: fields.Dict}
PREDICTION = {"anyOf": [LABEL, {"type": "array", "items": NUMBER}]}


class Array(fields.Field[Any]):
    """A list or a frame's array, passed on whole: numpy checks items far faster than fields do."""

    def __init__(self, items: dict[str, Any], description: str, **options: Any) -> None:
        metadata = {"type": "array", "items": items, "description": description}
        super().__init__(metadata=metadata, **options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        if not isinstance(value, (list, *ARRAY_TYPES)):
            raise ValidationError("Send a list.")
        return value


class Classes(Array):
    def __init__(self, description: str, **options: Any) -> None:
        super().__init__(LABEL, description, **options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        if not isinstance(value, list) or not set(map(type, value)) <= {str, int, float, bool}:
            raise ValidationError("Send a list of strings, numbers or booleans.")
        limits.check(len(value), limits.CLASSES, "classes", "Merge the rare ones.")
        return value


class Label(fields.Field[Any]):
    def __init__(self, description: str, **options: Any) -> None:
        # A copy, since apispec appends "null" to it where None is allowed.
        super().__init__(metadata={"type": [*LABEL["type"]], "description": description}, **options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        if not isinstance(value, (str, int, float)):
            raise ValidationError("Send a string, a number or a boolean.")
        return value


class Columns(fields.Field[Any]):
    """Columns by name, for `usecases.sealing.read_columns`."""

    def __init__(self, description: str, **options: Any) -> None:
        values = {"type": "array", "items": CELL}
        metadata = {"type": "object", "additionalProperties": values, "description": description}
        super().__init__(metadata=metadata, **options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        if not isinstance(value, dict):
            raise ValidationError("Send an object that maps each column's name to its values.")
        return value


class Number(fields.Float):
    """A JSON number. Marshmallow's own would take "0.5" too."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> float:
        if not isinstance(value, (int, float)):
            raise ValidationError("Send a number.")
        return super()._deserialize(value, attr, data, **options)


def about(description: str) -> dict[str, Any]:
    """A field's metadata."""
    return {"description": description}


def number(
    description: str, low: float, high: float, *, above: bool = False, **options: Any
) -> Number:
    """A number from `low`, or `above` it, to `high`."""
    span = validate.Range(low, high, min_inclusive=not above)
    return Number(validate=span, metadata=about(description), **options)


def integer(description: str, low: int, high: int, **options: Any) -> fields.Integer:
    span = validate.Range(low, high)
    return fields.Integer(strict=True, validate=span, metadata=about(description), **options)


def choice(description: str, choices: Any, **options: Any) -> fields.String:
    return fields.String(
        validate=validate.OneOf(list(choices)), metadata=about(description), **options
    )


class _WholeMatch(validate.Regexp):
    """In Python, `$` also matches before a final newline; in JSON Schema it does not."""

    def __call__(self, value: Any) -> Any:
        if self.regex.fullmatch(value) is None:
            raise ValidationError(self.error)
        return value


def text(description: str, pattern: str, remedy: str, **options: Any) -> fields.String:
    matches = _WholeMatch(f"^{pattern}$", error=remedy)
    return fields.String(validate=matches, metadata=about(description), **options)


def path_name(description: str, **options: Any) -> fields.String:
    """A name that goes into URLs."""
    remedy = (
        f"Use up to {limits.NAME_LENGTH} ASCII letters, digits, dots, dashes and underscores, "
        "starting with a letter or a digit."
    )
    pattern = f"[A-Za-z0-9][A-Za-z0-9._-]{{0,{limits.NAME_LENGTH - 1}}}"
    return text(description, pattern, remedy, **options)


def cursor() -> fields.String:
    remedy = "Pass the last page's cursor as it came."
    return text(
        "To get the next page, pass the `cursor` of the reply before.",
        "[0-9]{1,18}-[0-9]{1,18}",
        remedy,
    )


def page_limit(default: int = 100) -> fields.Integer:
    span = validate.Range(1, limits.PAGE_ENTRIES)
    return fields.Integer(
        load_default=default, validate=span, metadata=about("The most items to return.")
    )


def documented(description: str, example: Any, **options: Any) -> Any:
    """A field of a reply, of its example's type. It is always there, unless `required=False`."""
    kind = fields.DateTime if example is TIME else _REPLY_FIELDS[type(example)]
    metadata = {"description": description, "examples": [example]}
    return kind(**{"required": True, **options}, metadata=metadata)


nullable = partial(documented, allow_none=True)
optional = partial(nullable, required=False)


next_cursor = partial(
    nullable, "Pass it as `cursor` to get the next page. The last page has null.", "1798968600000-4"
)


def strings(description: str, **options: Any) -> fields.List[str]:
    """A reply's list of strings. It is always there, unless `required=False`."""
    return fields.List(
        fields.String(), **{"required": True, **options}, metadata=about(description)
    )
