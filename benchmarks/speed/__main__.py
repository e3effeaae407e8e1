import argparse
import tempfile
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path

import numpy as np

from benchmarks.speed import __doc__ as about
from benchmarks.speed import baseline_server, certificates, crowd, footprint, queries
from benchmarks.speed.harness import Harness
from holdoutguard.demo.child_service import ChildService

RATIOS = (
    queries.latency,
    queries.regression,
    queries.batches,
    queries.probabilities,
    queries.large,
    queries.other_inputs,
    queries.regression_batches,
    queries.sealed_extras,
    certificates.large_certificates,
    certificates.large_gates,
    queries.plain_json,
    certificates.small_certificates,
    certificates.command,
    crowd.crowd,
    crowd.vault_crowd,
)
FOOTPRINTS = (
    footprint.durable_write,
    footprint.start_up,
    footprint.scaling,
    footprint.at_the_limits,
)


def print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*names):
    print()
    print_row(names)
    print_row(["---"] * len(names))


def main():
    names = [part.__name__ for part in RATIOS + FOOTPRINTS]
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="sections to run")
    parser.add_argument("--seconds", type=float, default=1, help="for each row")
    parser.add_argument(
        "--scratch", help="a folder on the disk to measure; default: the temporary one"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        folder = Path(scratch)
        with (
            ChildService(folder / "state", "--workers", "2") as service,
            baseline_server.running() as url,
        ):
            harness = Harness(service, url, options.seconds, folder)
            parts = (part(harness) for part in RATIOS if part.__name__ in options.only)
            for baseline, rows in groupby(chain.from_iterable(parts), attrgetter("baseline")):
                print_header(f"against {baseline}", "ours, ms", "speed", "target")
                for row in rows:
                    print_row(row.cells())
        if chosen := [part for part in FOOTPRINTS if part.__name__ in options.only]:
            print_header("what", "measured")
        for part in chosen:
            for cells in part(np.random.default_rng(), folder):
                print_row(cells)


main()
