"""Slice Finder (Chung et al., 2020): readable groups of rows on which a model does badly."""

from holdoutguard_service.stats.slices.pricing import reprice

__all__ = ["reprice"]
