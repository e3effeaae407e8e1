"""Promotions, and the champions that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from holdoutguard.results.base import Result
from holdoutguard.results.certificates import Certificate, VaultAnswer
from holdoutguard_core import results
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.log.entries import promotions as entries
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.wire import Label


@dataclass(frozen=True, repr=False, kw_only=True)
class Promotion(VaultAnswer):
    """Whether the model was `promoted`, and why. It is a decision, and proves nothing."""

    promoted: bool
    reason: str

    def __bool__(self) -> bool:
        return self.promoted

    def __str__(self) -> str:
        return f"{entries.Promotion(vars(self)).summary()}. {self.reason}"


@dataclass(frozen=True)
class Champion(Result):
    """The model that `promotion` last promoted in a metric, and its latest `certificate`."""

    metric: str
    pos_label: Label | None
    parameters: dict[str, Any] = field(hash=False)
    model: str | None
    digest: str
    since: datetime
    promotion: str
    certificate: Certificate | None

    @classmethod
    def among(
        cls, listed: Sequence[Mapping[str, Any]], metric: Metric | None, classes: list[Label]
    ) -> Self | None:
        """That metric's, or with no metric the only one."""
        if metric:
            wanted = entries.contest(
                metric.to_log() | {"pos_label": classes and classes[metric.positive]}
            )
            listed = [each for each in listed if entries.contest(each) == wanted]
        if len(listed) > 1:
            names = ", ".join(map(results.metric_name, listed))
            raise InvalidRequest(f"There is a champion in each of {names}. Name the metric.")
        for each in listed:
            certificate = each["certificate"] and Certificate.parse(each["certificate"])
            since = datetime.fromisoformat(each["since"])
            return cls.parse({**each, "certificate": certificate, "since": since})
        return None
