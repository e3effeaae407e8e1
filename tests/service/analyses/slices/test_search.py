from itertools import combinations, product

import numpy as np
import pytest

from holdoutguard_core.errors import InvalidRequest, LimitExceeded
from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses.slices.attributes import describe
from holdoutguard_service.analyses.slices.significance import Losses
from tests.support.slices_data import (
    PLANTED,
    find,
    planted_errors,
    random_columns,
    rows_of,
    search_of,
)

METHODS = ["lattice", "tree"]
CORRECTIONS = ["bonferroni", "bh", "alpha_investing"]


def described(findings):
    return [describe(finding.conditions) for finding in findings]


@pytest.mark.parametrize("correction", CORRECTIONS)
@pytest.mark.parametrize("method", METHODS)
def test_a_planted_slice_is_found(method, correction):
    rng = np.random.default_rng(0)
    columns = random_columns(rng)

    findings = find(columns, planted_errors(rng, columns), method=method, correction=correction)

    assert described(findings) == [PLANTED]


@pytest.mark.parametrize("rate", [0.2, 0.8])
@pytest.mark.parametrize("method", METHODS)
def test_noise_rarely_yields_a_slice(method, rate):
    rng = np.random.default_rng(1)
    search = search_of(random_columns(rng), method=method)

    alarms = sum(bool(search.run(Losses((rng.random(2_000) < rate) * 1.0))) for _ in range(200))

    assert alarms <= 10


def by_definition(columns, losses, depth):
    """Definition 1 of the paper by brute force, with the search's share of α at each depth."""
    prepared, found = Losses(losses), []
    for count in range(1, depth + 1):
        level = {
            frozenset(zip(names, values, strict=True))
            for names in combinations(columns, count)
            for values in product(*(np.unique(columns[name]) for name in names))
        }
        masks = {s: np.all([columns[name] == value for name, value in s], axis=0) for s in level}
        masks = {s: mask for s, mask in masks.items() if 30 <= mask.sum() <= len(losses) - 30}
        passed = []
        for literals, mask in masks.items():
            sums = prepared.sum_by(mask * 1, 2)[:, 1:]
            effect, p = prepared.effect_sizes(sums)[0], prepared.p_values(sums)[0]
            minimal = not any(parent < literals for parent in found)
            if minimal and effect >= 0.3 and p <= 0.05 / depth / len(masks):
                passed.append((-mask.sum(), -effect, literals))
        found += [literals for *_, literals in sorted(passed)]
    return found


@pytest.mark.parametrize("seed", range(4))
def test_the_lattice_returns_the_minimal_slices_in_order(seed):
    rng = np.random.default_rng(seed)
    columns = {name: rng.integers(4, size=4_000) * 1.0 for name in "abcd"}
    a, b, c, d = columns.values()
    worse = 0.6 * (a == 0) + (b == 1) * (c == 1) + 1.5 * (b == 2) * (c == 2) * (d == 2)
    losses = rng.exponential(size=4_000) + worse

    findings = find(columns, losses, k=50, max_depth=3, min_effect=0.3)

    expected = by_definition(columns, losses, 3)
    assert len({len(literals) for literals in expected}) > 1
    assert [{(c.attribute, c.value) for c in f.conditions} for f in findings] == expected
    assert find(columns, losses, k=2, max_depth=3, min_effect=0.3) == findings[:2]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(5))
def test_each_finding_describes_the_rows_that_it_measured(seed, method, weighted):
    rng = np.random.default_rng(seed)
    columns = random_columns(rng, 6_000)
    columns["x"][rng.random(6_000) < 0.1] = np.nan
    x, y, a, b = (columns[name] for name in "xyab")
    worse = np.isnan(x) * (a > 1) + (x > 0.5) * (y < 0.5) + 2 * (b == 3) * (x < -1)
    losses = rng.exponential(size=6_000) + worse
    weights = rng.uniform(0.5, 2, 6_000) if weighted else None

    findings = find(columns, losses, weights, method=method, k=20, max_depth=4, min_effect=0.7)

    masks = [rows_of(finding.conditions, columns) for finding in findings]
    assert findings
    for finding, mask in zip(findings, masks, strict=True):
        assert finding.size == mask.sum() >= 30
        share = mask if weights is None else mask * weights
        assert finding.loss == pytest.approx(np.average(losses, weights=share))
    if method == "tree":
        assert np.sum(masks, axis=0).max() == 1


def test_a_tree_can_exclude_a_category():
    codes = np.repeat(np.arange(4), 100)

    findings = find({"city": Categorical(codes, list("ABCD"))}, (codes != 2) * 1.0, method="tree")

    assert described(findings) == ["city != C"]


@pytest.mark.parametrize("method", METHODS)
def test_a_model_without_errors_has_no_slices(method):
    assert find(random_columns(np.random.default_rng(0)), np.zeros(2_000), method=method) == []


@pytest.mark.parametrize("method", METHODS)
def test_levels_with_no_large_slice_are_passed_over(method):
    rng = np.random.default_rng(0)

    assert find(random_columns(rng, 70), rng.random(70), method=method, max_depth=4) == []


def test_attributes_that_divide_nothing_are_refused():
    with pytest.raises(InvalidRequest, match="Lower min_size"):
        search_of({"same": np.ones(100)})


@pytest.mark.parametrize(
    ("columns", "values", "depth", "cause"),
    [(30, 10, 4, "candidate slices"), (700, 2, 2, "row reads"), (101, 100, 1, "values in all")],
)
def test_too_much_work_is_refused_before_any_loss_is_read(columns, values, depth, cause):
    column = Categorical(np.arange(1_000) % values, list(range(values)))

    with pytest.raises(LimitExceeded, match=cause):
        search_of({f"c{i}": column for i in range(columns)}, max_depth=depth, min_size=10)
