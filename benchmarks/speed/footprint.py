"""Start-up, sealing, cold workers and peak memory. Each yields (what, measured)."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.harness import CLASS_NAMES
from holdoutguard.demo.child_service import ChildService
from holdoutguard_core import limits
from holdoutguard_service.server import private_redis
from holdoutguard_service.store.redis.connection import Backend


def _timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def _median_of_five(action):
    return f"{statistics.median(_timed(action) for _ in range(5)):.2f} s"


def _worker_peak(service):
    """The largest resident set that a worker has had, from Linux's /proc."""
    pid = service.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    statuses = (Path(f"/proc/{child}/status").read_text() for child in children)
    return f"{max(int(text.partition('VmHWM:')[2].split()[0]) for text in statuses) // 1024} MiB"


def start_up(rng, folder):
    yield (
        "`import holdoutguard`, with Python's start",
        _median_of_five(lambda: _python("-c", "import holdoutguard")),
    )
    yield "`holdoutguard --help`", _median_of_five(lambda: _python("-m", "holdoutguard", "--help"))
    times = []
    for _ in range(5):
        service = ChildService(Path(tempfile.mkdtemp(dir=folder)))
        times.append(_timed(service.start))
        service.stop()
    yield "`holdoutguard serve`, until it answers", f"{statistics.median(times):.2f} s"


def durable_write(rng, folder):
    """The part of every query that no tuning removes."""
    with private_redis.running(Path(tempfile.mkdtemp(dir=folder))) as url:
        backend = Backend(url)
        times = [_timed(lambda: backend.call("x", ("SET", "x", bytes(1000)))) for _ in range(2000)]
        backend.close()
    yield (
        "one fsynced write to Redis, and nothing else",
        f"{1000 * statistics.median(times):.2f} ms",
    )


def scaling(rng, folder):
    for rows in (100_000, 1_000_000):
        path, labels = folder / f"{rows}.csv", CLASS_NAMES[rng.integers(0, 2, rows)]
        pd.DataFrame({"x": rng.random(rows), "label": labels}).to_csv(path, index=False)
        with ChildService(folder / f"state-{rows}", "--workers", "1") as service:
            arguments = ("seal", "csv", path, "--label", "label", "--state-dir", service.state_dir)
            seconds = _timed(lambda arguments=arguments: _python("-m", "holdoutguard", *arguments))
            yield (
                f"`holdoutguard seal`, a CSV of {rows:,} rows",
                f"{seconds:.2f} s; worker peak {_worker_peak(service)}",
            )
        with service:
            run, probabilities = (
                service.client().holdout("csv").start_run(metric="log_loss"),
                rng.random(rows),
            )
            cold, warm = (
                _timed(lambda run=run, p=probabilities: run.query(p, 1.0)) for _ in range(2)
            )
            times = f"{1000 * cold:.1f} ms, then {1000 * warm:.1f} ms"
            measured = f"{times}; worker peak {_worker_peak(service)}"
            yield f"a cold worker's first log-loss query, {rows:,} rows", measured


def at_the_limits(rng, folder):
    rows = limits.ROWS
    with ChildService(folder / "state-limits", "--workers", "1") as service:
        client, targets = service.client(), rng.normal(size=rows)
        numbers = client.seal(
            "numbers", targets, ids=rng.permutation(rows), weights=1 + rng.random(rows)
        )
        yield (
            f"sealing {rows:,} targets with ids and weights",
            f"worker peak {_worker_peak(service)}",
        )
        count = limits.BODY_BYTES // targets.nbytes
        numbers.start_run("veto").step(rng.normal(size=(count, rows)), [2.0] * count)
        numbers.certify(targets, "r2")
        yield (
            "then a step as large as a body may be, and an R² certificate",
            f"worker peak {_worker_peak(service)}",
        )
        classes, count = (
            client.seal("classes", rng.integers(0, 2, rows)),
            limits.BATCH_VALUES // rows,
        )
        classes.start_run(metric="f1_macro").step(
            rng.random((count, rows), np.float32) < 0.5, [0.5] * count
        )
        classes.certify(rng.random(rows), "roc_auc")
        yield (
            "then the most labels that a step may hold, and an AUC certificate",
            f"worker peak {_worker_peak(service)}",
        )
