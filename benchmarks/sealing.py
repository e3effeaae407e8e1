"""Processor time and memory of sealing and refreshing, and what many earlier holdouts add to them.

python -m benchmarks.sealing [--rows 1000000] [--holdouts 500]
"""

import argparse
import os
import re
from pathlib import Path

import numpy as np
import redis

from holdoutguard.demo.child_service import temporary_service
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger.registry import MARKS
from holdoutguard_service.store.redis.keys import SERVICE, key

EDITIONS = 4


def family(pid):
    """A process and all its descendants. Linux only."""
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    return [
        pid,
        *(
            each
            for found in listings
            for child in found.read_text().split()
            for each in family(child)
        ),
    ]


def peak_mib(pid):
    statuses = (Path(f"/proc/{each}/status").read_text() for each in family(pid))
    return max(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) / 1024


def processor_seconds():
    """Of this process, the service and its Redis."""
    stats = (
        path
        for pid in family(os.getpid())
        for path in Path(f"/proc/{pid}/task").glob("*/schedstat")
    )
    return sum(int(path.read_text().split()[0]) for path in stats) / 1e9


def bytes_of_marks(service):
    with socket_url(service.state_dir) as url, redis.Redis.from_url(url, protocol=2) as store:
        return store.memory_usage(key(SERVICE, MARKS), samples=0)


def cases(rows, rng):
    labels, ids = rng.integers(0, 2, rows), rng.permutation(rows) * 7
    groups = rng.integers(0, 10**12, rows // 5 + 1).repeat(5)[:rows]
    yield "classes, integer ids", {"labels": labels, "ids": ids}
    yield "targets, ids and groups", {"labels": rng.normal(size=rows), "ids": ids, "groups": groups}
    yield "classes, text ids", {"labels": labels, "ids": [f"row-{n}" for n in ids.tolist()]}


def timed(call, *arguments, **options):
    began = processor_seconds()
    return call(*arguments, **options), processor_seconds() - began


def large(rows, rng):
    """Each refresh replaces a twentieth of the rows. Other labels are sealed in between."""
    print(f"| {rows:,} rows | seal, s | refresh, s | marks, bytes a row | peak MiB |")
    print("| --- | --- | --- | --- | --- |")
    step = rows // 20
    for title, columns in cases(rows + EDITIONS * step, rng):
        first, *later = (
            {name: each[start : start + rows] for name, each in columns.items()}
            for start in range(0, (EDITIONS + 1) * step, step)
        )
        with temporary_service() as service:
            holdout = service.client().seal("large", **first)
            size, peak = bytes_of_marks(service) / rows, peak_mib(service.process.pid)
            seconds = []
            for number, edition in enumerate(later):
                unrelated = edition | {"labels": rng.permutation(edition["labels"]) * (number + 2)}
                sealing = timed(service.client().seal, f"other-{number}", **unrelated)[1]
                seconds.append((sealing, timed(holdout.refresh, **edition)[1]))
            sealing, refreshing = np.median(seconds, axis=0)
        print(f"| {title} | {sealing:.2f} | {refreshing:.2f} | {size:.1f} | {peak:,.0f} |")


def piling_up(holdouts, rng):
    print(f"\n| 2,000 rows | first, ms | after {holdouts:,}, ms | linked |")
    print("| --- | --- | --- | --- |")
    for title, step in {"other ids each time": 2000, "the same counter each time": 0}.items():
        with temporary_service() as service:
            seal = service.client().seal
            sealed, seconds = zip(
                *(
                    timed(seal, f"s{n}", rng.integers(0, 2, 2000), ids=np.arange(2000) + n * step)
                    for n in range(holdouts)
                ),
                strict=True,
            )
        first, last = (1000 * np.median(part) for part in (seconds[:30], seconds[-30:]))
        linked = sum(bool(each.description.notices) for each in sealed)
        print(f"| {title} | {first:.0f} | {last:.0f} | {linked} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--holdouts", type=int, default=500)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    if options.rows:
        large(options.rows, rng)
    if options.holdouts:
        piling_up(options.holdouts, rng)


if __name__ == "__main__":
    main()
