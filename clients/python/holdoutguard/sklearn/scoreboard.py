"""What a hyperparameter search knows of each candidate, and the table that it makes of that."""

from typing import Any

import numpy as np

from holdoutguard.answers import Answer
from holdoutguard_core.errors import BudgetExhausted, Conflict
from holdoutguard_core.metrics.names import Metric


class Scoreboard:
    """Candidates go by their position in `settings`. `refusal` is what ended the search early."""

    def __init__(self, settings: list[dict[str, Any]], metric: Metric, folds: int) -> None:
        self._settings, self._metric = settings, metric
        self.fold_scores = np.full((len(settings), folds), np.nan)
        self.failures: dict[int, Exception] = {}
        self.refusal: BudgetExhausted | None = None
        self._answers: dict[int, Answer] = {}
        self._lowest_loss = np.inf

    def estimate(self, index: int) -> float | None:
        return float(self.fold_scores[index].mean()) if self.fold_scores.size else None

    def most_promising_first(self) -> list[int]:
        """In this order, a budget that ends early cuts off the least likely winners."""
        sound = [index for index in range(len(self._settings)) if index not in self.failures]
        return sorted(sound, key=lambda index: self._metric.to_loss(self.estimate(index) or 0.0))

    def record(self, index: int, answer: Answer) -> bool:
        """Whether this candidate takes the lead. The Ladder says so itself."""
        self._answers[index] = answer
        loss = self._metric.to_loss(answer.value)
        leads = loss < self._lowest_loss if answer.improved is None else answer.improved
        self._lowest_loss = min(loss, self._lowest_loss)
        return leads

    def why_no_winner(self) -> Exception:
        if self.refusal:
            return self.refusal
        if self._answers:
            return Conflict("No candidate beat this Ladder's best so far. Keep that model.")
        failure = next(iter(self.failures.values()))
        failure.add_note(f"All {len(self._settings):,} candidates failed; this is the first error.")
        return failure

    def describe_failures(self) -> str:
        index, failure = next(iter(self.failures.items()))
        return (
            f"{len(self.failures):,} of {len(self._settings):,} candidates were skipped. "
            f"The first, {self._settings[index]}, raised {type(failure).__name__}: {failure}"
        )

    def results(self) -> dict[str, Any]:
        """Columns for a DataFrame. The `test` scores are cross-validated, as in scikit-learn."""
        names = sorted({name for each in self._settings for name in each})
        columns: dict[str, Any] = {
            f"param_{name}": [each.get(name) for each in self._settings] for name in names
        }
        columns["params"] = self._settings
        if self.fold_scores.size:
            for fold, scores in enumerate(self.fold_scores.T):
                columns[f"split{fold}_test_score"] = scores
            columns["mean_test_score"] = self.fold_scores.mean(axis=1)
            columns["std_test_score"] = self.fold_scores.std(axis=1)
        answers = [self._answers.get(index) for index in range(len(self._settings))]
        return columns | {
            "guarded_score": np.array([each.value if each else np.nan for each in answers]),
            "source": [each.source if each else None for each in answers],
            "cost_bits": np.array([each.cost_bits if each else 0.0 for each in answers]),
        }
