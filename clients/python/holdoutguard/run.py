"""A handle on a run: one search under one mechanism and one metric."""

from typing import TYPE_CHECKING, Any

import numpy as np

from holdoutguard import inputs
from holdoutguard.answers import Answer, Winner, parse_answers
from holdoutguard_core import limits
from holdoutguard_core.errors import BudgetExhausted
from holdoutguard_core.metrics.estimates import check_estimates

if TYPE_CHECKING:
    from holdoutguard.holdout import Holdout

_BATCH_BYTES = 16 * limits.MIB


class Run:
    """Get one from `Holdout.start_run`. Threads and worker processes may share it.

    Bad input raises InvalidRequest before anything is charged. A call is retried safely by itself;
    pass an `idempotency_key` to make a repeat by a later process free as well.
    """

    def __init__(self, holdout: "Holdout", description: dict[str, Any]) -> None:
        self.holdout = holdout
        self.name: str = description["name"]
        self.mechanism: str = description["mechanism"]
        self.metric = holdout.metric(description["metric"])
        self.cap: float = description["cap"]
        self._aligner = holdout.aligner(self.metric.name)

    def query(
        self,
        predictions: Any,
        estimate: float | None = None,
        *,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Answer:
        """Ask about one candidate. `estimate` is your own value of the metric for it.

        An estimate that stands soon costs next to nothing, and a correction 8 to 25 bits.
        Raises BudgetExhausted if what is left does not cover a correction.
        """
        checked = self._aligner.one(predictions, ids, classes)
        estimates = self._estimates(None if estimate is None else [estimate], 1)
        body = {
            "predictions": self._aligner.sendable(checked),
            "estimate": estimates and estimates[0],
        }
        return parse_answers(self._post("queries", body, idempotency_key)["answers"])[0]

    def query_many(
        self,
        prediction_rows: Any,
        estimates: Any = None,
        *,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> list[Answer]:
        """Ask about candidates in order, at the price of single queries and far faster.

        If the budget ends on the way, `BudgetExhausted.answers` holds those that were paid for.
        """
        batch = self._aligner.many(prediction_rows, ids, classes)
        claimed = self._estimates(estimates, len(batch))
        at_once = min(limits.CANDIDATES, max(1, _BATCH_BYTES // batch[0].nbytes))
        answers: list[Answer] = []
        for start in range(0, len(batch), at_once):
            part = slice(start, start + at_once)
            body = {
                "candidates": self._aligner.sendable(batch[part]),
                "estimates": claimed and np.array(claimed[part]),
            }
            try:
                reply = self._post(
                    "queries", body, idempotency_key and f"{idempotency_key}/{start}"
                )
            except BudgetExhausted as refusal:
                refusal.answers = answers + parse_answers(refusal.details.pop("answers", []))
                raise
            answers += parse_answers(reply["answers"])
        return answers

    def step(
        self,
        prediction_rows: Any,
        estimates: Any,
        *,
        move: str | None = None,
        size: int | None = None,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Winner:
        """Choose among candidates, paying for the winner alone: 1 bit if it has the best estimate.

        In a mixed aat search, `move` is "add" or "drop", and `size` is each candidate's number of
        features. Raises BudgetExhausted if what is left does not cover the worst case.
        """
        body = self._batch(prediction_rows, estimates, ids, classes) | {"move": move, "size": size}
        return Winner.parse(self._post("steps", body, idempotency_key))

    def calibrate(
        self,
        models: str,
        prediction_rows: Any,
        estimates: Any,
        *,
        ids: Any = None,
        classes: Any = None,
    ) -> str | None:
        """Show the run the `models` that it asks for, free. Returns the next it wants, if any."""
        body = self._batch(prediction_rows, estimates, ids, classes) | {"models": models}
        wanted: str | None = self._post("calibrations", body, None)["calibration"]
        return wanted

    def describe(self) -> dict[str, Any]:
        """Its settings and counts, and in `next` and `calibration` what it needs now."""
        return self.holdout._request("GET", f"/runs/{self.name}")

    def _batch(
        self, prediction_rows: Any, estimates: Any, ids: Any, classes: Any
    ) -> dict[str, Any]:
        batch = self._aligner.many(prediction_rows, ids, classes)
        return {
            "candidates": self._aligner.sendable(batch),
            "estimates": self._estimates(estimates, len(batch)),
        }

    def _estimates(self, estimates: Any, candidates: int) -> list[float] | None:
        values = None if estimates is None else inputs.to_values(estimates)
        return check_estimates(values, candidates, self.metric, self.mechanism)

    def _post(self, route: str, body: dict[str, Any], key: str | None) -> dict[str, Any]:
        return self.holdout._request(
            "POST", f"/runs/{self.name}/{route}", body, idempotency_key=key
        )

    def __repr__(self) -> str:
        return f"<Run {self.name!r} on {self.holdout.name!r}: {self.mechanism}, {self.metric.name}>"
