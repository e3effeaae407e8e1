"""Turns users' lists, arrays and frames into what is sent, lined up with the holdout."""
