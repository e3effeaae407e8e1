"""Each metric's one definition, as a loss. Each agrees with scikit-learn below its cap."""

from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics.base import Candidates, Scorer
from holdoutguard_core.metrics.classwise import BalancedAccuracy, BinaryF1, MacroF1
from holdoutguard_core.metrics.means import (
    AbsoluteError,
    Brier,
    Error,
    LogLoss,
    MeanLoss,
    RootMeanSquaredError,
    SquaredError,
    UnexplainedVariance,
)
from holdoutguard_core.metrics.ranking import RocAuc
from holdoutguard_core.metrics.scales import Scale

__all__ = ["SCORERS", "Candidates", "MeanLoss", "Scorer", "scorer_for"]

SCORERS: dict[str, type[Scorer]] = {
    "error": Error,
    "log_loss": LogLoss,
    "brier": Brier,
    "mse": SquaredError,
    "mae": AbsoluteError,
    "rmse": RootMeanSquaredError,
    "r2": UnexplainedVariance,
    "balanced_accuracy": BalancedAccuracy,
    "f1": BinaryF1,
    "f1_macro": MacroF1,
    "roc_auc": RocAuc,
}


def scorer_for(scale: Scale, labels: Labels, positive: int = 1) -> Scorer:
    return SCORERS[scale.loss](scale, labels, positive)
