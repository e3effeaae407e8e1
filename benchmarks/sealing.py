"""Time and memory of sealing, and what many earlier holdouts add to it.

python -m benchmarks.sealing [--rows 5000000] [--holdouts 1000]
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np

from holdoutguard.demo.child_service import temporary_service


def peak_mib(pid):
    """The most memory that a process or any of its descendants has held. Linux only."""
    own = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    children = Path(f"/proc/{pid}/task").glob("*/children")
    pids = [child for listing in children for child in listing.read_text().split()]
    return max([int(own[1]) / 1024, *map(peak_mib, pids)])


def cases(rows, rng):
    labels, ids = rng.integers(0, 2, rows), rng.permutation(rows) * 7
    groups = rng.integers(0, rows // 5, rows)
    yield "classes", labels, {}
    yield "classes, integer ids and groups", labels, {"ids": ids, "groups": groups}
    yield "targets, integer ids and groups", rng.normal(size=rows), {"ids": ids, "groups": groups}
    named = {
        "ids": [f"row-{n}" for n in ids.tolist()],
        "groups": [f"c{n}" for n in groups.tolist()],
    }
    yield "classes, string ids and groups", labels, named


def timed_seal(client, name, labels, **options):
    began = time.perf_counter()
    client.seal(name, labels, **options)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--holdouts", type=int, default=1_000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    print(f"| {options.rows:,} rows | seconds | service's peak MiB |\n| --- | --- | --- |")
    for title, labels, given in cases(options.rows, rng):
        with temporary_service() as service:
            seconds = timed_seal(service.client(), "large", labels, **given)
            print(f"| {title} | {seconds:.1f} | {peak_mib(service.process.pid):,.0f} |")
    with temporary_service() as service:
        client = service.client()
        seconds = [
            timed_seal(client, f"small-{n}", rng.integers(0, 2, 2000), ids=range(2000))
            for n in range(options.holdouts)
        ]
        twins = sum(bool(each.description.notices) for each in client.holdouts())
    first, last = (1000 * np.median(part) for part in (seconds[:20], seconds[-20:]))
    print(
        f"\n2,000 rows with the same ids: {first:.0f} ms at first, {last:.0f} ms after "
        f"{options.holdouts:,} holdouts. {twins} were taken for twins."
    )


if __name__ == "__main__":
    main()
