"""A year of nightly promotions and weekly certificates: how much does a weekly refresh help?

python -m benchmarks.refresh --data FOLDER

One holdout is a window of the last 13 weeks' rows. The other is as large, and is never refreshed.
Both draw their rows from those that no model was trained on, so each true score is known.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from benchmarks.nightly import Year
from holdoutguard.demo.child_service import temporary_service

WEEKS, WINDOW, ROWS_A_WEEK = 52, 13, 500


def certificates(client, year, metric, rng, *, refreshes, of_champion):
    """Each week's interval width, and whether it missed the true score."""
    drawn = rng.integers(0, len(year.labels), (WEEKS + WINDOW) * ROWS_A_WEEK)
    ids = rng.integers(0, 2**62, len(drawn))
    outputs = year.outputs if metric == "roc_auc" else year.outputs > 0.5
    truth = year.scores if metric == "roc_auc" else (outputs != year.labels).mean(axis=1)
    holdout = champion = None
    for week in range(WEEKS):
        window = np.arange(WINDOW * ROWS_A_WEEK) + week * refreshes * ROWS_A_WEEK
        rows = drawn[window]
        if holdout is None:
            holdout = client.seal(f"h{ids[0]}", year.labels[rows], ids=ids[window])
        elif refreshes:
            holdout = holdout.refresh(year.labels[rows], ids=ids[window])
        for night in range(7 * week, 7 * week + 7):
            baseline = (
                {"baseline": outputs[champion, rows], "baseline_model": f"v{champion}"}
                if night
                else {}
            )
            if holdout.promote(
                outputs[night, rows], metric, model=f"v{night}", **baseline
            ).promoted:
                champion = night
        model = champion if of_champion else night
        found = holdout.certify(outputs[model, rows], metric, model=f"v{model}")
        yield found.high - found.low, not found.low <= truth[model] <= found.high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=2)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    adult = pd.read_csv(options.data / "adult.csv.gz")
    adult = adult.apply(
        lambda each: each if each.dtype.kind in "if" else each.factorize(sort=True)[0]
    )
    year, lines = Year(adult, "roc_auc", rng), []
    with temporary_service() as service:
        for metric in ("error", "roc_auc"):
            for title, of_champion in {"newest model": False, "champion": True}.items():
                fresh, stale = (
                    np.array(
                        [
                            list(
                                certificates(
                                    service.client(),
                                    year,
                                    metric,
                                    rng,
                                    refreshes=each,
                                    of_champion=of_champion,
                                )
                            )
                            for _ in range(options.repeats)
                        ]
                    )
                    for each in (True, False)
                )
                widths = [each[:, -WINDOW:, 0].mean() for each in (fresh, stale)]
                lines.append([metric, title, *widths, widths[0] / widths[1], fresh[..., 1].sum()])
    headers = ["metric", "certified", "refreshed", "never", "ratio", "refreshed misses"]
    print(tabulate(lines, headers, "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
