"""What a hyperparameter search knows of each candidate, and the table that it makes of that."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from holdoutguard.results.answers import Answer
from holdoutguard.run import Run
from holdoutguard_core.errors import BudgetExhausted, Conflict
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.pricing.shift import Shift


def sign_of(metric: Metric) -> int:
    """What turns the metric into one of scikit-learn's scores, for which greater is better."""
    return 1 if metric.greater_is_better else -1


class Scoreboard:
    """Candidates go by their position in `settings`. `refusal` is what ended the search early."""

    def __init__(self, settings: list[dict[str, Any]], run: Run, folds: int) -> None:
        self._settings, self._metric = settings, run.metric
        self.fold_values = np.full((len(settings), folds), np.nan)
        self.failures: dict[int, Exception] = {}
        self.refusal: BudgetExhausted | None = None
        self.leader: int | None = None
        self._answers: dict[int, Answer] = {}
        self._lowest_loss = np.inf
        self._estimate_stood = False

    @property
    def is_open(self) -> bool:
        """Whether to ask on. Once an estimate stands, a worse one that stood could not win.

        So the only estimate that stands is the last, and it has the latest shift.
        """
        return self.refusal is None and not self._estimate_stood

    def estimate(self, index: int) -> float | None:
        return float(self.fold_values[index].mean()) if self.fold_values.size else None

    def most_promising_first(self) -> list[int]:
        sound = [index for index in range(len(self._settings)) if index not in self.failures]
        return sorted(sound, key=lambda index: self._metric.to_loss(self.estimate(index) or 0.0))

    def record(self, index: int, answer: Answer) -> None:
        self._answers[index] = answer
        self._estimate_stood = answer.source == "estimate"
        loss = self._metric.to_loss(answer.value)
        if answer.improved or (loss < self._lowest_loss and not answer.placeholder):
            self.leader, self._lowest_loss = index, loss

    def why_no_winner(self) -> Exception:
        if self.refusal:
            return self.refusal
        if self._answers:
            return Conflict("No candidate beat this run's best so far. Keep that model.")
        failure = next(iter(self.failures.values()))
        failure.add_note(f"All {len(self._settings):,} candidates failed; this is the first error.")
        return failure

    def describe_failures(self) -> str:
        index, failure = next(iter(self.failures.items()))
        return (
            f"{len(self.failures):,} of {len(self._settings):,} candidates were skipped. "
            f"The first, {self._settings[index]}, raised {type(failure).__name__}: {failure}"
        )

    def results(self, shift: Shift) -> dict[str, Any]:
        """Columns for a DataFrame. The `test` scores are cross-validated, as in scikit-learn."""
        names = sorted({name for each in self._settings for name in each})
        columns: dict[str, Any] = {
            f"param_{name}": [each.get(name) for each in self._settings] for name in names
        }
        columns["params"] = self._settings
        sign = sign_of(self._metric)
        if self.fold_values.size:
            for fold, values in enumerate(self.fold_values.T):
                columns[f"split{fold}_test_score"] = sign * values
            columns["mean_test_score"] = sign * self.fold_values.mean(axis=1)
            columns["std_test_score"] = self.fold_values.std(axis=1)
        answers = [self._answers.get(index) for index in range(len(self._settings))]
        guarded = [each.value if each and not each.placeholder else np.nan for each in answers]
        return columns | {
            "rank_test_score": self._ranks(shift),
            "guarded_score": sign * np.array(guarded),
            "source": [each.source if each else None for each in answers],
            "cost_bits": np.array([each.cost_bits if each else 0.0 for each in answers]),
        }

    def _ranks(self, shift: Shift) -> NDArray[np.int32]:
        """The winner and its equals are first: no candidate that was left unasked can pass it."""
        losses = np.array([self._loss(index, shift) for index in range(len(self._settings))])
        losses[losses == losses[self.leader]] = -np.inf
        return rankdata(losses, "min").astype(np.int32)

    def _loss(self, index: int, shift: Shift) -> float:
        answer, estimate = self._answers.get(index), self.estimate(index)
        if answer is not None and not answer.placeholder:
            return self._metric.to_loss(answer.value)
        if estimate is None or index in self.failures:
            return np.inf
        return self._metric.to_loss(estimate + shift.of(estimate))
