"""`holdoutguard admin`, against services that are running and services that are not."""

import gzip
import itertools
import os
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from holdoutguard import BudgetExhausted, Client, ConfigurationError, Unauthorized
from holdoutguard.demo.child_service import ChildService
from holdoutguard.verification import verify
from holdoutguard_service.server.private_redis import running, socket_url
from holdoutguard_service.store.ledger.keyring import Keyring
from holdoutguard_service.store.ledger.ledgers import Ledgers
from holdoutguard_service.store.recovery import copying
from holdoutguard_service.store.redis.connection import Backend
from tests.support.commands import admin
from tests.support.faults import SECRETS, service_on
from tests.support.helpers import Http, with_error
from tests.support.servers import Server


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with ChildService(tmp_path_factory.mktemp("admin"), "--workers", "1") as service:
        yield service


@pytest.fixture
def holdout(own, name, labels):
    return own.client().seal(name, labels)


def test_a_lost_admin_token_is_replaced_while_the_service_runs(own, holdout):
    old, analyst = own.client(), Client(own.url, holdout.issue_token("job"))
    (own.state_dir / "admin-token").unlink()

    result = admin("reset-token", "--state-dir", own.state_dir)

    own.admin_token = (own.state_dir / "admin-token").read_text().strip()
    assert result.exit_code == 0
    assert own.admin_token not in result.output
    assert [entry.token for entry in own.client().audit(kind="reset")] == ["(operator)"]
    assert analyst.holdout(holdout.name).budget().spent == 0
    with pytest.raises(Unauthorized):
        old.holdouts()


def test_after_a_rotation_the_old_key_is_not_needed(own, holdout, labels, rng):
    key_file, predictions = own.state_dir / "sealing-key", with_error(labels, 0.2)
    old_keys, run = key_file.read_text().split(), holdout.start_run()
    retired = own.client().seal("retired", rng.integers(0, 2, 500))
    retired.retire()

    result = admin("rotate-key", "--state-dir", own.state_dir)

    new_key, *kept = key_file.read_text().split()
    assert (result.exit_code, kept) == (0, old_keys)
    assert run.query(predictions, 0.2).cost_bits > 0
    later = own.client().seal("later", rng.integers(0, 2, 2000))
    key_file.write_text(new_key)
    own.stop()
    own.start()
    assert run.query(predictions, 0.4).value == pytest.approx(0.2, abs=0.08)
    assert later.certify(predictions).value == pytest.approx(0.5, abs=0.06)
    assert len(list(holdout.audit(kind="rotation"))) == 1
    assert list(retired.audit(kind="rotation")) == []


def test_a_keyring_adopts_only_keys_that_open_what_is_stored():
    old, new, stranger = ("a" * 64,), ("b" * 64, "a" * 64), ("c" * 64,)
    on_disk = list(stranger)
    keyring, wrapped = Keyring(old, reread=lambda: on_disk), Keyring(new).wrap("x", b"data key")

    with pytest.raises(ConfigurationError, match="sealing key is missing"):
        keyring.unwrap("x", wrapped)
    assert Keyring(old).is_current(keyring.new_data_key("y"))
    on_disk[:] = new
    assert keyring.unwrap("x", wrapped) == b"data key"
    assert Keyring(new).is_current(keyring.new_data_key("y"))


def test_shared_secrets_are_supplied_by_the_operator_and_never_made_up(tmp_path, labels):
    key_file, old, new = tmp_path / "key", SECRETS["HOLDOUTGUARD_SEALING_KEY"], "c3" * 32
    key_file.write_text(old)
    env = {"HOLDOUTGUARD_SEALING_KEY": "", "HOLDOUTGUARD_SEALING_KEY_FILE": str(key_file)}
    with Server(tmp_path / "redis") as redis, service_on(redis.url, tmp_path / "a", **env) as api:
        holdout, token = api.client().seal("churn", labels), "another-" + "9" * 24
        env = SECRETS | env | {"HOLDOUTGUARD_REDIS_URL": redis.url}
        assert "Put a new key before the old" in admin("rotate-key", env=env).output
        assert "Put a new token" in admin("reset-token", env=env).output

        key_file.write_text(f"{new},{old}")
        rotated = admin("rotate-key", env=env)
        key_file.write_text(new)
        reset = admin("reset-token", env=env | {"HOLDOUTGUARD_ADMIN_TOKEN": token})

        assert f"Moved 2 data keys to the first key in {key_file}" in rotated.output
        assert reset.exit_code == 0
        assert Client(api.url, token).holdout(holdout.name).certify(labels).value < 0.01
    assert not {"sealing-key", "admin-token"} & {each.name for each in api.state_dir.iterdir()}


def test_a_backup_under_load_is_consistent_and_its_restore_refunds_nothing(
    own, holdout, labels, tmp_path
):
    backup, new_home, predictions = tmp_path / "backup", tmp_path / "new", with_error(labels, 0.2)
    run, token = holdout.start_run(name="search"), holdout.issue_token("job")
    first = run.query(predictions, 0.4, idempotency_key="first")
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(lambda: [holdout.start_run().query(predictions, 0.2) for _ in range(40)])
        assert admin("backup", backup, "--state-dir", own.state_dir).exit_code == 0
        busy.result()

    result = admin("restore", backup, "--state-dir", new_home)

    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert f"{holdout.name}: {holdout.budget().total:g}" in result.output
    assert "The sealing key is missing" in result.output
    for secret in ("sealing-key", "admin-token"):
        shutil.copy(own.state_dir / secret, new_home)
    with ChildService(new_home, "--workers", "1") as moved:
        copy = moved.client().holdout(holdout.name)
        *entries, loss = copy.audit()
        assert entries == list(holdout.audit())[: len(entries)]
        assert (loss.kind, copy.budget().spent) == ("loss", holdout.budget().total)
        assert verify(copy).problems == []
        same_run = copy.start_run(name="search")
        assert same_run.query(predictions, 0.4, idempotency_key="first") == first
        with pytest.raises(BudgetExhausted):
            same_run.query(predictions, 0.2)
        copy.recount(holdout.budget().spent, certificates=0, vault_bits=holdout.budget().vault_bits)
        assert Client(moved.url, token).holdout(copy.name).certify(labels).value < 0.01
        assert Http(moved.url, None)("GET", "/readyz").status == 200


@pytest.mark.parametrize("every", [1, 3])
def test_a_backup_is_of_one_instant_whatever_commits_between_its_reads(
    own, holdout, labels, tmp_path, every
):
    run, calls = holdout.start_run(name="search"), itertools.count()

    class Interrupted(Backend):
        def call(self, ledger, *commands, **options):
            if ledger == holdout.id and next(calls) in range(0, 12, every):
                run.query(with_error(labels, 0.2), 0.2)
                holdout.start_run().query(labels, 0.0)
            return super().call(ledger, *commands, **options)

    with socket_url(own.state_dir) as url, Server(tmp_path / "redis") as redis:
        copying.load(Backend(redis.url), copying.Copy(Interrupted(url)))
        keys = {"HOLDOUTGUARD_SEALING_KEY": (own.state_dir / "sealing-key").read_text()}
        with service_on(redis.url, tmp_path / "api", **keys) as api:
            copy = Client(api.url, own.admin_token).holdout(holdout.name)
            logged = len(list(copy.audit(run="search", kind="query")))

            assert 0 < logged == copy.start_run(name="search").describe()["answers"]
            assert logged < run.describe()["answers"]
            copy.start_run(name="search").query(with_error(labels, 0.2), 0.2)
            assert verify(copy).problems == []


@pytest.mark.skipif(not shutil.which("redis-cli"), reason="needs redis-cli")
def test_redis_s_own_snapshot_restores_as_the_manual_says(own, holdout, labels, tmp_path):
    spent, snapshot = holdout.certify(labels).cost_bits, tmp_path / "redis/appendonly.aof"
    snapshot.parent.mkdir()

    command = ["redis-cli", "-s", "redis/redis.sock", "--rdb", snapshot]
    subprocess.run(command, cwd=own.state_dir, check=True, capture_output=True)

    with running(tmp_path) as url:
        assert Ledgers(Backend(url)).snapshot(holdout.id).account.spent == round(spent * 1e6)
    assert holdout.certify(1 - labels).cost_bits > 0  # redis-cli was not taken for a lost replica


def test_a_restore_over_live_holdouts_is_refused(own, holdout, labels, tmp_path):
    admin("backup", tmp_path / "backup", "--state-dir", own.state_dir)
    spent = holdout.certify(labels).cost_bits

    result = admin("restore", tmp_path / "backup", "--state-dir", own.state_dir)

    assert result.exit_code == 2
    assert "would refund" in result.output
    assert holdout.budget().spent == spent


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-20],
        lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:],
        lambda data: b"",
        lambda data: gzip.compress(b"id,label\n1,yes\n"),
    ],
    ids=["cut short", "a flipped bit", "empty", "another file"],
)
def test_a_damaged_backup_is_refused(own, holdout, tmp_path, damage):
    backup = tmp_path / "backup"
    admin("backup", backup, "--state-dir", own.state_dir)
    backup.write_bytes(damage(backup.read_bytes()))

    result = admin("restore", backup, "--state-dir", own.state_dir)

    assert result.exit_code == 2
    assert "is damaged, or is not from" in result.output


def test_a_backup_replaces_an_earlier_one_and_no_other_file(own, tmp_path):
    key_file = own.state_dir / "sealing-key"
    key, backup = key_file.read_text(), tmp_path / "backup"
    backup.touch()

    results = [admin("backup", each, "--state-dir", own.state_dir) for each in (backup, backup)]
    slip = admin("backup", key_file, "--state-dir", own.state_dir)

    assert [result.exit_code for result in results] == [0, 0]
    assert "is not a backup" in slip.output
    assert key_file.read_text() == key


def test_a_wrong_folder_is_named_and_left_alone(own, tmp_path):
    assert "holds no Redis" in admin("rotate-key", "--state-dir", tmp_path).output
    nowhere = tmp_path / "missing" / "backup"
    assert "Cannot write" in admin("backup", nowhere, "--state-dir", own.state_dir).output
    assert list(tmp_path.iterdir()) == []


def test_root_is_kept_from_writing_files_that_the_service_could_not_read(tmp_path, monkeypatch):
    if os.geteuid() == 0:
        os.chown(tmp_path, 10001, 10001)
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    result = admin("restore", __file__, "--state-dir", tmp_path)

    assert "Run this as that folder's owner" in result.output
    assert list(tmp_path.iterdir()) == []
