"""Slice Finder (Chung et al., 2020): readable groups of rows on which a model does badly."""
