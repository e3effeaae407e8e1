"""The commands for sealed tables."""
