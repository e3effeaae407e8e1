"""The vault beside the locked split: widths, gates, groups and validity."""
