"""sliceline and divexplorer, each given a table that is already binned."""

import functools
from unittest import mock

import pandas as pd
from divexplorer import divexplorer
from sliceline.slicefinder import Slicefinder

TOP = 5


def binned(frame):
    """Small integers: numbers with more than 10 values become quintiles."""

    def codes(column):
        if column.dtype.kind not in "if":
            return pd.Series(pd.factorize(column)[0] + 1)
        if column.nunique() <= 10:
            return column.astype(int)
        return pd.qcut(column, 5, labels=False, duplicates="drop")

    return frame.reset_index(drop=True).apply(codes)


def sliceline(table, losses, depth, min_size):
    """Its top slices, as sets of `attribute=value`. Its default alpha finds none on adult."""
    finder = Slicefinder(alpha=0.95, k=TOP, max_l=depth, min_sup=min_size, verbose=False)
    finder.fit(table.to_numpy(), losses)
    return [
        {f"{name}={value}" for name, value in zip(table, row, strict=True) if value is not None}
        for row in finder.top_slices_
    ]


def divergence(table, losses, depth, min_size):
    """The most divergent itemsets with t above 2. It has no setting for depth; its miner does."""
    shallow = functools.partial(divexplorer.fpgrowth_cm, max_len=depth)
    with mock.patch.object(divexplorer, "fpgrowth_cm", shallow):
        explorer = divexplorer.DivergenceExplorer(table.assign(loss=losses))
        found = explorer.get_pattern_divergence(
            min_size / len(table), quantitative_outcomes=["loss"]
        )
    worse = found[(found.loss_div > 0) & (found.loss_t > 2)]
    return [set(itemset) for itemset in worse.nlargest(TOP, "loss_div").itemset]


PEERS = {"sliceline": sliceline, "divexplorer": divergence}
