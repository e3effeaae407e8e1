"""Times a table's analyses over HTTP, beside the libraries that do the same in process.

Each side gets one core. Every request is a new question, so each is computed, charged and logged.
"""

import argparse
import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from mlxtend.feature_selection import ExhaustiveFeatureSelector
from scipy import special, stats
from sklearn.linear_model import LinearRegression
from statsmodels.stats.multitest import multipletests
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from holdoutguard.demo.child_service import temporary_service

_serial = itertools.count(1)


def seal(client, frame, **options):
    return client.seal_table(f"table-{next(_serial)}", frame, budget_alpha=1, **options)


def new_alpha():
    return 0.05 + next(_serial) / 1e6


def race(*contestants, rounds=5):
    """Median seconds of each, taking turns after a round to warm up; and their last results."""
    times, results = [[] for _ in contestants], None
    for _ in range(rounds + 1):
        results = []
        for seconds, contestant in zip(times, contestants, strict=True):
            start = time.perf_counter()
            results.append(contestant())
            seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds[1:]) for seconds in times], results


def scipy_correlations(x, y):
    """One matrix product and one ufunc, which is many times faster than a broadcast pearsonr."""
    r, df = stats.zscore(x).T @ stats.zscore(y) / len(x), len(x) - 2
    return 2 * special.stdtr(df, -np.abs(r) * np.sqrt(df / (1 - r * r)))


def scipy_means(x, y):
    left = (x.mean(axis=0)[:, None], x.std(axis=0, ddof=1)[:, None], len(x))
    return stats.ttest_ind_from_stats(*left, y.mean(axis=0), y.std(axis=0, ddof=1), len(y)).pvalue


def pairs(client, rng, rows, side, test, reference):
    values = rng.normal(size=(rows, 2 * side))
    values[:, ::20] += rng.normal(0.5, 1, size=(rows, 1))
    table = seal(client, pd.DataFrame(values))
    x, y = values[:, :side], values[:, side:]
    (ours, theirs), (grid, (_, p_values)) = race(
        lambda: table.explore(range(side, 2 * side), test=test, alpha=new_alpha()),
        lambda: (multipletests((p := reference(x, y).ravel()), method="fdr_bh"), p),
    )
    expected = multipletests(p_values, grid.alpha, "fdr_bh")[0]
    assert test == "correlation" or np.mean(grid.discovery.ravel() != expected) < 1e-3
    return [f"{side * side:,} pairs, {rows:,} rows, {test}", ours, "SciPy, statsmodels", theirs]


def classification(client, rng, rows, features):
    x = rng.normal(size=(rows, features))
    y = np.where(x[:, 0] + x[:, 1] + 2 * rng.normal(size=rows) > 0, 1.0, -1.0)
    return seal(client, pd.DataFrame(x).assign(y=y)), x, y


def search(client, rng, rows, features):
    table, x, y = classification(client, rng, rows, features)
    (ours,), (found,) = race(
        lambda: table.permutation_test("y", permutations=19, alpha=new_alpha())
    )
    fold = np.arange(rows) % 5
    selector = ExhaustiveFeatureSelector(
        LinearRegression(),
        max_features=features,
        scoring=lambda model, x, y: np.mean(np.sign(model.predict(x)) == y),
        cv=[(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(5)],
        print_progress=False,
    )
    start = time.process_time()  # over minutes, other work on the machine must not count against it
    selector.fit(x, y)
    theirs = time.process_time() - start
    assert abs(found.error - (1 - selector.best_score_)) * rows < 16  # five times the noise
    return [
        f"{found.subsets:,} subsets, {rows} rows, 19 permutations",
        ours,
        "mlxtend, none",
        theirs,
    ]


def permutations(client, rng, rows):
    table, _, _ = classification(client, rng, rows, 6)
    (ours,), _ = race(lambda: table.permutation_test("y", alpha=new_alpha()))
    return [f"63 subsets, {rows:,} rows, 1,000 permutations", ours, "", None]


def variants(client, rng):
    """Each analysis on 50 columns: plain, with a tenth of each missing, and in groups of 5."""
    rows = []
    for count, kind in itertools.product((1_000, 100_000), ("plain", "gaps", "groups")):
        values = rng.normal(size=(count, 50))
        values[:, 0] = values[:, 1:4].sum(axis=1) + rng.normal(size=count) > 0
        if kind == "gaps":
            values[:, 1:][rng.random((count, 49)) < 0.1] = np.nan
        start = time.perf_counter()
        groups = np.arange(count) // 5 if kind == "groups" else None
        table = seal(client, pd.DataFrame(values), groups=groups)
        sealing = time.perf_counter() - start
        seconds, _ = race(
            lambda table=table: table.explore(range(5), alpha=new_alpha()),
            lambda table=table: table.infer(0, alpha=new_alpha()),
            lambda table=table: table.permutation_test(
                0, range(1, 5), permutations=99, alpha=new_alpha()
            ),
            rounds=3,
        )
        rows.append([f"{count:,}", kind, sealing, *seconds])
    headers = ["rows", "", "seal", "explore, 225 pairs", "infer", "99 shuffles of 15 subsets"]
    print(tabulate(rows, headers, "github", floatfmt=".2g"))


def queries_beside_an_analysis(client, rng):
    labels = rng.integers(0, 2, 10_000)
    run = client.seal("beside", labels, budget_bits=1e6).start_run("thresholdout")
    guesses, (table, _, _) = rng.integers(0, 2, 10_000), classification(client, rng, 200, 13)

    def latencies(go_on):
        seconds = []
        while go_on(seconds):
            start = time.perf_counter()
            run.query(guesses, estimate=0.5)
            seconds.append(time.perf_counter() - start)
            time.sleep(0.002)
        return 1000 * np.percentile(seconds, [50, 99, 100])

    rows = [["idle", *latencies(lambda seconds: len(seconds) < 500)]]
    with ThreadPoolExecutor(1) as pool:
        analysis = pool.submit(table.permutation_test, "y")
        rows.append(["during a search", *latencies(lambda _: not analysis.done())])
    analysis.result()
    print(
        tabulate(rows, ["a query on the same worker, ms", "median", "99%", "most"], floatfmt=".1f")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=11, help="mlxtend takes minutes on 15")
    parser.add_argument("--only", choices=["pairs", "search", "permutations", "variants", "stall"])
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    sizes = [(100, 1000), (2000, 1000), (300, 300), (500, 20)]
    with (
        temporary_service("--workers", "1") as service,
        threadpool_limits(1),
    ):
        client, rows = service.client(), []
        if options.only in (None, "pairs"):
            for test, size in itertools.product(("pearson", "correlation"), sizes):
                rows.append(pairs(client, rng, *size, test, scipy_correlations))
            rows.append(pairs(client, rng, 100, 1000, "student", scipy_means))
        if options.only in (None, "search"):
            rows += [search(client, rng, 200, features) for features in (6, options.features)]
        if options.only in (None, "permutations"):
            rows += [permutations(client, rng, count) for count in (100, 1000, 5000)]
        if options.only in (None, "variants"):
            variants(client, rng)
        if options.only in (None, "stall"):
            queries_beside_an_analysis(client, rng)
    rows = [[*row, row[3] and row[3] / row[1]] for row in rows]
    if rows:
        print(
            tabulate(rows, ["", "ours, s", "against", "theirs, s", "times faster"], floatfmt=".4g")
        )


if __name__ == "__main__":
    main()
