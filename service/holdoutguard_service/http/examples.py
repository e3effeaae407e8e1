"""The rows that the routes' examples share, so that /docs can be run from top to bottom."""

LABELS = ["yes" if mark == "y" else "no" for mark in "nynnynnnyynnnynynnnnyyny"]
IDS = list(range(101, 101 + len(LABELS)))
PREDICTIONS = ["no" if row % 6 == 4 else label for row, label in enumerate(LABELS)]
BASELINE = ["no"] * len(LABELS)
ATTRIBUTES = {"plan": ["basic" if row % 2 else "plus" for row in range(len(LABELS))]}
