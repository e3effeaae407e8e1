"""A search's steps, as a table and as a plot."""

from typing import Any

import pandas as pd

from holdoutguard.results.certificates import Certificate
from holdoutguard.results.display import clipped, printable
from holdoutguard.sklearn.selection.features import Features
from holdoutguard.sklearn.selection.stepwise import Stepwise
from holdoutguard_core import extras

_LABELLED_STEPS = 40
_LABEL_LENGTH = 24
_SIGNS = {"add": "+", "widen": "+", "drop": "−"}


def history_of(search: Stepwise, features: Features) -> pd.DataFrame:
    """Row 0 is the start. A row with no `feature` is a step that was paid for and not taken."""
    rows = [
        {
            "move": outcome.move,
            "feature": ", ".join(features.named(outcome.moved)) or None,
            "n_features": len(subset),
            "estimate": outcome.estimate,
            "value": outcome.value,
            "source": outcome.source,
            "cost_bits": outcome.cost_bits,
            "vetoed": features.named(outcome.vetoed),
            "features": features.named(sorted(subset)),
            "best": False,
        }
        for outcome, subset in search.steps
    ]
    rows[[step.subset for step in search.steps].index(search.best)]["best"] = True
    return pd.DataFrame(rows).astype({"estimate": float, "value": float}).rename_axis("step")


def plot(history: pd.DataFrame, metric: str, certificate: Certificate | None, ax: Any) -> Any:
    with extras.requires("plot"):
        from matplotlib import pyplot

    if ax is None:
        ax = pyplot.subplots(figsize=(8, 4.5), layout="constrained")[1]
    taken = history.dropna(subset="value")
    ax.plot(taken["value"], marker="o", markersize=4, label="guarded value")
    corrected = taken[taken["source"] == "holdout"]
    if len(corrected):
        ax.plot(corrected["estimate"], "x", color="C1", label="estimate, where it was corrected")
    ax.axvline(history["best"].idxmax(), color="0.4", linestyle=":", label="selected")
    spent = f"{history['cost_bits'].sum():.1f} bits spent on the search"
    ax.set_title(spent if certificate is None else f"{spent}\nCertified {certificate}", size=10)
    ax.set(xlabel="step", ylabel=metric)
    if len(taken) <= _LABELLED_STEPS:
        labels = list(map(_label, taken["move"], taken["feature"], taken["vetoed"]))
        # A column's name is text, even if it holds dollar signs.
        ax.set_xticks(taken.index, labels, rotation=45, ha="right", parse_math=False)
    ax.legend()
    return ax


def _label(move: str, feature: str, vetoed: tuple[str, ...]) -> str:
    if move == "start":
        return move
    shown = printable(clipped(feature, _LABEL_LENGTH))
    return f"{_SIGNS[move]} {shown}" + (f" ({len(vetoed)} vetoed)" if vetoed else "")
