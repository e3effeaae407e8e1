import gzip
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from holdoutguard import BudgetExhausted, Client, InvalidRequest, verification
from tests.support.commands import admin
from tests.support.faults import service_on
from tests.support.overlaps import certify_twice, search
from tests.support.sample import SAMPLES
from tests.support.servers import Server


@pytest.fixture
def again(client, name):
    """Seals with half in the vault. Unlike `seal`, it lets the service remember earlier rows."""
    numbers = itertools.count()

    def seal_labels(labels, **options):
        options = {"vault": 0.5, "override": "duplicate", **options}
        return client.seal(f"{name}-{next(numbers)}", labels, **options)

    return seal_labels


@pytest.fixture
def ids(rng):
    return rng.permutation(10**6)[:2000]


def test_a_corrected_holdout_inherits_the_earlier_spending_on_the_record(again, labels, ids):
    first = again(labels, ids=ids)
    spent = search(first, labels)
    first.retire()
    labels[7] ^= 1

    second = again(labels[1:], ids=ids[1:], override=())

    assert second.budget().spent == spent > 0
    assert second.budget().vault_bits == 0
    assert "shares rows with another holdout" in second.description.notices[0]
    assert [entry.kind for entry in second.audit()] == ["seal", "inherit"]
    assert verification.verify(second).ok


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {"vault": 0.6}), ({"vault": 0}, {}), ({}, {"vault": 0}), ({}, {"ids": None})],
)
def test_searches_count_against_a_vault_that_may_hold_their_rows(again, labels, ids, before, after):
    spent = search(again(labels, **{"ids": ids, **before}), labels)

    assert again(labels, **{"ids": ids, **after}).budget().vault_bits == spent


@pytest.mark.parametrize("dropped", [0, 1000, 1900])
def test_so_do_they_when_rows_are_numbered_afresh(again, labels, dropped):
    spent = search(again(labels, ids=range(2000)), labels)

    assert again(np.delete(labels, dropped), ids=range(1999)).budget().vault_bits == spent


def test_a_grown_holdout_keeps_each_rows_part(client, name, labels, ids):
    search(client.seal(name, labels[:450], ids=ids[:450]), labels[:450])

    grown = client.seal(f"{name}-2", labels, ids=ids)

    assert grown.vault_rows > 1150
    assert grown.budget().spent > grown.budget().vault_bits == 0


def test_the_hints_of_certificates_count_against_a_vault_that_may_hold_their_rows(
    again, labels, ids
):
    first = again(labels, ids=ids)
    first.gate(labels, limit=0.1)

    second = again(labels, ids=ids, vault=0.9)

    assert first.budget().vault_bits < 1
    assert second.budget().vault_bits == first.budget().spent > 2


def test_a_chain_counts_each_holdouts_spending_once(again, labels, ids):
    spent = sum(search(again(labels[n:], ids=ids[n:]), labels[n:]) for n in range(3))

    assert again(labels[3:], ids=ids[3:]).budget().spent == pytest.approx(spent)


def test_a_moving_window_sheds_holdouts_that_it_no_longer_overlaps(again, labels, ids):
    windows = [slice(start, start + 1000) for start in (0, 500, 1000)]
    spent = [search(again(labels[rows], ids=ids[rows]), labels[rows]) for rows in windows[:2]]

    assert again(labels[windows[2]], ids=ids[windows[2]]).budget().spent == pytest.approx(spent[1])


def test_anothers_certificates_count_without_their_discount(again, labels, ids):
    first = again(labels, ids=ids)
    full = certify_twice(first, labels)

    second = again(labels, ids=ids)

    assert second.budget().vault_bits == pytest.approx(full)
    assert verification.verify(second).ok


def test_live_holdouts_count_against_each_other_from_then_on(again, client, labels):
    first, second = again(labels, vault=0), again(labels, vault=0)
    spent = search(second, labels)

    first.certify(labels)
    second.certify(labels)

    assert next(first.audit(kind="inherit")).cost_bits == pytest.approx(spent)
    assert next(second.audit(kind="inherit")).details["vault_bits"] > 0
    assert "shares rows" in client.holdout(first.id).description.notices[0]
    assert verification.verify(first).ok
    assert verification.verify(second).ok


def test_what_a_small_budget_cannot_take_still_counts_against_the_vault(again, labels):
    first = again(labels, vault=0)
    spent = sum(search(first, labels) for _ in range(5))

    second = again(labels, budget_bits=spent - 1)

    assert second.budget().vault_bits == pytest.approx(spent)
    assert second.budget().remaining == second.budget().reserve
    assert verification.verify(second).ok


def test_holdouts_that_are_sealed_at_once_find_each_other(again, client, labels):
    with ThreadPoolExecutor(4) as pool:
        sealed = list(pool.map(lambda start: again(labels[start:]), range(4)))

    found = [len(e.details["overlaps"]) for e in client.audit(kind="seal")]
    assert found[-len(sealed) :] == [0, 1, 2, 3]


def test_an_auditor_of_one_holdout_is_not_told_the_others_name(again, service, labels):
    first = again(labels)
    search(first, labels)
    second = again(labels)

    seen = Client(service.url, second.issue_token("check", "auditor")).holdout(second.name)

    text = repr([seen.description, *(entry.details for entry in seen.audit())])
    assert first.name not in text
    assert first.id not in text


def test_holdouts_stored_in_format_1_are_inherited_from(tmp_path):
    notes = json.loads(gzip.decompress((SAMPLES / "format-1.json.gz").read_bytes()))
    labels, ids = notes["data"]["labels"], notes["data"]["ids"]
    with Server(tmp_path / "redis") as redis:
        admin("restore", SAMPLES / "format-1.backup", "--redis-url", redis.url, "--nothing-since")
        with service_on(redis.url, tmp_path / "api", **notes["secrets"]) as api:
            client = api.client()
            spent = client.holdout("churn").budget().spent

            edited = client.seal("edited", labels[:0:-1], ids=ids[:0:-1], budget_bits=5000)
            client.seal("copy", labels[:100], override="duplicate")

            assert edited.budget().vault_bits == edited.budget().spent == spent > 0
            assert verification.verify(edited).ok
            last = [*client.audit(kind="seal")][-1]
            assert client.holdout("retired").id in last.details["overlaps"]


def test_holdouts_stored_in_format_2_are_inherited_from_and_can_be_refreshed(tmp_path):
    notes = json.loads(gzip.decompress((SAMPLES / "format-2.json.gz").read_bytes()))
    labels, ids = notes["data"]["labels"], notes["data"]["ids"]
    visits = np.array(notes["data"]["amounts"]) ** 1.1
    with Server(tmp_path / "redis") as redis:
        admin("restore", SAMPLES / "format-2.backup", "--redis-url", redis.url, "--nothing-since")
        with service_on(redis.url, tmp_path / "api", **notes["secrets"]) as api:
            client = api.client()
            churn, again = client.holdout("churn"), client.holdout("visits-again")
            checkpoint, parts = verification.verify(churn).checkpoint, churn.search_mask()

            part = client.seal("part", labels[:499:-1], ids=ids[:499:-1], budget_bits=5000)
            [*found] = client.holders(visits[::-1], groups=np.arange(len(visits))[::-1] // 2)
            refreshed = churn.refresh(labels[50:], ids=ids[50:], attributes={})

            assert part.budget().spent > part.budget().vault_bits > 0
            assert {each.holdout.name for each in found} == {"visits", again.name}
            assert (refreshed.search_mask() == parts[50:]).all()
            assert verification.verify(refreshed, checkpoint).problems == []
            assert [each.problems for each in verification.verify_all(client) if not each.ok] == []


def test_searches_see_what_another_holdout_has_spent_since(again, labels, ids):
    first, second = again(labels, ids=ids, budget_bits=60), again(labels, ids=ids)
    run = first.start_run()

    while second.budget().spent < 60:
        search(second, labels)

    with pytest.raises(BudgetExhausted):
        run.query(labels, 0.5)
    with pytest.raises(BudgetExhausted):
        first.find_slices(labels, {"x": np.arange(2000)})


def test_the_rows_of_a_closed_holdout_enter_no_later_vault(again, labels, ids):
    again(labels[:1000], ids=ids[:1000]).close({"final": labels[:1000]})

    assert again(labels, ids=ids).search_mask()[:1000].all()
    for options in ({"ids": ids[:900]}, {}, {"ids": ids[:900], "vault": 0}):
        with pytest.raises(InvalidRequest, match="closed"):
            again(labels[:900], **options)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2000),
        pd.date_range("2026-01-01", periods=2000, freq="h", tz="Asia/Kolkata"),
        pd.MultiIndex.from_product([range(40), [f"day {n}" for n in range(50)]]),
        pd.Index(np.arange(2000) / 4),
    ],
)
def test_a_pandas_index_recognises_shuffled_rows(again, labels, index):
    series = pd.Series(labels, index)
    spent = search(again(series), labels)

    budget = again(series.sample(frac=0.3, random_state=0)).budget()

    assert (budget.spent, budget.vault_bits) == (spent, 0)
