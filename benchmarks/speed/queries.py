"""One client's queries, against scoring locally and against an empty route."""

import orjson

from benchmarks.speed.harness import SCIKIT_LEARN, Row, dressed
from holdoutguard.estimation import LocalScorer
from holdoutguard.transport import Transport
from tests.support.helpers import Http

BATCH = 64
_TIMED_IN_SCIKIT_LEARN = 4  # of each batch; its time is the same for every candidate


def _in_a_row(values):
    """A search sends its requests back to back. Large inputs go singly, to spare memory."""
    return 10 if values < 1_000_000 else 1


def _empty_route(bench):
    transport = Transport(bench.baseline_url, "none", timeout=60, patience=10, ca_certs=None)
    return lambda body=None: transport.request("POST", "/empty", body)


def latency(bench):
    labels = bench.rng.integers(0, 2, 10_000)
    run, empty = bench.analyst_holdout(labels).start_run(), _empty_route(bench)
    times = bench.race(
        lambda: bench.guesses(labels, 2, 1)[0],
        lambda p: run.query(p, 0.15),
        lambda _: empty(),
        in_a_row=10,
    )
    yield Row("one query, error, 10,000 rows", "an empty route", *times, at_most=2.5)


def _against_scikit_learn(
    bench, metric, rows, count, target, *, classes=2, kind="integers", idle=False
):
    codes = bench.rng.permutation(rows) % classes
    labels = dressed(codes, kind)
    holdout = bench.analyst_holdout(labels)
    run, score = holdout.start_run(metric=metric), SCIKIT_LEARN[metric]

    def fresh(count=count):
        if metric == "error":
            return dressed(bench.guesses(codes, classes, count), kind)
        return bench.probabilities(codes, classes, count)

    estimate = LocalScorer(holdout, metric, labels).value(fresh(1)[0])
    timed = count if rows < 10_000 else min(count, _TIMED_IN_SCIKIT_LEARN)
    ours, theirs = bench.race(
        fresh,
        lambda p: (
            run.query(p[0], estimate) if count == 1 else run.query_many(p, [estimate] * count)
        ),
        lambda p: [score(labels, each) for each in p[:timed]],
        in_a_row=1 if idle else _in_a_row(rows * count),
    )
    size = "one query" if count == 1 else f"{count} queries"
    notes = {kind: kind != "integers", f"{classes} classes": classes != 2, "after idling": idle}
    work = ", ".join([size, metric, f"{rows:,} rows", *filter(notes.get, notes)])
    return Row(work, f"`{score.__name__}`", ours, theirs * count / timed, at_least=target)


def batches(bench):
    for rows in (100, 10_000, 100_000, 1_000_000):
        yield _against_scikit_learn(bench, "error", rows, BATCH, 10)
    yield _against_scikit_learn(bench, "error", 100, BATCH, 10, idle=True)


def other_inputs(bench):
    for kind in ("strings", "string objects", "pandas integers", "pandas strings"):
        yield _against_scikit_learn(bench, "error", 10_000, BATCH, 10, kind=kind)
    yield _against_scikit_learn(bench, "error", 10_000, BATCH, 10, classes=5)
    for metric in ("log_loss", "brier"):
        yield _against_scikit_learn(bench, metric, 10_000, BATCH, 2, classes=5)


def probabilities(bench):
    for metric in ("log_loss", "brier", "roc_auc"):
        for rows in (10_000, 100_000):
            yield _against_scikit_learn(bench, metric, rows, BATCH, 2)


def large(bench):
    for metric in ("error", "log_loss"):
        yield _against_scikit_learn(bench, metric, 1_000_000, 1, 2)


def _regression(bench, metric, rows):
    targets = bench.rng.normal(size=rows)
    run, empty = bench.analyst_holdout(targets).start_run(metric=metric), _empty_route(bench)
    estimate = {"mse": 1, "mae": 0.8}[metric]
    times = bench.race(
        lambda: targets + bench.rng.normal(size=rows),
        lambda p: run.query(p, estimate),
        lambda p: empty({"predictions": p, "estimate": estimate}),
        in_a_row=_in_a_row(rows),
    )
    return Row(f"one query, {metric}, {rows:,} rows", "same bytes, empty route", *times, at_most=2)


def regression(bench):
    for rows in (100, 10_000, 100_000, 1_000_000, 5_000_000):
        yield _regression(bench, "mse", rows)
    yield _regression(bench, "mae", 1_000_000)


def plain_json(bench):
    labels = bench.rng.integers(0, 2, 10_000)
    run = bench.analyst_holdout(labels).start_run()
    ours, theirs = Http(bench.service.url, bench.token), Http(bench.baseline_url, None)

    def post(http, path, body):
        response = http("POST", path, body=body, headers={"Content-Type": "application/json"})
        assert response.status == 200, response.data

    times = bench.race(
        lambda: orjson.dumps(
            {"predictions": bench.guesses(labels, 2, 1)[0].tolist(), "estimate": 0.15}
        ),
        lambda body: post(ours, f"/v1/holdouts/{run.holdout.name}/runs/{run.name}/queries", body),
        lambda body: post(theirs, "/v1/naive", body),
        in_a_row=10,
    )
    yield Row("plain JSON, error, 10,000 rows", "marshmallow and scikit-learn", *times, at_least=5)
