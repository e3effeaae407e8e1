"""Certificates and gates, against a bare metric, a bootstrap, and a script that merges files."""

import subprocess
import sys

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.speed.harness import SCIKIT_LEARN, Row, described

RESAMPLES = 1000
_TIMED_RESAMPLES = 50  # the bootstrap's time is the same for each

_SCRIPT = """
import sys
import pandas as pd
from sklearn import metrics
rows = pd.read_csv(sys.argv[1]).merge(pd.read_csv(sys.argv[2]), on="id", validate="1:1")
print(getattr(metrics, sys.argv[3])(rows["label"], rows["prediction"]))
"""


def _race(harness, metric, rows, theirs, *, paired=False, gate=False, classes=2, **sealing):
    """`theirs` takes the labels and each model's predictions. No predictions come twice."""
    labels = harness.labels(metric, rows, classes)
    holdout = harness.analyst_holdout(labels, **sealing)
    limit = None if paired else 0.5

    def ours(models):
        baseline = models[1] if paired else None
        if gate:
            return holdout.gate(models[0], metric, baseline=baseline, limit=limit)
        return holdout.certify(models[0], metric, baseline=baseline)

    times = harness.race(
        lambda: harness.predictions(metric, labels, classes, 1 + paired),
        ours,
        lambda models: theirs(labels, *models),
        in_a_row=1,
    )
    work = "paired " * paired + ("gate" if gate else "certificate")
    return described(work, metric, rows, classes, *sealing), *times


def _against_bare_metric(harness, metric, target=1, **options):
    score = SCIKIT_LEARN[metric]
    weights = {"sample_weight": options["weights"]} if "weights" in options else {}
    work, ours, theirs = _race(
        harness,
        metric,
        1_000_000,
        lambda labels, *models: [score(labels, each, **weights) for each in models],
        **options,
    )
    return Row(work, "scikit-learn", ours, theirs, at_least=target)


def large_certificates(harness):
    yield _against_bare_metric(harness, "roc_auc", 2)
    for metric in ("error", "f1", "average_precision", "log_loss", "brier"):
        yield _against_bare_metric(harness, metric)
    for metric in ("mse", "mae", "r2"):  # sending their predictions takes longer than scoring them
        yield _against_bare_metric(harness, metric, None)
    yield _against_bare_metric(harness, "log_loss", classes=5)
    yield _against_bare_metric(harness, "error", weights=1 + harness.rng.random(1_000_000))
    yield _against_bare_metric(harness, "error", groups=np.arange(1_000_000) // 5)


def large_gates(harness):
    for metric in ("error", "roc_auc", "log_loss", "mse"):
        target = None if metric == "mse" else 1
        yield _against_bare_metric(harness, metric, target, paired=True, gate=True)


def _against_bootstrap(harness, metric, **options):
    score = SCIKIT_LEARN[metric]

    def statistic(labels, first, *baseline):
        return score(labels, first) - sum(score(labels, each) for each in baseline)

    def bootstrap(*columns):
        # The percentile method is the fastest; SciPy's default adds a resample for each row.
        settings = {"paired": True, "vectorized": False, "method": "percentile"}
        return stats.bootstrap(columns, statistic, n_resamples=_TIMED_RESAMPLES, **settings)

    work, ours, theirs = _race(harness, metric, 10_000, bootstrap, **options)
    return Row(work, "SciPy's bootstrap", ours, theirs * RESAMPLES / _TIMED_RESAMPLES, at_least=20)


def small_certificates(harness):
    for metric in ("error", "f1", "roc_auc", "average_precision", "log_loss", "mse", "r2"):
        yield _against_bootstrap(harness, metric)
    for metric in ("error", "roc_auc", "mse"):
        yield _against_bootstrap(harness, metric, paired=True, gate=True)


def _python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def _command(harness, metric, rows):
    labels, order = harness.labels(metric, rows, 2), harness.rng.permutation(rows)
    ids = np.array([f"customer-{number:x}" for number in harness.rng.permutation(rows)], object)
    holdout = harness.analyst_holdout(labels, ids=ids)
    truth, file = harness.folder / "labels.csv", harness.folder / "predictions.csv"
    pd.DataFrame({"id": ids, "label": labels}).to_csv(truth, index=False)
    options = ("--metric", metric, "--state-dir", harness.service.state_dir)

    def fresh():
        predictions = harness.predictions(metric, labels, 2, 1)[0]
        pd.DataFrame({"id": ids[order], "prediction": predictions[order]}).to_csv(file, index=False)

    times = harness.race(
        fresh,
        lambda _: _python("-m", "holdoutguard", "certify", holdout.name, file, *options),
        lambda _: _python("-c", _SCRIPT, truth, file, SCIKIT_LEARN[metric].__name__),
        in_a_row=1,
    )
    work = described("`holdoutguard certify`", metric, rows, 2, "shuffled text ids")
    return Row(work, "pandas and scikit-learn", *times, at_least=2)


def command(harness):
    yield _command(harness, "error", 1_000_000)
    yield _command(harness, "roc_auc", 1_000_000)
