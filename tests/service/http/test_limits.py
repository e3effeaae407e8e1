"""Past each limit comes a quick, clear refusal, from a worker whose memory is capped."""

import re
import resource
import socket
import time

import numpy as np
import orjson
import pytest
import redis

from holdoutguard import Client, LimitExceeded
from holdoutguard.demo.child_service import ChildService
from holdoutguard_core import limits, wire
from holdoutguard_service.server import private_redis
from holdoutguard_service.store.redis.keys import Part, key
from holdoutguard_service.usecases.service import SealedCache
from tests.support.faults import children_of
from tests.support.helpers import ROOT, Http, with_error
from tests.support.servers import HOST

MEMORY_CAP = 1024 * limits.MIB
RATE = 50
FRAME = {"Content-Type": wire.MEDIA_TYPE}
QUERIES = "/v1/holdouts/small/runs/run/queries"


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    options = "--workers", "1", "--rate-limit", str(RATE)
    with ChildService(tmp_path_factory.mktemp("limits"), *options) as service:
        service.children = children_of(service.process.pid)
        for pid in service.children if hasattr(resource, "prlimit") else ():
            resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        service.client().seal("small", [0, 1, 1, 0, 1, 0], budget_bits=99).start_run(name="run")
        yield service
        assert children_of(service.process.pid) == service.children, "a worker died"


@pytest.fixture
def http(capped):
    """With a token of its own, and so with a request rate of its own."""
    return Http(capped.url, capped.client().issue_token("test", "custodian"))


@pytest.fixture
def store(capped):
    with private_redis.socket_url(capped.state_dir) as url, redis.from_url(url) as connection:
        yield connection


def sealing(**fields):
    return "/v1/holdouts", {"document": {"name": "past", "labels": [0, 1, 1, 0], **fields}}


def frame(*arrays, data=0):
    header = orjson.dumps({"fields": {}, "arrays": [{"path": ["candidates"], **a} for a in arrays]})
    body = len(header).to_bytes(4, "little") + header + bytes(data)
    return QUERIES, {"body": body, "headers": FRAME}


def chunked(size, **options):
    return QUERIES, {"body": (b" " * limits.MIB for _ in range(size // limits.MIB + 1)), **options}


def raw(body):
    return QUERIES, {"body": body}


PAST = {
    "JSON_BYTES": (lambda: raw(b" " * (limits.JSON_BYTES + 1)), "over 32 MiB"),
    "JSON_BYTES, chunked": (lambda: chunked(limits.JSON_BYTES), "over 32 MiB"),
    "BODY_BYTES, chunked": (lambda: chunked(limits.BODY_BYTES, headers=FRAME), "over 256 MiB"),
    "JSON_VALUES": (lambda: raw(b"[" + b"0," * (limits.JSON_VALUES + 1) + b"0]"), "values in JSON"),
    "JSON_CONTAINERS": (lambda: raw(b"[" + b"[]," * limits.JSON_CONTAINERS + b"0]"), "lists"),
    "NESTING": (lambda: raw(b"[" * 100_000 + b"]" * 100_000), "nested at most 200"),
    "ROWS": (lambda: frame({"dtype": "bits", "shape": [limits.ROWS + 1]}), "rows"),
    "BATCH_VALUES": (
        lambda: frame({"dtype": "bits", "shape": [26, limits.ROWS]}, data=17_000_000),
        "values in one request",
    ),
    "ROWS, in several texts": (
        lambda: frame(
            *[{"dtype": "text", "shape": [4_000_000], "bytes": 3_999_999}] * 3, data=12_000_008
        ),
        "texts",
    ),
    "a long list of options": (lambda: sealing(override=["x"] * 900_000), "Too many"),
    "CANDIDATES": (
        lambda: (QUERIES, {"document": {"candidates": [[0] * 6] * (limits.CANDIDATES + 1)}}),
        "candidates",
    ),
    "CLASSES": (lambda: sealing(labels=list(map(str, range(limits.CLASSES + 1)))), "classes"),
    "COLUMNS": (
        lambda: sealing(attributes=dict.fromkeys(map(str, range(limits.COLUMNS + 1)), (0,) * 4)),
        "columns",
    ),
    "NAME_LENGTH": (lambda: sealing(name="n" * (limits.NAME_LENGTH + 1)), "up to 64"),
    "TEXT_LENGTH": (
        lambda: sealing(labels=["a", "b" * (limits.TEXT_LENGTH + 1)] * 2),
        "characters",
    ),
    "LABEL_MAGNITUDE": (lambda: sealing(labels=[0.5, 10 * limits.LABEL_MAGNITUDE] * 2), "1e"),
    "BUDGET": (lambda: sealing(budget_bits=limits.BUDGET + 1), "budget_bits"),
}


@pytest.mark.parametrize("limit", PAST)
def test_a_request_past_a_limit_is_refused_and_costs_nothing(http, limit):
    make, cause = PAST[limit]
    (path, request), began = make(), time.monotonic()

    response = http("POST", path, **request)

    assert time.monotonic() - began < 10
    assert response.status in (400, 413, 422)
    assert cause in response.json()["detail"]
    assert http("GET", "/v1/holdouts/small").json()["answers"] == 0


def test_a_small_body_cannot_swell_past_the_limit(capped, http, name, rng):
    """Bits become floats, and one column of probabilities becomes one for each class."""
    labels, classes = rng.integers(0, 2, 20_000), list(range(limits.CLASSES))
    two = capped.client().seal(name, labels).start_run(metric="brier", name="run")
    many = capped.client().seal(f"{name}-many", rng.permutation(classes * 2), classes=classes)
    many.start_run(metric="brier", name="run")
    bits = {"candidates": np.zeros((6000, len(labels)), bool), "estimates": [0.5] * 6000}
    lone = {"candidates": [[[1]] * 2000] * 100, "estimates": [0.5] * 100, "classes": [0]}

    responses = [
        http("POST", QUERIES.replace("small", name), body=encoded(bits), headers=FRAME),
        http("POST", QUERIES.replace("small", many.name), lone),
    ]

    assert [response.status for response in responses] == [413, 413]
    assert two.describe()["answers"] == 0


def encoded(document):
    return b"".join(wire.encode(document))


def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(capped):
    head = (
        f"POST {QUERIES} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {capped.admin_token}\r\n"
        f"Content-Type: {wire.MEDIA_TYPE}\r\nContent-Length: {limits.BODY_BYTES + 1}\r\n\r\n"
    )
    with socket.create_connection((HOST, int(capped.url.rpartition(":")[2])), 10) as connection:
        connection.sendall(head.encode())

        assert connection.recv(12) == b"HTTP/1.1 413"


def test_the_largest_holdout_works_under_the_cap(capped, name, rng):
    labels = rng.integers(0, 2, limits.ROWS, dtype=np.int8)
    holdout, predictions = capped.client().seal(name, labels), with_error(labels, 0.2)

    assert holdout.start_run().query(predictions, 0.3).value == pytest.approx(0.2, abs=0.001)
    assert holdout.certify(predictions * 0.8 + 0.1, "brier").value == pytest.approx(0.17, abs=0.001)


def test_runs_and_tokens_per_holdout_are_limited(capped, store, name, labels):
    holdout = capped.client().seal(name, labels)
    run, now_ms = holdout.start_run(name="first"), time.time() * 1000
    store.zadd(key(holdout.id, Part.DOCUMENTS), dict.fromkeys(range(limits.RUNS - 1), now_ms))
    store.hset(key(holdout.id, Part.TOKENS), mapping=dict.fromkeys(range(limits.TOKENS), ""))

    with pytest.raises(LimitExceeded, match="Too many runs: 10,001"):
        holdout.start_run()
    with pytest.raises(LimitExceeded, match="Too many tokens: 10,001"):
        holdout.issue_token("another")
    assert holdout.start_run(name="first").name == run.name

    idle_since = now_ms - (limits.RUN_IDLE_DAYS + 1) * 86_400_000
    store.zadd(key(holdout.id, Part.DOCUMENTS), dict.fromkeys(range(limits.RUNS - 1), idle_since))
    holdout.start_run()
    assert store.zcard(key(holdout.id, Part.DOCUMENTS)) == 2


def test_stored_replies_and_idle_runs_expire(capped, store, name, labels):
    holdout = capped.client().seal(name, labels)

    holdout.start_run().query(labels, 0.0)

    hours = {
        part: {round(store.ttl(each) / 3600) for each in store.keys(key(holdout.id, f"{part}:*"))}
        for part in ("reply", "document")
    }
    assert hours == {"reply": {limits.REPLAY_HOURS}, "document": {limits.RUN_IDLE_DAYS * 24}}


def test_a_token_that_sends_too_fast_is_slowed_and_no_other(capped, http):
    responses = (http("GET", "/v1/holdouts/small/budget") for _ in range(40 * RATE))

    refusal = next(response for response in responses if response.status != 200)

    assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
    assert Http(capped.url, capped.admin_token)("GET", "/v1/holdouts").status == 200
    assert Client(capped.url, http.token).holdout("small").name == "small"


def test_the_label_cache_keeps_within_its_bytes():
    cache, loads = SealedCache(), []

    def use(ledger, share):
        size = int(share * limits.LABEL_CACHE_BYTES)
        return cache.get(ledger, "labels", lambda: (loads.append(ledger) or ledger, size))

    for ledger, share in [("a", 0.4), ("b", 0.4), ("a", 0.4), ("c", 0.4), ("a", 0.4), ("b", 0.4)]:
        assert use(ledger, share) == ledger
    assert use("huge", 2) == use("huge", 2) == "huge"

    assert loads == ["a", "b", "c", "b", "huge", "huge"]


def test_the_manual_states_every_limit_as_it_is():
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| ([\d,e]+)( MiB)? \| `(\w+)` \|", page)

    stated = {
        name: float(number.replace(",", "")) * (limits.MIB if in_mib else 1)
        for number, in_mib, name in rows
    }

    actual = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert stated | {"MIB": limits.MIB} == actual
