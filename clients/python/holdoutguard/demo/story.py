"""One search, judged in three ways: by a plain holdout, by a locked test set and by the service.

The search is greedy ensemble selection, as AutoML systems run it: each round adds whichever of many
small trees makes the vote look best. The rows are simulated, so that the true error is known.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from holdoutguard.client import Client
from holdoutguard.demo.child_service import temporary_service
from holdoutguard.holdout import Holdout
from holdoutguard.planning.planner import plan
from holdoutguard.results.certificates import Certificate
from holdoutguard.results.display import format_table
from holdoutguard_core.vault.risk import RISK

_TRAINING_ROWS, _HOLDOUT_ROWS, _FRESH_ROWS = 2000, 1200, 50_000
_TREES, _TREE_ROWS, _ROUNDS = 1000, 100, 30
_USES = (1, 3, 10, 30)

Ensemble = list[int]


@dataclass(frozen=True)
class _Rows:
    """Some rows' labels, and each tree's probabilities on them."""

    labels: NDArray[np.bool_]
    probabilities: NDArray[np.float64]

    def take(self, rows: Any) -> "_Rows":
        return _Rows(self.labels[rows], self.probabilities[:, rows])

    def vote(self, ensemble: Ensemble) -> Any:
        return self.probabilities[ensemble].mean(axis=0) > 0.5

    def votes_with_each_tree(self, ensemble: Ensemble) -> Any:
        return self.probabilities > (len(ensemble) + 1) / 2 - self.probabilities[ensemble].sum(0)

    def error(self, votes: NDArray[np.bool_]) -> Any:
        return (votes != self.labels).mean(axis=-1)


class _Task:
    def __init__(self, rng: np.random.Generator) -> None:
        known = _TRAINING_ROWS + _HOLDOUT_ROWS
        features, labels = make_classification(
            known + _FRESH_ROWS, 30, n_informative=12, random_state=rng.integers(2**31)
        )
        features, labels = features.astype(np.float32), labels.astype(bool)
        # Each tree sees few of the training rows, so the training error is a fair estimate.
        samples = rng.integers(0, _TRAINING_ROWS, (_TREES, _TREE_ROWS))
        self._trees = [
            DecisionTreeClassifier(max_depth=5, max_features=4, random_state=number).fit(
                features[sample], labels[sample]
            )
            for number, sample in enumerate(samples)
        ]
        rows = _Rows(labels[:known], _probabilities(self._trees, features[:known]))
        self.training = rows.take(slice(_TRAINING_ROWS))
        self.holdout = rows.take(slice(_TRAINING_ROWS, None))
        self._fresh_features, self._fresh_labels = features[known:], labels[known:]

    def true_error(self, ensemble: Ensemble) -> float:
        chosen = _probabilities([self._trees[each] for each in ensemble], self._fresh_features)
        return float(np.mean((chosen.mean(axis=0) > 0.5) != self._fresh_labels))


def _probabilities(trees: list[Any], features: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.array([tree.predict_proba(features, check_input=False)[:, 1] for tree in trees])


def run_demo(seed: int | None, echo: Callable[[str], None]) -> None:
    def say(text: str) -> None:
        echo(textwrap.fill(text, 88) + "\n")

    say(
        f"A search builds a vote of {_ROUNDS} small trees. In each round it tries {_TREES:,} "
        f"against a holdout of {_HOLDOUT_ROWS:,} simulated rows. What error should it report?"
    )
    task = _Task(np.random.default_rng(seed))
    searched, locked = (task.holdout.take(slice(half, None, 2)) for half in (0, 1))
    plain, by_half = _search(task.holdout, _ROUNDS), _search(searched, _ROUNDS + _USES[-1] - 1)
    with temporary_service("--workers", "1") as service:
        sealed = service.client().seal("demo", task.holdout.labels)
        token = sealed.issue_token("demo-search")
        guarded, certificates = _guarded_search(task, Client(service.url, token).holdout("demo"))

    first = certificates[0]
    claims = [
        ("plain holdout", plain, task.holdout.error(task.holdout.vote(plain)), None),
        ("locked split", by_half[:_ROUNDS], *_locked_report(locked, by_half[:_ROUNDS], 1)),
        ("holdoutguard", guarded[:_ROUNDS], first.value, (first.low, first.high)),
    ]
    rows = [
        (name, f"{claim:.3f}", _span(ends), f"{task.true_error(ensemble):.3f}")
        for name, ensemble, claim, ends in claims
    ]
    echo(format_table(["", "reported error", "95% interval", "true error"], rows) + "\n")
    auc = plan(rows=_HOLDOUT_ROWS, metric="roc_auc", value=0.9)
    say(
        "The plain holdout flatters the model, because the search has fitted it. A locked split "
        "searches on half the rows and reports once on the rest. Used once, it is about as "
        "precise as holdoutguard, and for other metrics more so: for a ROC AUC of 0.9, "
        f"`holdoutguard plan` expects ±{auc.locked_margin:.3f} against ±{auc.margin:.3f}."
    )
    say(
        "Now the search goes on, and reports on a new model every night. The locked half must be "
        "cut into a test set for each report. holdoutguard reuses its rows. Mean margin:"
    )
    echo(_reuse_table(locked, by_half, certificates) + "\n")
    say("Either way, all the reports hold at once, with 95% probability.")
    echo("To try it on your own data, follow docs/tutorial.md.")


def _search(rows: _Rows, rounds: int) -> Ensemble:
    ensemble: Ensemble = []
    for _ in range(rounds):
        ensemble.append(int(rows.error(rows.votes_with_each_tree(ensemble)).argmin()))
    return ensemble


def _guarded_search(task: _Task, holdout: Holdout) -> tuple[Ensemble, list[Certificate]]:
    run, search_rows = holdout.start_run(), task.holdout.take(holdout.search_mask())
    ensemble: Ensemble = []
    certificates: list[Certificate] = []
    while len(certificates) < _USES[-1]:
        estimates = task.training.error(task.training.votes_with_each_tree(ensemble))
        winner = run.step(search_rows.votes_with_each_tree(ensemble), estimates).index
        assert winner is not None
        ensemble.append(winner)
        if len(ensemble) >= _ROUNDS:
            certificates.append(holdout.certify(task.holdout.vote(ensemble)))
    return ensemble, certificates


def _locked_report(rows: _Rows, ensemble: Ensemble, uses: int) -> tuple[float, tuple[float, float]]:
    """The error on one of `uses` test sets, and its exact binomial interval."""
    error = float(rows.error(rows.vote(ensemble)))
    count = len(rows.labels)
    ends = stats.binomtest(round(error * count), count).proportion_ci(1 - RISK / uses)
    return error, (ends.low, ends.high)


def _reuse_table(locked: _Rows, ensemble: Ensemble, certificates: list[Certificate]) -> str:
    rows = []
    for uses in _USES:
        theirs = [
            _locked_report(locked.take(slice(night, None, uses)), ensemble[: _ROUNDS + night], uses)
            for night in range(uses)
        ]
        ours = [(each.low, each.high) for each in certificates[:uses]]
        rows.append((uses, _mean_margin([ends for _, ends in theirs]), _mean_margin(ours)))
    return format_table(["reports", "locked split", "holdoutguard"], rows)


def _mean_margin(intervals: list[tuple[float, float]]) -> str:
    return f"±{fmean(high - low for low, high in intervals) / 2:.3f}"


def _span(ends: tuple[float, float] | None) -> str:
    return "none" if ends is None else f"{ends[0]:.3f} to {ends[1]:.3f}"
