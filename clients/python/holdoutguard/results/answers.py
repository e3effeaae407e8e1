"""What a run answers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from holdoutguard.results.base import Result


class Answer(NamedTuple):
    """A guarded value. It steers a search, and is not a score to report.

    `source` is "estimate" if your `estimate` stands, and `value` is then `estimate + shift`.
    Otherwise it is "holdout". `shift` is 0 until the run learns that all estimates are off.
    `threshold` is None where it is hidden or unused. With no estimate, `improved` says whether
    this candidate is the best so far; under the Ladder, `value` is always that best.
    """

    value: float
    source: str
    threshold: float | None
    cost_bits: float
    improved: bool | None = None
    shift: float = 0.0
    estimate: float | None = None


def parse_answers(documents: list[dict[str, Any]], estimates: list[float] | None) -> list[Answer]:
    return [
        Answer(
            each["value"],
            each["source"],
            each["threshold"],
            each["cost_bits"],
            each.get("improved"),
            each.get("shift", 0.0),
            estimates[index] if estimates else None,
        )
        for index, each in enumerate(documents)
    ]


@dataclass(frozen=True)
class Winner(Result):
    """A step's choice. Under veto, `index` and `value` are None if no candidate passed."""

    index: int | None
    value: float | None
    source: str
    cost_bits: float
    vetoed: list[int] = field(default_factory=list)
    shift: float = 0.0
