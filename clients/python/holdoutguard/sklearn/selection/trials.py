"""Tries many candidates, on several cores and under a progress bar, and none of them twice."""

from collections.abc import Iterator, Sequence
from typing import Any

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from holdoutguard.inputs.alignment import Predictions
from holdoutguard.sklearn.selection.evaluator import Evaluator, Trial
from holdoutguard.sklearn.selection.features import Features, Subset


class Trials:
    """Only the latest batch is remembered: a search's next candidates are new ones."""

    def __init__(
        self, evaluator: Evaluator, features: Features, n_jobs: int | None, progress: bool | None
    ) -> None:
        self.evaluator, self.features, self._n_jobs = evaluator, features, n_jobs
        self._latest: dict[Subset, Trial] = {}
        self._bar = tqdm(unit=" candidates", disable=None if progress is None else not progress)

    def estimates(self, subsets: Sequence[Subset], *, also_predict: bool) -> list[float]:
        """`also_predict` gets the holdout's predictions ready on the way."""
        if not self._latest.keys() >= set(subsets):
            found = self._run(subsets, estimate=True, predict=also_predict)
            self._latest = dict(zip(subsets, found, strict=True))
        return [value for each in subsets if (value := self._latest[each].estimate) is not None]

    def predictions(self, subsets: Sequence[Subset]) -> list[Predictions]:
        """For the search rows, in the holdout's order."""
        ready = {
            subset: trial.predictions
            for subset, trial in self._latest.items()
            if trial.predictions is not None
        }
        wanted = [subset for subset in subsets if subset not in ready]
        for subset, trial in zip(
            wanted, self._run(wanted, estimate=False, predict=True), strict=True
        ):
            assert trial.predictions is not None
            ready[subset] = trial.predictions
        return [ready[subset] for subset in subsets]

    def final_model(self, subset: Subset) -> Any:
        return self.evaluator.final_model(self.features.columns(subset))

    def announce(self, status: str) -> None:
        self._bar.set_description(status, refresh=False)

    def close(self) -> None:
        self._bar.close()

    def _run(self, subsets: Sequence[Subset], *, estimate: bool, predict: bool) -> Iterator[Trial]:
        calls = (
            (
                self.features.columns(each),
                {"estimate": estimate, "predict": predict, "validate": not i},
            )
            for i, each in enumerate(subsets)
        )
        trial = self.evaluator.trial
        if len(subsets) < 2 or effective_n_jobs(self._n_jobs) == 1:
            results = (trial(columns, **options) for columns, options in calls)
        else:
            results = Parallel(self._n_jobs, return_as="generator")(
                delayed(trial)(columns, **options) for columns, options in calls
            )
        if estimate:
            self._bar.total = self._bar.n + len(subsets)
        for result in results:
            self._bar.update(estimate)
            yield result
