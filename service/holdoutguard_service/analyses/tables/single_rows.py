"""Keeps the results of analyses from giving away single rows.

Analysts can work out every covariance, and so that of any sum of variables with any other. If such
a sum is constant outside a few rows, that covariance is those rows' own values. `protect` removes
such sums once, when a table is sealed.

Some results say more than covariances do. A minimum of flags is their AND, and a gap is a filter,
so either can pick out one row. These are computed with decoys: made-up rows of independent noise,
among which that row hides.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables.variables import (
    MIN_CELL,
    Variables,
    group_summer,
    is_binary,
    standardize,
)

Positions = NDArray[np.intp]

FEW = MIN_CELL - 1
DITHER = 0.002  # standard deviations, either way
VARIABLES_AT_ONCE = 500
_ROWS_COMPARED = 4_000
FEWEST_DECOYS = 10
# Spending this much α on one row, in however many analyses, is like asking once with one decoy.
ALPHA_OF_ONE_DECOY = 0.5


def protect(variables: Variables, secret: str) -> Variables:
    """Changes `variables.values` in place. All later noise follows from `secret` too."""
    values, groups = variables.values, variables.groups
    rng = replace(variables, secret=secret).noise("sealing")
    binary = np.array([is_binary(each) for each in values])
    _pad_thin_overlaps(values, binary, rng)
    standardized = standardize(values)
    # Analysts can identify a person by flags, so these come first and are checked in one block.
    kept = np.argsort(~binary, kind="stable")
    kept = _safe(standardized.scores, kept[standardized.scale[kept] > 0])
    if groups is not None:
        means = group_summer(groups)(standardized.scores) / np.bincount(groups)
        kept = _safe(means, kept)
    values[np.setdiff1d(np.arange(len(values)), kept)] = np.nan
    # Sixteen digits of one covariance with a known column would spell out 50 rows of a flag.
    for at in kept[~binary[kept]]:
        values[at] += standardized.scale[at] * rng.uniform(-DITHER, DITHER, values.shape[1])
    return replace(variables, secret=secret)


def _pad_thin_overlaps(values: Floats, binary: NDArray[np.bool_], rng: np.random.Generator) -> None:
    """Where gaps leave a variable only a few values among a flag's rows, adds some at random."""
    missing = np.isnan(values)
    with_gaps = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
    if not (len(with_gaps) and binary.any()):
        return
    order = rng.permutation(values.shape[1])
    flags = values[binary].take(order, axis=1)
    cells = np.vstack([flags == end.reduce(flags, axis=1)[:, None] for end in (np.fmin, np.fmax)])
    present = ~missing[with_gaps].take(order, axis=1)
    overlaps = present.astype(np.float32) @ cells.T.astype(np.float32)
    for at, has_value, overlap in zip(with_gaps, present, overlaps, strict=True):
        thin = (overlap > 0) & (overlap < MIN_CELL)
        gaps = cells[thin] & ~has_value
        rows = order[(gaps & (gaps.cumsum(axis=1) <= MIN_CELL - overlap[thin, None])).any(axis=0)]
        values[at, rows] = rng.choice(values[at, ~missing[at]], len(rows))


def _safe(scores: Floats, chosen: Positions) -> Positions:
    """`chosen`, less a variable from each sum of them that singles out a few rows.

    With more variables than rows every such sum exists, though nobody could name it. So a wide
    table is checked in blocks, and each variable against the one that it is most like.
    """
    at_once = min(max(scores.shape[1] // 4, 2), VARIABLES_AT_ONCE)
    if len(chosen) > at_once:
        chosen = _without(_near_copies, scores, chosen)
    blocks = np.split(chosen, range(at_once, len(chosen), at_once))
    return np.concatenate([_without(_singling_out, scores, block) for block in blocks])


def _without(find: Callable[[Floats], Positions], scores: Floats, chosen: Positions) -> Positions:
    while len(chosen) and len(found := find(scores[chosen])):
        chosen = np.delete(chosen, found)
    return chosen


def _revealing_share(rows: int) -> float:
    """The share of a sum's variance that a few rows may hold. In small tables 95% is common."""
    return 0.95 if rows >= 50 else 0.999


def _singling_out(scores: Floats) -> Positions:
    """The heaviest variable of each sum that varies in a few rows alone.

    A set of rows holds such a sum if its block of the hat matrix has an eigenvalue near 1.
    """
    design = np.vstack([scores, np.ones(scores.shape[1])])
    variances, axes = np.linalg.eigh(design @ design.T)
    spanned = variances > 1e-12 * variances[-1]
    whitening = (axes[:, spanned] / np.sqrt(variances[spanned])).T
    basis = whitening @ design
    leverage = np.einsum("ij,ij->j", basis, basis)
    if leverage.max() < 0.9 / FEW:
        return np.empty(0, np.intp)
    highest = np.argsort(-leverage)[:_ROWS_COMPARED]
    basis, suspects = basis[:, highest], np.count_nonzero(leverage >= 0.9 / FEW)
    hat = basis[:, :suspects].T @ basis
    sets = basis.T[np.argpartition(-np.abs(hat), FEW - 1, axis=1)[:, :FEW]]
    shares, mixtures = np.linalg.eigh(sets @ sets.transpose(0, 2, 1))
    revealing = shares[:, -1] > _revealing_share(scores.shape[1])
    weights = np.einsum("sr,srk->sk", mixtures[revealing, :, -1], sets[revealing]) @ whitening
    return np.unique(np.abs(weights[:, :-1]).argmax(axis=1))


def _near_copies(scores: Floats) -> Positions:
    """The later of each two variables that differ, apart from their units, in a few rows alone."""
    unit = standardize(scores).scores / np.sqrt(scores.shape[1])
    short, found = unit.astype(np.float32), []
    for start in range(0, len(unit), VARIABLES_AT_ONCE):
        own = np.arange(start, min(start + VARIABLES_AT_ONCE, len(unit)))
        likeness = np.abs(short[own] @ short.T)
        likeness[likeness > 1 - 1e-5] = 0  # itself, and exact copies
        nearest = likeness.argmax(axis=1)
        first, second = unit[own], unit[nearest]
        usable = np.ones(first.shape, bool)
        for _ in range(2):  # the second fit leaves out the rows that would bend it
            squares = _residuals(first, second, usable) ** 2
            usable = squares < np.partition(squares, -FEW, axis=1)[:, [-FEW]]
        total = squares.sum(axis=1)
        worst = np.partition(squares, -FEW, axis=1)[:, -FEW:].sum(axis=1)
        revealing = (worst > _revealing_share(unit.shape[1]) * total) & (total > 1e-12)
        found.append(np.maximum(own, nearest)[revealing])
    return np.unique(np.concatenate(found))


def _residuals(first: Floats, second: Floats, usable: NDArray[np.bool_]) -> Floats:
    """Of each row of `first`, regressed on that of `second` over the `usable` entries."""
    count = np.maximum(usable.sum(axis=1, keepdims=True), 1)
    x, y = (v - v.sum(axis=1, where=usable, keepdims=True) / count for v in (second, first))
    products, squares = ((x * v).sum(axis=1, where=usable, keepdims=True) for v in (y, x))
    return np.asarray(y - x * products / np.maximum(squares, 1e-30))


def decoy_count(alpha: float) -> int:
    """A cheap analysis has more decoys, since it can be repeated more often."""
    return max(FEWEST_DECOYS, math.ceil(ALPHA_OF_ONE_DECOY / alpha))


def row_influence(values: Floats) -> float:
    """How far from the mean the rows lie that carry the variance: 1 for a flag, σ if normal."""
    if is_binary(values):
        return float(np.nanmax(values) - np.nanmin(values))
    standardized = standardize(values[None])
    squares = standardized.scores[0] ** 2
    kurtosis = squares @ squares / max(squares.sum(), 1)
    return float(standardized.scale[0]) * math.sqrt(max(kurtosis - 2, 1))


def jitter(support: Floats | float, normal: Floats | float) -> Floats:
    """A random factor, mostly just above 1, for a standard error that rests on `support` rows.

    Robust errors use third and fourth moments, and those of a sum of flags hold their products.
    This hides one row's part in them. Half of `normal`'s variance should be fixed by the
    variables, so that asking again does not average it away, and half by the question, so that
    two questions do not cancel it.
    """
    return np.asarray(np.exp((1 + normal) / (4 * np.sqrt(support))))


def weakened(p_value: Floats, factor: Floats) -> Floats:
    """The two-sided p-value, had the standard error been larger by `factor`."""
    return np.asarray(2 * scipy.special.ndtr(scipy.special.ndtri(p_value / 2) / factor))
