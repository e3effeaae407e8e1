"""A search that flatters itself on a plain holdout, and then a month of nightly retrains.

The search is greedy ensemble selection, as AutoML systems run it: each round adds whichever of many
small trees makes the vote look best. The rows are simulated, so that the true error is known.
"""

import textwrap
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from holdoutguard.demo.child_service import temporary_service
from holdoutguard.holdout import Holdout
from holdoutguard.results.certificates import Certificate
from holdoutguard.results.display import format_table

_SMALL, _LARGE = slice(1200), slice(1200, 21_200)
_TRAINING, _FRESH = slice(21_200, 26_800), slice(26_800, 126_800)
_ESTIMATING = slice(_TRAINING.start, _TRAINING.start + 2000)
_TREES, _TREE_ROWS, _ROUNDS = 1000, 100, 30
_NIGHTS, _ROWS_A_NIGHT, _LEAKY_NIGHT = 28, 200, 20
_COLUMNS = ("reported error", "95% interval", "true error")

Model = Callable[[slice], Any]
"""It gives its predictions for those rows."""


class _Task:
    def __init__(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)
        features, labels = make_classification(
            _FRESH.stop, 30, n_informative=12, random_state=self._rng.integers(2**31)
        )
        self._features, self.labels = features.astype(np.float32), labels.astype(bool)
        # Each tree sees few rows, so the training error is a fair estimate.
        samples = self._rng.integers(_TRAINING.start, _TRAINING.stop, (_TREES, _TREE_ROWS))
        self._trees = [
            self._fit(DecisionTreeClassifier(max_depth=5, max_features=4), rows) for rows in samples
        ]

    def error(self, model: Model, rows: slice) -> str:
        return f"{np.mean(model(rows) != self.labels[rows]):.3f}"

    def search(self, choose: Callable[[Any, Any], Any]) -> Model:
        """`choose` gets the candidates' votes on the small holdout, and their training errors."""
        parts = [self._chances(range(_TREES), rows) for rows in (_SMALL, _ESTIMATING)]
        chosen: list[int] = []
        for size in range(1, _ROUNDS + 1):
            votes, in_training = (each > size / 2 - each[chosen].sum(axis=0) for each in parts)
            chosen.append(choose(votes, (in_training != self.labels[_ESTIMATING]).mean(axis=1)))
        return lambda rows: self._chances(chosen, rows).mean(axis=0) > 0.5

    def train(self, rows: Any, trees: int) -> Model:
        forest = self._fit(RandomForestClassifier(trees, bootstrap=False, max_features=3), rows)
        return lambda rows: forest.predict(self._features[rows])

    def _fit(self, estimator: Any, rows: Any) -> Any:
        estimator.set_params(random_state=self._rng.integers(2**31))
        return estimator.fit(self._features[rows], self.labels[rows])

    def _chances(self, trees: Any, rows: slice) -> Any:
        features = self._features[rows]
        return np.array([self._trees[at].predict_proba(features, False)[:, 1] for at in trees])


def run_demo(seed: int | None, echo: Callable[[str], None]) -> None:
    task = _Task(seed)
    with temporary_service("--workers", "1") as service:
        small, large = (
            service.client().seal(name, task.labels[rows])
            for name, rows in (("search", _SMALL), ("nightly", _LARGE))
        )
        for part in chain(_search(task, small), _month(task, large)):
            echo((part if "\n" in part else textwrap.fill(part, 88)) + "\n")
    echo("To try it on your own data, follow docs/tutorial.md.")


def _search(task: _Task, holdout: Holdout) -> Iterator[str]:
    yield (
        f"1. A search builds a vote of {_ROUNDS} small trees. In each round it tries {_TREES:,} "
        f"against a holdout of {holdout.rows:,} simulated rows. What error should it report?"
    )
    run, labels = holdout.start_run(), task.labels[_SMALL]
    plain = task.search(lambda votes, _: (votes != labels).sum(axis=1).argmin())
    guarded = task.search(lambda votes, estimates: run.step(votes, estimates).index)
    certified = _figures(holdout.certify(guarded(_SMALL)))
    claims = [
        ("plain holdout", task.error(plain, _SMALL), "none", task.error(plain, _FRESH)),
        ("holdoutguard", *certified, task.error(guarded, _FRESH)),
    ]
    yield format_table(["", *_COLUMNS], claims)
    yield (
        "A search fits the rows that judge it, so a plain holdout flatters its model. holdoutguard "
        "lets it search a third of the rows, guided by its training errors, and certifies the "
        "model on the rest, the vault."
    )


def _month(task: _Task, holdout: Holdout) -> Iterator[str]:
    yield (
        f"2. For {_NIGHTS} nights a forest is trained on more and more data, and `promote` decides "
        f"whether it replaces the champion. The holdout has {holdout.rows:,} rows, and is reused "
        "every night. The champion is certified once a week."
    )
    champion, weeks, promotions = None, [], list[str]()
    for night in range(1, _NIGHTS + 1):
        if night == _LEAKY_NIGHT:
            model = task.train(_LARGE.start + np.flatnonzero(holdout.search_mask()), trees=1)
        else:
            model = task.train(slice(_TRAINING.start, _TRAINING.start + night * _ROWS_A_NIGHT), 20)
        challenger, name = model(_LARGE), f"night-{night}"
        decision = holdout.promote(challenger, model=name, baseline=champion)
        if decision.promoted:
            champion, deployed, promotions = challenger, model, [*promotions, name]
        if night == _LEAKY_NIGHT:
            yield f"On night {night} a bug trains one tree on the search rows. {decision}"
        if night % 7 == 0:
            certified = _figures(holdout.certify(champion, model=promotions[-1]))
            truth = task.error(deployed, _FRESH)
            weeks.append((night, len(promotions), promotions[-1], *certified, truth))
    yield format_table(["night", "promotions", "champion", *_COLUMNS], weeks)
    yield (
        "With 95% probability all these intervals hold, however the models were chosen. If you "
        "need only one score, once, a locked test set is as good and needs no service."
    )


def _figures(certificate: Certificate) -> tuple[str, str]:
    return f"{certificate.value:.3f}", f"{certificate.low:.3f} to {certificate.high:.3f}"
