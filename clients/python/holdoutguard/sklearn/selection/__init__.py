"""The parts of `GuardedFeatureSelector`."""
