"""A handle on a run: one search under one mechanism and one metric."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from holdoutguard.inputs import containers
from holdoutguard.results.answers import Answer, Winner
from holdoutguard_core import limits
from holdoutguard_core.errors import BudgetExhausted
from holdoutguard_core.mechanisms import INPUTS, check_estimates
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.pricing.shift import Shift

if TYPE_CHECKING:
    from holdoutguard.holdout import Holdout

_BATCH_BYTES = 16 * limits.MIB
_TIE_BREAK = 1e-6  # of the loss


class Run:
    """One search. Get it from `Holdout.start_run`. Threads and processes may share it.

    Bad input raises InvalidRequest before anything is charged. A call is retried safely by itself;
    pass an `idempotency_key` to make a repeat by a later process free as well.

    `takes` says which requests and estimates its mechanism accepts. `chosen_cap` is None unless it
    was started with a cap.
    """

    _leader: NDArray[Any] | None = None

    def __init__(self, holdout: "Holdout", description: dict[str, Any]) -> None:
        self.holdout = holdout
        self.name: str = description["name"]
        self.mechanism: str = description["mechanism"]
        self.metric = holdout.metric(Metric.from_log(description))
        self.cap: float = description["cap"]
        self.chosen_cap: float | None = description["chosen_cap"]
        self.takes = INPUTS[self.mechanism]
        self._aligner = holdout.search_aligner(self.metric)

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

        If the holdout agrees, you get your estimate back almost for free. Otherwise you get a
        corrected value, for 5 to 25 bits. With no estimate, a candidate near the best costs a few
        bits, and any other next to nothing. Raises BudgetExhausted if what is left does not cover
        the worst case.
        """
        checked = self._aligner.one(predictions, ids, classes)
        estimates = self._estimates(None if estimate is None else [estimate], 1)
        body = {
            "predictions": self._aligner.sendable(checked),
            "estimate": estimates and estimates[0],
        }
        received = self._post("queries", body, idempotency_key)["answers"]
        return self._answers(received, checked[np.newaxis], estimates)[0]

    def query_many(
        self,
        prediction_rows: Any,
        estimates: Any = None,
        *,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> list[Answer]:
        """Ask about candidates in order. This is far faster than single queries.

        If anything stops it on the way, such as BudgetExhausted or Ctrl-C, that exception's
        `answers` holds those received so far.
        """
        batch = self._aligner.many(prediction_rows, ids, classes)
        claimed = self._estimates(estimates, len(batch))
        at_once = min(limits.CANDIDATES, max(1, _BATCH_BYTES // batch[0].nbytes))
        received: list[dict[str, Any]] = []
        try:
            for start in range(0, len(batch), at_once):
                part = slice(start, start + at_once)
                body = {
                    "candidates": self._aligner.sendable(batch[part]),
                    "estimates": claimed and np.array(claimed[part]),
                }
                key = idempotency_key and f"{idempotency_key}/{start}"
                received += self._post("queries", body, key)["answers"]
        except BaseException as error:
            if isinstance(error, BudgetExhausted):
                received += error.details.pop("answers", [])
            vars(error)["answers"] = self._answers(received, batch, claimed)
            raise
        return self._answers(received, batch, claimed)

    def step(
        self,
        prediction_rows: Any,
        estimates: Any = None,
        *,
        move: str | None = None,
        size: int | None = None,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Winner:
        """Choose among candidates, and pay only for the winner.

        That costs 1 bit if it has the best estimate, and about 10 with no estimates. In a mixed aat
        search, `move` is "add" or "drop", and `size` is each candidate's number of features.
        Raises BudgetExhausted if what is left does not cover the worst case.
        """
        batch = self._aligner.many(prediction_rows, ids, classes)
        body = self._batch(batch, estimates) | {"move": move, "size": size}
        winner = Winner.parse(self._post("steps", body, idempotency_key))
        if winner.placeholder:
            return replace(winner, index=int(np.argmin(list(map(self._unlikeness, batch)))))
        if winner.improved:
            self._leader = batch[winner.index].copy()
        return winner

    def calibrate(
        self,
        models: str,
        prediction_rows: Any,
        estimates: Any,
        *,
        ids: Any = None,
        classes: Any = None,
    ) -> str | None:
        """Send the `models` that the run needs to start, for free. Returns what it needs next."""
        batch = self._aligner.many(prediction_rows, ids, classes)
        body = self._batch(batch, estimates) | {"models": models}
        wanted: str | None = self._post("calibrations", body, None)["calibration"]
        return wanted

    def shift(self) -> Shift:
        """How far the run has found all estimates to be off. It is falsy if they are not."""
        description = self.describe()
        return Shift(self.metric, description["shift"], description["relative"])

    def comparable(self, answers: Iterable[Answer]) -> list[float]:
        """The values of `answers`, for ranking early and late ones together. This is free.

        An early answer may have come before the run learnt its `shift`. This applies the latest
        shift to every estimate that the holdout agreed with.
        """
        shift = self.shift()
        return [
            each.estimate + shift.of(each.estimate)
            if each.source == "estimate" and each.estimate is not None
            else each.value
            for each in answers
        ]

    def describe(self) -> dict[str, Any]:
        """Its settings and counts, and in `next` and `calibration` what it needs now."""
        return self.holdout._request("GET", f"/runs/{self.name}")

    def _batch(self, batch: NDArray[Any], estimates: Any) -> dict[str, Any]:
        claimed = self._estimates(estimates, len(batch))
        return {"candidates": self._aligner.sendable(batch), "estimates": claimed}

    def _estimates(self, estimates: Any, candidates: int) -> list[float] | None:
        values = None if estimates is None else containers.to_values(estimates)
        return check_estimates(values, candidates, self.metric, self.takes)

    def _answers(
        self, received: list[dict[str, Any]], batch: NDArray[Any], estimates: list[float] | None
    ) -> list[Answer]:
        """Placeholders would tie, and a greedy search would drift. So those most like the best
        candidate come first, which takes nothing from the holdout.
        """
        claimed: Iterable[float | None] = estimates or repeat(None)
        answers = list(map(Answer.parse, received, claimed))
        if self.takes.estimates != "optional":
            return answers
        if bests := [index for index, answer in enumerate(answers) if answer.improved]:
            self._leader = batch[bests[-1]].copy()
        for index, answer in enumerate(answers):
            if answer.placeholder:
                loss = self.metric.to_loss(answer.value)
                loss = min(loss, self.metric.worst_loss / (1 + _TIE_BREAK))
                loss *= 1 + _TIE_BREAK * self._unlikeness(batch[index])
                answers[index] = answer._replace(value=self.metric.from_loss(loss))
        return answers

    def _unlikeness(self, predictions: NDArray[Any]) -> float:
        """How far they are from the best predictions that this handle has sent, from 0 to 1."""
        leader = self._leader
        if leader is None or leader.shape != predictions.shape:
            return 1.0
        if self.metric.takes in ("labels", "texts"):
            return int(np.count_nonzero(predictions != leader)) / leader.size
        apart = float(np.linalg.norm(np.subtract(predictions, leader, dtype=float)))
        return 1 / (1 + float(np.linalg.norm(leader)) / apart) if apart else 0.0

    def _post(self, route: str, body: dict[str, Any], key: str | None) -> dict[str, Any]:
        return self.holdout._request(
            "POST", f"/runs/{self.name}/{route}", body, idempotency_key=key
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_leader": None}

    def __repr__(self) -> str:
        return f"<Run {self.name!r} on {self.holdout.name!r}: {self.mechanism}, {self.metric}>"
