"""One adaptive search on real data, against a plain holdout and then through the service.

The search is greedy ensemble selection, as AutoML systems run it: each round adds whichever of many
small trees makes the vote look best.
"""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

from holdoutguard.client import Client
from holdoutguard.display import format_table
from holdoutguard.holdout import Holdout
from holdoutguard.launch import ChildService
from holdoutguard_core.errors import BudgetExhausted

_ROWS = {"train": 600, "holdout": 300, "untouched": 897}
_TREES, _ROUNDS = 1000, 20
_TREE_ROWS = 100

Ensemble = list[int]


@dataclass(frozen=True)
class _Part:
    """Some rows' labels, and each tree's probabilities on them."""

    labels: NDArray[np.bool_]
    probabilities: NDArray[np.float64]

    def vote(self, ensemble: Ensemble) -> NDArray[np.bool_]:
        return np.greater(self.probabilities[ensemble].mean(axis=0), 0.5)  # type: ignore[no-any-return]

    def votes_with_each_tree(self, ensemble: Ensemble) -> NDArray[np.bool_]:
        total: NDArray[np.float64] = self.probabilities[ensemble].sum(axis=0) + self.probabilities
        return total > (len(ensemble) + 1) / 2

    def error(self, votes: NDArray[np.bool_]) -> Any:
        return (votes != self.labels).mean(axis=-1)


def run_demo(seed: int | None, say: Callable[[str], None]) -> None:
    say(
        f"Is a handwritten digit 5 or more? A search builds a vote of {_ROUNDS} small trees, "
        f"trying {_TREES:,} in each round.\nRows: "
        + ", ".join(f"{n} {name}" for name, n in _ROWS.items())
        + ".\n"
    )
    train, held, untouched = _prepare(np.random.default_rng(seed))
    plain = _search(lambda ensemble: held.error(held.votes_with_each_tree(ensemble)).argmin())

    with (
        tempfile.TemporaryDirectory() as folder,
        ChildService(Path(folder), "--workers", "1") as service,
    ):
        sealed = service.client().seal("digits", held.labels)
        holdout = Client(service.url, sealed.issue_token("demo-search")).holdout("digits")
        run = holdout.start_run("thresholdout", metric="error", name="ensemble")

        def guarded_choice(ensemble: Ensemble) -> int | None:
            estimates = train.error(train.votes_with_each_tree(ensemble))
            return run.step(held.votes_with_each_tree(ensemble), estimates).index

        guarded = _search(guarded_choice)
        certificate = holdout.certify(held.vote(guarded))

        rows = [
            (name, f"{claim:.3f}", interval, f"{untouched.error(untouched.vote(ensemble)):.3f}")
            for name, ensemble, claim, interval in (
                ("plain holdout", plain, held.error(held.vote(plain)), "none"),
                (
                    "holdoutguard",
                    guarded,
                    certificate.value,
                    f"{certificate.low:.3f} to {certificate.high:.3f}",
                ),
            )
        ]
        say(format_table(["", "claimed error", "95% interval", "error on untouched rows"], rows))
        say(f"\nThe budget is {sealed.budget()}.\n\nThe audit trail:\n{_trail(sealed)}")


def _prepare(rng: np.random.Generator) -> list[_Part]:
    images, digits = load_digits(return_X_y=True)
    parts = np.split(rng.permutation(len(digits)), np.cumsum(list(_ROWS.values()))[:-1])
    probabilities = []
    for _ in range(_TREES):
        # Each tree sees few of the training rows, so the training error is a fair estimate.
        sample = rng.choice(parts[0], _TREE_ROWS, replace=False)
        tree = DecisionTreeClassifier(max_depth=3, max_features=4, random_state=rng.integers(2**31))
        probabilities.append(
            tree.fit(images[sample], digits[sample] >= 5).predict_proba(images)[:, 1]
        )
    return [_Part(digits[rows] >= 5, np.array(probabilities)[:, rows]) for rows in parts]


def _search(choose: Callable[[Ensemble], Any]) -> Ensemble:
    ensemble: Ensemble = []
    with suppress(BudgetExhausted):  # what it has by then can still be certified
        while len(ensemble) < _ROUNDS:
            ensemble.append(int(choose(ensemble)))
    return ensemble


def _trail(holdout: Holdout) -> str:
    rows: list[tuple[Any, ...]] = [
        (
            entry.sequence,
            entry.kind,
            entry.token,
            entry.run,
            round(entry.cost, 2),
            round(entry.spent, 2),
        )
        for entry in holdout.audit()
    ]
    if len(rows) > 10:
        rows[6:-3] = [(None, "...", "", "", None, None)]
    return format_table(["entry", "kind", "token", "run", "bits", "spent"], rows)
