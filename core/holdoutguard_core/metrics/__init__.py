"""Each metric is one class, which agrees with scikit-learn. To add one, list it here."""

from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics import classwise, means, ranking
from holdoutguard_core.metrics.base import Candidates, Scale, Scorer
from holdoutguard_core.metrics.means import MeanLoss

__all__ = ["SCORERS", "Candidates", "MeanLoss", "Scorer", "scorer_for"]

SCORERS: dict[str, type[Scorer]] = {
    scorer.name: scorer
    for scorer in (
        means.Error,
        classwise.BalancedAccuracy,
        classwise.Precision,
        classwise.Recall,
        classwise.BinaryF1,
        classwise.MacroF1,
        classwise.Matthews,
        means.Cost,
        means.TopKError,
        ranking.RocAuc,
        ranking.AveragePrecision,
        means.LogLoss,
        means.Brier,
        means.SquaredError,
        means.RootMeanSquaredError,
        means.AbsoluteError,
        means.RelativeError,
        means.Pinball,
        means.Bias,
        means.UnexplainedVariance,
    )
}


def scorer_for(scale: Scale, labels: Labels) -> Scorer:
    """The scorer of a search."""
    return scale.metric.definition(scale.metric, labels, scale.summary.classes, scale.cap)
