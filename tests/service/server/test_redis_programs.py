"""A state folder goes on with the kind of server that wrote it."""

import os

import pytest

from holdoutguard import ConfigurationError
from holdoutguard_service.server import private_redis, redis_programs

VALKEY_9 = b"VALKEY080\xfa\x0avalkey-ver\x059.1.0\xfa\x0aredis-bits\xc0\x40"


def program(path, says):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{says} sha=0:0 malloc=libc bits=64'\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def folder(tmp_path):
    files = tmp_path / "redis/appendonlydir"
    files.mkdir(parents=True)
    (files / "appendonly.aof.1.base.rdb").write_bytes(VALKEY_9)
    (files / "appendonly.aof.manifest").write_text("file appendonly.aof.1.base.rdb seq 1 type b\n")
    return files.parent


def test_the_writer_s_kind_is_chosen_though_another_comes_first(folder, tmp_path, monkeypatch):
    program(tmp_path / "a/redis-server", "Redis server v=10.0.0")
    program(tmp_path / "a/valkey-server", "Valkey server v=8.1.0")
    fitting = program(tmp_path / "b/valkey-server", "Valkey server v=9.2.1")
    monkeypatch.setenv("PATH", f"{tmp_path / 'a'}{os.pathsep}{tmp_path / 'b'}")

    assert redis_programs.for_folder(folder) == fitting
    redis_programs.remember(folder, fitting)
    monkeypatch.setenv("PATH", str(tmp_path / "a"))
    assert redis_programs.for_folder(folder) == fitting


def test_files_that_no_server_here_reads_are_named_with_their_writer(folder):
    with (
        pytest.raises(ConfigurationError, match=r"Its files need Valkey 9\.1"),
        private_redis.running(folder.parent),
    ):
        pass


def test_a_real_server_is_recognised_by_its_files(tmp_path):
    with private_redis.running(tmp_path):
        writer = redis_programs.writer_of(tmp_path / "redis")

    assert writer == redis_programs._version_of(redis_programs.find_server()) is not None
