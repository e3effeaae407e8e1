"""What the log takes, and a full log, a full Redis, a full disk and a wrong clock."""

import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard import Client, LimitExceeded, Unauthorized, Unavailable
from holdoutguard.demo.child_service import ChildService
from holdoutguard.verification import verify
from holdoutguard_core import limits
from holdoutguard_core.log import entries
from holdoutguard_service.store.ledger import changes, ledgers, packing
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.log import Log
from holdoutguard_service.store.redis.connection import Backend, Script
from holdoutguard_service.store.redis.keys import Part, key
from tests.support.commands import admin
from tests.support.faults import SECRETS, service_on
from tests.support.helpers import Http, with_error
from tests.support.servers import Server, eventually

_SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(max_size=3)
_VALUES = st.recursive(
    _SCALARS | st.floats(allow_nan=False, allow_infinity=False), st.lists, max_leaves=3
)
_ROWS = st.lists(st.dictionaries(st.sampled_from("abc"), _VALUES), max_size=6)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capacity")
    with Server(folder / "redis") as redis, service_on(redis.url, folder / "api") as api:
        api.redis = redis
        yield api


@pytest.fixture
def holdout(own, name, labels):
    return own.client().seal(name, labels, budget_bits=10_000)


@given(st.dictionaries(st.text(max_size=2), _ROWS | _VALUES, max_size=4))
def test_details_unpack_to_the_same_json(details):
    details["padding"] = "x" * 300

    assert orjson.dumps(packing.unpack(packing.pack(details))) == orjson.dumps(details)


def test_a_batch_of_64_is_kept_in_1500_bytes(own, holdout, labels, rng):
    run, batches, candidates = holdout.start_run(), 100, [with_error(labels, 0.2)] * 64

    def kept():
        names = own.redis.client.keys(key(holdout.id, "*"))
        lasting = [name for name in names if ":reply:" not in name]
        return sum(own.redis.client.memory_usage(name, samples=0) for name in lasting)

    run.query(candidates[0], 0.2)
    before = kept()
    for _ in range(batches):
        answers = run.query_many(candidates, rng.normal(0.2, 0.01, 64))

    assert (kept() - before) / batches <= 1500
    *_, last = holdout.audit()
    assert [each["value"] for each in last.details["answers"]] == [each.value for each in answers]


@pytest.mark.parametrize("size", [1, *(2 * changes.PIECE_BYTES + extra for extra in (-1, 0, 1))])
def test_a_sealed_part_is_stored_in_pieces_and_read_whole(own, holdout, rng, size):
    store, data = ledgers.Ledgers(Backend(own.redis.url)), rng.bytes(size)
    effects = [changes.put_sealed("part", data)]

    store.commit_as_operator(holdout.id, Change(entries.admin.Rotation, {}, effects))

    assert own.redis("HSTRLEN", key(holdout.id, Part.SEALED), "part") <= changes.PIECE_BYTES
    assert store.sealed(holdout.id, "part") == data
    holdout.retire()
    assert store.sealed(holdout.id, "part") is None


def test_a_full_log_stops_searches_and_still_certifies_revokes_and_retires(own, holdout, labels):
    run, account = holdout.start_run(), key(holdout.id, Part.ACCOUNT)
    holdout.issue_token("ann")
    copy = own.client().seal(f"{holdout.name}-copy", labels, override="duplicate")
    own.redis("HSET", account, "log_bytes", limits.LOG_BYTES - 1)
    run.query(labels, 0.0)
    copy.start_run().query(labels, 0.0)  # which the holdout must log, full as it is
    spent = holdout.budget().spent

    for refused in (lambda: run.query(labels, 0.0), holdout.start_run):
        with pytest.raises(LimitExceeded, match="256 MiB for this token, and nothing was charged"):
            refused()
    assert holdout.budget().spent == spent
    holdout.certify(labels)
    holdout.gate(labels, limit=0.5)
    holdout.revoke_token("ann")
    holdout.retire()
    assert verify(holdout).problems == []


def test_searchers_leave_a_quarter_of_the_log_to_everyone_else(own, holdout, labels):
    searcher = Client(own.url, holdout.issue_token("team", "searcher")).holdout(holdout.name)
    theirs, ours = searcher.start_run(), holdout.start_run()
    own.redis("HSET", key(holdout.id, Part.ACCOUNT), "log_bytes", limits.LOG_BYTES * 3 // 4)

    for refused in (lambda: theirs.query(labels, 0.0), searcher.start_run):
        with pytest.raises(LimitExceeded, match="192 MiB for this token, and nothing was charged"):
            refused()

    assert ours.query(labels, 0.0).value == pytest.approx(0, abs=0.05)


def test_a_full_redis_says_so_and_still_revokes_retires_and_signs_in(own, holdout):
    http, analyst = Http(own.url, None), Client(own.url, holdout.issue_token("ann"))
    own.client().issue_token("compliance", "auditor")
    own.redis.client.config_set("maxmemory", 1)
    try:
        ready = http("GET", "/readyz")
        assert (ready.status, http("GET", "/readyz?for=reading").status) == (503, 200)
        assert "out of memory" in ready.json()["detail"]
        with pytest.raises(Unavailable, match="out of memory"):
            Client(own.url, own.admin_token, patience=0).holdout(holdout.name).start_run()

        holdout.revoke_token("ann")
        own.client().revoke_token("compliance")
        holdout.retire()
        signed_in = http("POST", "/audit/sign-in", fields={"token": own.admin_token})

        assert (signed_in.status, holdout.budget().status) == (303, "retired")
        with pytest.raises(Unauthorized, match="revoked"):
            analyst.holdouts()
    finally:
        own.redis.client.config_set("maxmemory", 0)
    assert http("GET", "/readyz").status == 200
    assert verify(holdout).problems == []


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_gives_503_and_readable_budgets_and_is_named_at_the_start(
    small_disk, tmp_path_factory, labels
):
    service, filler = ChildService(small_disk, "--workers", "2"), small_disk / "filler"
    service.log_path = tmp_path_factory.mktemp("log") / "serve.log"

    def fill():
        with filler.open("ab", buffering=0) as file:
            file.write(bytes(shutil.disk_usage(small_disk).free))

    def check(http):
        eventually(lambda: http("GET", "/readyz").status == 503)
        time.sleep(0.06)  # until the other worker looks at the disk again
        refused = http("POST", "/v1/holdouts/churn/runs", {})
        assert (refused.status, "disk is full" in refused.json()["detail"]) == (503, True)
        paths = "/healthz", "/metrics", "/v1/holdouts/churn/audit", "/v1/holdouts/churn/budget"
        assert [http("GET", path).status for path in paths] == [200] * 4
        assert holdout.budget() == kept

    with service:
        holdout = service.client().seal("churn", labels)
        holdout.certify(labels)
        holdout.issue_token("ann")
        kept, http = holdout.budget(), Http(service.url, service.admin_token)
        fill()
        check(http)
        holdout.revoke_token("ann")
        service.stop()
        fill()
        service.start()
        check(Http(service.url, service.admin_token))
        filler.unlink()
        assert holdout.certify(with_error(labels, 0.2)).cost_bits > 0

    output = service.log_path.read_text()
    assert f"The disk of {small_disk} is full" in output
    assert [word for word in ("SIGBUS", "Traceback") if word in output] == []


def test_one_entry_under_a_wrong_clock_leaves_later_times_true(own, holdout, labels, monkeypatch):
    clock, backend = "redis.call('TIME')", Backend(own.redis.url)
    ahead = ledgers._COMMIT.source.replace(clock, f"{{{clock}[1] + 40 * 86400, 0}}")
    monkeypatch.setattr(ledgers, "_COMMIT", Script(ahead, "0" * 40))
    ledgers.Ledgers(backend).commit_as_operator(holdout.id, Change(entries.admin.Rotation, {}))
    run, now = holdout.start_run(), datetime.now(UTC)
    for _ in range(5):
        time.sleep(0.002)
        run.query(labels, 0.0)

    log, soon = list(holdout.audit()), now + timedelta(minutes=1)

    assert [entry.time > soon for entry in log] == [False, True] + [False] * 6
    assert [each.kind for each in holdout.audit(since=soon)] == ["rotation"]
    assert len(list(holdout.audit(since=now, until=soon, kind="query"))) == 5
    assert verify(holdout).problems == []
    account = ledgers.Ledgers(backend).snapshot(holdout.id).account
    assert account.updated_ms == round(log[-1].time.timestamp() * 1000)
    history = Log(backend).history(holdout.id, account.created_ms, account.updated_ms, 100)
    assert [each.spent / 1e6 for each in history] == [entry.spent for entry in log]
    assert sorted(history, key=lambda each: each.time_ms) == history


def test_a_backup_holds_no_dump_that_ties_it_to_one_server(own, holdout, labels, tmp_path):
    run, backup = holdout.start_run(name="search"), tmp_path / "backup"
    first = run.query(labels, 0.0, idempotency_key="first")
    admin("backup", backup, "--redis-url", own.redis.url, env=SECRETS)

    with Server(tmp_path / "redis", 'rename-command RESTORE ""') as other:
        admin("restore", backup, "--redis-url", other.url, "--nothing-since", env=SECRETS)
        with service_on(other.url, tmp_path / "api") as api:
            copy = api.client().holdout(holdout.name)
            replay = copy.start_run(name="search").query(labels, 0.0, idempotency_key="first")

            assert (replay, list(copy.audit())[:-1]) == (first, list(holdout.audit()))
        names = [set(each.client.keys("*")) for each in (own.redis, other)]
        assert {name for name in names[0] - names[1] if "sign-in" not in name} == set()
        assert 0 < other("TTL", key(holdout.id, "document:run:search")) <= 30 * 86400
