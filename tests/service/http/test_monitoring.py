"""Metrics, request logs and the example alerts."""

import atexit
import io
import json
import logging
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml
from flask import Flask
from prometheus_client.parser import text_string_to_metric_families

from holdoutguard_core.errors import ConfigurationError
from holdoutguard_service.http import monitoring, problems
from tests.support.helpers import ROOT, Http
from tests.support.servers import eventually

OWN_WORKERS = 2


def scrape(http):
    """A function from a sample's name and some of its labels to the values that match."""
    families = text_string_to_metric_families(http("GET", "/metrics").data.decode())
    samples = [sample for family in families for sample in family.samples]
    return lambda name, **labels: [
        each.value
        for each in samples
        if each.name == name and labels.items() <= each.labels.items()
    ]


def logged(service, reply):
    """The request's line, once it is written."""
    for _ in range(1000):
        lines = service.log_path.read_text().splitlines()
        if found := [line for line in lines if reply.headers["X-Request-Id"] in line]:
            [line] = found
            return json.loads(line)
        time.sleep(0.01)
    pytest.fail("The request was not logged.")


def test_metrics_need_a_service_wide_auditor(client, holdout, http):
    tokens = (None, holdout.issue_token("a"), holdout.issue_token("b", "auditor"))

    assert [http("GET", "/metrics", token=token).status for token in tokens] == [401, 403, 403]
    assert http("GET", "/metrics", token=client.issue_token("scraper", "auditor")).status == 200


def test_every_worker_reports_the_requests_of_all(service, holdout):
    route = "/v1/holdouts/<name>/budget"

    def fresh():  # a new connection, for whichever worker takes it
        return Http(service.url, service.admin_token)

    def counts():
        values = scrape(fresh())
        names = ("holdoutguard_requests_total", "holdoutguard_request_duration_seconds_count")
        return [sum(values(name, route=route, method="GET")) for name in names]

    before, sent = counts(), 0
    with ThreadPoolExecutor(8) as pool:
        while sent == 0 or len(list(service.state_dir.glob("metrics/counter_*"))) < 2:
            path = route.replace("<name>", holdout.name)
            sent += len(list(pool.map(lambda _, path=path: fresh()("GET", path), range(100))))

        assert list(pool.map(lambda _: counts(), range(8))) == [[n + sent for n in before]] * 8


def test_budgets_are_those_of_the_ledger_until_retirement(used, noise_table, http):
    values, budget = scrape(http), used.budget()
    used.retire()

    assert values("holdoutguard_budget_remaining", holdout=used.name) == [budget.remaining]
    assert values("holdoutguard_margin", holdout=used.name, metric="error") == [budget.margin]
    assert values("holdoutguard_status", holdout=used.name, status=budget.status) == [1]
    assert sorted(values("holdoutguard_status", holdout=used.name)) == [0, 0, 1]
    assert values("holdoutguard_vault_bits", holdout=used.name) == [budget.vault_bits]
    assert values("holdoutguard_answers_total", holdout=used.name) == [7]
    assert values("holdoutguard_budget_limit", holdout=noise_table.name, unit="alpha") == [0.5]
    assert scrape(http)("holdoutguard_budget_remaining", holdout=used.name) == []


def test_the_alerts_use_only_metrics_that_exist(holdout, http):
    [group] = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"]
    names = {
        name for rule in group["rules"] for name in re.findall(r"holdoutguard_\w+", rule["expr"])
    }

    values = scrape(http)

    assert "holdoutguard_budget_remaining" in names
    assert [name for name in names if not values(name)] == []


def test_a_request_is_logged_once_under_the_id_that_it_returns(service, holdout, http):
    probe, reply = http("GET", "/healthz"), http("GET", f"/v1/holdouts/{holdout.name}")

    line = logged(service, reply)

    assert line["route"] == "/v1/holdouts/<name>"
    assert (line["level"], line["status"]) == ("info", 200)
    assert (line["ledger"], line["token_id"]) == (holdout.id, "admin")
    assert probe.headers["X-Request-Id"] not in service.log_path.read_text()


def test_a_callers_id_is_kept_only_if_it_is_plain(service, http):
    def returned(given):
        return http("GET", "/nowhere", headers={"X-Request-Id": given}).headers["X-Request-Id"]

    assert returned("trace-0123456789") == "trace-0123456789"
    for unsafe in ('a"b c,d;e', "x" * 65, service.admin_token):
        assert re.fullmatch("[0-9a-f]{16}", returned(unsafe))


def test_nothing_that_a_caller_sends_reaches_the_log_or_the_metrics(service, holdout, http, name):
    token = holdout.issue_token("ann")
    replies = [
        http("POST", "/v1/holdouts", {"name": name, "labels": ["CANARY", None, "x"]}),
        http("GET", "/v1/holdouts/CANARY/audit?token=CANARY"),
        http("GET", f"/CANARY/{token}", token=token),
        http("GET", "/v1/holdouts", token="CANARY"),
        http("CANARY", "/v1/holdouts"),
        http("POST", "/audit/sign-in", token=None, fields={"token": token}),
    ]

    assert [logged(service, reply)["level"] for reply in replies] == ["warning"] * 6
    written = service.log_path.read_text() + http("GET", "/metrics").data.decode()
    assert not any(secret in written for secret in ("CANARY", token, service.admin_token))


@contextmanager
def logging_to(stream):
    """On leaving, all that was queued has been written."""
    with pytest.MonkeyPatch.context() as patch:
        for logger in map(logging.getLogger, ("holdoutguard", "gunicorn.error")):
            for attribute in ("handlers", "propagate", "level"):
                patch.setattr(logger, attribute, getattr(logger, attribute))
        listener = monitoring.start_log(stream)
        atexit.unregister(listener.stop)
        yield listener
        listener.stop()


def test_a_fault_is_logged_with_its_request_but_without_its_message(monkeypatch):
    app, label, log = Flask("test"), "CANARY", io.StringIO()
    app.add_url_rule("/fault", "fault", lambda: int(label))
    app.add_url_rule("/fine", "fine", lambda: "")
    problems.install(app)
    app.wsgi_app = monitoring.Monitor(app.wsgi_app, lambda *_: None)
    monkeypatch.setenv("HOLDOUTGUARD_LOG_LEVEL", "warning")

    with logging_to(log):
        app.test_client().get("/fine")
        reply = app.test_client().get("/fault")

    fault, request = map(json.loads, log.getvalue().splitlines())
    assert fault["request_id"] == request["request_id"] == reply.headers["X-Request-Id"]
    assert (request["level"], request["status"]) == ("error", 500)
    assert "ValueError" in fault["message"]
    assert label not in fault["message"]


def test_a_log_that_nobody_reads_holds_no_request_up_and_counts_what_it_drops():
    log, logger = io.StringIO(), logging.getLogger("holdoutguard")
    with logging_to(log) as listener:
        with listener.handlers[0].lock:  # as a write to a full pipe holds it
            for number in range(12_000):
                logger.info({"event": "request", "number": number})
        eventually(listener.queue.empty)
        logger.info({"event": "request"})

    counts = Counter()
    for line in map(json.loads, log.getvalue().splitlines()):
        counts[line["event"]] += line.get("lines", 1)
    assert counts.total() == 12_001
    assert counts["dropped"] > 0


def test_an_unknown_log_level_stops_the_start(monkeypatch, tmp_path):
    monkeypatch.setenv("HOLDOUTGUARD_LOG_LEVEL", "loud")

    with pytest.raises(ConfigurationError, match="Choose from info, warning, error"):
        monitoring.prepare(tmp_path)
