"""The store's promises, on a real three-node Cluster and a real Sentinel group."""

import logging
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest

from holdoutguard import (
    BudgetExhausted,
    Client,
    ConfigurationError,
    HoldoutRetired,
    Unauthorized,
    Unavailable,
)
from holdoutguard_service.store.redis.connection import Backend
from tests.support.commands import admin
from tests.support.faults import SECRETS, service_on
from tests.support.helpers import ROOT, Http, with_error
from tests.support.scene import ENDPOINTS, Scene, label_of
from tests.support.servers import Cluster, SentinelGroup, Server, eventually

STORES = {"cluster": Cluster, "sentinel": lambda folder: SentinelGroup(folder, 10_000)}
only_sentinel = pytest.mark.parametrize("store", ["sentinel"], indirect=True)
only_cluster = pytest.mark.parametrize("store", ["cluster"], indirect=True)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """Each store and its service, started on first use."""
    with ExitStack() as stack:

        @cache
        def start(kind):
            folder = tmp_path_factory.mktemp(kind)
            store = stack.enter_context(STORES[kind](folder / "redis"))
            store.api = stack.enter_context(service_on(store.url, folder / "api", "--workers", "2"))
            return store

        yield start


@pytest.fixture(params=STORES)
def store(request, started):
    return started(request.param)


@pytest.fixture
def holdout(store, name, labels):
    return store.api.client().seal(name, labels)


@contextmanager
def replicas_cut_off(group):
    primary, replicas = group.primary, group.replicas
    for replica in replicas:
        replica.client.config_set("masterauth", "wrong")
    primary("CLIENT", "KILL", "TYPE", "replica")
    try:
        yield
    finally:
        for replica in replicas:
            replica.client.config_set("masterauth", "")
        eventually(lambda: primary.replicas_online == 2)
        group.settle()


def test_every_route_works(store):
    scene = Scene(Http(store.api.url, store.api.admin_token))

    statuses = {label_of(endpoint): scene.send(endpoint).status for endpoint in ENDPOINTS}

    assert {route for route, status in statuses.items() if status >= 500 or status == 404} == set()


def test_racing_clients_spend_the_budget_exactly_and_no_further(holdout, labels):
    holdout.set_budget(150)
    run, predictions = holdout.start_run(), with_error(labels, 0.2)

    def pay(estimate):
        try:
            return run.query(predictions, estimate).cost_bits
        except BudgetExhausted:
            return 0

    with ThreadPoolExecutor(8) as pool:
        paid = list(pool.map(pay, [0.3 + (0.37 * n) % 0.7 for n in range(60)]))

    assert 0 in paid
    assert 100 < sum(paid) == pytest.approx(holdout.budget().spent)
    assert sorted(filter(None, paid)) == sorted(e.cost_bits for e in holdout.audit(kind="query"))
    assert holdout.budget().remaining >= 0


def test_replays_revocations_and_retirement_hold(store, holdout, labels):
    token, predictions = holdout.issue_token("job"), with_error(labels, 0.2)
    run = Client(store.api.url, token).holdout(holdout.name).start_run()

    answers = [run.query(predictions, 0.5, idempotency_key="once") for _ in range(3)]

    assert answers == answers[:1] * 3
    assert holdout.budget().spent == answers[0].cost_bits
    holdout.revoke_token("job")
    with pytest.raises(Unauthorized):
        run.query(predictions, 0.5)
    holdout.retire()
    with pytest.raises(HoldoutRetired):
        holdout.certify(predictions)


def test_a_backup_moves_to_a_single_server(store, holdout, labels, tmp_path):
    holdout.certify(labels)
    file = tmp_path / "backup"

    with Server(tmp_path / "redis") as single:
        admin("backup", file, "--redis-url", store.url, env=SECRETS)
        result = admin("restore", file, "--redis-url", single.url, "--nothing-since", env=SECRETS)

        account = single.client.hmget(f"holdoutguard:{{{holdout.id}}}:account", "spent", "total")
    assert result.exit_code == 0
    budget = holdout.budget()
    assert [int(each) / 1e6 for each in account] == [budget.spent, budget.total]


@only_cluster
def test_each_ledger_goes_to_the_node_that_the_cluster_names(store):
    backend = Backend(store.url)

    for ledger in map(str, range(30)):
        backend.call(ledger, ("SET", f"{{{ledger}}}", "here"))
        assert store.primary_of(ledger)("GETDEL", f"{{{ledger}}}") == "here"

    assert len(backend.primaries()) == 3


@only_cluster
def test_a_holdout_follows_its_slot_to_another_node(store, holdout, labels):
    run, source = holdout.start_run(), store.primary_of(holdout.id)
    first = run.query(labels, 0.5, idempotency_key="before")
    slot, target = store.slot_of(holdout.id), next(s for s in store.servers if s is not source)
    source_id, target_id = source("CLUSTER", "MYID"), target("CLUSTER", "MYID")

    target("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    names = source("CLUSTER", "GETKEYSINSLOT", slot, 1000)
    source("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *names)
    for server in (target, *store.servers):
        server("CLUSTER", "SETSLOT", slot, "NODE", target_id)

    assert run.query(labels, 0.5, idempotency_key="before") == first
    assert run.query(labels, 0.5).cost_bits + first.cost_bits == pytest.approx(
        holdout.budget().spent
    )


@only_sentinel
def test_the_manual_s_sentinel_user_finds_the_primary(store):
    page = (ROOT / "docs/deployment.md").read_text(encoding="utf-8")
    rules = re.search(r"A Sentinel's user needs `(.*?)`", page)[1].split()
    for sentinel in store.sentinels:
        sentinel("ACL", "SETUSER", "finder", "on", ">secret", *rules)
    url = f"{store.url}?sentinel_username=finder&sentinel_password="

    [primary] = Backend(f"{url}secret").primaries()

    assert (primary.address[1], primary.replicas) == (store.primary.port, 2)
    with pytest.raises(ConfigurationError, match="refused the login"):
        Backend(f"{url}wrong").confirm("ledger")


@only_sentinel
def test_an_answer_is_on_every_replica_before_it_leaves(store, holdout, labels):
    run, spent = holdout.start_run(), 0

    for _ in range(5):
        spent += round(run.query(labels, 0.5).cost_bits * 1e6)
        for replica in store.replicas:
            assert replica("HGET", f"holdoutguard:{{{holdout.id}}}:account", "spent") == str(spent)


@only_sentinel
def test_a_primary_without_its_replicas_discloses_nothing(store, holdout, labels):
    http, path = Http(store.api.url, store.api.admin_token), f"/v1/holdouts/{holdout.name}"
    body, key = {"predictions": labels}, {"Idempotency-Key": "once"}

    with replicas_cut_off(store):
        first = http("POST", f"{path}/certificates", body, headers=key)
        began = time.monotonic()
        later = [
            http("POST", f"{path}/certificates", body, headers=key),
            *(http("GET", path + tail) for tail in ("", "/audit", "/totals", "/certificates")),
            http("GET", f"{path}/audit/export"),
        ]
        seconds = time.monotonic() - began

    assert {(each.status, each.headers["Retry-After"]) for each in (first, *later)} == {(503, "1")}
    assert "replicas" in first.json()["detail"]
    assert seconds < 4
    eventually(lambda: http("POST", f"{path}/certificates", body, headers=key).status == 201)
    assert len(list(holdout.audit(kind="certificate"))) == 1


@only_sentinel
def test_a_replica_that_sentinel_does_not_announce_is_waited_for(store):
    hidden = store.replicas[0]
    hidden("CONFIG", "SET", "replica-announced", "no")
    try:
        for sentinel in store.sentinels:
            eventually(lambda each=sentinel: len(each.client.sentinel_slaves(store.NAME)) == 1)
        backend = Backend(store.url)
        backend.confirm("ledger")
        hidden.freeze()

        with pytest.raises(Unavailable, match="1 of the 2 replicas"):
            backend.confirm("ledger")
    finally:
        hidden.thaw()
        hidden("CONFIG", "SET", "replica-announced", "yes")
        store.settle()


@only_sentinel
def test_what_was_read_from_one_primary_is_never_confirmed_by_the_next(store, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("holdoutguard"), "handlers", [caplog.handler])
    backend = Backend(store.url)
    backend.call("ledger", ("GET", "{ledger}"))
    old = backend.primaries()[0].address

    store.force_failover()
    store.settle()
    eventually(lambda: backend.primaries()[0].address != old)

    assert f"primary changed from {old[0]}:{old[1]} to" in caplog.text
    with pytest.raises(Unavailable, match="closed or moved in mid-request"):
        backend.confirm("ledger")
    backend.begin()
    backend.confirm("ledger")
