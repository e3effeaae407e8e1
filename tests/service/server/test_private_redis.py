"""A state folder goes on with a server that can read it."""

import os

import pytest

from holdoutguard import ConfigurationError
from holdoutguard_service.server import private_redis


def failing_program(path):
    path.write_text("#!/bin/sh\nexit 1\n")
    path.chmod(0o755)
    return str(path)


def test_a_server_that_cannot_read_the_files_is_passed_over(tmp_path, monkeypatch):
    working = private_redis.installed_servers()[0]
    failing_program(tmp_path / "redis-server")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    with private_redis.running(tmp_path):
        assert (tmp_path / "redis/server").read_text() == working

    monkeypatch.setattr(private_redis, "installed_servers", list)
    with private_redis.running(tmp_path) as url:  # it is remembered, though no longer on PATH
        assert url.startswith("unix://")


def test_files_that_no_server_here_reads_are_named_with_their_writer(tmp_path):
    files = tmp_path / "redis/appendonlydir"
    files.mkdir(parents=True)
    (files / "appendonly.aof.1.base.rdb").write_bytes(b"VALKEY999")
    (files / "appendonly.aof.manifest").write_text("file appendonly.aof.1.base.rdb seq 1 type b\n")
    (files.parent / "server").write_text("/removed/valkey-server")

    with (
        pytest.raises(ConfigurationError, match="were written by /removed/valkey-server"),
        private_redis.running(tmp_path),
    ):
        pass
