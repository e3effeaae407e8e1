"""The answers that read the vault."""
