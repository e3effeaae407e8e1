"""Hyperparameter search."""


class GuardedSearchCV:
    pass
