"""Prometheus metrics. Import this only after `monitoring.prepare`, which the library heeds then."""

import logging
import os
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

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
# Each metric's description, and its labels besides the holdout.
_GAUGES: dict[str, list[str]] = {
    "budget_limit": ["The whole budget.", "unit"],
    "budget_spent": ["All charges so far.", "unit"],
    "budget_remaining": ["What is left of the budget.", "unit"],
    "vault_bits": ["The bits told about the vault, which widen later intervals."],
    "margin": ["How far a certificate could now reach from its value.", "metric"],
    "status": ["1 for the holdout's status, and 0 for the others.", "status"],
}
_COUNTS = {
    "answers": ["Answers given."],
    "certificates": ["Certificates issued."],
    "refusals": ["Requests refused for want of budget."],
    "losses": ["Times that spending was counted as lost, after a restore or a loss of data."],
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
            "Seconds from receiving a request's headers to starting its reply.",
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
        families = {
            name: (CounterMetricFamily if name in _COUNTS else GaugeMetricFamily)(
                f"holdoutguard_{name}", text, labels=["holdout", *labels]
            )
            for name, (text, *labels) in (_COUNTS | _GAUGES).items()
        }
        for holdout in self._live:
            for name, value, *labels in self._samples(holdout, holdout["budget"]):
                families[name].add_metric([holdout["name"], *labels], value)
        yield from families.values()

    def _samples(self, holdout: Reply, budget: Reply) -> Iterator[tuple[Any, ...]]:
        """Each is a metric's name, its value and its labels."""
        yield "answers", holdout["answers"]
        yield "certificates", budget["certificates"]  # those on record, and none counted as lost
        yield "refusals", holdout["refusals"]
        yield "losses", self._positions[holdout["id"]].losses
        yield "budget_limit", budget["total"], budget["unit"]
        yield "budget_spent", budget["spent"], budget["unit"]
        yield "budget_remaining", budget["remaining"], budget["unit"]
        if budget["vault_bits"] is not None:
            yield "vault_bits", budget["vault_bits"]
        if budget["margin"] is not None:
            yield "margin", budget["margin"], budget["margin_metric"]
        for status in STATUSES:
            if status != "retired":
                yield "status", status == budget["status"], status
