"""One client's queries, against scoring locally and against an empty route."""

import numpy as np
import orjson
import pandas as pd

from benchmarks.speed.harness import SCIKIT_LEARN, Row, described, dressed
from holdoutguard.http.transport import Transport
from tests.support.helpers import Http

BATCH = 64
_TIMED_IN_SCIKIT_LEARN = 4  # of each batch; its time is the same for every candidate


def _in_a_row(values):
    """A search sends its requests back to back. Large inputs go singly, to spare memory."""
    return 10 if values < 1_000_000 else 1


def _empty_route(harness):
    transport = Transport(harness.baseline_url, "none", timeout=60, patience=10, ca_certs=None)
    return lambda body=None: transport.request("POST", "/empty", body)


def latency(harness):
    labels = harness.rng.integers(0, 2, 10_000)
    run, empty = harness.analyst_holdout(labels).start_run(), _empty_route(harness)
    times = harness.race(
        lambda: harness.guesses(labels, 2, 1)[0],
        lambda p: run.query(p, 0.15),
        lambda _: empty(),
        in_a_row=10,
    )
    yield Row("one query, error, 10,000 rows", "an empty route", *times, at_most=3.5)


def _against_scikit_learn(
    harness, metric, rows, count, target, *, classes=2, kind=None, idle=False, **sealing
):
    codes = harness.labels(metric, rows, classes)
    labels = dressed(codes, kind)
    holdout = harness.analyst_holdout(labels, **sealing)
    run, score = holdout.start_run(metric=metric), SCIKIT_LEARN[metric]
    weights = {"sample_weight": sealing["weights"]} if "weights" in sealing else {}

    def fresh(count=count):
        return dressed(harness.predictions(metric, codes, classes, count), kind)

    value = score(labels, fresh(1)[0])
    estimate = 1 - value if metric == "error" else value
    timed = count if rows < 10_000 or metric in ("mse", "mae") else _TIMED_IN_SCIKIT_LEARN
    ours, theirs = harness.race(
        fresh,
        lambda p: (
            run.query(p[0], estimate) if count == 1 else run.query_many(p, [estimate] * count)
        ),
        lambda p: [score(labels, each, **weights) for each in p[:timed]],
        in_a_row=1 if idle else _in_a_row(rows * count),
    )
    size = "one query" if count == 1 else f"{count} queries"
    work = described(
        size, metric, rows, classes, *filter(None, [kind, idle and "after idling"]), *sealing
    )
    return Row(work, "scikit-learn", ours, theirs * count / min(count, timed), target)


def batches(harness):
    for rows in (100, 10_000, 100_000, 1_000_000):
        yield _against_scikit_learn(harness, "error", rows, BATCH, 10)
    yield _against_scikit_learn(harness, "error", 100, BATCH, 10, idle=True)


def other_inputs(harness):
    for kind in ("strings", "string objects", "pandas integers", "pandas strings"):
        yield _against_scikit_learn(harness, "error", 10_000, BATCH, 10, kind=kind)
    yield _against_scikit_learn(harness, "error", 10_000, BATCH, 10, classes=5)
    for metric in ("log_loss", "brier"):
        yield _against_scikit_learn(harness, metric, 10_000, BATCH, 10, classes=5)


def probabilities(harness):
    for metric in ("log_loss", "brier", "roc_auc"):
        for rows in (10_000, 100_000):
            yield _against_scikit_learn(harness, metric, rows, BATCH, 2)


def large(harness):
    for metric in ("error", "log_loss"):
        yield _against_scikit_learn(harness, metric, 1_000_000, 1, 2)


def regression_batches(harness):
    yield _against_scikit_learn(harness, "mse", 100_000, BATCH, None)
    yield _against_scikit_learn(harness, "mae", 100_000, BATCH, None)
    targets = harness.labels("mse", 100_000, 0)
    run = harness.analyst_holdout(targets).start_run()

    def fresh():
        batch = harness.predictions("mse", targets, 0, BATCH)
        return batch, batch.compress(run.holdout.search_mask(), axis=1)

    times = harness.race(
        fresh,
        lambda both: run.query_many(both[1], [1.0] * BATCH),
        lambda both: [SCIKIT_LEARN["mse"](targets, each) for each in both[0]],
        in_a_row=1,
    )
    work = described(f"{BATCH} queries", "mse", 100_000, 2, "given just the search rows")
    yield Row(work, "scikit-learn", *times)


def sealed_extras(harness):
    rows = 100_000
    for extra in ({"weights": 1 + harness.rng.random(rows)}, {"groups": np.arange(rows) // 5}):
        yield _against_scikit_learn(harness, "error", rows, BATCH, 2, **extra)
    labels, order = harness.labels("error", rows, 2), harness.rng.permutation(rows)
    truth = pd.Series(labels, [f"customer-{number}" for number in range(rows)])
    run, ids = harness.analyst_holdout(labels, ids=truth.index).start_run(), truth.index[order]
    times = harness.race(
        lambda: pd.Series(harness.guesses(labels, 2, 1)[0][order], ids),
        lambda p: run.query(p, 0.15),
        lambda p: SCIKIT_LEARN["error"](truth, p.reindex(truth.index)),
        in_a_row=10,
    )
    work = described("one query", "error", rows, 2, "shuffled text ids")
    yield Row(work, "scikit-learn", *times, at_least=2)


def _regression(harness, rows):
    targets = harness.rng.normal(size=rows)
    run, empty = harness.analyst_holdout(targets).start_run(), _empty_route(harness)
    times = harness.race(
        lambda: targets + harness.rng.normal(size=rows),
        lambda p: run.query(p, 1.0),
        lambda p: empty({"predictions": p, "estimate": 1.0}),
        in_a_row=_in_a_row(rows),
    )
    return Row(f"one query, mse, {rows:,} rows", "an empty route", *times, at_most=3.5)


def regression(harness):
    for rows in (100, 10_000, 1_000_000, 5_000_000):
        yield _regression(harness, rows)


def _post_json(http, path, body):
    response = http("POST", path, body=body, headers={"Content-Type": "application/json"})
    assert response.status < 300, response.data


def plain_json(harness):
    yield _json_certificate(harness)
    yield _json_query(harness)


def _json_certificate(harness):
    labels = harness.labels("roc_auc", 100_000, 2)
    path = f"/v1/holdouts/{harness.analyst_holdout(labels).name}/certificates"
    http = Http(harness.service.url, harness.token)

    def fresh():
        scores = harness.predictions("roc_auc", labels, 2, 1)[0].tolist()
        return orjson.dumps({"predictions": scores, "metric": "roc_auc"})

    times = harness.race(
        fresh,
        lambda body: _post_json(http, path, body),
        lambda body: SCIKIT_LEARN["roc_auc"](labels, orjson.loads(body)["predictions"]),
        in_a_row=1,
    )
    return Row(described("certificate", "roc_auc", 100_000, 2, "JSON"), "scikit-learn", *times, 1)


def _json_query(harness):
    labels = harness.rng.integers(0, 2, 10_000)
    run = harness.analyst_holdout(labels).start_run()
    ours, theirs = Http(harness.service.url, harness.token), Http(harness.baseline_url, None)
    path = f"/v1/holdouts/{run.holdout.name}/runs/{run.name}/queries"
    times = harness.race(
        lambda: orjson.dumps(
            {"predictions": harness.guesses(labels, 2, 1)[0].tolist(), "estimate": 0.15}
        ),
        lambda body: _post_json(ours, path, body),
        lambda body: _post_json(theirs, "/v1/naive", body),
        in_a_row=10,
    )
    work = described("one query", "error", 10_000, 2, "JSON")
    return Row(work, "Flask, marshmallow and scikit-learn", *times, at_least=5)
