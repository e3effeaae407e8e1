"""What both ends know of sealed tables."""
