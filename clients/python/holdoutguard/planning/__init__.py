"""Forecasts a holdout's answers before anything is spent."""
