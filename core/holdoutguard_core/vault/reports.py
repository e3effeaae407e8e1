"""Fits a report's metrics to a holdout, so that one set of predictions serves them all."""

from collections.abc import Iterable, Sequence

from holdoutguard_core import limits
from holdoutguard_core.description import Description
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.metrics.metric import Metric, MetricLike, choose_metric
from holdoutguard_core.wire import Label


def choose_metrics(
    given: MetricLike | Iterable[MetricLike] | None,
    description: Description,
    pos_label: Label | None,
) -> list[Metric]:
    """Each once. They have one positive class, since a lone column of scores is that class's."""
    listed = (
        [given] if isinstance(given, (str, dict, Metric)) else [] if given is None else [*given]
    )
    limits.check(len(listed), limits.QUESTIONS, "metrics", "Ask for fewer.")
    parsed = list(map(Metric.parse, listed))
    named = [choose_metric(each, description) for each in parsed if each.pos_label is not None]
    if len({each.positive for each in named}) > 1:
        raise InvalidRequest("The metrics name different positive classes. Give each its report.")
    if pos_label is None and named:
        pos_label = named[0].pos_label
    metrics = [choose_metric(each, description, pos_label) for each in parsed]
    metrics = metrics or [choose_metric(None, description, pos_label)]
    uncut = [each.name for each in metrics if each.takes == "labels"]
    if uncut and any(each.cuts_scores for each in metrics):
        raise InvalidRequest(
            f"Another metric says where to cut the scores, and {uncut[0]} does not. Give it its "
            f"own cut, as in {uncut[0]}:threshold=0.5."
        )
    return list(dict.fromkeys(metrics))


def most_demanding(metrics: Sequence[Metric]) -> Metric:
    """The one whose predictions serve the others: probabilities rank rows and name classes too."""
    return min(metrics, key=lambda each: {"probabilities": 0, "scores": 1}.get(each.takes, 2))
