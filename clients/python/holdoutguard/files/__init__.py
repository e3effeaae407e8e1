"""Reads users' files, and splits them into training rows and a holdout."""
