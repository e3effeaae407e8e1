"""Is the best score of an exhaustive feature search just luck? Repeat it on shuffled labels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables.selection import COLLINEAR
from holdoutguard_service.analyses.tables.single_rows import decoy_count
from holdoutguard_service.analyses.tables.variables import (
    RowGroups,
    standardize,
    typical_group_size,
)

Counts = NDArray[np.int32]

FEATURES_AT_ONCE = 9  # the subsets of this many features are solved together
LABELS_AT_ONCE = 1 << 21
CACHE_BLOCK = 1 << 16
TIE = 1e-9  # a fitted value this near zero is zero, and predicts the first class


@dataclass(frozen=True)
class PermutationTest:
    """Scores are counts of misclassified rows. `critical` or fewer reject; -1 if none does."""

    subset: list[int]
    errors: int
    null_errors: Counts
    p_value: float
    critical: int


def permutation_test(
    features: Floats,
    labels: NDArray[np.bool_],
    *,
    folds: int,
    permutations: int,
    alpha: float,
    rng: np.random.Generator,
    groups: RowGroups = None,
) -> PermutationTest:
    """Searches the subsets of `features` (one a row; gaps take its mean), then tests the best.

    Row i, or group i, is in fold i mod `folds`. An exact count of errors could hinge on one row,
    so each search's count gets noise, the shuffles' too, which keeps the test exact.
    """
    design = np.vstack([standardize(features).scores, np.ones(len(labels))]).T
    fold_of = (np.arange(len(labels)) if groups is None else groups) % folds
    errors = subset_errors(design, labels[:, None], fold_of)[:, 0]
    lowest = [errors.min(keepdims=True)]
    for shuffled in _shuffles(labels, permutations, groups, rng):
        blocks = _error_blocks(design, shuffled, fold_of)
        lowest.append(np.min([block.min(axis=0) for block in blocks], axis=0))
    noise = math.sqrt(decoy_count(alpha)) * typical_group_size(groups)
    noisy = np.concatenate(lowest) + rng.normal(0, noise, permutations + 1)
    as_good = noisy[1:] <= noisy[0]
    counts = noisy.round().clip(0, len(labels)).astype(np.int32)
    best, null = int(counts[0]), counts[1:]
    subset = _winner(errors, rng.exponential(noise / 2, len(features)))
    allowed = int(alpha * (permutations + 1) + TIE) - 1  # shuffles that may do as well
    return PermutationTest(
        subset=[feature for feature in range(len(features)) if subset >> feature & 1],
        errors=best,
        null_errors=null,
        p_value=(1 + int(as_good.sum())) / (1 + permutations),
        critical=int(np.sort(null)[allowed]) - 1 if allowed >= 0 else -1,
    )


def subset_errors(
    design: Floats, labels: NDArray[np.bool_], fold_of: NDArray[np.integer]
) -> Counts:
    """Entry s - 1 is for the features that are the bits of s. `design` ends with the intercept."""
    return np.concatenate(list(_error_blocks(design, labels, fold_of)))


def _winner(errors: Counts, prices: Floats) -> int:
    """Each feature has a secret price in errors, so one row seldom decides whether it is in."""
    totals = np.zeros(1)
    for price in prices:
        totals = np.concatenate([totals, totals + price])
    return int(np.argmin(errors + totals[1:])) + 1


def _shuffles(
    labels: NDArray[np.bool_], count: int, groups: RowGroups, rng: np.random.Generator
) -> Iterator[NDArray[np.bool_]]:
    """Permuted labels, one a column, a bounded number at a time."""
    at_once = max(1, min(LABELS_AT_ONCE // len(labels), 2048))
    for start in range(0, count, at_once):
        shuffles = min(at_once, count - start)
        if groups is None:
            shuffled = rng.permuted(np.tile(labels, (shuffles, 1)), axis=1)
        else:
            shuffled = labels[_rows_of_other_groups(labels, groups, shuffles, rng)]
        yield np.ascontiguousarray(shuffled.T)


def _rows_of_other_groups(
    labels: NDArray[np.bool_], groups: NDArray[np.integer], shuffles: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """For each shuffle and row, the row whose label it takes. Groups swap as wholes.

    If each has one label, any two may swap. Otherwise only those of one size can.
    """
    sizes = np.bincount(groups)
    starts = sizes.cumsum() - sizes
    one_label = np.array_equal(labels, labels[starts][groups])
    kinds = np.zeros_like(sizes) if one_label else sizes
    donors = np.empty((shuffles, len(sizes)), np.intp)
    for kind in np.unique(kinds):
        alike = np.flatnonzero(kinds == kind)
        donors[:, alike] = rng.permuted(np.tile(starts[alike], (shuffles, 1)), axis=1)
    return donors[:, groups] + (0 if one_label else np.arange(len(labels)) - starts[groups])


def _error_blocks(
    design: Floats, labels: NDArray[np.bool_], fold_of: NDArray[np.integer]
) -> Iterator[Counts]:
    """Cross-validated errors, subsets by labellings, for all non-empty subsets in binary order.

    A fold's normal equations are the whole table's less its own rows, so nothing is refitted
    from rows, and every labelling shares the same inverses.
    """
    held = [(design[fold_of == fold], labels[fold_of == fold]) for fold in np.unique(fold_of)]
    grams = np.array([rows.T @ rows for rows, _ in held])
    scores = np.array([rows.T @ np.where(truth, 1.0, -1.0) for rows, truth in held])
    grams, scores = grams.sum(axis=0) - grams, scores.sum(axis=0) - scores
    features = design.shape[1] - 1
    low = min(features, FEATURES_AT_ONCE)
    for high in range(0, 1 << features, 1 << low):
        errors = np.zeros((1 << low, labels.shape[1]), dtype=np.int32)
        for gram, score, (rows, truth) in zip(grams, scores, held, strict=True):
            _count_errors(errors, _inverses(gram, high | 1 << features, low), score, rows, truth)
        yield errors if high else errors[1:]


def _inverses(gram: Floats, always: int, free: int) -> Floats:
    """Zero-padded inverses, for the columns in `always` with each subset of the first `free`."""
    inverses = np.zeros((1, *gram.shape))
    for column in reversed(range(free, len(gram))):
        if always >> column & 1:
            inverses = _with_column(inverses, gram, column)
    for column in range(free):
        inverses = np.concatenate([inverses, _with_column(inverses, gram, column)])
    return inverses


def _with_column(inverses: Floats, gram: Floats, column: int) -> Floats:
    """Borders each inverse by one column, unless the subset spans that column already."""
    remainder = -(inverses @ gram[column])
    remainder[:, column] = 1
    variance = remainder @ gram[column]
    weight = 1 / np.where(variance > COLLINEAR * gram[-1, -1], variance, np.inf)
    return np.asarray(inverses + (remainder * weight[:, None])[:, :, None] * remainder[:, None, :])


def _count_errors(
    errors: Counts, inverses: Floats, scores: Floats, rows: Floats, truth: NDArray[np.bool_]
) -> None:
    """Adds one fold's errors, in blocks that stay in cache. Counts of up to 255 fit in a byte."""
    labellings = truth.shape[1]
    height = min(len(rows), max(16, CACHE_BLOCK // labellings), 255 if labellings > 1 else 1 << 16)
    subsets = max(1, CACHE_BLOCK // (max(height, len(scores)) * labellings))
    for first in range(0, len(inverses), subsets):
        weights = inverses[first : first + subsets] @ scores
        for top in range(0, len(rows), height):
            wrong = rows[top : top + height] @ weights > TIE
            wrong ^= truth[top : top + height]
            counter = np.uint8 if height < 256 else np.int32
            errors[first : first + subsets] += wrong.view(np.uint8).sum(axis=1, dtype=counter)
