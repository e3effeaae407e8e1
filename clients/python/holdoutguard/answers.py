"""What a run answers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from holdoutguard.results import Result


class Answer(NamedTuple):
    """A guarded value. It steers a search, and is not a score to report.

    `source` is "estimate" if your estimate stands, and otherwise "holdout". `threshold` is None
    where it is hidden. Under the Ladder, `value` is the best so far, and `improved` says whether
    this candidate set it.
    """

    value: float
    source: str
    threshold: float | None
    cost_bits: float
    improved: bool | None = None


def parse_answers(documents: list[dict[str, Any]]) -> list[Answer]:
    return [
        Answer(
            each["value"],
            each["source"],
            each["threshold"],
            each["cost_bits"],
            each.get("improved"),
        )
        for each in documents
    ]


@dataclass(frozen=True)
class Winner(Result):
    """A step's choice. Under veto, `index` and `value` are None if no candidate passed."""

    index: int | None
    value: float | None
    source: str
    cost_bits: float
    vetoed: list[int] = field(default_factory=list)
