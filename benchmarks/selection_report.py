"""Turns the saved searches into the tables of docs/benchmarks/feature-selection.md."""

import math

import pandas as pd
from tabulate import tabulate

from benchmarks.selection_runs import ABLATIONS, GRID

KEY = ["data", "model", "seed", "direction", "leak", "method"]
SETTING = ["data", "model"]
MEASURES = ["test error", "overfit", "features", "bits"]

FIRST, WHOLE = "first step with no gain", "whole path"
RULES = {
    FIRST: (1, False),
    "first step that is worse": (1, True),
    "3 steps with no gain": (3, False),
    "5 steps with no gain": (5, False),
    WHOLE: (math.inf, False),
    "whole path, last of ties": (math.inf, True),
}

# Test error and overfit in Tables 4.4, 4.6 and 4.8: ThresholdOut at τ = σ = 0.01, which is the
# nearest to no guard, at its best in the grid, AUTO-SET and AAT.
THESIS = {
    ("forward", "ionosphere", "naive Bayes"): ".115/.039 .105/.007 .106/.016 .103/.008",
    ("forward", "ionosphere", "tree"): ".142/.038 .132/.005 .134/.013 .130/.005",
    ("forward", "ionosphere", "logistic"): ".144/.032 .131/.002 .146/.025 .133/.004",
    ("forward", "sani", "naive Bayes"): ".211/.078 .192/.017 .205/.059 .186/.008",
    ("forward", "sani", "tree"): ".212/.056 .189/.001 .190/.016 .183/.001",
    ("forward", "sani", "logistic"): ".204/.075 .185/.025 .197/.075 .168/.026",
    ("backward", "ionosphere", "naive Bayes"): ".116/.014 .116/.014 .118/.026 .118/.013",
    ("backward", "ionosphere", "tree"): ".118/.009 .118/.009 .111/.011 .114/.007",
    ("backward", "ionosphere", "logistic"): ".139/.018 .134/.005 .136/.031 .136/.022",
    ("backward", "sani", "naive Bayes"): ".251/.041 .234/.013 .241/.063 .235/.038",
    ("backward", "sani", "tree"): ".188/.012 .188/.012 .182/.016 .188/.019",
    ("backward", "sani", "logistic"): ".178/.016 .169/.005 .173/.031 .167/.027",
}


def stopped(values, patience, ties_gain):
    """The step that a stopping rule keeps, and the last that it pays for."""
    best = last = 1 if values[0] is None else 0
    idle = 0
    while last + 1 < len(values) and idle < patience:
        last += 1
        change = round(values[last] - values[best], 10)
        best, idle = (last, 0) if change < 0 or (ties_gain and change == 0) else (best, idle + 1)
    return best, last


def outcomes(records):
    """A row for each search. AAT gets one for each stopping rule, named `AAT: RULE`."""
    rows = []
    for record in records:
        *key, method = record["key"]
        ends = {method: (record["best"], -1)}
        if method == "AAT":
            ends = {f"AAT: {name}": stopped(record["value"], *rule) for name, rule in RULES.items()}
        for name, (best, last) in ends.items():
            test, holdout = record["test"][best], record["holdout"][best]
            measures = test, test - holdout, record["features"][best], record["bits"][last]
            rows.append((*key, name, *measures))
    return pd.DataFrame(rows, columns=KEY + MEASURES)


def complete(frame):
    """Only the splits on which every method has run in every setting, so that all are paired."""
    counts = frame.groupby("seed")["method"].transform("size")
    return frame[counts == counts.max()]


def _figure(values, digits=3):
    return f"{values.mean():.{digits}f} ± {values.sem():.{digits}f}"


def _table(title, frame, rows, headers):
    table = tabulate(rows, headers, "github", disable_numparse=True)
    return f"{title}, {frame['seed'].nunique()} splits\n\n{table}\n"


def averages(title, frame, methods):
    """Means over the settings. A standard error is that of the splits' means."""
    frame = complete(frame[frame["method"].isin(methods)])
    means = frame.groupby(["method", "seed"])[MEASURES].mean()
    rows = [
        [method, *map(_figure, (means.loc[method][name] for name in MEASURES), (3, 3, 1, 1))]
        for method in methods
    ]
    return _table(title, frame, rows, ["method", *MEASURES])


def by_setting(title, frame, methods):
    frame = complete(frame[frame["method"].isin(methods)])
    rows = []
    for setting, cell in frame.groupby(SETTING, sort=False):
        groups = [cell[cell["method"] == method] for method in methods]
        errors = (f"{_figure(g['test error'])} / {_figure(g['overfit'])}" for g in groups)
        rows.append([", ".join(setting), *(text.replace("0.", ".") for text in errors)])
    return _table(title, frame, rows, ["test error / overfit", *methods])


def beside_the_thesis(frame, strongest):
    ours = frame.groupby(["direction", *SETTING, "method"])[MEASURES[:2]].mean()
    rows = []
    for key, figures in THESIS.items():
        cell = ours.loc[key]
        best = cell.loc[list(GRID), "test error"].idxmin()
        methods = [next(iter(GRID)), best, "AUTO-SET", f"AAT: {FIRST}", strongest]
        pairs = ["{:.3f}/{:.3f}".format(*cell.loc[name]).replace("0.", ".") for name in methods]
        compared = (f"{a} ({b})" for a, b in zip(pairs, figures.split(), strict=False))
        rows.append([", ".join(key), *compared, pairs[-1]])
    headers = ["ours (thesis)", "τ = σ = 0.01", "best of grid", "AUTO-SET", "AAT", strongest]
    return tabulate(rows, headers, "github") + "\n"


def paired(frame, method, baseline):
    """`method` less `baseline` in test error: its mean and standard error in each setting."""
    errors = frame.pivot_table("test error", [*SETTING, "seed"], "method")
    return (errors[method] - errors[baseline]).dropna().groupby(SETTING).agg(["mean", "sem"])


def targets(forward, strongest):
    main = forward[forward["method"].str.match("AAT: |default$|no guard$")]
    main = complete(main)
    means = main.groupby("method")[MEASURES].mean()
    first, rows = f"AAT: {FIRST}", []
    for baseline in (first, strongest):
        ratios, change = (
            means.loc["default"] / means.loc[baseline],
            paired(main, "default", baseline),
        )
        scores = change["mean"] / change["sem"]
        worst = f"{scores.max():+.1f} ({', '.join(scores.idxmax())})"
        rows.append(
            [
                baseline,
                f"{means.loc[baseline, 'overfit'] / means.loc['no guard', 'overfit']:.2f}",
                f"{ratios['overfit']:.2f}",
                f"{ratios['bits']:.2f}",
                f"{ratios['test error'] - 1:+.1%}",
                f"{(scores > 2).sum()}; worst {worst}",
            ]
        )
    headers = ["baseline", "its overfit / no guard's", "default: overfit", "bits", "test error"]
    table = _table("Targets", main, rows, [*headers, "settings worse by 2 SE"])
    lowest = main.groupby([*SETTING, "method"])["test error"].mean().groupby(SETTING).min().mean()
    return f"{table}\nThe best of these methods for each setting, in hindsight: {lowest:.3f}\n"


def leaks(frame):
    errors = frame.pivot_table("test error", ["direction", "method", *SETTING, "seed"], "leak")
    clean = errors[0].xs("default", level="method")
    rows = []
    for noise in errors.columns.drop(0):
        for search, leaky in errors[noise].dropna().groupby(["direction", "method"]):
            harm = (leaky.droplevel("method") - clean).dropna()
            settings = harm.groupby(SETTING).mean()
            worst = f"{settings.max():.3f} ({', '.join(settings.idxmax())})"
            splits = harm.groupby("seed").mean()
            rows.append([noise, *search, len(splits), _figure(splits), worst])
    headers = ["noise", "direction", "method", "splits", "rise in test error", "worst setting"]
    return f"Leaking columns\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}\n"


def report(records):
    frame = outcomes(records)
    clean = frame[frame["leak"] == 0]
    forward, backward = (clean[clean["direction"] == way] for way in ("forward", "backward"))
    rules = [f"AAT: {rule}" for rule in RULES]
    strongest = forward.groupby("method")["test error"].mean()[rules].idxmin()
    compared = ["no guard", "AUTO-SET", f"AAT: {FIRST}", strongest, "default"]
    floating = clean[clean["direction"] == "floating"]
    tables = [
        targets(forward, strongest),
        averages("Forward", forward, ["no guard", "AUTO-SET", *rules, "default"]),
        by_setting("Forward", forward, compared),
        leaks(frame),
        averages("Backward", backward, [strongest, "default"]),
        averages("Floating", floating, ["default"]),
    ]
    if frame["method"].isin(GRID).any():
        tables += [
            averages("Forward, the grid", forward, [*compared[:3], *GRID]),
            averages("Loss and mechanism", forward, [strongest, *ABLATIONS, "default"]),
            averages("Backward, the grid", backward, [*compared[:2], *GRID, *compared[2:]]),
            beside_the_thesis(clean, strongest),
        ]
    return "\n".join(tables)
