"""Simulated hierarchies and tables for explorations."""

from dataclasses import replace

import numpy as np

from holdoutguard_service.analyses.multiple_testing import reject
from holdoutguard_service.analyses.tables.explore import expand, explore
from holdoutguard_service.analyses.tables.hierarchy import Hierarchy
from holdoutguard_service.analyses.tables.variables import Variables


def levels(rng, rows, count=30):
    """The indicators of a text column whose levels follow Zipf's law, but for the commonest."""
    shares = 1 / np.arange(1, count + 1)
    return 1.0 * (rng.choice(count, rows, p=shares / shares.sum()) == np.arange(1, count)[:, None])


def clustered(rng, variables, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(variables, len(sizes)))[:, groups]
    values += 0.3 * rng.normal(size=values.shape)
    return values[1:], values[0], groups


def _spreading(rng):
    x = rng.normal(size=(10, 500))
    return x, np.exp(0.5 * x[0]) * rng.normal(size=500), None


# Each gives features, an outcome whose mean depends on none of them, and the rows' groups.
NOISE = {
    "normal": lambda rng: (rng.normal(size=(20, 200)), rng.normal(size=200), None),
    "skewed": lambda rng: (rng.lognormal(size=(20, 500)), rng.lognormal(size=500), None),
    "skewed, by levels": lambda rng: (levels(rng, 1000), rng.lognormal(size=1000), None),
    "rare": lambda rng: (
        1.0 * (rng.random((50, 1000)) < 0.02),
        1.0 * (rng.random(1000) < 0.02),
        None,
    ),
    "rare, by levels": lambda rng: (levels(rng, 1000), 1.0 * (rng.random(1000) < 0.03), None),
    "unequal variances": _spreading,
    "grouped": lambda rng: clustered(rng, 11, rng.integers(1, 20, 100)),
}


def tree(prefix, *fan_outs):
    members, level = {}, [prefix]
    for fan_out in fan_outs:
        members |= {name: [f"{name}.{i}" for i in range(fan_out)] for name in level}
        level = [member for name in level for member in members[name]]
    roots = members.pop(prefix)
    return Hierarchy(roots, members, dict.fromkeys(members, "mean"))


def table(factors, outcomes, values):
    names = factors.leaves + outcomes.leaves
    return Variables(names, values, {name: [name] for name in names})


def noise_trial(rng, plan, errors):
    rows = 40
    shared = np.repeat(rng.normal(size=(40, rows)), 8, axis=0)
    values = np.vstack([shared + rng.normal(size=shared.shape), rng.normal(size=(1, rows))])
    variables = table(plan.factors, plan.outcomes, values)
    steered, tests = explore(variables, replace(plan, algorithm="data_overview"))
    errors["Data Overview"].append(steered.discovery.any())
    errors["Data Overview, plain BH on its grid"].append(reject(tests.p_value, 0.05).any())
    errors["Group Quality"].append(explore(variables, plan)[0].discovery.any())
    shown, tests = explore(variables, replace(plan, max_rows=40))
    for order, at in enumerate(np.argsort(tests.p_value[:, 0])[:5]):
        shown, tests = expand(variables, shown, plan.factors.roots[at])
        if order == 0:
            thesis = tests.p_value[at : at + 8] <= 0.025 / 8
            errors["the best group, half the wealth staked on it"].append(thesis.any())
    errors["expanding the 5 best groups"].append(shown.earned > 0)
