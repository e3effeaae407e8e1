"""Reads and writes ledgers: their accounts, logs, tokens and sealed data."""
