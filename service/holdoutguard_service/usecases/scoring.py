"""Checks a request's predictions, and sets up their scoring against the sealed labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.inputs.ids import Order
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.metrics import Scorer, scorer_for
from holdoutguard_core.metrics.names import Metric, choose_metric
from holdoutguard_core.metrics.scales import Scale, scale_for
from holdoutguard_core.wire import Label
from holdoutguard_service.usecases import sealed_rows
from holdoutguard_service.usecases.session import Session


@dataclass(frozen=True)
class Scoring:
    """One metric on the session's holdout."""

    session: Session
    metric: Metric
    scale: Scale

    @classmethod
    def of(
        cls,
        session: Session,
        metric_name: str | None,
        cap: float | None,
        pos_label: Label | None = None,
    ) -> "Scoring":
        session.require_active()
        record = session.record
        metric = choose_metric(metric_name, record.public, pos_label)
        return cls(session, metric, scale_for(metric.loss, record.summary, cap))

    def one(self, request: Mapping[str, Any]) -> NDArray[Any]:
        """The request's `predictions`, checked and in the holdout's order."""
        checked = self._form.one(request["predictions"], request.get("classes"))
        order = self.order(request)
        return checked if order is None else checked[order]

    def many(self, request: Mapping[str, Any]) -> NDArray[Any]:
        """The same for the request's `candidates`."""
        size = self._form.checked_bytes(request["candidates"])
        limits.check(
            size, limits.BODY_BYTES, "bytes once unpacked", "Send fewer candidates at once."
        )
        checked = self._form.many(request["candidates"], request.get("classes"))
        order = self.order(request)
        return checked if order is None else checked.take(order, axis=1)

    def order(self, request: Mapping[str, Any]) -> Order | None:
        """The request's position for each row of the holdout, if its `ids` say that they differ."""
        ids = request.get("ids")
        return None if ids is None else sealed_rows.sealed_ids(self.session).order_of(ids)

    def scorer(self) -> Scorer:
        return scorer_for(self.scale, sealed_rows.search_labels(self.session), self.metric.positive)

    @property
    def _form(self) -> PredictionFormat:
        record = self.session.record
        return PredictionFormat(self.metric.takes, record.rows, record.classes)
