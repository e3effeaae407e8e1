"""Checks labels, predictions and ids, and turns them into arrays."""
