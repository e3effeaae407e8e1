"""Guarded searches for scikit-learn."""

from holdoutguard_core import extras

with extras.requires("sklearn"):
    from holdoutguard.sklearn.search import GuardedSearchCV
    from holdoutguard.sklearn.selector import GuardedFeatureSelector

__all__ = ["GuardedFeatureSelector", "GuardedSearchCV"]
