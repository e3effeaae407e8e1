"""Corrections for testing many hypotheses.

A NaN p-value marks a hypothesis that cannot be tested. It does not count toward the size of the
family, costs no α-wealth, and is never rejected.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Correction = Literal["bonferroni", "holm", "hochberg", "bh", "by", "group_bh", "alpha_investing"]

# Group BH reads the p-values above this as nulls, and so may never reject one of them.
NULL_ABOVE = 0.5


def reject(
    p_values: ArrayLike, alpha: float, method: Correction = "bh", *, groups: ArrayLike | None = None
) -> NDArray[np.bool_]:
    """Which hypotheses `method` rejects at level `alpha`, in the shape of `p_values`.

    `groups` numbers each hypothesis's group from 0, for "group_bh". "alpha_investing" takes
    the hypotheses in the order given.
    """
    p = np.asarray(p_values, dtype=np.float64)
    if method == "alpha_investing":
        return invest(p.ravel(), alpha).reshape(p.shape)
    if method == "group_bh":
        p, method = _weigh_by_group(p, groups), "bh"
    # A p-value above alpha is never rejected and rescues no other, so it need not be sorted.
    smallest = np.sort(p[p <= alpha])
    size, rank = np.count_nonzero(~np.isnan(p)), np.arange(1.0, len(smallest) + 1)
    match method:
        case "bonferroni":
            passes = smallest * size <= alpha
        case "holm":
            passes = np.logical_and.accumulate(smallest * (size - rank + 1) <= alpha)
        case "hochberg":
            passes = smallest * (size - rank + 1) <= alpha
        case "bh":
            passes = smallest * (size / rank) <= alpha
        case "by":
            passes = smallest * (size / rank) * np.sum(1 / np.arange(1.0, size + 1)) <= alpha
    return np.asarray(p <= smallest[passes].max(initial=-1.0))


def _weigh_by_group(p: Floats, groups: ArrayLike | None) -> Floats:
    """Shrinks the p-values of groups that look rich in discoveries, and inflates the rest.

    The weight is Group BH's odds of a null, with one null added to each group and one discovery
    to every other. That holds the false discovery rate for independent p-values in groups of
    any size, where the plain estimate needs large groups and some signal.
    """
    if groups is None:
        raise ValueError("Group BH needs the group of each hypothesis.")
    group = np.broadcast_to(np.asarray(groups, dtype=np.intp), p.shape)
    sizes = np.bincount(group[~np.isnan(p)])
    promising = p <= NULL_ABOVE
    member = group[promising]
    hits = np.bincount(member, minlength=len(sizes))
    null_share = (sizes - hits + 1) / (sizes.sum() * (1 - NULL_ABOVE))
    weights = null_share * (hits.sum() + np.count_nonzero(sizes) - 1) / np.maximum(hits, 1)
    weighted = np.where(np.isnan(p), np.nan, np.inf)
    weighted[promising] = p[promising] * weights[member]
    return weighted


def invest_at_once(
    p: Floats, stakes: Floats, wealth: float, alpha: float
) -> tuple[NDArray[np.bool_], float]:
    """α-investing (Foster and Stine, 2008): a rejection earns `alpha`, and a miss costs its stake.

    Returns the rejections and the new wealth. `stakes` must sum to at most `wealth`. From a first
    wealth of `alpha`, E[false discoveries] <= alpha * (E[discoveries] + 1) at any stopping time,
    if each p-value is valid given the outcomes before it.
    """
    staked = np.where(np.isnan(p), 0.0, stakes)
    rejected = (staked > 0) & (p <= staked / (1 + staked))
    left = max(wealth - float(staked[~rejected].sum()), 0.0)
    return rejected, left + int(rejected.sum()) * alpha


def invest(p: Floats, alpha: float) -> NDArray[np.bool_]:
    """Which hypotheses α-investing rejects, taking them in the order given.

    It stakes half its wealth, then a third of the rest, and so on until the next rejection.
    """
    rejected = np.zeros(len(p), dtype=np.bool_)
    testable = np.flatnonzero(~np.isnan(p))
    wealth, misses = alpha, 0
    for index, p_value in zip(testable.tolist(), p[testable].tolist(), strict=True):
        stake = wealth / (misses + 2)
        if p_value <= stake / (1 + stake):
            rejected[index], wealth, misses = True, wealth + alpha, 0
        else:
            wealth, misses = wealth - stake, misses + 1
    return rejected
