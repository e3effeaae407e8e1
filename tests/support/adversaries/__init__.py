"""Simulated analysts who overfit a holdout on purpose, through the public client alone."""
