import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speed import __doc__ as about
from benchmarks.speed import baseline_server, certificates, crowd, footprint, queries
from benchmarks.speed.harness import Harness
from holdoutguard.launch import ChildService

RATIOS = (
    queries.latency,
    queries.batches,
    queries.probabilities,
    queries.large,
    queries.other_inputs,
    queries.regression,
    queries.regression_batches,
    queries.sealed_extras,
    queries.plain_json,
    crowd.crowd,
    certificates.large_certificates,
    certificates.large_gates,
    certificates.small_certificates,
    certificates.command,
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
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seconds", type=float, default=2, help="for each row")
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
            print_header("work", "baseline", "ours, ms", "baseline, ms", "ratio", "target")
            for part in RATIOS:
                for row in part(harness) if part.__name__ in options.only else ():
                    print_row(row.cells())
        print_header("what", "measured")
        for part in FOOTPRINTS:
            for cells in (
                part(np.random.default_rng(), folder) if part.__name__ in options.only else ()
            ):
                print_row(cells)


main()
