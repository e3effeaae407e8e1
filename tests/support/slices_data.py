"""Simulated attributes and losses for the slice benchmarks and tests."""

import operator

import numpy as np

from holdoutguard_service.analyses.slices.attributes import bin_attribute, bin_sealed_attribute
from holdoutguard_service.analyses.slices.search import Options, SliceSearch
from holdoutguard_service.analyses.slices.significance import Losses

# 4 × 5 values make `a = 0 and b = 0` a twentieth of the rows.
CATEGORIES = {"a": 4, "b": 5, "c": 2, "d": 3, "e": 6, "f": 10}
PLANTED = "a = 0 and b = 0"

TESTS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is missing": lambda column, _: np.isnan(column),
    "is not missing": lambda column, _: ~np.isnan(column),
}


def random_columns(rng, rows=2_000):
    """Six attributes of small integers and two of real numbers, all independent."""
    columns = {name: rng.integers(count, size=rows) * 1.0 for name, count in CATEGORIES.items()}
    return columns | {"x": rng.normal(size=rows), "y": rng.exponential(size=rows)}


def planted_errors(rng, columns):
    """0-1 losses at a rate of 0.75 in the planted slice and 0.20 elsewhere."""
    inside = (columns["a"] == 0) & (columns["b"] == 0)
    return (rng.random(len(inside)) < np.where(inside, 0.75, 0.20)) * 1.0


def clustered_noise(rng, sizes, rate=0.2, correlation=0.8):
    """Groups, attributes that are mostly a group's own, and errors that a group shares."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    columns = {name: values[groups] for name, values in random_columns(rng, len(sizes)).items()}
    columns["d"] = rng.integers(3, size=len(groups)) * 1.0
    shared = rng.random(len(groups)) < np.sqrt(correlation)
    draws = np.where(shared, rng.random(len(sizes))[groups], rng.random(len(groups)))
    return groups, columns, (draws < rate) * 1.0


def search_of(columns, sealed=(), **options):
    options = Options(**options)
    attributes = [
        bin_sealed_attribute(name, column)
        if name in sealed
        else bin_attribute(name, column, bins=5, min_size=options.min_size)
        for name, column in columns.items()
    ]
    return SliceSearch(attributes, options)


def find(columns, losses, weights=None, **options):
    """The exact findings of a search, without a service."""
    return search_of(columns, **options).run(Losses(losses, weights))


def rows_of(conditions, columns):
    """Which rows of numeric columns meet all the conditions."""
    return np.all([TESTS[c.operator](columns[c.attribute], c.value) for c in conditions], axis=0)
