"""A guarded remote query against the alternatives, side by side."""
