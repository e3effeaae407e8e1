"""The limits on a table and its analyses. docs/tables.md states them."""

DEFAULT_BUDGET = 0.5
# The floor bounds how many analyses a budget buys.
LOWEST_ALPHA, HIGHEST_ALPHA = 0.001, 0.5

VARIABLES = 10_000
VALUES = 20_000_000

PAIRS = 2_000_000
MEMBERS = 2_000
OVERVIEW_WORK = 500_000_000

INFERENCE_FEATURES = 2_000

SEARCH_FEATURES = 20
PERMUTATIONS = 100_000
FOLDS = 10
SEARCH_WORK = 25_000_000_000
