"""Feature selection."""


class GuardedFeatureSelector:
    pass
