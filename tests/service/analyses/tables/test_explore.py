from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_service.analyses.tables.explore import (
    Aggregator,
    ExplorationPlan,
    expand,
    explore,
)
from holdoutguard_service.analyses.tables.hierarchy import (
    Hierarchy,
    build,
    cluster,
    read_groups,
)
from holdoutguard_service.analyses.tables.variables import Variables
from tests.support.tables_data import noise_trial, table, tree


@pytest.fixture
def study():
    """Group f.0 is tight and real, f.1 is tight noise, and f.2 is loose, with one real member."""
    rng = np.random.default_rng(0)
    outcome = rng.normal(size=200)
    values = rng.normal(size=(12, 200))
    values[:4] = 0.3 * values[:4] + outcome
    values[4:8] = 0.3 * values[4:8] + rng.normal(size=200)
    values[8] += 0.5 * outcome
    values[9:] *= 3
    plan = ExplorationPlan(tree("f", 3, 4), tree("o", 1), max_rows=6, max_columns=1)
    return table(plan.factors, plan.outcomes, np.vstack([values, outcome])), plan


def test_group_quality_opens_the_loosest_group_that_fits(study):
    result, _ = explore(*study)

    assert result.rows == ["f.0", "f.1", "f.2.0", "f.2.1", "f.2.2", "f.2.3"]
    assert result.discovery[:, 0].tolist() == [True, False, True, False, False, False]


def test_data_overview_opens_the_group_nearest_to_a_discovery(study):
    variables, plan = study
    top, tests = explore(variables, replace(plan, max_rows=3))
    nearest = top.rows[np.where(top.discovery, 2, tests.p_value).argmin()]

    result, _ = explore(variables, replace(plan, algorithm="data_overview"))

    assert result.rows == plan.factors.opened(top.rows, nearest)


@pytest.mark.parametrize("algorithm", ["group_quality", "data_overview"])
@pytest.mark.parametrize("limits", [(3, 2), (8, 3), (14, 6), (36, 6)])
def test_the_grid_covers_each_variable_once_within_its_limits(algorithm, limits):
    plan = ExplorationPlan(tree("f", 3, 3, 4), tree("o", 2, 3), *limits, algorithm=algorithm)
    variables = table(plan.factors, plan.outcomes, np.random.default_rng(1).normal(size=(42, 30)))

    result, tests = explore(variables, plan)

    assert limits[0] - 3 < len(result.rows) <= limits[0]
    assert limits[1] - 2 < len(result.columns) <= limits[1]
    assert sum(plan.factors.size[name] for name in result.rows) == 36
    assert tests.p_value.shape == (len(result.rows), len(result.columns))


def test_expanding_tests_the_members_keeps_the_rest_and_earns_wealth(study):
    variables, plan = study
    before, _ = explore(variables, replace(plan, max_rows=3))

    after, _ = expand(variables, before, "f.0")

    assert after.rows == ["f.0.0", "f.0.1", "f.0.2", "f.0.3", "f.1", "f.2"]
    assert after.discovery[:, 0].tolist() == [True] * 4 + before.discovery[1:, 0].tolist()
    assert after.wealth == pytest.approx(0.05 * 5)
    with pytest.raises(InvalidRequest, match="not a group that this exploration shows"):
        expand(variables, after, "f.0")


def test_opening_everything_on_noise_never_stakes_more_than_the_wealth():
    plan = ExplorationPlan(tree("f", 2, 2, 3), tree("o", 2, 2), 2, 2, alpha=0.001)
    variables = table(plan.factors, plan.outcomes, np.random.default_rng(2).normal(size=(16, 30)))
    shown, _ = explore(variables, plan)

    for group in ["f.0", "o.1", "f.0.1", "f.1", "f.0.0", "f.1.0", "o.0", "f.1.1"]:
        before, (shown, _) = shown, expand(variables, shown, group)
        assert 0 < shown.wealth < before.wealth


def test_following_promising_groups_holds_the_rate_where_the_plain_rules_do_not():
    rng = np.random.default_rng(3)
    plan, trials = ExplorationPlan(tree("f", 40, 8), tree("o", 1), 61, 1, "pearson"), 120
    errors = defaultdict(list)
    for _ in range(trials):
        noise_trial(rng, plan, errors)

    bound = 0.05 + 3 * np.sqrt(0.05 * 0.95 / trials)
    for name in ("Data Overview", "Group Quality", "expanding the 5 best groups"):
        assert np.mean(errors.pop(name)) < bound
    assert min(map(np.mean, errors.values())) > bound


@pytest.mark.parametrize("how", ["mean", "median", "min", "max"])
def test_aggregates_skip_gaps_as_pandas_does(how):
    values = np.random.default_rng(4).normal(size=(4, 30))
    values[0, :3] = values[1, 2:4] = values[:, 9:11] = np.nan
    hierarchy = Hierarchy(["g"], {"g": list("abcd")}, {"g": how})

    side = Aggregator(hierarchy, Variables(list("abcd"), values, {}))

    np.testing.assert_allclose(side.values(["g"])[0], pd.DataFrame(values).agg(how))
    assert side.need_decoys(["g"]).all()


def test_members_that_cancel_make_an_untestable_group():
    x = np.random.default_rng(5).random((2, 30))
    variables = Variables(list("abc"), np.vstack([x, -x.sum(axis=0) + 1e-3]), {})

    side = Aggregator(Hierarchy(["g"], {"g": list("abc")}, {"g": "sum"}), variables)

    assert np.isnan(side.values(["g"])).all()


def test_clustering_finds_the_groups_that_rise_together(study):
    variables, plan = study

    found = cluster(plan.factors.leaves[:8], 2, "mean", variables)

    assert list(found.members.values()) == [plan.factors.members[g] for g in ("f.0", "f.1")]


def test_a_hierarchy_is_cut_down_to_the_columns_asked_for():
    groups = {"all": ["a", "b"], "a": ["f.0.0", "f.0.1"], "b": ["f.1.0"]}

    found = build(["f.0.0", "f.2.0"], groups, dict.fromkeys(groups, "max"))

    assert found.roots == ["all", "f.2.0"]
    assert found.members == {"all": ["a"], "a": ["f.0.0"]}


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"g": ["f.0.9"]}, "no column 'f.0.9'"),
        ({"f.0.0": ["f.0.1"]}, "name of a column"),
        ({"g": ["f.0.0"], "h": ["f.0.0"]}, "List it once"),
        ({"g": ["h"], "h": ["g"]}, "contains itself"),
        ({f"g{i}": [f"g{i + 1}" if i < 9 else "f.0.0"] for i in range(10)}, "may nest"),
    ],
)
def test_a_broken_hierarchy_is_refused(study, groups, message):
    with pytest.raises(InvalidRequest, match=message):
        read_groups(groups, study[0])
