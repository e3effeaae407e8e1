"""A store that goes back must never hand back what was spent."""

import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from holdoutguard import (
    BudgetExhausted,
    Client,
    ConfigurationError,
    Conflict,
    InvalidRequest,
    Unauthorized,
)
from holdoutguard.demo.child_service import ChildService
from holdoutguard.verification import verify, verify_all
from holdoutguard_core.receipts import HEADER
from holdoutguard_service.server import private_redis
from holdoutguard_service.store.format import FORMAT
from holdoutguard_service.store.ledger.records import Position
from holdoutguard_service.store.recovery import archive, copying
from holdoutguard_service.store.recovery.marks import Marks
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.store.redis.keys import SERVICE, Part, key
from tests.support.commands import admin
from tests.support.faults import SECRETS, service_on
from tests.support.helpers import Http, with_error
from tests.support.sample import SAMPLES
from tests.support.servers import Server

BUDGET = 300


def spend(holdout, labels, queries=3):
    run = holdout.start_run()
    for _ in range(queries):
        run.query(with_error(labels, 0.2), 0.0)
    return holdout.budget()


def kinds(holdout):
    return [entry.kind for entry in holdout.audit()]


def assert_all_counts(holdout, kept, total=BUDGET):
    """`kept` is the budget as the store still knew it."""
    budget, lost = holdout.budget(), total - kept.spent
    assert (budget.spent, budget.total) == (total, total)
    assert budget.vault_bits == pytest.approx(kept.vault_bits + lost)
    assert holdout._request("GET", "")["certificates"] >= int(100 * lost)
    assert verify(holdout).problems == []


class Rewindable:
    """Two replicas on a Redis that can be put back to an earlier copy while they run."""

    def __init__(self, redis, replicas):
        self.redis, self.first, self.second = redis, *replicas

    def copy(self):
        self._items = list(copying.Copy(Backend(self.redis.url)))

    def put_back(self):
        self.redis("FLUSHALL")
        copying.load(Backend(self.redis.url), self._items)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("losses")
    with (
        Server(folder / "redis") as redis,
        service_on(redis.url, folder / "a") as first,
        service_on(redis.url, folder / "b") as second,
    ):
        yield Rewindable(redis, (first, second))


@pytest.fixture
def holdout(rig, name, labels):
    return rig.first.client().seal(name, labels, budget_bits=BUDGET)


def anew(service, holdout):
    """A handle whose client has no receipt."""
    return service.client().sealed(holdout.name)


def test_a_truncated_file_counts_the_whole_budget_and_a_torn_tail_nothing(tmp_path, labels, rng):
    with ChildService(tmp_path, "--workers", "1") as service:
        holdout = service.client().seal("churn", labels, budget_bits=BUDGET)
        idle = service.client().seal("idle", rng.permutation(labels))
        kept, [file] = spend(holdout, labels), tmp_path.glob("redis/*/*.incr.aof")
        size = file.stat().st_size
        spent = spend(holdout, labels).spent
        service.stop()
        file.write_bytes(file.read_bytes() + b"*3\r\n$4\r\nHS")  # as a crash in mid-write leaves it
        service.start()
        assert anew(service, holdout).budget().spent == spent

        service.stop()
        file.write_bytes(file.read_bytes()[: size + 10])
        service.start()

        assert (
            f"churn: {BUDGET} bits count as spent, and at least {spent:g} really were"
            in service.log_path.read_text()
        )
        assert_all_counts(anew(service, holdout), kept)
        assert kinds(idle) == ["seal"]  # a private Redis's marks show that it lost nothing


@pytest.mark.parametrize("lost", ["redis/appendonlydir/appendonly.aof.manifest", "redis"])
def test_a_lost_manifest_or_folder_is_no_first_start(tmp_path, labels, lost):
    with ChildService(tmp_path, "--workers", "1") as service:
        kept = spend(service.client().seal("churn", labels), labels)
    shutil.move(tmp_path / lost, tmp_path / "aside")

    with pytest.raises(ConfigurationError, match=r"back, or .*`holdoutguard admin restore`"):
        service.start()

    shutil.rmtree(tmp_path / lost, ignore_errors=True)
    shutil.move(tmp_path / "aside", tmp_path / lost)
    with service:
        assert service.client().holdout("churn").budget() == kept


def test_an_older_copy_is_noticed_at_once_and_its_certificates_are_wide(rig, holdout, labels):
    predictions, kept = with_error(labels, 0.2), spend(holdout, labels)
    rig.copy()
    holdout.set_budget(2 * BUDGET)
    before = holdout.certify(predictions)
    rig.put_back()

    after = anew(rig.first, holdout)

    assert_all_counts(after, kept, 2 * BUDGET)
    with pytest.raises(BudgetExhausted):
        after.certify(predictions)
    after.set_budget(10 * BUDGET)
    certificate = after.certify(predictions)
    assert certificate.high - certificate.low > 4 * (before.high - before.low)
    assert "found behind what it had answered" in " ".join(certificate.notices)
    assert verify(after).problems == []


def test_a_receipt_shows_the_loss_to_a_replica_with_no_mark_even_after_the_log_regrew(
    rig, holdout, labels
):
    kept = spend(holdout, labels)
    bystander = rig.first.client().seal_table("bystander", {"a": labels, "b": labels[::-1]})
    rig.copy()
    spend(holdout, labels, 1)
    path = f"/v1/holdouts/{holdout.id}/budget"
    receipt = Http(rig.first.url, rig.first.admin_token)("GET", path).headers[HEADER]
    rig.put_back()
    regrown = spend(anew(rig.second, holdout), labels, 5).spent - kept.spent

    http = Http(rig.second.url, rig.second.admin_token)
    budgets = [http("GET", path, headers={HEADER: receipt}).json() for _ in range(2)]

    assert [each["spent"] for each in budgets] == pytest.approx([BUDGET + regrown] * 2)
    assert kinds(holdout).count("loss") == 1  # the first replica's mark tells nothing new
    assert verify(holdout).problems == []
    assert (bystander.budget().remaining, verify(bystander).problems) == (0, [])


def test_the_client_presents_its_receipt(rig, holdout, labels):
    kept = spend(holdout, labels)
    rig.copy()
    spend(holdout, labels)
    rig.put_back()
    mark = rig.first.state_dir / "marks" / holdout.id
    mark.write_bytes(bytes(mark.stat().st_size))

    assert anew(rig.first, holdout).budget() == kept
    assert_all_counts(holdout, kept)


def test_no_false_receipt_changes_anything(rig, holdout, labels, rng):
    http = Http(rig.first.url, holdout.issue_token("ann"))
    other = rig.first.client().seal(f"{holdout.name}-2", rng.permutation(labels))
    path = f"/v1/holdouts/{holdout.id}/budget"
    genuine = http("GET", path).headers[HEADER]
    kept = spend(holdout, labels)
    spend(other, labels, 9)
    foreign = http("GET", f"/v1/holdouts/{other.id}", token=rig.first.admin_token).headers[HEADER]
    fields = genuine.split(".")
    false = [".".join([*fields[:i], "9" * 13, *fields[i + 1 :]]) for i in range(len(fields))]
    false += [foreign, foreign.replace(other.id, holdout.id), genuine[:-32] + "0" * 32]
    false += [f"{holdout.id}.0.0.0.0.0.0.{'a' * 32}", genuine * 3, ".", "é", genuine]

    replies = [http("GET", path, headers={HEADER: each}) for each in false]

    assert {(each.status, each.json()["spent"]) for each in replies} == {(200, kept.spent)}
    assert "loss" not in kinds(holdout) + kinds(other)


def test_a_custodian_records_the_true_figure(rig, holdout, labels):
    with pytest.raises(Conflict, match="has lost nothing"):
        holdout.recount(1)
    spend(holdout, labels)
    rig.copy()
    holdout.certify(with_error(labels, 0.2))
    true = spend(holdout, labels)
    rig.put_back()

    for wrong, cause in [
        ({"spent": true.spent - 1}, f"At least {true.spent} bits"),
        ({"spent": true.spent, "vault_bits": BUDGET}, "`vault_bits` must have been from"),
        ({"spent": true.spent, "certificates": 10**9}, "`certificates` must have been from 0"),
    ]:
        with pytest.raises(InvalidRequest, match=cause):
            holdout.recount(**wrong)
    vague = holdout.recount(true.spent)
    exact = holdout.recount(true.spent, vault_bits=true.vault_bits, certificates=1)

    assert vague.spent == true.spent
    assert vague.vault_bits > true.vault_bits
    assert (exact.total, exact.spent, exact.vault_bits) == (true.total, true.spent, true.vault_bits)
    certificate = holdout.certify(with_error(labels, 0.3))
    [notice] = certificate.notices
    assert (certificate.number, "admin recorded that" in notice) == (2, True)
    assert verify(holdout).problems == []
    assert sum(each.spent for each in holdout.totals()) == pytest.approx(holdout.budget().spent)


@pytest.mark.parametrize("off", [-0.05, 0.4])
def test_a_recount_takes_the_rounded_figures_that_were_printed(rig, holdout, labels, off):
    holdout.certify(with_error(labels, 0.2))
    rig.copy()
    true = holdout.budget()
    holdout.issue_token("ann")  # an entry to lose, which spends nothing
    rig.put_back()

    counted = holdout.recount(true.spent - 0.05, vault_bits=true.vault_bits + off, certificates=1)

    assert (counted.spent, counted.vault_bits) == (true.spent, true.vault_bits)
    assert verify(holdout).problems == []


def test_another_replica_s_mark_overrules_a_figure_that_is_too_low(rig, holdout, labels):
    kept = spend(holdout, labels)
    rig.copy()
    seen = spend(holdout, labels)
    spend(anew(rig.second, holdout), labels)
    rig.put_back()

    assert holdout.recount(seen.spent).spent == seen.spent
    assert_all_counts(anew(rig.second, holdout), kept)


def test_a_revoked_token_stays_revoked_and_a_lost_holdout_s_rows_stay_spent(rig, holdout, rng):
    analyst, later = Client(rig.first.url, holdout.issue_token("ann")), rng.integers(0, 2, 2000)
    rig.copy()
    rig.second.client().issue_token("compliance", "auditor")
    holdout.revoke_token("ann")
    rig.first.client().seal("later", later, budget_bits=77)
    rig.put_back()

    rig.second.client().holdouts()  # it counts the loss first, and knows of neither
    client = rig.first.client()
    gone = client.holdout("later").budget()
    again = client.seal("later", later, budget_bits=BUDGET, override="duplicate").budget()

    assert (gone.status, gone.spent) == ("retired", 77)
    assert min(again.spent, again.vault_bits) >= 77
    with pytest.raises(Unauthorized, match="revoked"):
        analyst.holdouts()
    assert [each for each in verify_all(client) if not each.ok] == []


def test_a_recount_of_a_lost_holdout_corrects_what_others_inherited(rig, holdout, labels):
    rig.copy()
    rig.first.client().seal("lost", labels[1:], budget_bits=77)
    rig.put_back()
    lost = rig.first.client().holdout("lost")
    assert holdout.recount(0).spent == 77

    lost.recount(5)

    assert (holdout.budget().spent, holdout.budget().vault_bits) == (5, 5)
    assert verify(holdout).problems == verify(lost).problems == []


def test_rows_of_a_lost_edition_inherit_the_loss_when_they_come_again(rig, holdout, rng):
    fresh = {"labels": rng.integers(0, 2, 2000), "keys": range(5000, 7000)}
    rig.copy()
    spend(holdout.refresh(**fresh), fresh["labels"])
    rig.put_back()

    again = holdout.refresh(**fresh)

    assert again.budget().vault_bits == BUDGET
    with pytest.raises(Conflict, match="refreshed since"):
        again.recount(0)


def test_a_holdout_that_is_listed_but_lost_comes_back_retired(rig, holdout):
    copying.erase(Backend(rig.redis.url), holdout.id)

    budget = holdout.budget()

    assert (budget.status, budget.spent, verify(holdout).problems) == ("retired", BUDGET, [])


@pytest.mark.parametrize("has_marks", [False, True])
def test_nothing_since_is_logged_and_believed_unless_the_marks_know_better(
    rig, holdout, labels, tmp_path, has_marks
):
    kept, backup = spend(holdout, labels), tmp_path / "backup"
    admin("backup", backup, "--redis-url", rig.redis.url, env=SECRETS)
    spend(holdout, labels)
    if has_marks:
        shutil.copytree(rig.first.state_dir / "marks", tmp_path / "marks")

    admin("restore", backup, "--state-dir", tmp_path, "--nothing-since", env=SECRETS)

    with ChildService(tmp_path, "--workers", "1", env=SECRETS) as moved:
        copy = anew(moved, holdout)
        *_, last = copy.audit()
        if has_marks:
            assert_all_counts(copy, kept)
        else:
            assert (copy.budget(), last.kind, last.details["frozen"]) == (kept, "restore", False)
        assert verify(copy).restorations


def test_a_format_1_folder_is_upgraded_and_its_earlier_restore_is_counted(tmp_path):
    notes = json.loads(gzip.decompress((SAMPLES / "format-1.json.gz").read_bytes()))
    with private_redis.running(tmp_path) as url:
        backend = Backend(url)
        copying.load(backend, archive.read(SAMPLES / "format-1.backup"))
        [ledger] = backend.call(SERVICE, ("HGET", key(SERVICE, Part.NAMES), "churn"))
        total = freeze_as_format_1_did(backend, ledger.decode())

    with ChildService(tmp_path, "--workers", "1", env=notes["secrets"]) as service:
        client = service.client()
        budget, ledgers = (
            client.holdout("churn").budget(),
            [each.id for each in client.all_sealed()],
        )

        assert (budget.spent, budget.vault_bits, budget.total) == (total, total, total)
        assert client.holdout("price").budget().remaining > 0
        assert [each for each in verify_all(client) if not each.ok] == []
        for each in (SERVICE, *ledgers):  # the older release refuses a newer format
            command = ("HGET", key(each, Part.ACCOUNT), "format")
            assert int(Backend(url).call(each, command)[0]) == FORMAT


def freeze_as_format_1_did(backend, ledger):
    """Returns the budget that it had."""
    account = key(ledger, Part.ACCOUNT)
    [found] = backend.call(ledger, ("HMGET", account, "total", "spent", "entries", "updated"))
    total, spent, entries, updated = map(int, found)
    details = {"before": total / 1e6, "after": spent / 1e6, "restored_from": "2027-01-01"}
    entry_id, who = f"{updated}-{entries + 1}", ("token", "(operator)", "token_id", "operator")
    fields = ("kind", "budget", *who, "run", "", "cost", 0, "answers", 0, "spent", spent)
    backend.call(
        ledger,
        (
            "XADD",
            key(ledger, Part.LOG),
            entry_id,
            *fields,
            "total",
            spent,
            "details",
            json.dumps(details),
        ),
        ("XADD", key(ledger, "by:kind:budget"), entry_id, "", ""),
        ("HSET", account, "total", spent, "entries", entries + 1),
    )
    return total / 1e6


def test_a_mark_is_the_furthest_that_any_process_wrote_whole(tmp_path):
    first, second = Marks(tmp_path), Marks(tmp_path)
    early, late = Position(0, 5, 1, 1, 9, 1), Position(0, 7, 1, 2, 9, 1)
    after_a_loss = Position(1, 3, 2, 9, 9, 1)

    first.advance("h-1", early)
    second.advance("h-1", late)
    assert Marks(tmp_path).read("h-1") == late
    first.advance("h-1", after_a_loss)
    assert second.holdouts() == {"h-1": after_a_loss}
    with (tmp_path / "marks/h-1").open("r+b") as file:
        file.write(b"torn")
    assert (first.read("h-1"), first.read("h-2")) == (late, None)


def test_threads_read_the_right_marks_while_their_files_are_opened_and_closed(tmp_path):
    marks, numbers = Marks(tmp_path), range(1, 200)  # more than it keeps open
    for number in numbers:
        marks.advance(f"h-{number}", Position(0, number, 0, 0, 0, 0))

    with ThreadPoolExecutor(8) as pool:
        read = pool.map(lambda _: [marks.read(f"h-{each}").entries for each in numbers], range(32))

    assert list(read) == [list(numbers)] * 32
