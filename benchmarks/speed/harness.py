"""The service under test, fresh data for it, and a fair stopwatch."""

import itertools
import statistics
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import metrics

from holdoutguard import Client
from holdoutguard_core import limits
from holdoutguard_core.metrics.metric import METRICS

CLASS_NAMES = np.array(["benign", "malignant", "unclear", "missing", "other"])

SCIKIT_LEARN = {
    "error": metrics.accuracy_score,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "roc_auc": metrics.roc_auc_score,
    "f1": metrics.f1_score,
    "average_precision": metrics.average_precision_score,
    "mse": metrics.mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}


@dataclass(frozen=True)
class Row:
    """Times are in seconds. The target is on the baseline's time over ours, or its inverse."""

    work: str
    baseline: str
    ours: float
    theirs: float
    at_least: float | None = None
    at_most: float | None = None

    def cells(self):
        if self.at_most:
            ratio, target = self.ours / self.theirs, f"≤{self.at_most}"
            result, met = f"{ratio:.2f}× its time", ratio <= self.at_most
        else:
            ratio, target = self.theirs / self.ours, f"{self.at_least or 'none'}"
            result, met = f"{ratio:.{2 if ratio < 10 else 0}f}×", ratio >= (self.at_least or 0)
        return [self.work, f"{1000 * self.ours:,.1f}", result, target + ("" if met else ", missed")]


class Harness:
    def __init__(self, service, baseline_url, seconds, folder):
        self.folder = folder
        self.service, self.baseline_url, self.seconds = service, baseline_url, seconds
        self.rng, self._names = np.random.default_rng(), itertools.count()

    def analyst_holdout(self, labels, **options):
        """A holdout as an analyst sees it, with a budget that no benchmark can spend."""
        name = f"speed-{next(self._names)}"
        sealed = self.service.client().seal(
            name, labels, budget_bits=limits.BUDGET, override="duplicate", **options
        )
        self.token = sealed.issue_token("benchmark")
        return Client(self.service.url, self.token).holdout(name)

    def race(self, fresh, ours, theirs, *, in_a_row):
        """Each side's median seconds a call. They take turns on the same fresh inputs."""
        times, deadline = ([], []), None
        while deadline is None or time.monotonic() < deadline or len(times[0]) < 4 * in_a_row:
            inputs = [fresh() for _ in range(in_a_row)]
            for side, spent in zip((ours, theirs), times, strict=True):
                for given in inputs:
                    began = time.perf_counter()
                    side(given)
                    spent.append(time.perf_counter() - began)
            deadline = deadline or time.monotonic() + self.seconds
        # The first round warms up.
        return tuple(statistics.median(spent[in_a_row:]) for spent in times)

    def labels(self, metric, rows, classes):
        if METRICS[metric].takes == "values":
            return self.rng.normal(size=rows)
        return self.rng.permutation(rows) % classes

    def predictions(self, metric, labels, classes, count):
        """`count` fresh candidates, of the kind that `metric` takes."""
        if METRICS[metric].takes == "values":
            return labels + self.rng.normal(size=(count, len(labels)))
        make = self.guesses if METRICS[metric].takes == "labels" else self.probabilities
        return make(labels, classes, count)

    def guesses(self, codes, classes, count):
        """`count` candidates' class codes, each wrong on about 15% of the rows."""
        wrong = self.rng.random((count, len(codes)), np.float32) < 0.15
        return np.where(wrong, (codes + 1) % classes, codes)

    def probabilities(self, codes, classes, count):
        if classes == 2:
            return 0.3 * codes + 0.7 * self.rng.random((count, len(codes)))
        scores = self.rng.random((count, len(codes), classes)) + np.eye(classes)[codes]
        return scores / scores.sum(axis=2, keepdims=True)


def described(work, metric, rows, classes, *notes):
    several = [f"{classes} classes"] * (classes != 2)
    return ", ".join([work, metric, f"{rows:,} rows", *several, *notes])


def dressed(codes, kind):
    """Class codes as the `kind` of object that a user would hold."""
    if kind is None:
        return codes
    if kind == "strings":
        return CLASS_NAMES[codes]
    if kind == "string objects":
        return CLASS_NAMES.astype(object)[codes]
    if codes.ndim == 2:
        return [dressed(row, kind) for row in codes]
    return pd.Series(CLASS_NAMES[codes] if kind == "pandas strings" else codes)
