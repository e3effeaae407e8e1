"""Searches and slices, which read only the search rows."""
