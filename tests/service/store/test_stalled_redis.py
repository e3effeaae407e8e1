"""The log and the error tell a stall, a restart and a failover apart."""

import logging

import pytest

from holdoutguard import Unavailable
from holdoutguard_service.store.redis import node_connection
from holdoutguard_service.store.redis.connection import Backend
from tests.support.servers import Server, eventually

READ = "ledger", ("GET", "CANARY")


@pytest.fixture
def log(caplog, monkeypatch):
    logger = logging.getLogger("holdoutguard")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    monkeypatch.setattr(node_connection, "_SLOW_SECONDS", 0.1)
    return caplog


def test_a_stall_is_not_called_a_failover_and_a_restart_is_named(tmp_path, log):
    with Server(tmp_path / "redis") as redis:
        backend = Backend(redis.url, timeout=0.2)
        eventually(lambda: redis.client.info()["uptime_in_seconds"] >= 3)

        def time_out():
            backend.begin()
            backend.call(*READ)
            redis.freeze()
            with pytest.raises(Unavailable, match="stalled or out of reach"):
                backend.call(*READ)

        time_out()
        redis.thaw()
        with pytest.raises(Unavailable, match="stalled or out of reach"):
            backend.call(*READ)  # the same request cannot go on by a new connection
        assert f"{redis.port} gave no answer to GET in" in log.text
        assert "It did not restart" in log.text
        assert "latest_fork_usec=" in log.text

        time_out()
        redis.kill()
        redis.start()
        backend.begin()
        backend.call(*READ)

    assert "It restarted" in log.messages[-1]
    assert not any(word in log.text for word in ("primary changed", "CANARY"))
