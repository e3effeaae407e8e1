"""What a worker and Redis need, at the limits and in ordinary use.

python -m benchmarks.memory      (Linux only: it reads /proc)
"""

import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tabulate import tabulate

from holdoutguard_core import limits, wire
from holdoutguard_service.store.redis.keys import key
from tests.support.faults import children_of, service_on
from tests.support.helpers import Http, with_error
from tests.support.servers import Server

QUERIES = 5000
FRAME = {"Content-Type": wire.MEDIA_TYPE}


def peak_mib(pid, action):
    """The most that process `pid` held while `action` ran."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    action()
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def largest_requests(api):
    rng, client, http = np.random.default_rng(0), api.client(), Http(api.url, api.admin_token)
    rows = limits.ROWS
    classes, amounts = rng.integers(0, 2, rows, dtype=np.int8), rng.normal(size=rows)

    def batch(holdout, metric, row):
        run = client.holdout(holdout).start_run(metric=metric)
        size = row.nbytes // 8 if row.dtype == bool else row.nbytes
        count = min(limits.BATCH_VALUES // rows, limits.BODY_BYTES // size)
        body = {"candidates": np.tile(row, (count, 1)), "estimates": [0.5] * count}
        path = f"/v1/holdouts/{holdout}/runs/{run.name}/queries"
        response = http("POST", path, body=b"".join(wire.encode(body)), headers=FRAME)
        assert response.status == 200, response.data

    def as_json():
        body = {"predictions": classes}
        assert http("POST", "/v1/holdouts/classes/certificates", body).status == 201

    def crowd():
        labels = classes[:2_000_000] > 0
        name = client.seal("crowd", rng.permutation(labels)).name
        run, body = client.holdout(name).start_run(), {"predictions": labels, "estimate": 0.5}
        frame, path = b"".join(wire.encode(body)), f"/v1/holdouts/{name}"

        def send(number):
            if number % 2:
                return http("POST", f"{path}/runs/{run.name}/queries", body=frame, headers=FRAME)
            question = {"predictions": np.roll(labels, number), "metric": "f1"}
            certified = b"".join(wire.encode(question))
            return http("POST", f"{path}/certificates", body=certified, headers=FRAME)

        with ThreadPoolExecutor(100) as pool:
            assert {each.status for each in pool.map(send, range(100))} == {200, 201}

    yield "idle", lambda: None
    yield "100 requests at once, each of 2,000,000 bits", crowd
    yield "seal 5,000,000 classes", lambda: client.seal("classes", classes)
    yield "seal 5,000,000 numbers", lambda: client.seal("amounts", amounts)
    yield "5,000,000 predictions as JSON", as_json
    yield "the largest batch, error", lambda: batch("classes", "error", classes > 0)
    yield "the largest batch, mse", lambda: batch("amounts", "mse", amounts.astype("f4"))
    scores = rng.random(rows, np.float32)
    yield "the largest batch, roc_auc", lambda: batch("classes", "roc_auc", scores)
    ids = [f"customer-{each}" for each in rng.permutation(rows)]
    yield "seal 5,000,000 classes with text ids", lambda: client.seal("ids", classes[::-1], ids=ids)


def sealed_mib(redis):
    names = redis.client.keys("*:sealed")
    return sum(redis.client.memory_usage(name, samples=0) for name in names) / limits.MIB


def bytes_per_request(api, redis, size):
    """For a batch of `size` answers: while its reply is stored, and for good."""
    rng, requests = np.random.default_rng(size), QUERIES if size == 1 else QUERIES // 5
    labels = rng.integers(0, 2, 1000)
    holdout = api.client().seal(f"batches-of-{size}", labels, budget_bits=1e6)
    run, candidates = holdout.start_run(), [with_error(labels, 0.2)] * size

    def usage(pattern):
        names = redis.client.keys(key(holdout.id, pattern))
        return sum(redis.client.memory_usage(name, samples=0) for name in names)

    before = usage("*")
    for _ in range(requests):
        run.query_many(candidates, rng.normal(0.2, 0.02, size))
    added = usage("*") - before
    return size, added // requests, (added - usage("reply:*")) // requests


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "redis")) as redis,
        service_on(redis.url, Path(folder, "api")) as api,
    ):
        sizes = [bytes_per_request(api, redis, size) for size in (1, 64)]
        print(tabulate(sizes, ("answers", "bytes for a day", "for good")), end="\n\n")
        [worker], rows = children_of(api.process.pid), []
        for name, action in largest_requests(api):
            stored = sealed_mib(redis)
            peak = peak_mib(worker, action)
            rows.append((name, peak, sealed_mib(redis) - stored))
        headers = "request", "worker's peak, MiB", "added to Redis, MiB"
        print(tabulate(rows, headers, floatfmt=".1f"))


if __name__ == "__main__":
    main()
