"""What a run under each mechanism takes. Code asks these fields, and never compares names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self


@dataclass(frozen=True)
class RunInputs:
    """A run's description holds this as `takes`.

    `requests` are "query" and "step", the usual one first. `calibrations` are the models that the
    run asks to see, in order, and `settings` its own options at the start. A run that `vetoes`
    discloses only which candidate passed a step, if any. One that `shifts` learns by how much
    the estimates are off.
    """

    estimates: Literal["required", "optional", "none"]
    requests: tuple[str, ...]
    calibrations: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    vetoes: bool = False
    shifts: bool = False

    @classmethod
    def parse(cls, takes: Mapping[str, Any]) -> Self:
        known: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in takes.items()
            if name in cls.__dataclass_fields__
        }
        return cls(**known)


DEFAULT_MECHANISM = "thresholdout"

INPUTS = {
    DEFAULT_MECHANISM: RunInputs(
        "optional", ("query", "step"), settings=("threshold", "noise", "max_reveals"), shifts=True
    ),
    "autoset": RunInputs("required", ("step", "query"), settings=("direction", "max_reveals")),
    "aat": RunInputs(
        "required",
        ("step", "query"),
        calibrations=("single_feature", "all_but_one", "all_features"),
        settings=("direction", "features", "max_reveals"),
    ),
    "veto": RunInputs("required", ("step",), calibrations=("starting_model",), vetoes=True),
    "ladder": RunInputs("none", ("query",), settings=("max_reveals",)),
}
