"""The rules of the budget: nothing leaves unpaid, and nothing is paid twice."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from holdoutguard import BudgetExhausted, Client, IdempotencyKeyReused
from tests.support.helpers import with_error


def millionths(amounts):
    return sum(round(amount * 1e6) for amount in amounts)


def drain(run, predictions):
    """Every answer that this process gets before the budget ends."""
    answers = []
    try:
        while True:
            answers += run.query_many([predictions] * 3, [0.3, 0.0, 0.3])
    except BudgetExhausted as refusal:
        return answers + refusal.answers


def test_sixteen_racing_processes_never_overspend_and_the_log_adds_up(seal, labels, service):
    holdout = seal(labels, budget_bits=6000)
    run = Client(service.url, holdout.issue_token("racers")).holdout(holdout.name).start_run()

    with ProcessPoolExecutor(16, multiprocessing.get_context("fork")) as pool:
        shares = list(pool.map(drain, [run] * 16, [with_error(labels, 0.3)] * 16))

    budget, log = holdout.budget(), list(holdout.audit())
    received = [answer.cost_bits for share in shares for answer in share]
    assert 6000 - budget.reserve - 20 < budget.spent <= 6000 - budget.reserve
    assert (
        millionths(received)
        == millionths(entry.cost_bits for entry in log)
        == millionths([budget.spent])
    )
    assert len(received) == sum(entry.answers for entry in log) == run.describe()["answers"]


@pytest.mark.parametrize("vault", [0, 2 / 3])
def test_racing_runs_share_one_budget_and_widen_certificates_only_with_no_vault(
    seal, labels, service, vault
):
    holdout, predictions = seal(labels, budget_bits=1200, vault=vault), with_error(labels, 0.3)
    token = holdout.issue_token("s", allowance_bits=1000)
    searcher = Client(service.url, token).holdout(holdout.id)

    with ThreadPoolExecutor(7) as pool:
        searches = [pool.submit(drain, searcher.start_run(), predictions) for _ in range(4)]
        issued = list(pool.map(holdout.certify, [with_error(labels, n / 10) for n in (1, 2, 3)]))
        assert all(search.result() for search in searches)

    assert sorted(each.number for each in issued) == [1, 2, 3]
    assert 950 < holdout.totals()[0].spent <= 1000
    searched = 0
    for entry in holdout.audit():
        searched += entry.cost * (entry.kind == "query")
        if entry.kind == "certificate":
            from_certificates = entry.details["disclosed_bits"] - (0 if vault else searched)
            assert -1e-6 <= from_certificates <= 10 * (entry.details["number"] - 1) + 1e-6


@pytest.mark.parametrize("metric", ["error", "f1_macro"])
def test_a_search_that_drains_the_budget_still_ends_with_a_score(seal, labels, metric):
    holdout, predictions = seal(labels, budget_bits=100), with_error(labels, 0.3)
    holdout.start_run(metric=metric)
    for _ in range(3):  # a new run resets nothing
        drain(holdout.start_run(), predictions)

    assert holdout.budget().status == "exhausted"
    assert holdout.certify(predictions, metric).cost_bits > 6
    assert holdout.budget().spent <= 100


def test_a_batch_cut_short_is_charged_and_replayed(seal, labels):
    holdout = seal(labels, budget_bits=55)
    run, refusals = holdout.start_run(), []

    for _ in range(2):
        with pytest.raises(BudgetExhausted, match="raise the budget") as refusal:
            run.query_many([1 - labels] * 9, [0.0] * 9, idempotency_key="batch")
        refusals.append(refusal.value.answers)

    assert refusals[0] == refusals[1]
    assert 0 < len(refusals[0]) < 9
    assert millionths(answer.cost_bits for answer in refusals[0]) == millionths(
        [holdout.budget().spent]
    )


def test_a_replay_gets_the_stored_reply_even_once_the_budget_is_gone(seal, labels):
    holdout, predictions = seal(labels, budget_bits=60), with_error(labels, 0.3)
    run = holdout.start_run(threshold=0, noise=0.05)
    with ThreadPoolExecutor(8) as pool:
        answers = set(
            pool.map(lambda _: run.query(predictions, 1.0, idempotency_key="k"), range(8))
        )
    assert [holdout.budget().spent] == [answer.cost_bits for answer in answers]
    drain(run, predictions)

    assert {run.query(predictions, 1.0, idempotency_key="k")} == answers
    with pytest.raises(IdempotencyKeyReused):
        run.query(predictions, 0.9, idempotency_key="k")


def test_one_tokens_key_does_not_open_anothers_reply(holdout, labels, service):
    other = Client(service.url, holdout.issue_token("other")).holdout(holdout.name)
    runs = [each.start_run(name="shared") for each in (holdout, other)]

    answers = [run.query(labels, 0.0, idempotency_key="k") for run in runs]

    assert answers[0].cost_bits > answers[1].cost_bits
    assert runs[0].describe()["answers"] == 2


def test_sealing_and_issuing_a_token_are_replayed_too(http, name, labels):
    def twice(path, body):
        replies = [http("POST", path, body, headers={"Idempotency-Key": name}) for _ in range(2)]
        assert [reply.status for reply in replies] == [201, 201]
        assert replies[0].json() == replies[1].json()

    twice("/v1/holdouts", {"name": name, "labels": labels})
    twice(f"/v1/holdouts/{name}/tokens", {"name": "job"})


@pytest.mark.parametrize(("vault", "least", "most"), [(0, 3, 20), (2 / 3, 0.8, 1.25)])
def test_a_draining_search_widens_the_interval_only_with_no_vault(seal, labels, vault, least, most):
    predictions = with_error(labels, 0.3)
    fresh = seal(labels, vault=vault).certify(predictions)
    holdout = seal(labels, vault=vault, budget_bits=400)

    drain(holdout.start_run(), predictions)

    worn = holdout.certify(predictions)
    assert least < (worn.high - worn.low) / (fresh.high - fresh.low) < most


def test_all_that_is_free_is_the_same_whatever_the_labels(seal, http, rng):
    """Two holdouts with unrelated labels answer alike until someone pays."""
    labels, seen = rng.integers(0, 2, 2000), []
    for values in (labels, rng.permutation(labels)):
        holdout = seal(values, budget_bits=15)
        holdout.start_run(name="r")
        base = f"/v1/holdouts/{holdout.name}"
        replies = [
            http("POST", f"{base}/runs/r/queries", {"predictions": labels, "estimate": 0}),
            http("POST", f"{base}/runs/r/steps", {"candidates": [labels], "estimates": [0]}),
            http("POST", f"{base}/certificates", {"predictions": labels, "metric": "f1"}),
            http("POST", f"{base}/certificates", {"predictions": labels + 1}),
            *(http("GET", base + path) for path in ("/runs/r", "/budget", "/totals")),
        ]
        varying = {"id", "name", "created", "updated"}
        described = {k: v for k, v in http("GET", base).json().items() if k not in varying}
        seen.append(
            [described, *((each.status, each.data, sorted(each.headers)) for each in replies)]
        )

    assert seen[0] == seen[1]
    assert [status for status, *_ in seen[0][1:5]] == [402, 402, 402, 422]


def test_the_log_holds_exactly_what_was_told(holdout, http, labels):
    path = f"/v1/holdouts/{holdout.name}/runs/{holdout.start_run().name}"
    batch = {"candidates": [with_error(labels, 0.3), labels], "estimates": [0.1, 0.01]}

    told = [http("POST", f"{path}/{route}", batch).json() for route in ("queries", "steps")]

    assert [entry.details for entry in holdout.audit()][-2:] == told
