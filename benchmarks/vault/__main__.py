"""python -m benchmarks.vault --data DIR [--plot FILE] [PART ...]"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.vault import many_models, populations, simulated, widths
from holdoutguard.demo.child_service import temporary_service


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default all: see docs/benchmarks/vault.md")
    parser.add_argument("--data", type=Path, help="a folder with adult.csv.gz")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--holdouts", type=int, default=2000, help="for each row of `validity`")
    options, rng = parser.parse_args(), np.random.default_rng()
    real = cache(lambda: populations.load(options.data or parser.error("this part needs --data")))
    with temporary_service("--workers", "1") as service:
        parts = {
            "first": lambda: widths.first(service, real(), options.trials, rng),
            "reuse": lambda: widths.reuse(service, real(), options.trials, rng, options.plot),
            "gates": lambda: simulated.gates(service, 2 * options.trials, rng),
            "groups": lambda: simulated.groups(service, 2 * options.trials, rng),
            "rivals": lambda: many_models.rivals(2 * options.trials, rng),
            "adaptive": lambda: many_models.adaptive(2 * options.trials, rng),
            "tails": lambda: simulated.tails(options.holdouts // 2, rng),
            "validity": lambda: simulated.validity(options.holdouts, rng),
        }
        for name in options.parts or parts:
            print(f"\n## {name}\n", flush=True)
            parts[name]()


if __name__ == "__main__":
    main()
