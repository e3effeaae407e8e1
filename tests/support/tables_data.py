"""Simulated hierarchies and tables for explorations."""

from dataclasses import replace

import numpy as np

from holdoutguard_service.analyses.multiple_testing import reject
from holdoutguard_service.analyses.tables.explore import expand, explore
from holdoutguard_service.analyses.tables.hierarchy import Hierarchy
from holdoutguard_service.analyses.tables.variables import Variables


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
