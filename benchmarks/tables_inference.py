"""False positives after selection, naive and conditional: section 4.3 of Gioè (2020).

Three real effects of 0.1, 0.3 and 0.5 hide among noise variables. The multiplicative designs add
every pairwise product, and the three products of real variables have the same effects.
A row with no prefix is the share of selected noise variables that have p <= 0.05.
"""

import argparse
from collections import defaultdict
from itertools import combinations, product

import numpy as np
from scipy import stats
from sklearn.linear_model import lasso_path
from tabulate import tabulate

from holdoutguard_service.analyses.tables.inference import Rule, infer

EFFECTS = [0.1, 0.3, 0.5]
OURS = {
    "lasso, default λ": Rule(),
    "forward, AIC": Rule(method="forward"),
    "forward, 5 steps": Rule(method="forward", stop="fixed", steps=5),
    "forward, sequential": Rule(method="forward", stop="sequential", steps=5),
}


def draw(rng, multiplicative, noise, ratio):
    count = 3 + noise
    pairs = list(combinations(range(count), 2)) if multiplicative else []
    x = rng.normal(size=(count, ratio * (count + len(pairs))))
    x = np.vstack([x, *(x[i] * x[j] for i, j in pairs)])
    beta = np.zeros(len(x))
    beta[[0, 1, 2]] = EFFECTS
    if multiplicative:
        beta[[count + pairs.index(pair) for pair in combinations(range(3), 2)]] = EFFECTS
    x -= x.mean(axis=1, keepdims=True)
    y = beta @ x + rng.normal(size=x.shape[1])
    return x, y - y.mean(), beta


def cross_validated_penalty(x, y, folds=5):
    """By the one-standard-error rule."""
    z = (x / x.std(axis=1, keepdims=True)).T
    grid = np.abs(y @ z).max() / len(y) * np.geomspace(1, 0.02, 25)
    errors = []
    for held in np.arange(len(y)) % folds == np.arange(folds)[:, None]:
        path = lasso_path(z[~held], y[~held], alphas=grid, tol=1e-3)[1]
        errors.append(np.square(z[held] @ path - y[held, None]).mean(axis=0))
    mean, error = np.mean(errors, axis=0), stats.sem(errors)
    return len(y) * grid[np.argmax(mean <= mean.min() + error[mean.argmin()])] * (1 + 1e-9)


def naive_p_values(x, y):
    inverse = np.linalg.inv(x @ x.T)
    beta, df = inverse @ x @ y, len(y) - len(x) - 1
    variance = np.sum(np.square(y - beta @ x)) / df
    return 2 * stats.t.sf(np.abs(beta) / np.sqrt(variance * np.diag(inverse)), df)


def one_trial(rng, design, outcomes):
    x, y, beta = draw(rng, *design)
    rules = {**OURS, "lasso, CV λ": Rule(penalty=cross_validated_penalty(x, y))}
    for name, rule in rules.items():
        found = infer(x, y, rule, rng).coefficients
        if not found:
            continue
        chosen = [each.feature for each in found]
        noise = beta[chosen] == 0
        outcomes[name] += [each.p_value <= 0.05 for each in found if beta[each.feature] == 0]
        if name == "forward, AIC":
            significant = naive_p_values(x[chosen], y) <= 0.05
            outcomes["naive forward, AIC"] += list(significant[noise])
            outcomes["noise among findings: naive forward"] += list(noise[significant])
        if name == "lasso, CV λ":
            # The thesis takes each variable that the lasso selects as a finding.
            outcomes["noise among findings: naive lasso"] += list(noise)
        if rule.stop != "sequential":
            targets = np.linalg.lstsq(x[chosen].T, beta @ x)[0]
            misses = [not c.low <= t <= c.high for c, t in zip(found, targets, strict=True)]
            outcomes[f"interval misses: {name}"] += misses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="a fifth as many with products")
    trials = parser.parse_args().trials
    rng = np.random.default_rng(0)
    designs = list(product([False, True], [6, 12], [5, 10]))
    by_design = [defaultdict(list) for _ in designs]
    for design, outcomes in zip(designs, by_design, strict=True):
        for _ in range(trials // 5 if design[0] else trials):
            one_trial(rng, design, outcomes)
    rows = []
    for name in sorted(by_design[0]):
        pooled = np.concatenate([outcomes[name] for outcomes in by_design])
        rates = [100 * np.mean(outcomes[name] or np.nan) for outcomes in by_design]
        rows.append([name, *rates, 100 * pooled.mean(), 100 * stats.sem(pooled)])
    labels = [f"{'×' if products else '+'} {noise}/{ratio}" for products, noise, ratio in designs]
    print("Per cent false. Columns: additive or multiplicative, noise variables/rows a variable.")
    print(tabulate(rows, ["", *labels, "pooled", "s.e."], floatfmt=".1f"))


if __name__ == "__main__":
    main()
