"""What `seal` and `split` do with a file: its labels, its related rows, and its two sides."""
