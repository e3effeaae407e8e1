"""Guarded discovery on a sealed table: exploration, selective inference, permutation tests."""
