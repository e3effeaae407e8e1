"""Prometheus metrics. Import this only after `monitoring.prepare`, which the library heeds then."""

import logging
import os
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from flask import Response, request
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from holdoutguard_service.http.api import bearer_token, current_service
from holdoutguard_service.store.ledger.records import Position
from holdoutguard_service.store.redis.capacity import LEAST_FREE_BYTES
from holdoutguard_service.usecases.admin import holdouts
from holdoutguard_service.usecases.authentication import OVERSEERS
from holdoutguard_service.usecases.session import Call, Reply, Session
from holdoutguard_service.usecases.standing.status import STATUSES

_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_AMOUNTS = {
    "limit": ("total", "The whole budget."),
    "spent": ("spent", "All charges so far."),
    "remaining": ("remaining", "What is left of the budget."),
}
_COUNTS = {
    "answers": "Answers given.",
    "certificates": "Certificates issued.",
    "refusals": "Requests refused for want of budget.",
}
_FILE_BYTES = {"counter": 128 << 10, "histogram": 256 << 10}  # more than all series take
_EMPTY_FILE = struct.pack("i", 8)  # the library's header, which counts the bytes in use

_logger = logging.getLogger("holdoutguard")


class Metrics:
    """Each worker counts its own requests in a mapped file, and a scrape adds the files up."""

    def __init__(self) -> None:
        self._is_shared, self._own = _claim_files(), CollectorRegistry()
        self._requests = Counter(
            "holdoutguard_requests",
            "Requests answered.",
            ("method", "route", "status"),
            registry=self._own,
        )
        self._durations = Histogram(
            "holdoutguard_request_duration_seconds",
            "From a request's headers to its reply's.",
            ("method", "route"),
            buckets=_SECONDS,
            registry=self._own,
        )
        self._series = cache(self._find_series)  # `labels` is slower than counting

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        requests, durations = self._series(method, route, status)
        requests.inc()
        durations.observe(seconds)

    def _find_series(self, method: str, route: str, status: int) -> tuple[Counter, Histogram]:
        return self._requests.labels(method, route, status), self._durations.labels(method, route)

    def scrape(self) -> Response:
        session = Session(current_service(), Call(bearer_token(request)), OVERSEERS)
        session.require_service_wide()
        traffic = MultiProcessCollector(None) if self._is_shared else self._own  # type: ignore[no-untyped-call]
        budgets = _Budgets(holdouts.list_holdouts(session), session.service.ledgers.positions)
        text = generate_latest(traffic) + generate_latest(budgets)
        return Response(text, content_type=_MEDIA_TYPE)


def _claim_files() -> bool:
    """Give this worker's files their space now, or else count in memory.

    The library leaves them sparse, and touching a mapped page on a full disk kills the process.
    """
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if not folder:
        return False
    with suppress(OSError):
        if shutil.disk_usage(folder).free > 2 * LEAST_FREE_BYTES:
            for kind, size in _FILE_BYTES.items():
                path, draft = (
                    Path(folder, f"{kind}_{os.getpid()}.db"),
                    Path(folder, f"{os.getpid()}"),
                )
                if not path.exists():
                    draft.write_bytes(_EMPTY_FILE.ljust(size, b"\0"))
                    draft.replace(path)
            return True
    _logger.warning("The disk is full, so this worker reports only its own requests.")
    values.ValueClass = values.MutexValue
    return False


class _Budgets(Collector):
    """Read from Redis at each scrape, so all workers and replicas agree."""

    def __init__(self, described: list[Reply], positions: Mapping[str, Position]) -> None:
        self._positions = positions
        # Retired holdouts would keep alerts firing, and may share a name with a live one.
        self._live = [each for each in described if each["budget"]["status"] != "retired"]

    def collect(self) -> Iterator[Metric]:
        yield from self._amounts()
        yield from self._counts()
        yield self._losses()
        yield self._margins()
        yield self._statuses()

    def _amounts(self) -> Iterator[Metric]:
        for name, (field, text) in _AMOUNTS.items():
            family = GaugeMetricFamily(
                f"holdoutguard_budget_{name}", text, labels=["holdout", "unit"]
            )
            for each in self._live:
                family.add_metric([each["name"], each["budget"]["unit"]], each["budget"][field])
            yield family

    def _counts(self) -> Iterator[Metric]:
        for name, text in _COUNTS.items():
            family = CounterMetricFamily(f"holdoutguard_{name}", text, labels=["holdout"])
            for each in self._live:
                # The account's own count of certificates includes gates, and any counted as lost.
                family.add_metric([each["name"]], each["budget"].get(name, each[name]))
            yield family

    def _losses(self) -> Metric:
        text = "Times that spending was counted as lost, after a restore or a loss of data."
        family = CounterMetricFamily("holdoutguard_losses", text, labels=["holdout"])
        for each in self._live:
            family.add_metric([each["name"]], self._positions[each["id"]].losses)
        return family

    def _margins(self) -> Metric:
        text = "How far a certificate could now reach from its value."
        family = GaugeMetricFamily("holdoutguard_margin", text, labels=["holdout", "metric"])
        for each in self._live:
            budget = each["budget"]
            if budget["margin"] is not None:
                family.add_metric([each["name"], budget["margin_metric"]], budget["margin"])
        return family

    def _statuses(self) -> Metric:
        text = "1 for the holdout's status, and 0 for the others."
        family = GaugeMetricFamily("holdoutguard_status", text, labels=["holdout", "status"])
        for each in self._live:
            for status in STATUSES:
                if status != "retired":
                    family.add_metric([each["name"], status], status == each["budget"]["status"])
        return family
