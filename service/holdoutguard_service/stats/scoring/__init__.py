"""Each metric's one definition, as a loss. Each agrees with scikit-learn below its cap."""

from holdoutguard_service.stats.scales import Scale
from holdoutguard_service.stats.scoring.base import Candidates, Labels, Scorer
from holdoutguard_service.stats.scoring.classwise import BalancedAccuracy, BinaryF1, MacroF1
from holdoutguard_service.stats.scoring.means import (
    AbsoluteError,
    Brier,
    Error,
    LogLoss,
    MeanLoss,
    RootMeanSquaredError,
    SquaredError,
    UnexplainedVariance,
)
from holdoutguard_service.stats.scoring.ranking import RocAuc

__all__ = ["SCORERS", "Candidates", "Labels", "MeanLoss", "Scorer", "scorer_for"]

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


def scorer_for(scale: Scale, labels: Labels) -> Scorer:
    return SCORERS[scale.loss](scale, labels)
