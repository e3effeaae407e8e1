"""Times the commands that read files, each in a new process, beside a pandas script.

python -m benchmarks.files [--rows 500000] [--rounds 3]
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from holdoutguard.demo.child_service import ChildService

# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""
PANDAS_SPLIT = """
import sys, pandas as pd
rows = pd.read_csv(sys.argv[1]).sample(frac=1)
cut = len(rows) // 4
rows[cut:].to_csv(sys.argv[2] + "/train.csv", index=False)
rows[:cut].drop(columns="y").to_csv(sys.argv[2] + "/holdout.csv", index=False)
"""
PANDAS_READ = "import sys, pandas as pd; pd.read_csv(sys.argv[1])"


def write_files(folder, rows):
    """Two files of 20 columns: plain numbers, and a mix with text ids, groups and dates."""
    rng = np.random.default_rng(0)
    numbers = {f"x{n}": rng.normal(size=rows).round(5 + n % 2) for n in range(19)}
    y = (numbers["x0"] + rng.normal(size=rows) > 0).astype(int)
    pl.DataFrame({**numbers, "y": y}).write_csv(folder / "numbers.csv")
    words = np.array(["north", "south", "east", "west", "overseas territory"])
    mixed = {
        "id": [f"r{row:09}" for row in rng.permutation(rows)],
        "customer": rng.integers(0, rows // 5, rows),
        "day": np.datetime64("2020-01-01") + rng.integers(0, 1500, rows),
        **{f"word{n}": rng.choice(words, rows) for n in range(4)},
        **{f"count{n}": rng.poisson(30**n, rows) for n in range(4)},
        **{f"x{n}": numbers[f"x{n}"] for n in range(8)},
    }
    pl.DataFrame({**mixed, "y": y}).write_csv(folder / "mixed.csv")
    pl.DataFrame({"prediction": (numbers["x0"] > 0).astype(int)}).write_csv(folder / "guess.csv")
    pl.DataFrame({**numbers, "y": y}).drop("y").write_csv(folder / "features.csv")


def jobs(folder, out):
    """Lists of jobs that share a service. A job is a title, and a script or a command."""
    numbers, mixed = folder / "numbers.csv", folder / "mixed.csv"

    def split(file, *options, how="--seal"):
        return "split", file, "--label", "y", how, "a", "--out", out / how, *options

    yield [
        ("pandas: shuffle and write, numbers", ("-c", PANDAS_SPLIT, numbers, out)),
        ("`split`, numbers", split(numbers)),
    ]
    yield [
        ("pandas: shuffle and write, mixed", ("-c", PANDAS_SPLIT, mixed, out)),
        ("`split --id --group`, mixed", split(mixed, "--id", "id", "--group", "customer")),
        ("`split --refresh` of that", split(mixed, how="--refresh")),
    ]
    yield [("`split --independent`, mixed", split(mixed, "--independent"))]
    yield [("`split --time`, mixed", split(mixed, "--time", "day"))]
    yield [
        ("pandas: only read, numbers", ("-c", PANDAS_READ, numbers)),
        ("`seal`, numbers", ("seal", "e", numbers, "--label", "y")),
        ("`slices`, numbers", ("slices", "e", folder / "guess.csv", folder / "features.csv")),
        ("`table seal`, numbers", ("table", "seal", "f", numbers)),
        ("`table explore`", ("table", "explore", "f", "--outcome", "y", "--format", "csv")),
        ("`table infer`", ("table", "infer", "f", "x0")),
    ]


def measure(words, service):
    if words[0] != "-c":
        words = ("-m", "holdoutguard", *words, "--state-dir", service.state_dir)
    command = [sys.executable, "-c", MEASURE, *map(str, words)]
    return list(map(float, subprocess.check_output(command).split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=3)
    options, results = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_files(folder, options.rows)
        for name in ("numbers.csv", "mixed.csv"):
            print(f"{name}: {(folder / name).stat().st_size / 2**20:.0f} MiB")
        out = folder / "out"
        for _ in range(options.rounds):
            for together in jobs(folder, out):
                out.mkdir()
                with ChildService(out / "state") as service:
                    for title, words in together:
                        results[title].append(measure(words, service))
                shutil.rmtree(out)
    print("| job | seconds | CPU seconds | peak MiB |\n| --- | --- | --- | --- |")
    for title, rounds in results.items():
        seconds, cpu, peak = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {title} | {seconds:.2f} | {cpu:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
