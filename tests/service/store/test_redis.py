"""A Redis of the operator's: its URL, its settings, its login, and its absence."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from holdoutguard import ConfigurationError, Unavailable
from holdoutguard_service.server import state
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.location import Location
from tests.support.faults import service_on
from tests.support.helpers import Http
from tests.support.servers import HOST, Server, eventually, free_port

STATED = "appendonly=yes,appendfsync=always"


@pytest.fixture
def redis(tmp_path):
    with Server(tmp_path / "redis") as server:
        yield server


@pytest.mark.parametrize(
    ("url", "kind", "seeds", "group"),
    [
        ("redis://db", "", [("db", 6379)], ""),
        ("unix:///run/a%20b.sock?db=2", "", [("/run/a b.sock", 0)], ""),
        ("rediss+cluster://a:1,[::1]:2\n", "cluster", [("a", 1), ("::1", 2)], ""),
        ("redis+sentinel://a,b:2/main/3", "sentinel", [("a", 26379), ("b", 2)], "main"),
    ],
)
def test_one_url_chooses_the_topology(url, kind, seeds, group):
    location = Location.parse(url)

    assert (location.kind, location.seeds, location.group) == (kind, seeds, group)


def test_sentinels_get_their_own_login_and_never_the_data_s():
    location = Location.parse("redis+sentinel://me:p%40ss@a/main/3?sentinel_password=other")

    assert location.options == {"username": "me", "password": "p@ss", "db": 3}
    assert location.seed_options == {"username": None, "password": "other", "db": 0}


@pytest.mark.parametrize(
    "url",
    [
        "db:6379",
        "http://:hunter2@db",
        "redis://:hunter2@",
        "redis://:hunter2@a,b",
        "redis://:hunter2@db:port",
        "redis+sentinel://:hunter2@a",
        "redis://:hunter2@db?min_replicas=-1",
        "redis://:hunter2@db?retry_on_timeout=1",
        "redis://:hunter2@db?ssl_ca_certs=ca.pem",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(ConfigurationError, match="URL") as refusal:
        Location.parse(url)

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("maxmemory-policy", "allkeys-lru"),
        ("maxmemory-policy", "volatile-ttl"),
        ("appendonly", "no"),
        ("appendfsync", "everysec"),
        ("no-appendfsync-on-rewrite", "yes"),
    ],
)
def test_a_redis_that_could_forget_is_refused_whatever_is_stated(redis, setting, value):
    redis.client.config_set(setting, value)

    with pytest.raises(ConfigurationError, match=f"`{setting}` is {value}, so .*: set it to"):
        state.await_durable(Backend(redis.url), STATED)


def test_serve_refuses_such_a_redis_before_it_writes_anything(redis, tmp_path):
    redis.client.config_set("appendonly", "no")

    with pytest.raises(ConfigurationError, match=r"Error: The Redis at .* `appendonly` is no"):
        service_on(redis.url, tmp_path / "api").start()

    assert redis("DBSIZE") == 0


def test_hidden_settings_must_be_stated(tmp_path):
    with Server(tmp_path / "redis", 'rename-command CONFIG ""') as managed:
        backend = Backend(managed.url)
        with pytest.raises(ConfigurationError, match=r"--redis-settings appendfsync=always$"):
            state.await_durable(backend, "")
        with pytest.raises(ConfigurationError, match="`appendfsync` is no"):
            state.await_durable(backend, "appendonly=yes appendfsync=no")
        with pytest.raises(ConfigurationError, match="takes NAME=VALUE"):
            state.await_durable(backend, "durable")

        state.await_durable(backend, STATED)


def test_what_info_shows_outranks_what_is_stated(tmp_path):
    with (
        Server(tmp_path / "redis", 'rename-command CONFIG ""', appendonly="no") as managed,
        pytest.raises(ConfigurationError, match="`appendonly` is no"),
    ):
        state.await_durable(Backend(managed.url), STATED)


@pytest.mark.parametrize("command", ["INFO", "WAIT"])
def test_a_disabled_command_is_named_and_is_no_outage(tmp_path, command):
    with Server(tmp_path / "redis", f'rename-command {command} ""') as managed:
        backend, refusal = Backend(f"{managed.url}?min_replicas=1"), f"disabled .* {command},"

        with pytest.raises(ConfigurationError, match=refusal):
            state.await_durable(backend, "")
        with pytest.raises(ConfigurationError, match=refusal):
            backend.confirm("ledger")


def test_a_url_of_the_wrong_kind_names_the_right_one(redis, tmp_path):
    place = f"{HOST}:{redis.port}"
    settings = {"cluster_enabled": "yes", "cluster_port": free_port()}
    with Server(tmp_path / "node", **settings) as node:
        for url, remedy in {
            node.url: r"Use a redis\+cluster://",
            f"redis+cluster://{place}": "use redis:// for a single server",
            f"redis+sentinel://{place}/main": "no Sentinel that watches a group 'main'",
            f"redis://nobody:wrong@{place}": "refused the login",
        }.items():
            with pytest.raises(ConfigurationError, match=remedy):
                state.await_durable(Backend(url), "")


def test_a_redis_that_never_comes_up_is_named(monkeypatch):
    monkeypatch.setattr(state, "_REDIS_PATIENCE_SECONDS", 0)
    port = free_port()

    with pytest.raises(ConfigurationError, match=f"Cannot reach Redis: .*{HOST}:{port}"):
        state.await_durable(Backend(f"redis://{HOST}:{port}"), "")


def test_a_server_that_has_had_a_replica_needs_one_until_told_otherwise(redis, tmp_path):
    redis.client.config_set("appendfsync", "everysec")
    with Server(tmp_path / "replica", replicaof=f"{HOST} {redis.port}") as replica:
        eventually(lambda: redis.replicas_online)
        backend = Backend(redis.url)
        state.await_durable(backend, "")
        with pytest.raises(ConfigurationError, match="is a replica"):
            state.await_durable(Backend(replica.url), "")
        redis.client.config_set("maxmemory", 1)
        eventually(lambda: confirms(backend))  # reads go on when memory is full

    for _ in range(2):  # the second has surveyed the server anew
        with pytest.raises(Unavailable, match="Only 0 of the 1 replicas"):
            backend.confirm("ledger")
    assert confirms(Backend(f"{redis.url}?min_replicas=0"))


def test_a_large_write_gives_its_replicas_longer(redis, tmp_path):
    with Server(tmp_path / "replica", replicaof=f"{HOST} {redis.port}") as replica:
        backend = Backend(f"{redis.url}?min_replicas=1")
        eventually(lambda: confirms(backend))
        replica.freeze()
        threading.Timer(1.3, replica.thaw).start()

        backend.call("ledger", ("SET", "labels", bytes(16 << 20)), durable=True)

        assert replica("STRLEN", "labels") == 16 << 20


def confirms(backend):
    with suppress(Unavailable):
        backend.confirm("ledger")
        return True
    return False


def test_a_command_that_timed_out_is_not_sent_again(redis):
    backend = Backend(f"{redis.url}?socket_timeout=0.2")

    with pytest.raises(Unavailable, match="TimeoutError"):
        backend.call("ledger", ("INCR", "count"), ("DEBUG", "SLEEP", 0.4))

    assert redis("GET", "count") == "1"


def test_while_redis_is_down_or_frozen_requests_fail_quickly_and_then_recover(
    redis, tmp_path, labels
):
    with service_on(f"{redis.url}?socket_timeout=1", tmp_path / "api") as api:
        http, holdout = Http(api.url, api.admin_token), api.client().seal("churn", labels)

        def timed(_):
            began, response = time.monotonic(), http("GET", "/v1/holdouts/churn")
            assert (response.status, response.headers["Retry-After"]) == (503, "1")
            return time.monotonic() - began

        with ThreadPoolExecutor(4) as pool:
            redis.freeze()
            frozen = sorted(pool.map(timed, range(40)))
            redis.kill()
            down = sorted(pool.map(timed, range(40)))
            probes = http("GET", "/healthz").status, http("GET", "/readyz").status
            waiting = pool.submit(holdout.certify, labels)
            redis.start()

        assert max(frozen[20], down[20]) < 0.5
        assert probes == (200, 503)
        assert waiting.result().cost_bits == holdout.budget().spent
        redis.client.config_set("maxmemory", 1)
        full = http("POST", "/v1/holdouts/churn/certificates", {"predictions": 1 - labels})
        assert "out of memory" in full.json()["detail"]
        assert len(list(holdout.audit(kind="certificate"))) == 1


def test_a_connection_that_redis_closed_while_idle_is_replaced_unnoticed(redis):
    backend = Backend(redis.url)
    backend.call("ledger", ("SET", "key", "value"))
    redis("CLIENT", "KILL", "TYPE", "normal")
    time.sleep(0.1)

    backend.begin()

    assert backend.call("ledger", ("GET", "key")) == [b"value"]
