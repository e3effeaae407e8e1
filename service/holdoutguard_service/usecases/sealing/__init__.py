"""Seals labels, and links holdouts that share rows."""
