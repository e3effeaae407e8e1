"""What a run answers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from holdoutguard.results.base import Result


class Answer(NamedTuple):
    """What a run says of one candidate. It steers a search, and is not a score to report.

    `source` is "estimate" if your `estimate` stands, and `value` is then `estimate + shift`.
    Otherwise it is "holdout". `shift` is 0 until the run learns that all estimates are off.
    `threshold` is None where it is hidden or unused.

    With no estimate, `improved` marks a new best. A candidate that is too far behind the best has
    only a `placeholder` for a value: the worst so far, or under the Ladder the best so far.
    """

    value: float
    source: str
    threshold: float | None
    cost_bits: float
    improved: bool | None = None
    shift: float = 0.0
    estimate: float | None = None
    placeholder: bool = False

    @classmethod
    def parse(cls, reply: dict[str, Any], estimate: float | None) -> "Answer":
        return cls(
            reply["value"],
            reply["source"],
            reply["threshold"],
            reply["cost_bits"],
            reply.get("improved"),
            reply.get("shift", 0.0),
            estimate,
            "placeholder" in reply,
        )


@dataclass(frozen=True)
class Winner(Result):
    """A step's choice. Under veto, `index` and `value` are None if no candidate passed.

    `improved` and `placeholder` are as in an Answer. With a placeholder, no candidate was a new
    best, and `index` is that of the one whose predictions are most like the best one's.
    """

    index: int | None
    value: float | None
    source: str
    cost_bits: float
    vetoed: list[int] = field(default_factory=list)
    shift: float = 0.0
    improved: bool | None = None
    placeholder: bool = False
