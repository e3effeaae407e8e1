"""Small queries and /healthz beside clients that stall, upload slowly or ask for heavy work.

python -m benchmarks.stalls

One worker serves all, so that no query escapes to an idle one. Queries are due 100 times a second,
and each is timed from when it was due: a stall counts against all that it held up.
"""

import argparse
import multiprocessing
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import orjson
import urllib3

from holdoutguard import Client, HoldoutGuardError
from holdoutguard.demo.child_service import ChildService
from holdoutguard_core import limits, wire
from tests.support.helpers import with_error
from tests.support.nginx import make_certificate
from tests.support.stalling import HANDSHAKE, STALLS, connect, stalled

INTERVAL, TARGET_MS, CROWD = 0.01, 250, 20


def holding(kind, count, site, ready, stop):
    with stalled(kind, count, site.url, site.token, site.cert):
        time.sleep(1)  # until the service has taken them all in
        ready.set()
        stop.wait(120)


def slow_uploads(count, site, ready, stop):
    with stalled("stop in a large upload", count, site.url, site.token, site.cert) as uploads:
        ready.set()
        for _ in range(400):
            for upload in uploads:
                upload.sendall(bytes(100_000))
            if stop.wait(0.1):
                return


def crowd(prepare, site, ready, stop):
    """`prepare` gives a request, which each of the crowd sends again and again."""
    method, path, body, media_type = prepare(site.client())
    headers = {"Authorization": f"Bearer {site.token}", "Content-Type": media_type}
    pool = urllib3.PoolManager(maxsize=CROWD, retries=False, timeout=60)
    deadline = time.monotonic() + 120

    def repeat(_):
        while not stop.is_set() and time.monotonic() < deadline:
            reply = pool.request(method, f"{site.url}/v1{path}", body=body, headers=headers)
            assert reply.status in (200, 201, 503), reply.data
            stop.wait(reply.status == 503)  # as Retry-After asks

    ready.set()
    with ThreadPoolExecutor(CROWD) as threads:
        list(threads.map(repeat, range(CROWD)))


def sealed(client, rows):
    labels, name = np.random.default_rng().integers(0, 2, rows), uuid.uuid4().hex
    return client.seal(name, labels, budget_bits=limits.BUDGET), labels


def frame(**fields):
    return b"".join(wire.encode(fields)), wire.MEDIA_TYPE


def batches(rows, count, client, *, as_json=False):
    holdout, _ = sealed(client, rows)
    holdout.start_run(metric="log_loss", name="run")
    fields = {
        "candidates": np.random.default_rng().random((count, rows)).round(3),
        "estimates": [1.0] * count,
    }
    text = as_json and orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    body = (text, "application/json") if as_json else frame(**fields)
    return "POST", f"/holdouts/{holdout.name}/runs/run/queries", *body


def slice_searches(client):
    holdout, labels = sealed(client, 100_000)
    columns = {
        f"c{n}": np.random.default_rng().integers(0, 8, len(labels), dtype=np.uint8)
        for n in range(30)
    }
    body = frame(predictions=with_error(labels, 0.2).astype(bool), attributes=columns)
    return "POST", f"/holdouts/{holdout.name}/slices", *body


def exports(client):
    holdout, labels = sealed(client, 1000)
    run = holdout.start_run()
    for _ in range(1500):
        run.query(labels, 0.0)
    return "GET", f"/holdouts/{holdout.name}/audit/export", None, ""


def neighbours(secure):
    kinds = (HANDSHAKE, "stop in a large upload") if secure else STALLS
    for kind in kinds:
        for count in (40, 400):
            yield f"{count} that {kind}" + " (TLS)" * secure, partial(holding, kind, count)
    if secure:
        return
    for count in (1, CROWD):
        yield f"{count} that upload 48 MiB at 1 MB/s", partial(slow_uploads, count)
    for work, prepare in {
        "send batches of 3 MB": partial(batches, 100_000, 4),
        "send batches of 48 MB": partial(batches, 100_000, 60),
        "send JSON of 240 kB": partial(batches, 10_000, 4, as_json=True),
        "send JSON of 30 MB": partial(batches, 100_000, 50, as_json=True),
        "search for slices": slice_searches,
        "export a log": exports,
    }.items():
        yield f"{CROWD} that {work}", partial(crowd, prepare)


@contextmanager
def beside(neighbour, site):
    context = multiprocessing.get_context("fork")
    ready, stop = context.Event(), context.Event()
    process = context.Process(target=neighbour, args=(site, ready, stop))
    process.start()
    try:
        assert ready.wait(60), "The neighbours could not start."
        yield
    finally:
        stop.set()
        process.join()
    assert process.exitcode == 0


def is_healthy(site):
    with suppress(OSError), connect(site.url, site.cert) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        return connection.recv(12) == b"HTTP/1.1 200"
    return False


def measure(site, runs, predictions, seconds):
    """Each query's milliseconds, and the slowest /healthz on a new connection."""

    def timed(call, due):
        with suppress(HoldoutGuardError):
            if call():
                return 1000 * (time.monotonic() - due)
        return np.inf

    queries, probes, began = [], [], time.monotonic()
    with ThreadPoolExecutor(len(runs)) as threads:
        for number in range(round(seconds / INTERVAL)):
            due = began + number * INTERVAL
            time.sleep(max(due - time.monotonic(), 0))
            query = partial(runs[number % len(runs)].query, predictions, 0.2)
            queries.append(threads.submit(timed, query, due))
            if number % 50 == 0:
                probes.append(threads.submit(timed, partial(is_healthy, site), due))
    return [each.result() for each in queries], max(each.result() for each in probes)


def report(folder, cert, key, options):
    tls = ("--tls-cert", cert, "--tls-key", key) if cert else ()
    with ChildService(folder, "--workers", "1", *tls) as service:
        site = SimpleNamespace(url=service.url, token=service.admin_token, cert=cert)
        site.client = partial(Client, site.url, site.token, ca_certs=cert)
        holdout, labels = sealed(site.client(), 10_000)
        analyst = Client(site.url, holdout.issue_token("other"), ca_certs=cert, patience=0)
        runs = [analyst.holdout(holdout.name).start_run() for _ in range(32)]
        for name, neighbour in neighbours(bool(cert)):
            if options.only in name:
                with beside(neighbour, site):
                    times, probe = measure(site, runs, with_error(labels, 0.2), options.seconds)
                median, worst = np.quantile(times, (0.5, 0.99), method="higher")
                missed = ", missed" * bool(worst > TARGET_MS)
                print(f"| {name} | {median:.1f} | {worst:.0f}{missed} | {probe:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="for each row")
    parser.add_argument("--only", default="", help="the rows that hold this text")
    options = parser.parse_args()
    print("| beside clients | median, ms | 99th percentile, ms | slowest /healthz, ms |")
    print("| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        report(Path(scratch, "plain"), None, None, options)
        report(Path(scratch, "tls"), *make_certificate(Path(scratch)), options)


if __name__ == "__main__":
    main()
