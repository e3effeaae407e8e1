"""Figure 4.1 of the thesis, drawn anew: selecting among 3,000 features that predict nothing."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.selection_data import divided
from benchmarks.selection_models import logistic
from benchmarks.selection_runs import loss
from holdoutguard_core import limits

SIZE, STEPS, CANDIDATES = 3000, 200, 5
PANELS = {
    "No guard": ("thresholdout", {"threshold": 0, "noise": 0}),
    "ThresholdOut, τ = 0.01, σ = 0.001": ("thresholdout", {"threshold": 0.01, "noise": 0.001}),
    "ThresholdOut, τ = 0.2, σ = 0.01": ("thresholdout", {"threshold": 0.2, "noise": 0.01}),
    "ThresholdOut, τ = 0.1, σ = 0.1": ("thresholdout", {"threshold": 0.1, "noise": 0.1}),
    "AUTO-SET": ("autoset", {}),
    "Veto": ("veto", {}),
}


def path(split, run):
    """Each step offers the next five features by training correlation, and takes at most one."""
    order = np.argsort(-np.abs(split.X.T @ (split.y - split.y.mean())))[: STEPS * CANDIDATES]
    rows = np.vstack([split.X, split.X_holdout, split.X_test])
    ends, chosen, errors = np.cumsum([len(split.y), len(split.y_holdout)]), [], []
    for offered in order.reshape(STEPS, CANDIDATES):
        columns = [*chosen, *offered]
        masks = np.hstack(
            [np.ones((CANDIDATES, len(chosen)), bool), np.eye(CANDIDATES, dtype=bool)]
        )
        X, X_all = split.X.take(columns, axis=1), rows.take(columns, axis=1)
        train, holdout, test = np.split(logistic(X, split.y, X_all, masks), ends, axis=1)
        winner = run.step((holdout > 0.5).astype(int), loss("error", train, split.y))
        if winner.index is not None:
            chosen.append(offered[winner.index])
            parts = zip(
                (train, holdout, test), (split.y, split.y_holdout, split.y_test), strict=True
            )
            errors.append([loss("error", found[winner.index], y) for found, y in parts])
    return np.array(errors)


def draw(client, file):
    rng = np.random.default_rng(0)
    split = divided(rng.normal(size=(SIZE, SIZE)), rng.integers(0, 2, SIZE))
    holdout = client.seal("noise", split.y_holdout, budget_bits=limits.BUDGET)
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True, sharey=True).ravel()
    for ax, (title, (mechanism, options)) in zip(axes, PANELS.items(), strict=True):
        run = holdout.start_run(mechanism, "error", **options)
        errors = path(split, run)
        ax.plot(np.arange(len(errors)) + 1, errors, label=["training", "holdout", "test"])
        ax.set_title(f"{title}: {run.describe()['spent_bits']:,.0f} bits", size=10)
        ax.grid(alpha=0.3)
    axes[-1].legend(loc="lower right")
    figure.supxlabel("features selected", size=10)
    figure.supylabel("error", size=10)
    figure.savefig(file, dpi=90)
