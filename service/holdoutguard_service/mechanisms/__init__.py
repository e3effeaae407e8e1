"""The mechanisms. Each is an immutable state: scores and noise go in, a new state comes out."""

from holdoutguard_service.mechanisms.base import Choice, Mechanism, Move
from holdoutguard_service.mechanisms.paired import Ladder, Veto
from holdoutguard_service.mechanisms.thresholdout import AutoAdjustThreshold, AutoSet, ThresholdOut

__all__ = ["MECHANISMS", "Choice", "Mechanism", "Move"]

MECHANISMS: dict[str, type[Mechanism]] = {
    kind.name: kind for kind in (ThresholdOut, AutoSet, AutoAdjustThreshold, Veto, Ladder)
}
