"""Sends labels to be sealed."""
