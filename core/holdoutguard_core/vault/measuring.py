"""Predictions against the labels. All that is here is exact, and so secret until it is paid for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from holdoutguard_core.bounds.base import Bound
from holdoutguard_core.bounds.sample import Sample
from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import scorer_for
from holdoutguard_core.vault.terms import Terms


class Measurement:
    """A model, and perhaps its baseline, on the vault or on the `search` rows that guide it.

    It reads each row once, however often a commit has to be retried.
    """

    def __init__(
        self,
        terms: Terms,
        labels: Labels,
        models: Sequence[NDArray[Any]],
        vault: Labels,
        search: Labels | None,
    ) -> None:
        self._scorer, self._search = scorer_for(terms.scale, labels, terms.metric.positive), search
        self._predictions = models
        heaviest = max(vault.heaviest_unit, search.heaviest_unit if search else 1.0)
        self._sample = Sample(labels, vault.units, heaviest)
        self._bounds: dict[float, Bound] = {}

    @cached_property
    def _models(self) -> list[NDArray[Any]]:
        return list(map(self._scorer.prepare, self._predictions))

    @cached_property
    def cap_needed(self) -> float:
        return self._scorer.cap_needed(self._models, self._search)

    def bound(self, cap: float) -> Bound:
        if cap not in self._bounds:
            self._bounds[cap] = self._scorer.bound(self._sample, self._models, cap, self._search)
        return self._bounds[cap]


def measure(
    terms: Terms,
    models: Sequence[NDArray[Any]],
    vault: Labels,
    search: Labels | None,
    search_mask: NDArray[Any] | None,
) -> tuple[Measurement, Measurement | None]:
    """On the vault, and on the `search` rows if they are to guide it. No mask means no vault."""
    if search_mask is None:
        return Measurement(terms, vault, models, vault, None), None

    def on(labels: Labels, rows: NDArray[Any]) -> Measurement:
        taken = [each.compress(rows, axis=0) for each in models]
        return Measurement(terms, labels, taken, vault, search)

    return on(vault, ~search_mask), on(search, search_mask) if search else None
