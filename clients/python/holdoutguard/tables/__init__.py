"""Sealed tables, which analysts question without seeing their rows."""

from holdoutguard.tables.handle import Table
from holdoutguard.tables.results import Exploration, Inference, PermutationTest

__all__ = ["Exploration", "Inference", "PermutationTest", "Table"]
