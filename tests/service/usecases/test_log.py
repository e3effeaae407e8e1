"""The log, its filters and its running sums."""

import time
from collections import Counter
from datetime import timedelta, timezone

import pytest

from holdoutguard import BudgetExhausted, Client, InvalidRequest
from holdoutguard_core.errors import Forbidden
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger.log import Log, LogFilter
from holdoutguard_service.store.redis.connection import Backend
from tests.support.helpers import with_error

OWN_WORKERS = 2


def walk(http, holdout, query, **options):
    sequences, cursor = [], ""
    while cursor is not None:
        path = f"/v1/holdouts/{holdout.name}/audit?{query}{cursor and '&cursor=' + cursor}"
        page = http("GET", path, **options).json()
        sequences += [entry["sequence"] for entry in page["entries"]]
        cursor = page["cursor"]
    return sequences


@pytest.mark.parametrize("by", ["token", "run"])
def test_running_sums_equal_the_sums_of_the_log(used, by):
    spent, answers = Counter(), Counter()
    for entry in used.audit():
        if entry.answers and getattr(entry, by):
            spent[getattr(entry, by)] += entry.cost
            answers[getattr(entry, by)] += entry.answers

    totals = used.totals(by)

    assert [total.name for total in totals] == [name for name, _ in spent.most_common()]
    assert {total.name: total.spent for total in totals} == pytest.approx(spent)
    assert {total.name: total.answers for total in totals} == answers


def test_any_mix_of_filters_and_pages_selects_what_a_scan_would(used, http, rng):
    entries = list(used.audit())
    values = {
        "token": ["ann", "bob", "admin", "nobody"],
        "run": ["wide", "deep"],
        "kind": ["query", "run", "certificate"],
        "since": [entry.time for entry in entries],
        "until": [entry.time for entry in entries],
    }
    tests = {"since": lambda e, v: e.time >= v, "until": lambda e, v: e.time < v}
    for _ in range(60):
        chosen = {k: v[rng.integers(len(v))] for k, v in values.items() if rng.random() < 0.35}
        order = rng.choice(["oldest", "newest"])
        expected = [
            entry.sequence
            for entry in entries
            if all(
                tests[k](entry, v) if k in tests else getattr(entry, k) == v
                for k, v in chosen.items()
            )
        ]
        query = "".join(
            f"&{k}={v}".replace("+00:00", "").replace(" ", "T") for k, v in chosen.items()
        )

        found = walk(http, used, f"order={order}&limit={rng.integers(1, 6)}{query}")

        assert found == (expected if order == "oldest" else expected[::-1]), chosen


def test_a_time_with_an_offset_means_the_same_moment(used):
    last = list(used.audit())[-1]
    in_india = last.time.astimezone(timezone(timedelta(hours=5, minutes=30)))

    assert list(used.audit(since=in_india))[-1] == last
    assert last not in list(used.audit(until=in_india))


def test_new_entries_do_not_shift_a_walk_into_the_past(used, http):
    path = f"/v1/holdouts/{used.name}/audit?order=newest&limit=3"
    first = http("GET", path).json()
    used.set_budget(999)

    second = http("GET", f"{path}&cursor={first['cursor']}").json()

    assert second["entries"][0]["sequence"] == first["entries"][-1]["sequence"] - 1


@pytest.mark.parametrize("query", ["cursor=x", "limit=0", "limit=1001", "since=soon", "who=ann"])
def test_a_bad_filter_is_named(holdout, http, query):
    reply = http("GET", f"/v1/holdouts/{holdout.name}/audit?{query}")

    assert reply.status == 422
    assert query.partition("=")[0] in reply.json()["detail"]


def test_an_analyst_sees_only_its_own_entries_even_beside_a_namesake(used, labels, join):
    other_ann = join("ann")
    other_ann.certify(labels)

    assert [entry.kind for entry in other_ann.audit()] == ["certificate"]
    assert list(other_ann.audit(token="bob")) == []
    with pytest.raises(Forbidden):
        other_ann.totals()


def test_an_auditor_of_one_holdout_reads_no_other_log(service, holdout, seal, labels, http):
    token, other = holdout.issue_token("eve", "auditor"), seal(labels)

    assert len(list(Client(service.url, token).holdout(holdout.name).audit())) == 2
    for path in ("/v1/audit", f"/v1/holdouts/{other.name}/audit"):
        assert http("GET", path, token=token).status == 403
        assert http("GET", f"{path}/export", token=token).status == 403


def test_every_act_of_a_custodian_is_logged_and_no_secret_is(seal, labels):
    holdout = seal(sorted(labels), override=["order", "duplicate"])
    token = holdout.issue_token("ann")
    holdout.set_budget(50)
    holdout.revoke_token("ann")
    holdout.retire()

    entries = list(holdout.audit())

    assert [entry.kind for entry in entries] == [
        "seal",
        "token",
        "budget",
        "revocation",
        "retire",
        "erasure",
    ]
    assert "order" in entries[0].details["overridden"]
    assert entries[2].details["after"] == entries[2].total == 50
    assert token.rpartition("_")[2] not in repr(entries)


def test_a_query_is_logged_as_exactly_what_the_analyst_was_told(holdout, labels, http):
    holdout.start_run(name="r")
    body = {"predictions": with_error(labels, 0.2), "estimate": 0.01}

    told = http("POST", f"/v1/holdouts/{holdout.name}/runs/r/queries", body).json()

    assert [entry.details for entry in holdout.audit(kind="query")] == [told]


def test_a_flood_of_refusals_is_counted_but_logged_once_for_each_budget(client, holdout, labels):
    for budget in (1, 2):
        holdout.set_budget(budget)
        for _ in range(25):
            with pytest.raises(BudgetExhausted):
                holdout.certify(labels)

    assert [entry.total for entry in holdout.audit(kind="refusal")] == [1, 2]
    assert client.holdout(holdout.name).overview["refusals"] == 50


def test_filters_forgive_letter_case_and_spaces_but_never_guess(used, join):
    def count(**filters):
        return len(list(used.audit(**filters)))

    assert count(kind="Query ") == count(kind="query") == 6
    assert count(token="ann ") == count(token=" ANN") == count(token="ann") == 5
    assert count(run="Deep ") == count(run="deep") == 4
    with pytest.raises(InvalidRequest, match=r"Choose from .*query"):
        count(kind="queries")

    join("Ann").start_run()
    assert (count(token="Ann"), count(token="ann")) == (1, 5)
    with pytest.raises(InvalidRequest, match="'Ann' or 'ann'"):
        count(token="ANN")
    assert list(join("cleo").audit(token="ANN")) == []


def test_a_token_that_was_issued_again_is_marked_and_added_up_by_name(used, join, labels):
    used.revoke_token("bob")
    join("bob").start_run().query(labels, 0.5)

    bobs = [each for each in used.totals() if each.name == "bob"]
    [both] = [each for each in used.totals("name") if each.name == "bob"]

    assert sorted(each.revoked for each in bobs) == [0, 1]
    assert (both.tokens, both.revoked, both.answers) == (2, 1, 4)
    assert both.spent == pytest.approx(sum(each.spent for each in bobs))


@pytest.fixture
def log(service):
    with socket_url(service.state_dir) as url:
        yield Log(Backend(url))


def test_a_sparse_filter_gives_short_pages_rather_than_stall_redis(store, log, name):
    with store.pipeline(transaction=True) as pipeline:
        for n in range(1, 12_001):
            pipeline.xadd(f"holdoutguard:{{{name}}}:by:{'ab'[n % 2]}", {"": ""}, id=f"1-{n}")
        pipeline.execute()

    first = log.page(name, LogFilter(("a", "b")))
    second = log.page(name, LogFilter(("a", "b"), cursor=first.cursor))

    assert (first.entries, second.entries, second.cursor) == ([], [], None)
    assert first.cursor is not None


def test_the_sampled_history_is_exact_at_each_of_its_points(used, labels, log):
    time.sleep(0.01)
    used.certify(labels)
    entries = list(used.audit())
    times = [round(entry.time.timestamp() * 1000) for entry in entries]
    counts = [sum(e.kind == "certificate" for e in entries[: n + 1]) for n in range(len(entries))]
    truth = [(t, round(e.spent * 1e6), n) for t, e, n in zip(times, entries, counts, strict=True)]

    for points in (1, 4, 10_000):
        history = log.history(used.id, times[0], times[-1], points)
        sampled = [(each.time_ms, each.spent, each.certificates) for each in history]
        assert set(sampled) <= set(truth)
        assert (sampled[0], sampled[-1]) == (truth[0], truth[-1])
        assert len(sampled) <= points + 1
    assert {each.time_ms for each in history} == set(times)
