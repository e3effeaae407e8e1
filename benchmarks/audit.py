"""Reading, exporting and verifying a long log. It reads /proc, so it needs Linux.

python -m benchmarks.audit [--entries N] [--holdouts N]
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from holdoutguard.demo.child_service import temporary_service
from holdoutguard_core.log import entries
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing.codes import to_bits
from holdoutguard_core.pricing.run_code import RunCode
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger.changes import Change
from holdoutguard_service.store.ledger.ledgers import Author, Ledgers
from holdoutguard_service.store.redis.connection import Backend
from tests.support.helpers import Http

TOKENS, RUNS, BATCH, REPEATS = 10, 100, 1_000, 30

# The command, and then its own peak memory: a child's `ru_maxrss` starts from its parent's.
MEASURED_COMMAND = """
import atexit, sys
from holdoutguard.cli import main
atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read()))
main()
"""


class Filler:
    """Commits priced answers with the service's own script, but a thousand to a disk sync."""

    def __init__(self, client, backend):
        self._rng, self._backend, self._queue = np.random.default_rng(0), backend, []
        self._labels = self._rng.integers(0, 2, 10_000)
        self.holdout = client.seal("long", self._labels, budget_bits=1_000_000)
        for number in range(TOKENS):
            self.holdout.issue_token(f"team-{number}")
        self._authors = [Author(grant) for grant in Ledgers(backend).grants(self.holdout.id)]
        self._codes = {self.holdout.start_run(name=f"run-{n}").name: RunCode() for n in range(RUNS)}
        self._scale, self.answers = (
            scale_for(Metric("error"), self.holdout.description.summary),
            0,
        )

    def run(self, ledger, script, keys, *arguments, durable):
        """Stands in for the backend's, to queue a commit."""
        self._queue.append(("EVALSHA", script.sha, len(keys), *keys, *arguments))
        return [0] * 6  # a position

    def fill(self, answers):
        ledgers = Ledgers(self)
        while self.answers < answers:
            for number in self._rng.integers(RUNS, size=BATCH).tolist():
                change = self._answer(f"run-{number}")
                ledgers.commit(self.holdout.id, change, self._authors[number % TOKENS])
            replies = self._backend.call(self.holdout.id, *self._queue)
            assert all(isinstance(reply, list) for reply in replies), replies[-1]
            self._queue.clear()
            self.answers += BATCH
            self.holdout.certify(self._labels ^ (self._rng.random(len(self._labels)) < 0.2))

    def _answer(self, run):
        code, grid, estimate = self._codes[run], self._scale.grid, self._rng.uniform(0.1, 0.3)
        answer = {"value": estimate, "source": "estimate", "threshold": self._scale.threshold}
        if self._rng.random() < 0.01:
            cell, estimate = grid.cell(estimate), 0.0  # which teaches the run no shift
            cost = code.reveal(grid, cell, estimate)
            answer.update(value=grid.value(cell), source="holdout", cell=cell, estimate=estimate)
        else:
            cost = code.stand()
        details = {"answers": [answer | {"cost_bits": to_bits(cost)}]}
        return Change(entries.runs.Query, details, cost=cost, needed=cost, answers=1, run=run)


def time_long_log(service, holdout):
    api, page = f"/v1/holdouts/{holdout.name}", f"/audit/holdouts/{holdout.name}"
    certificates = list(holdout.certificates())
    middle = certificates[len(certificates) // 2]
    cursor = f"{middle.issued.timestamp() * 1000:.0f}-1"
    paths = {
        "one holdout, web page with charts": page,
        "the same, from the middle of the log": f"{page}?cursor={cursor}",
        "the budget, with its verdict": f"{api}/budget",
        "totals by run": f"{api}/totals?by=run",
        "100 entries from the middle": f"{api}/audit?cursor={cursor}",
        "1,000 entries from the middle": f"{api}/audit?cursor={cursor}&limit=1000",
        "1,000 entries of one token, run and kind": f"{api}/audit?token=team-3&run=run-3"
        "&kind=query&limit=1000",
        "a token and a run that never met": f"{api}/audit?token=team-3&run=run-4&kind=query",
        "a certificate by id": f"{api}/certificates/{middle.id}",
    }
    time_reads(service, "read", paths)
    time_commands(service, ("audit", holdout.name), ("certificate", middle.id))


def time_many_holdouts(service, count):
    rng, client = np.random.default_rng(1), service.client()
    for number in range(count):
        labels = rng.integers(0, 2, 1_000)
        holdout = client.seal(f"small-{number}", labels)
        holdout.certify(labels + rng.normal(size=len(labels)), "roc_auc")
    paths = {"the overview, web page": "/audit", "the list": "/v1/holdouts", "metrics": "/metrics"}
    time_reads(service, f"{count:,} more holdouts", paths)
    time_commands(service, ("audit",))


def time_commands(service, *lines):
    """Each starts a new Python."""
    for line in lines:
        print_times(f"`{line[0]}{' ...' * (len(line) > 1)}`", partial(command, service, *line), 5)


def print_times(name, action, repeats):
    times = timeit.repeat(action, number=1, repeat=repeats)
    print(
        f"| {name} | {1000 * statistics.median(times):.1f} | {1000 * max(times):.1f} |", flush=True
    )


def time_reads(service, heading, paths):
    http = Http(service.url, service.admin_token)
    signed_in = http("POST", "/audit/sign-in", fields={"token": service.admin_token})
    cookie = {"Cookie": signed_in.headers["Set-Cookie"].partition(";")[0]}

    def read(path):
        assert http("GET", path, headers=cookie).status == 200

    print(f"\n| {heading} | median, ms | slowest, ms |\n| --- | --- | --- |")
    for name, path in paths.items():
        print_times(name, partial(read, path), REPEATS)


def peak_mib(status):
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def download(service, form):
    path = f"/v1/holdouts/long/audit/export?format={form}"
    reply = Http(service.url, service.admin_token)("GET", path, preload_content=False)
    assert sum(piece.count(b"\n") for piece in reply.stream()) > BATCH
    [counter] = service.state_dir.glob("metrics/counter_*.db")  # named after the worker
    return peak_mib(Path(f"/proc/{counter.stem.removeprefix('counter_')}/status").read_text())


def command(service, *arguments):
    line = [sys.executable, "-c", MEASURED_COMMAND, *arguments, "--state-dir", service.state_dir]
    done = subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return peak_mib(done.stderr.decode())


def time_whole_log(service, answers):
    print(f"\n| {answers:,} answers | seconds | peak MiB |\n| --- | --- | --- |")
    for name, measure in {
        "JSON Lines over HTTP, in the worker": lambda: download(service, "json"),
        "CSV over HTTP, in the worker": lambda: download(service, "csv"),
        "`audit --format csv`": lambda: command(service, "audit", "long", "--format", "csv"),
        "`verify`": lambda: command(service, "verify", "long"),
    }.items():
        began = time.perf_counter()
        peak = measure()
        print(f"| {name} | {time.perf_counter() - began:.1f} | {peak:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=200_000)
    parser.add_argument("--holdouts", type=int, default=300)
    options = parser.parse_args()
    with (
        temporary_service("--workers", "1") as service,
        socket_url(service.state_dir) as url,
    ):
        filler = Filler(service.client(), Backend(url, timeout=300))
        filler.fill(options.entries // 100)
        time_whole_log(service, filler.answers)
        filler.fill(options.entries)
        time_whole_log(service, filler.answers)
        time_long_log(service, filler.holdout)
        time_many_holdouts(service, options.holdouts)


if __name__ == "__main__":
    main()
