"""Time and memory of sealing and refreshing, and what many earlier holdouts add to them.

python -m benchmarks.sealing [--rows 1000000] [--holdouts 500]
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np
import redis

from holdoutguard.demo.child_service import temporary_service
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger.registry import MARKS
from holdoutguard_service.store.redis.keys import SERVICE, key

EDITIONS = 4


def peak_mib(pid):
    """The most memory that a process or any of its descendants has held. Linux only."""
    own = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    children = Path(f"/proc/{pid}/task").glob("*/children")
    pids = [child for listing in children for child in listing.read_text().split()]
    return max([int(own[1]) / 1024, *map(peak_mib, pids)])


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
    began = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - began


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
