"""Each stored sample still opens and works, and a newer format is refused."""

import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from holdoutguard import Client, ConfigurationError, HoldoutRetired, Unauthorized, verification
from holdoutguard_service.store.format import FORMAT
from holdoutguard_service.store.ledger.keyring import Keyring
from holdoutguard_service.store.recovery import archive, copying
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE, Part, key
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.upgrade import migration
from tests.support.commands import admin
from tests.support.faults import SECRETS, service_on
from tests.support.helpers import Http
from tests.support.sample import SAMPLES, advance, logs
from tests.support.servers import Server

FORMATS = sorted(int(each.stem.removeprefix("format-")) for each in SAMPLES.glob("*.backup"))


@pytest.fixture(scope="module", params=FORMATS, ids="format {}".format)
def opened(request, tmp_path_factory):
    """A service on a sample, with `notes` on what the sample holds."""
    backup, folder = SAMPLES / f"format-{request.param}.backup", tmp_path_factory.mktemp("sample")
    notes = json.loads(gzip.decompress(backup.with_suffix(".json.gz").read_bytes()))
    with Server(folder / "redis") as redis:
        restored = admin("restore", backup, "--redis-url", redis.url, "--nothing-since")
        assert restored.exit_code == 0, restored.output
        with service_on(redis.url, folder / "api", **notes["secrets"]) as api:
            api.notes, api.redis, api.http = notes, redis, Http(api.url, api.admin_token)
            api.format = request.param
            yield api


def test_its_logs_read_as_they_did_and_still_verify(opened):
    now = logs(opened.http)

    for name, entries in opened.notes["logs"].items():
        for then, entry in zip(entries, now[name][: len(entries)], strict=True):
            assert then.items() <= entry.items()
    checkpoints = (SAMPLES / f"format-{opened.format}.checkpoints").read_text().split()
    verdicts = list(verification.verify_all(opened.client(), *checkpoints))
    assert [each for each in verdicts if not each.ok] == []
    assert all(bool(each.before_upgrade) == (opened.format < FORMAT) for each in verdicts)


def test_its_labels_ids_weights_and_attributes_decrypt(opened):
    client, data = opened.client(), opened.notes["data"]
    churn, backwards = client.holdout("churn"), slice(None, None, -1)
    spread = np.average(np.abs(np.array(data["amounts"]) - 50), weights=data["weights"])

    [stored], halved = churn.certificates(), np.arange(len(data["labels"])) % 2 == 0
    guesses = np.where(halved, data["predictions"], "no")

    repeated = churn.certify(data["predictions"][backwards], ids=data["ids"][backwards])
    error = churn.certify(guesses[backwards], ids=data["ids"][backwards])
    mae = client.holdout("price").certify([50] * len(data["amounts"]), "mae")
    [worst, *_] = churn.find_slices(data["predictions"])

    assert (repeated.id, repeated.cost_bits) == (stored.id, 0)
    answering = ~churn.search_mask() if churn.vault_rows else slice(None)
    # A window's value is at most 1.5 standard errors from the exact one.
    assert error.value == pytest.approx(np.mean((guesses != data["labels"])[answering]), abs=0.05)
    assert mae.value == pytest.approx(spread, rel=0.15)
    assert "pro" in str(worst)
    assert verification.verify(churn).problems == []
    with pytest.raises(HoldoutRetired):
        client.holdout("retired").certify(data["labels"][:100])


def test_format_1_has_no_vault_and_its_bits_still_count(opened):
    for holdout in opened.client().holdouts():
        if opened.format == 1:
            old = opened.notes["logs"][holdout.name][-1]["spent"]
            assert (holdout.vault_rows, holdout.search_rows) == (0, holdout.rows)
            assert holdout.budget().vault_bits >= old
        elif holdout.name == "churn":
            assert 0 < holdout.budget().vault_bits < holdout.budget().spent / 2


def test_its_runs_go_on_and_its_stored_reply_is_replayed(opened):
    churn, data = opened.client().holdout("churn"), opened.notes["data"]
    body, spent = {"predictions": data["predictions"], "estimate": 0.5}, churn.budget().spent

    path = "/v1/holdouts/churn/runs/thresholdout/queries"
    replay = opened.http("POST", path, body, headers={"Idempotency-Key": "kept"})

    assert (replay.json(), churn.budget().spent) == (opened.notes["reply"], spent)
    for name in opened.notes["runs"]:
        run = churn.start_run(name, name=name)
        before = run.describe()["answers"]
        advance(run, data)
        assert run.describe()["answers"] == before + 1 > 1
    assert verification.verify(churn).problems == []


def test_its_tokens_keep_their_standing(opened):
    clients = {role: Client(opened.url, token) for role, token in opened.notes["tokens"].items()}

    assert [holdout.name for holdout in clients["analyst"].holdouts()] == ["churn"]
    assert len(clients["auditor"].all_sealed()) == len(opened.notes["logs"])
    with pytest.raises(Unauthorized, match="revoked"):
        clients["revoked"].holdouts()


def test_its_table_and_exploration_go_on(opened):
    table = opened.client().table("survey")

    expanded = table.expand(opened.notes["exploration"], "person")

    assert "spend" in str(expanded)
    assert "spend" in str(table.infer("amount", alpha=0.01))
    spent = table.budget().spent
    table.explore("amount", hierarchy={"person": ["age", "spend"]})  # paid for in the sample
    assert table.budget().spent == spent
    assert verification.verify(table).problems == []


def test_it_takes_promotions_and_fresh_data_and_its_checkpoints_still_verify(opened):
    client, data = opened.client(), opened.notes["data"]
    price, amounts = client.holdout("price"), np.array(data["amounts"])
    *_, stored = price.certificates()
    more = np.random.default_rng(5).normal(50, 10, 400).round(1)

    assert price.promote(amounts + 1, "mae", model="close", baseline=amounts + 5).promoted
    price = price.refresh([*amounts, *more], weights=data["weights"] + [1] * len(more))
    price.certify([50] * price.rows, "mae")

    assert (price.edition, price.champion("mae").model) == (2, "close")
    assert price.certificate(stored.id).high == stored.high
    checkpoints = (SAMPLES / f"format-{opened.format}.checkpoints").read_text().split()
    assert [each for each in verification.verify_all(client, *checkpoints) if not each.ok] == []


def test_its_champion_editions_and_final_scores_are_kept(opened):
    if opened.format < 3:
        pytest.skip("These came with format 3.")
    nightly, contest = map(opened.client().holdout, ("nightly", "contest"))

    assert (nightly.edition, nightly.champion("roc_auc").model) == (2, "v2")
    assert contest.budget().status == "retired"


def test_there_is_a_sample_of_every_format():
    assert list(range(1, FORMAT + 1)) == FORMATS


def test_data_from_a_newer_release_is_refused_and_left_as_it_is(opened, tmp_path):
    redis, account = opened.redis, key(SERVICE, Part.ACCOUNT)
    known = redis("HGET", account, "format")
    redis("HSET", account, "format", FORMAT + 1)
    before, refusal = redis("DEBUG", "DIGEST"), f"format {FORMAT + 1}, .* Upgrade holdoutguard"
    try:
        with pytest.raises(ConfigurationError, match=refusal):
            opened.client().holdouts()
        with pytest.raises(ConfigurationError, match=refusal):
            service_on(redis.url, tmp_path).start()
        assert redis("DEBUG", "DIGEST") == before
    finally:
        redis("HSET", account, "format", known)


def test_a_backup_from_a_newer_release_is_refused(opened, tmp_path):
    backup = shutil.copy(SAMPLES / "format-1.backup", tmp_path / "newer")
    text = gzip.decompress(backup.read_bytes()).replace(b'"format":1', b'"format":99', 1)
    backup.write_bytes(gzip.compress(text))

    result = admin("restore", backup, "--redis-url", opened.redis.url)

    assert result.exit_code == 2
    assert "is in format 99" in result.output


def load_as_it_was(redis, number):
    """The sample, as its release left it in Redis. Returns the notes on it."""
    copying.load(Backend(redis.url), archive.read(SAMPLES / f"format-{number}.backup"))
    return json.loads(gzip.decompress((SAMPLES / f"format-{number}.json.gz").read_bytes()))


def operator_of(redis, sealing_key=SECRETS["HOLDOUTGUARD_SEALING_KEY"]):
    return Service(Backend(redis.url), Keyring([sealing_key]))


def test_an_interrupted_upgrade_goes_on_and_two_replicas_may_share_it(tmp_path, monkeypatch):
    with Server(tmp_path / "redis") as redis:
        notes, first = load_as_it_was(redis, 2), operator_of(redis)
        commit, allowed = first.ledgers.commit, iter(range(3))

        def commit_a_few(*arguments):
            next(allowed)
            return commit(*arguments)

        monkeypatch.setattr(first.ledgers, "commit", commit_a_few)
        with pytest.raises(StopIteration):
            migration.upgrade(first)

        with ThreadPoolExecutor() as pool:
            upgraded = sum(pool.map(migration.upgrade, [operator_of(redis) for _ in range(4)]))

        assert 3 + upgraded == 1 + len(notes["logs"])
        assert not any("memory" in str(redis("HKEYS", each)) for each in redis("KEYS", "*:account"))
        with service_on(redis.url, tmp_path / "api") as api:
            client = api.client()
            assert {len(list(each.audit(kind="upgrade"))) for each in client.all_sealed()} == {1}
            assert [each for each in verification.verify_all(client) if not each.ok] == []

            visits = client.holdout("visits")
            redis("HSET", key(visits.id, Part.ACCOUNT), "format", 2)  # as an old replica would
            with pytest.raises(ConfigurationError, match="restart this service"):
                visits.budget()


def test_without_its_sealing_key_an_old_store_is_left_as_it_is(tmp_path):
    with Server(tmp_path / "redis") as redis:
        load_as_it_was(redis, 1)
        before = redis("DEBUG", "DIGEST")

        with pytest.raises(ConfigurationError, match="upgrading it needs the sealing key"):
            migration.upgrade(operator_of(redis, "00" * 32))

        assert redis("DEBUG", "DIGEST") == before


@pytest.mark.parametrize(
    ("kind", "changed", "problem"),
    [
        ("certificate", {"low": 0.0}, "the entries before it have changed since the upgrade"),
        ("upgrade", {"certificates": 0}, "its totals are not those"),
        ("upgrade", {"vault_spent": 0}, "its totals are not those"),
    ],
)
def test_verify_checks_older_entries_against_the_upgrade(opened, kind, changed, problem):
    if opened.format != 2:
        pytest.skip("Only format 2 has a vault and an upgrade.")
    holdout = opened.client().holdout("visits")
    pages = holdout._pages
    holdout._pages = lambda *where, **query: (
        entry | {"details": entry["details"] | changed} if entry.get("kind") == kind else entry
        for entry in pages(*where, **query)
    )

    assert problem in verification.verify(holdout).problems[0]


def test_a_name_that_format_1_logged_stays_hidden_from_newer_tokens_which_still_verify(tmp_path):
    with Server(tmp_path / "redis") as redis:
        load_as_it_was(redis, 1)
        log = key(redis("HGET", key(SERVICE, Part.NAMES), "price"), Part.LOG)
        entries = redis.client.xrange(log)
        redis("DEL", log)
        for entry_id, fields in entries:
            details = fields["details"].replace('"twin":null', '"twin":"merger"')
            redis.client.xadd(log, fields | {"details": details}, id=entry_id)

        with service_on(redis.url, tmp_path / "api") as api:
            price = api.client().holdout("price")
            limited = Client(api.url, price.issue_token("ann", "auditor")).holdout("price")

            assert "merger" in repr(list(price.audit()))
            assert "merger" not in repr(list(limited.audit()))
            assert (
                verification.verify(price).problems == verification.verify(limited).problems == []
            )
            assert "sealed before" in price.budget().notices[0]
