"""Many clients on one run, or at one vault."""

import multiprocessing
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed.harness import Row

CLIENTS = 32
_ROUNDS = 3


def _ask(run, candidates, barrier, seconds, counts, index):
    run.query(candidates[0], 0.15)
    barrier.wait()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        run.query(candidates[counts[index] % len(candidates)], 0.15)
        counts[index] += 1


def _answers(harness, runs, labels):
    """How many answers each client got. A failed request would end its process with an error."""
    context = multiprocessing.get_context("fork")
    barrier, counts = context.Barrier(CLIENTS), context.Array("i", CLIENTS, lock=False)
    clients = [
        context.Process(
            target=_ask,
            args=(run, harness.guesses(labels, 2, 16), barrier, harness.seconds, counts, index),
        )
        for index, run in enumerate(runs)
    ]
    for client in clients:
        client.start()
    for client in clients:
        client.join()
    assert [client.exitcode for client in clients] == [0] * CLIENTS
    return list(counts)


def crowd(harness):
    labels = harness.rng.integers(0, 2, 10_000)
    holdout = harness.analyst_holdout(labels)
    shared, own = [], []
    for _ in range(_ROUNDS):
        shared.append(_answers(harness, [holdout.start_run()] * CLIENTS, labels))
        own.append(_answers(harness, [holdout.start_run() for _ in range(CLIENTS)], labels))
    slowest = min(min(counts) / statistics.mean(counts) for counts in shared)
    times = (harness.seconds / statistics.median(map(sum, rounds)) for rounds in (shared, own))
    work = (
        f"{CLIENTS} clients on one run, for each answer (the slowest got {slowest:.0%} of the mean)"
    )
    yield Row(work, "a run each", *times, at_least=0.7)


def vault_crowd(harness):
    """The same number of certificates on a new holdout, all at once or one by one."""
    for metric in ("error", "roc_auc"):

        def seconds(clients, metric=metric):
            labels = harness.labels(metric, 10_000, 2)
            holdout, models = (
                harness.analyst_holdout(labels),
                harness.predictions(metric, labels, 2, 100),
            )
            began = time.perf_counter()
            with ThreadPoolExecutor(clients) as pool:
                list(pool.map(lambda model: holdout.certify(model, metric), models))
            return time.perf_counter() - began

        times = zip(*((seconds(100), seconds(1)) for _ in range(_ROUNDS)), strict=True)
        work = f"100 certificates at once, {metric}, 10,000 rows"
        yield Row(work, "one by one", *map(statistics.median, times), at_most=1.5)
