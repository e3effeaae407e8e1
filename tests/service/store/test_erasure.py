"""A retired holdout's sealed data leaves Redis's files, whatever Redis is doing meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis as redis_py

from holdoutguard.verification import verify
from holdoutguard_service.store.recovery import erasure
from holdoutguard_service.store.redis.keys import Part, key
from tests.support.faults import service_on
from tests.support.servers import HOST, Server, eventually


@pytest.fixture
def redis(tmp_path):
    with Server(tmp_path / "redis", save="3600 1", rdbcompression="no") as server:
        yield server


def wrapped_key(redis, holdout):
    with redis_py.Redis(HOST, redis.port) as raw:
        return raw.hget(key(holdout.id, Part.ACCOUNT), "key")


def on_disk(redis, secrets):
    files = [path.read_bytes() for path in redis.folder.rglob("*.*") if path.is_file()]
    return [any(secret in contents for contents in files) for secret in secrets]


def test_holdouts_retired_during_a_rewrite_leave_the_log_and_the_snapshot(redis, tmp_path, rng):
    with service_on(redis.url, tmp_path / "api") as api:
        holdouts = [api.client().seal(f"h{n}", rng.normal(size=300)) for n in range(5)]
        secrets = [wrapped_key(redis, each) for each in holdouts]
        redis("SAVE")
        redis.client.config_set("rdb-key-save-delay", 3000)  # microseconds for each key
        redis("BGREWRITEAOF")

        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda each: each.retire(), holdouts[:4]))

        for each in holdouts[:4]:
            assert [entry.kind for entry in each.audit()] == ["seal", "retire", "erasure"]
            assert erasure.NOTICE not in each.budget().notices
        assert on_disk(redis, secrets) == [False] * 4 + [True]
        assert verify(holdouts[0]).ok


def test_a_rewrite_that_is_refused_is_reported_and_done_after_a_restart(redis, tmp_path, labels):
    redis("ACL", "SETUSER", "default", "-bgrewriteaof")
    with service_on(redis.url, tmp_path / "api") as api:
        holdout = api.client().seal("churn", labels)
        secret = wrapped_key(redis, holdout)

        holdout.retire()

        assert erasure.NOTICE in holdout.budget().notices
        assert on_disk(redis, [secret]) == [True]
    redis("ACL", "SETUSER", "default", "+bgrewriteaof")

    with service_on(redis.url, tmp_path / "api") as api:
        eventually(lambda: list(api.client().holdout("churn").audit(kind="erasure")))

        assert api.client().holdout("churn").budget().notices == ()
        assert on_disk(redis, [secret]) == [False]
