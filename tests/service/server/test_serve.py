"""`holdoutguard serve` as a user runs it: its files, its address, and its ways of ending."""

import fcntl
import os
import signal
import stat
import subprocess
import sys
from contextlib import suppress

import pytest

from holdoutguard import ConfigurationError
from holdoutguard.demo.child_service import ChildService
from holdoutguard_service.server import web
from holdoutguard_service.server.private_redis import running
from tests.support.faults import children_of
from tests.support.helpers import Http, with_error
from tests.support.servers import HOST, eventually


def serve(state_dir, *options, env=None, prelude=""):
    """A start that is expected to be refused."""
    code = f"{prelude}\nfrom holdoutguard.cli import main\nmain()"
    command = [sys.executable, "-c", code, "serve", "--port", "0", "--state-dir", state_dir]
    return subprocess.run(
        [*command, *options], capture_output=True, text=True, env=env, timeout=60, check=False
    )


def redis_pid(service):
    """The private Redis is the only grandchild."""
    children = children_of(service.process.pid)
    return eventually(lambda: [pid for child in children for pid in children_of(child)])[0]


def redis_is_gone(service):
    with (service.state_dir / "redis/lock").open() as lock, suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A service that these tests may kill, in a folder too deep for a socket's path."""
    state_dir = tmp_path_factory.mktemp("serve") / ("deep ü" * 12) / ("er" * 30)
    with ChildService(state_dir, "--workers", "1") as service:
        yield service


@pytest.fixture
def spender(own, name, labels):
    """Pays for an answer, and returns all that the holdout has then spent."""
    holdout = own.client().seal(name, labels)
    run = holdout.start_run()

    def spend(key=None):
        run.query(with_error(labels, 0.2), 0.4, idempotency_key=key)
        return holdout.budget().spent

    return spend


def test_only_its_owner_can_read_the_secrets_or_reach_the_private_redis(service):
    names = "admin-token", "sealing-key", "redis", "redis/redis.sock", "redis/redis.log"

    modes = {name: stat.S_IMODE((service.state_dir / name).stat().st_mode) for name in names}

    assert {name: mode for name, mode in modes.items() if mode & 0o077} == {}


def test_it_listens_on_loopback_by_default():
    from holdoutguard.cli.service import serve as command

    [host] = [option.default for option in command.params if option.name == "host"]
    with web.listen(host, 0) as listener:
        assert listener.getsockname()[0] == HOST


def test_it_says_where_its_secrets_are_and_never_what(service):
    output = service.log_path.read_text()

    assert f"Back up {service.state_dir / 'sealing-key'}" in output
    assert f"The admin token is in {service.state_dir / 'admin-token'}" in output
    assert service.admin_token not in output


def kill_redis(service):
    os.kill(redis_pid(service), signal.SIGKILL)


def kill_master(service):
    service.process.kill()
    service.process.wait()
    service.start()


def kill_everything(service):
    redis = redis_pid(service)
    for pid in (*children_of(service.process.pid), redis):
        os.kill(pid, signal.SIGKILL)
    service.kill()
    service.start()


def kill_all_but_redis(service):
    for pid in children_of(service.process.pid):
        os.kill(pid, signal.SIGKILL)
    service.kill()
    service.start()


@pytest.mark.parametrize("kill", [kill_redis, kill_master, kill_everything, kill_all_but_redis])
def test_kill_9_loses_no_charge_and_repeats_none(own, spender, kill):
    token, spent = own.admin_token, spender("before")

    kill(own)

    assert spender("before") == spent
    assert spender() > spent
    assert own.admin_token == token


def test_a_killed_service_leaves_no_redis_behind(own):
    own.kill()

    assert eventually(lambda: redis_is_gone(own), 10)
    own.start()


def test_sigterm_stops_it_cleanly(own, spender):
    spent, logged = spender("before"), own.log_path.stat().st_size

    own.process.terminate()

    assert own.process.wait() == 0
    assert redis_is_gone(own)
    assert not (own.state_dir / "url").exists()
    assert b"Traceback" not in own.log_path.read_bytes()[logged:]
    own.start()
    assert spender("before") == spent


def test_a_missing_or_wrong_key_is_never_replaced_and_the_ledger_stays_readable(own, spender, name):
    spent, key_file = spender(), own.state_dir / "sealing-key"
    key = key_file.read_text()
    own.stop()
    key_file.unlink()

    own.start()

    assert not key_file.exists()
    http, holdout = Http(own.url, None), own.client().holdout(name)
    for wrong in (None, "ab" * 32, "not a key"):
        if wrong:
            key_file.write_text(wrong)
        assert (http("GET", "/healthz").status, http("GET", "/readyz").status) == (200, 503)
        with pytest.raises(ConfigurationError, match="sealing key"):
            spender()
        assert sum(entry.cost_bits for entry in holdout.audit()) == holdout.budget().spent == spent
    key_file.write_bytes(b"\xef\xbb\xbf" + key.replace("\n", "\r\n").encode())  # as Notepad saves
    assert http("GET", "/readyz").status == 200
    assert spender() > spent


def test_a_private_redis_that_cannot_load_its_files_ends_the_start(tmp_path):
    (tmp_path / "redis").mkdir()
    (tmp_path / "redis/appendonly.aof").write_text("damaged")

    with pytest.raises(ConfigurationError, match=r"redis\.log says why"), running(tmp_path):
        pass


def test_a_second_service_on_one_folder_is_refused(service):
    result = serve(service.state_dir)

    assert result.returncode == 2
    assert "already running" in result.stderr
    assert Http(service.url, None)("GET", "/readyz").status == 200


def test_without_the_server_extra_it_prints_the_install_line(tmp_path):
    result = serve(tmp_path, prelude="import sys; sys.modules['flask'] = None")

    assert result.returncode == 2
    assert 'pip install ".[server]"' in result.stderr
    assert "Traceback" not in result.stderr


def test_starting_loads_no_slow_library():
    code = "import sys, holdoutguard.cli, holdoutguard_service.server.serve; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    slow = {"pandas", "scipy.special", "scipy.linalg", "sklearn", "matplotlib", "apispec"}
    assert slow.intersection(loaded) == set()


def test_a_port_that_is_taken_is_named(monkeypatch):
    monkeypatch.setattr(web, "_PORT_PATIENCE_SECONDS", 0)
    with web.listen(HOST, 0) as taken, pytest.raises(ConfigurationError, match="already in use"):
        web.listen(*taken.getsockname())
