"""The locked split's values and intervals, from scikit-learn, SciPy and statsmodels alone."""

from functools import partial

import numpy as np
from scipy import stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

_RESAMPLES = 100
_SCORES = {
    "error": metrics.zero_one_loss,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "f1": partial(metrics.f1_score, zero_division=0),
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "precision": partial(metrics.precision_score, zero_division=0),
    "recall": metrics.recall_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "mcc": metrics.matthews_corrcoef,
    "roc_auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "average_precision": metrics.average_precision_score,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}


def score(metric, labels, predictions, weights=None):
    return _SCORES[metric](labels, predictions, sample_weight=weights)


def width(metric, labels, predictions, risk, rng):
    """Of a two-sided interval on one locked test set, or NaN where it has none."""
    rows = len(labels)
    if metric == "error":
        low, high = proportion_confint(np.sum(labels != predictions), rows, risk, "beta")
        return high - low
    return 2 * stats.norm.isf(risk / 2) * standard_error(metric, labels, predictions, rng)


def standard_error(metric, labels, predictions, rng):
    """DeLong's for a two-class AUC, and otherwise the bootstrap's."""
    rows = len(labels)
    if metric == "roc_auc" and predictions.ndim == 1:
        classes = [labels == each for each in (0, 1)]
        if min(map(np.sum, classes)) < 2:
            return np.nan
        ranks = stats.rankdata(predictions)
        placed = [(ranks[own] - stats.rankdata(predictions[own])) / np.sum(~own) for own in classes]
        return sum(each.var(ddof=1) / len(each) for each in placed) ** 0.5
    # With unlimited resamples, the bootstrap of a mean gives just this.
    if metric == "log_loss":
        true = predictions[np.arange(rows), labels] if predictions.ndim == 2 else predictions
        return stats.sem(
            np.log(np.where((labels == 0) & (predictions.ndim == 1), 1 - true, true)), ddof=0
        )
    if metric in ("error", "brier", "mae"):
        errors = labels != predictions if metric == "error" else np.abs(labels - predictions)
        return stats.sem(errors ** (2.0 if metric == "brier" else 1.0), ddof=0)
    if metric == "rmse":
        return np.sqrt(
            rng.choice((labels - predictions) ** 2, (_RESAMPLES, rows)).mean(axis=1)
        ).std(ddof=1)
    draws = rng.integers(0, rows, (_RESAMPLES // 4, rows))
    return np.std([score(metric, labels[each], predictions[each]) for each in draws], ddof=1)
