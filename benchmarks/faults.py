"""Many faults under many clients, and then what the clients received against the log.

python -m benchmarks.faults [--topology server] [--rounds 10] [--seed 1]
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from tabulate import tabulate

from tests.support.faults import FAULTS, rig_for

_ROUNDS = {"server": 12, "sentinel": 6, "cluster": 4}
_ANSWERS_PER_FAULT = 500


def exercise(topology, rounds, clients, seed):
    seconds = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        rig_for(topology, Path(folder), clients, seed) as rig,
    ):
        faults, workload = FAULTS[topology] * rounds, rig.workload
        rig.random.shuffle(faults)
        for done, fault in enumerate(faults, start=1):
            began = time.monotonic()
            rig.suffer(fault)
            seconds[fault.__name__].append(time.monotonic() - began)
            while workload.answers < done * _ANSWERS_PER_FAULT:
                with workload.running():
                    time.sleep(0.1)
            print(f"{topology}: {done} of {len(faults)}, {fault.__name__}", file=sys.stderr)
        workload.stop()
        findings = workload.findings()
    rows = [(name, len(times), median(times), max(times)) for name, times in seconds.items()]
    print(tabulate(sorted(rows), ("fault", "times", "median s", "longest s"), floatfmt=".1f"))
    print(
        f"{topology}: {len(faults)} faults, {sum(workload.requests):,} requests, of which "
        f"{sum(workload.refusals):,} met the end of a budget\n{findings}\n",
        flush=True,
    )
    return findings.is_clean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topology", choices=FAULTS, action="append")
    parser.add_argument("--rounds", type=int, help="how often each fault strikes")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    clean = [
        exercise(topology, given.rounds or _ROUNDS[topology], given.clients, given.seed)
        for topology in given.topology or FAULTS
    ]
    sys.exit(0 if all(clean) else 1)


if __name__ == "__main__":
    main()
