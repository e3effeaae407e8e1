"""Feature selection under the protocol of Koulouris (2020, chapter 4), through the real service.

    python -m benchmarks.selection_thesis --data DIR --out DIR

Searches are saved as they end, so a second call goes on from there, or only prints the tables.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import orjson
from threadpoolctl import threadpool_limits

from benchmarks import selection_data as data
from benchmarks.selection_figure import draw
from benchmarks.selection_models import ESTIMATORS, disagreement
from benchmarks.selection_report import report
from benchmarks.selection_runs import ABLATIONS, GRID, MAIN, UNCHECKED, Fits, select
from holdoutguard.demo.child_service import temporary_service
from holdoutguard_core import limits

LEAK_NOISES = (0.5, 1.0)


def searches(seed, splits):
    """The direction, the noise of the leaking columns, the method and its options."""
    if seed < splits.forward:
        yield from (("forward", 0, *method) for method in MAIN.items())
    if seed < splits.leaks:
        yield from (("forward", noise, "default", {}) for noise in LEAK_NOISES)
        yield "forward", LEAK_NOISES[0], UNCHECKED, ABLATIONS[UNCHECKED]
    if seed < splits.backward:
        yield "backward", 0, "AAT", MAIN["AAT"]
        yield from ((direction, 0, "default", {}) for direction in ("backward", "floating"))
        yield "backward", LEAK_NOISES[0], "default", {}
    if seed < splits.variants:
        yield from (("forward", 0, *method) for method in (GRID | ABLATIONS).items())
        yield from (("backward", 0, *method) for method in GRID.items())
        yield from (("backward", 0, method, MAIN[method]) for method in ("no guard", "AUTO-SET"))


def run_split(client, arguments, name, seed, done):
    """Yields a record for each search on this split that is not `done`."""
    clean, holdout = data.split(arguments.data, name, seed), None
    for model in ESTIMATORS:
        fits = {0: Fits(clean, model)}
        fits |= {noise: Fits(data.with_leaks(clean, noise, seed), model) for noise in LEAK_NOISES}
        for direction, noise, method, options in searches(seed, arguments):
            key = [name, model, seed, direction, noise, method]
            if tuple(key) in done:
                continue
            holdout = holdout or client.seal(
                f"{name}-{seed}",
                clean.y_holdout,
                vault=0,
                budget_bits=limits.BUDGET,
                override=("order", "duplicate"),
            )
            yield {"key": key} | select(fits[noise], holdout, direction, options)


def load(path):
    return list(map(orjson.loads, path.read_bytes().splitlines())) if path.exists() else []


def run_all(client, arguments, path):
    done = {tuple(record["key"]) for record in load(path)}
    seeds = range(max(arguments.forward, arguments.leaks, arguments.backward, arguments.variants))
    with path.open("ab", buffering=0) as file:
        for seed, name in product(seeds, data.DATA_SETS):
            for record in run_split(client, arguments, name, seed, done):
                options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
                file.write(orjson.dumps(record, option=options))


def agreement(folder):
    """How closely the compiled models follow scikit-learn's, on random subsets of each data set."""
    rng, shares = np.random.default_rng(0), {model: [] for model in ESTIMATORS}
    for name, model in product(data.DATA_SETS, ESTIMATORS):
        split = data.split(folder, name, 0)
        masks = rng.random((20, split.X.shape[1])) < 0.5
        shares[model].append(disagreement(model, split.X, split.y, split.X_test, masks))
    listed = ", ".join(f"{model} {np.mean(found):.1%}" for model, found in shares.items())
    return f"Test predictions that differ from scikit-learn's: {listed}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder with the CSV files")
    parser.add_argument("--out", type=Path, required=True, help="for the searches and the figure")
    parser.add_argument("--forward", type=int, default=100, help="splits for the main methods")
    parser.add_argument("--leaks", type=int, default=20, help="splits with leaking columns")
    parser.add_argument("--backward", type=int, default=10, help="splits for backward and floating")
    parser.add_argument("--variants", type=int, default=0, help="splits for the thesis's grid")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    path, figure = arguments.out / "searches.jsonl", arguments.out / "feature-selection.png"
    with threadpool_limits(1), temporary_service("--workers", "1") as service:
        if not figure.exists():
            draw(service.client(), figure)
        run_all(service.client(), arguments, path)
    print(report(load(path)))
    print(agreement(arguments.data))


if __name__ == "__main__":
    main()
