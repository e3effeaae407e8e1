"""Checks a request's predictions, and sets up their scoring against the sealed labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import NDArray

from holdoutguard_core import limits
from holdoutguard_core.errors import Conflict
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.predictions import PredictionFormat
from holdoutguard_core.inputs.rows import RowMatcher, take
from holdoutguard_core.metrics import Scorer, scorer_for
from holdoutguard_core.metrics.metric import Metric, MetricLike, choose_metric
from holdoutguard_core.metrics.scales import Scale, scale_for
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.session import Session


def requested_metric(session: Session, request: Mapping[str, Any]) -> Metric:
    """A request may name the positive class inside its `metric`, or beside it."""
    return choose_metric(request.get("metric"), session.record, request.get("pos_label"))


@dataclass(frozen=True)
class Scoring:
    """One metric on the session's holdout."""

    session: Session
    metric: Metric
    scale: Scale

    @classmethod
    def of(cls, session: Session, given: MetricLike | None, cap: float | None = None) -> "Scoring":
        session.require_active()
        session.require_edition()
        record = session.record
        metric = choose_metric(given, record)
        return cls(session, metric, scale_for(metric, record.summary, cap))

    def one(self, request: Mapping[str, Any]) -> NDArray[Any]:
        """The search rows' `predictions`, checked and in order. The request may hold all rows."""
        return self._in_order(request, "predictions", search=True)

    def many(self, request: Mapping[str, Any]) -> NDArray[Any]:
        """The same for the request's `candidates`."""
        expected = self._format(search=True)
        size = expected.checked_bytes(request["candidates"])
        limits.check(
            size, limits.BODY_BYTES, "bytes once unpacked", "Send fewer candidates at once."
        )
        checked = expected.many(request["candidates"], request.get("classes"))
        order = self._matcher(request, search=True).order(request.get("ids"), checked.shape[1])
        return take(checked, order, axis=1)

    def all_rows(self, request: Mapping[str, Any], field: str = "predictions") -> NDArray[Any]:
        """Every row's prediction, checked and in order, for certificates and gates."""
        return self._in_order(request, field, search=False)

    def columns(self, given: Mapping[str, Column], request: Mapping[str, Any]) -> dict[str, Column]:
        """The search rows, in order, of columns that came with the request."""
        return self._matcher(request, search=True).columns(given, request.get("ids"))

    def scorer(self) -> Scorer:
        return scorer_for(self.scale, sealed_data.search_labels(self.session))

    def _in_order(self, request: Mapping[str, Any], field: str, *, search: bool) -> NDArray[Any]:
        checked = self._format(search=search).one(request[field], request.get("classes"))
        order = self._matcher(request, search=search).order(request.get("ids"), len(checked))
        return take(checked, order)

    def _format(self, *, search: bool) -> PredictionFormat:
        record, metric = self.session.record, self.metric
        search_rows = record.search_rows if search else None
        return PredictionFormat(
            metric.takes, record.rows, record.classes, metric.positive, search_rows
        )

    def _matcher(self, request: Mapping[str, Any], *, search: bool) -> RowMatcher:
        record, ids = self.session.record, partial(sealed_data.sealed_ids, self.session)
        if record.edition > 1 and not self.session.stated_edition and request.get("ids") is None:
            raise Conflict(
                f"{record.name!r} has been refreshed, so these rows could be of an old edition. "
                f"Send their `ids`, or put the edition in the URL: {record.name}@{record.edition}.",
                edition=record.edition,
            )
        if not search:
            return RowMatcher(record.rows, ids)
        mask = partial(sealed_data.search_mask, self.session)
        return RowMatcher(record.rows, ids, record.search_rows, mask)
