"""Confidence bounds that hold at any number of rows."""
