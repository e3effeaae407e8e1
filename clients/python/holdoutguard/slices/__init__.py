"""Where does a model fail? Slices of a sealed holdout on which its loss is high."""

from holdoutguard.slices.results import Condition, Slice, Slices

__all__ = ["Condition", "Slice", "Slices"]
