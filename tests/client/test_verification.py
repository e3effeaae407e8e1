"""`holdoutguard verify` and `holdoutguard certificate`."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from holdoutguard import BudgetExhausted, MarginOutOfReach
from holdoutguard.verification import verify
from holdoutguard_core.errors import Forbidden
from holdoutguard_core.log import entries
from holdoutguard_core.log.checkpoints import Transcript
from holdoutguard_core.log.entries import KINDS, summarise
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger import packing
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.ledgers import Author, Ledgers
from holdoutguard_service.store.ledger.records import OPERATOR
from holdoutguard_service.store.redis.connection import Backend
from tests.support.helpers import with_error

OWN_WORKERS = 2
OPERATORS_KINDS = ("rotation", "reset", "restore")
TESTED_ELSEWHERE = {
    "start",
    "upgrade",
    "refresh",
    "lookup",
    "closing",
    "loss",
    "recount",
    "inherit",
    *OPERATORS_KINDS,
}


class Backup:
    """A ledger's keys as they are now."""

    def __init__(self, store, ledger):
        self._store, self._pattern = store, f"holdoutguard:{{{ledger}}}:*"
        self._dumps = {key: store.dump(key) for key in store.keys(self._pattern)}

    def restore(self):
        self._store.delete(*self._store.keys(self._pattern))
        for key, dump in self._dumps.items():
            self._store.restore(key, 0, dump)


@pytest.fixture
def edit(store, used):
    """Changes one entry of the log in Redis, until the test ends."""
    backup, key = Backup(store, used.id), f"holdoutguard:{{{used.id}}}:log"

    def rewrite(sequence, change):
        entries = [(i, {k.decode(): v for k, v in f.items()}) for i, f in store.xrange(key)]
        store.delete(key)
        for number, (entry_id, fields) in enumerate(entries, 1):
            details = packing.unpack(fields["details"])
            if number == sequence:
                change(fields, details)
            if fields:
                store.xadd(key, fields | {"details": json.dumps(details)}, id=entry_id)

    yield rewrite
    backup.restore()


def checked(sealed):
    """The kinds of its entries, which must all be repriced and summarised."""
    verdict, entries = verify(sealed), list(sealed.audit())
    assert verdict.problems == []
    assert (verdict.entries, verdict.repriced) == (len(entries), sealed.budget().spent)
    assert all(summarise(vars(entry)) for entry in entries)
    return {entry.kind for entry in entries}


def test_every_kind_of_entry_is_repriced_to_the_millionth(seal, labels, rng, noise_table):
    holdout = seal(labels, budget_bits=5000)
    batch = [with_error(labels, rate) for rate in (0.4, 0.2, 0.3, 0.1)]
    chances = [np.clip(0.5 * each + rng.random(len(labels)) / 2, 0, 1) for each in batch]
    for mechanism in ("thresholdout", "autoset", "aat", "veto"):
        run = holdout.start_run(mechanism, "accuracy", features=3 if mechanism == "aat" else None)
        wanted = run.describe()["calibration"]
        while wanted:
            size = 1 if mechanism == "veto" else 2
            wanted = run.calibrate(wanted, batch[:size], [0.6, 0.8][:size])
        for estimates in ([0.6, 0.8, 0.7, 0.9], [0.99, 0.5, 0.98, 0.5], [0.1] * 4):
            run.step(batch, estimates)
    holdout.start_run("ladder").query_many(batch)
    holdout.start_run(metric="neg_log_loss", cap=3).query_many(chances, [-0.5, -0.01, -2, -0.4])
    for metric in ("error", "f1", "balanced_accuracy"):
        holdout.certify(batch[1], metric)
    holdout.certify(chances[1], "roc_auc")
    holdout.gate(batch[1], baseline=batch[0])
    holdout.promote(batch[1], baseline=batch[0])
    holdout.report(batch[3], ["error", "f1"])
    with pytest.raises(MarginOutOfReach):
        holdout.certify(batch[2], margin=0.001)
    holdout.certify(chances[1], "neg_brier_score")
    assert len(holdout.find_slices(batch[1], {"early": np.arange(len(labels)) < 500})) > 0
    holdout.revoke_token(holdout.issue_token("ann"))
    holdout.set_budget(holdout.budget().spent + 80)
    run = holdout.start_run()
    for _ in range(2):  # cut short, then refused
        with suppress(BudgetExhausted):
            run.query_many(batch * 4, [0.9] * 16)
    holdout.retire()

    explored = noise_table.explore("a", hierarchy={"group": ["b", "c"]}, max_rows=3)
    explored.expand("group")
    for _ in range(2):  # the repeat is free
        noise_table.infer("a")
    noise_table.permutation_test("flag", ["a"], permutations=20)

    assert checked(holdout) | checked(noise_table) == set(KINDS) - TESTED_ELSEWHERE


def test_regression_with_weights_and_a_charged_sealing_is_repriced(seal, rng):
    targets = np.append(rng.normal(size=999), 500)
    holdout = seal(targets, weights=rng.uniform(1, 2, 1000), vault=0)
    for metric in ("mse", "rmse", "mae", "r2"):
        holdout.start_run(metric=metric).query(targets + 1, 0.3)
        holdout.certify(targets + 1, metric)

    assert next(holdout.audit()).cost > 0
    assert "certificate" in checked(holdout)


def test_an_operators_entries_are_free_and_a_restoration_is_pointed_out(service, holdout, cli):
    frozen = {"before": holdout.budget().total, "after": 0.0, "restored_from": "2027-01-01"}
    changes = [Change(entries.KINDS[kind], {"taken": "2027-01-01"}) for kind in OPERATORS_KINDS[:2]]
    with socket_url(service.state_dir) as url:
        for change in (*changes, Change(entries.admin.Budget, frozen, total=0)):
            Ledgers(Backend(url)).commit(holdout.id, change, Author(OPERATOR))

    assert checked(holdout) == {"seal", "rotation", "reset", "budget"}
    assert "A backup was restored at" in cli("verify", holdout.name).stdout


def test_a_run_that_expired_is_priced_from_its_new_start(used, labels, store):
    store.delete(f"holdoutguard:{{{used.id}}}:document:run:wide")
    used.start_run(name="wide").query(labels, 0.5)

    assert verify(used).problems == []


def test_a_log_that_is_growing_verifies(holdout, labels):
    run = holdout.start_run()
    with ThreadPoolExecutor() as pool:
        search = pool.submit(lambda: [run.query(labels, 0.0) for _ in range(100)])
        verdicts = [verify(holdout)]
        while not search.done():
            verdicts.append(verify(holdout, verdicts[-1].checkpoint))

    assert len(search.result()) == 100
    assert [verdict.problems for verdict in verdicts if verdict.problems] == []


# Entry 6 is ann's first query, 8 her corrected one, and 12 the certificate.
@pytest.mark.parametrize(
    ("sequence", "change", "finding"),
    [
        (8, lambda f, d: f.update(cost=1), "Entry 8 ('query'): it was charged 1e-06, and costs"),
        (8, lambda f, d: d["answers"].append(d["answers"][0]), "it was charged"),
        (8, lambda f, d: d["answers"][0].update(value=0.2), "not that of its cell"),
        (8, lambda f, d: f.clear(), "it follows entry 7, so entries were removed"),
        (12, lambda f, d: f.clear(), "The account has 12 entries, and the log 11"),
        (6, lambda f, d: f.update(spent=0), "its balance should be 1.0"),
        (6, lambda f, d: f.update(total=10**12), "with no entry that says so"),
        (6, lambda f, d: f.update(token_id="admin"), "The total of token 'admin' is 0.0"),
        (6, lambda f, d: f.update(kind="novel"), "does not know that kind"),
        (6, lambda f, d: d.clear(), "cannot be priced"),
        (3, lambda f, d: f.update(kind="retire"), "answered after retirement"),
        (12, lambda f, d: d.update(high=d["high"] - 0.001), "its high should be"),
        (12, lambda f, d: d.update(vault_cost_bits=0.1), "its vault_cost_bits should be"),
        (12, lambda f, d: d["disclosed"].update(margin=0.5), "cannot be priced"),
        (12, lambda f, d: d.update(number=2), "its number should be 1"),
    ],
)
def test_an_edited_log_fails_and_the_entry_is_named(used, edit, cli, sequence, change, finding):
    edit(sequence, change)

    result = cli("verify", used.name)

    assert result.exit_code == 1
    assert finding in result.stdout


def test_a_lowered_balance_fails(used, edit, store):
    store.hincrby(f"holdoutguard:{{{used.id}}}:account", "spent", -1)

    [problem] = verify(used).problems

    assert "bits spent, and the log" in problem


def test_only_a_checkpoint_shows_an_edit_that_adds_up(used, edit):
    checkpoint = verify(used).checkpoint
    edit(1, lambda fields, details: None)  # the same log, spelt anew
    assert verify(used, checkpoint).ok

    edit(8, lambda fields, details: fields.update(token="bob"))

    assert verify(used).ok
    assert "History was changed" in verify(used, checkpoint).problems[0]


def test_a_restored_backup_shows_as_cut_and_once_it_has_regrown_as_changed(
    used, labels, store, cli
):
    backup, older = Backup(store, used.id), verify(used).checkpoint
    used.certify(labels)
    used.gate(labels, limit=0.1)
    newer = cli("verify", used.name).stdout.split()[-1]
    backup.restore()

    cut = cli("verify", used.name, "--checkpoint", newer)
    used.set_budget(5000)
    changed = cli("verify", used.name, "--checkpoint", newer)
    intact = cli("verify", used.name, "--checkpoint", older)

    assert (cut.exit_code, changed.exit_code, intact.exit_code) == (1, 1, 0)
    assert "History was cut: the checkpoint covers 14 entries, and the log has 13" in cut.stdout
    assert "History was changed" in changed.stdout
    assert "Nothing up to the earlier checkpoint was changed" in intact.stdout


def test_with_no_name_every_log_is_checked_and_a_lost_holdout_shows(used, cli):
    lost = f"hg1:h-{'0' * 16}:5:{'0' * 64}"

    result = cli("verify", "--format", "json", "--checkpoint", lost)

    verdicts = {each["name"]: each for each in map(json.loads, result.stdout.splitlines())}
    assert result.exit_code == 1
    assert [name for name, each in verdicts.items() if not each["ok"]] == [f"h-{'0' * 16}"]
    assert {"(service)", used.name} <= verdicts.keys()
    assert "sealed anew" in verify(used, lost).problems[0]


def test_an_auditor_of_one_holdout_verifies_it_and_an_analyst_cannot(used, cli, join):
    result = cli("verify", token=used.issue_token("eve", "auditor"))

    assert (result.exit_code, result.stdout.count("checkpoint")) == (0, 1)
    with pytest.raises(Forbidden):
        verify(join("cleo"))


def test_a_garbled_checkpoint_is_an_error_and_no_verdict(used, cli):
    result = cli("verify", used.name, "--checkpoint", verify(used).checkpoint[:-1])

    assert result.exit_code == 2
    assert "not a checkpoint" in result.stderr


def test_what_a_checkpoint_hashes_is_frozen():
    summary = {"name": "a", "task": "regression", "rows": 9, "effective_rows": 8.5, "classes": []}
    transcript = Transcript("h-1", summary | {"loss_cap": 1e16, "balance": 1.0, "later": 1})
    who = {"sequence": 1, "time": "T", "kind": "k", "token": "é", "token_id": "i", "run": None}
    amounts = {"answers": 2, "cost": 0.000003, "spent": 1.1, "total": 80.0}
    transcript.add(who | amounts | {"details": {"b": 1e-7, "a": [True]}, "later": 1})

    lines = (
        b'["h-1","a","regression",9,8.5,[],1e+16,1.0]\n'
        b'[1,"T","k","\\u00e9","i",null,2,3,1100000,80000000,{"a":[true],"b":1e-07}]\n'
    )
    assert str(transcript.checkpoint()) == f"hg1:h-1:1:{hashlib.sha256(lines).hexdigest()}"


def test_a_certificate_is_found_by_id_and_by_digest_even_after_retirement(used, labels, cli):
    [issued] = used.certificates()
    digest = used.digest(with_error(labels, 0.2))
    used.retire()

    by_digest = cli("certificate", digest, "--holdout", used.name, "--format", "json")

    assert json.loads(by_digest.stdout)["id"] == issued.id
    assert str(issued) in cli("certificate", issued.id).stdout
    assert cli("certificate", f"c-{'0' * 16}").exit_code == 1
    assert cli("certificate", "0.93").exit_code == 2


@pytest.mark.parametrize(("error", "status"), [(0.2, 0), (0.2005, 1)])
def test_a_file_of_predictions_is_tied_to_its_certificate(
    used, labels, cli, tmp_path, error, status
):
    [issued], path = used.certificates(), tmp_path / "predictions.csv"
    np.savetxt(path, with_error(labels, error), "%d", header="prediction", comments="")

    result = cli("certificate", issued.id, "--holdout", used.name, "--predictions", path)

    assert result.exit_code == status
    assert ("Other predictions earned it" in result.stderr) == bool(status)
