"""The slice finder over HTTP, beside sliceline and divexplorer in process.

python -m benchmarks.slices --data DIR [trials] [adult] [large] [variants]

DIR holds adult.csv.gz, UCI's census income data with its target in the column `label`.
"""

import argparse
import statistics
import time
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from tabulate import tabulate

from benchmarks.slices_peers import PEERS, binned
from holdoutguard.demo.child_service import temporary_service
from tests.support.slices_data import PLANTED, planted_errors, random_columns

MIN_SIZE = 30
TRIALS = 200


def seal(client, labels, **options):
    """With no vault, so that every tool searches the same rows."""
    return client.seal(uuid.uuid4().hex, labels, override="duplicate", vault=0, **options)


def trial(client, rng, planted):
    """For each tool, whether it reports the planted slice, or on noise any slice."""
    columns = random_columns(rng)
    errors = planted_errors(rng, columns) if planted else (rng.random(2_000) < 0.2) * 1.0
    frame, labels = pd.DataFrame(columns), rng.integers(2, size=2_000)
    ours = seal(client, labels).find_slices(labels ^ errors.astype(int), frame)
    outcome = {"holdoutguard": PLANTED in map(str, ours) if planted else bool(ours)}
    for name, peer in PEERS.items():
        theirs = peer(binned(frame), errors, 2, MIN_SIZE)
        outcome[name] = {"a=0", "b=0"} in theirs if planted else bool(theirs)
    return outcome


def trials(client, _):
    rng, table = np.random.default_rng(0), []
    for title, planted in (("any slice on noise", False), ("planted slice in the top 5", True)):
        outcomes = pd.DataFrame(trial(client, rng, planted) for _ in range(TRIALS))
        table.append({f"{TRIALS} trials": title, **outcomes.mean()})
    print(tabulate(table, "keys", "github", floatfmt=".1%"))


def seconds(function, *arguments, **options):
    """The median of up to 7 calls, as many as begin within 3 seconds."""
    times = []
    while len(times) < 7 and sum(times) < 3:
        start = time.perf_counter()
        function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(holdout, predictions, frame, metric, losses, depths):
    """All start from the raw frame. Ours asks for 50 slices, so that it never stops early."""
    table, ready = [], binned(frame)
    PEERS["sliceline"](ready[:500], losses[:500], 3, MIN_SIZE)  # numba compiles on first use
    binning = seconds(binned, frame)
    for depth in depths:
        settings = {"k": 50, "max_depth": depth, "min_size": MIN_SIZE}
        ours = seconds(holdout.find_slices, predictions, frame, metric, **settings)
        theirs = {
            name: binning + seconds(peer, ready, losses, depth, MIN_SIZE)
            for name, peer in PEERS.items()
        }
        lead = f"{min(theirs.values()) / ours:.1f}×"
        table.append({"depth": depth, "holdoutguard": ours, **theirs, "lead": lead})
    print(f"Seconds on {len(frame):,} rows of {frame.shape[1]} attributes")
    print(f"Each peer's time includes {binning:.2g} to bin them.")
    print(tabulate(table, "keys", "github", floatfmt=".3g"))


def adult(client, data):
    frame = pd.read_csv(data / "adult.csv.gz").sample(frac=1, random_state=0)
    labels = (frame.pop("label") == ">50K").to_numpy()
    features = frame.apply(lambda c: c if c.dtype.kind == "i" else c.astype("category").cat.codes)
    half = len(frame) // 2
    forest = RandomForestClassifier(random_state=0).fit(features[:half], labels[:half])
    predictions = forest.predict_proba(features[half:])[:, 1]
    frame, labels = frame[half:], labels[half:]
    holdout = seal(client, labels)
    found = holdout.find_slices(predictions, frame, "log_loss")
    print(found, holdout.budget(), sep="\n")
    holdout.set_budget(1e6)
    losses = -np.log(np.where(labels, predictions, 1 - predictions).clip(np.exp(-found.cap)))
    race(holdout, predictions, frame, "log_loss", losses, (1, 2, 3))


def large(client, _):
    rng = np.random.default_rng(0)
    columns = random_columns(rng, 500_000)
    errors, labels = planted_errors(rng, columns), rng.integers(2, size=500_000)
    holdout = seal(client, labels, budget_bits=1e6)
    race(holdout, labels ^ errors.astype(int), pd.DataFrame(columns), "error", errors, (1, 2))


def variants(client, _):
    """A default search with weights, with groups of 5, and with all attributes sealed."""
    rng, table = np.random.default_rng(0), []
    for rows in (2_000, 500_000):
        columns = random_columns(rng, rows)
        errors, times = planted_errors(rng, columns).astype(int), {"rows": f"{rows:,}"}
        for name, options in {
            "plain": {},
            "weights": {"weights": rng.uniform(0.5, 2, rows)},
            "groups": {"groups": rng.permutation(rows) // 5},
            "sealed": {"attributes": columns},
        }.items():
            labels = rng.integers(2, size=rows)
            holdout = seal(client, labels, budget_bits=1e6, **options)
            own = None if name == "sealed" else columns
            times[name] = seconds(holdout.find_slices, labels ^ errors, own)
        table.append(times)
    print(tabulate(table, "keys", "github", floatfmt=".2g"))


def main():
    parts = {part.__name__: part for part in (trials, adult, large, variants)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    with temporary_service() as service:
        for name in arguments.parts:
            parts[name](service.client(), arguments.data)
            print(flush=True)


if __name__ == "__main__":
    main()
