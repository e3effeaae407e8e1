"""Helps to test holdouts that share rows."""

from tests.support.helpers import with_error


def search(holdout, labels):
    """Spends some bits, and returns how many."""
    before = holdout.budget().spent
    holdout.start_run().query_many([with_error(labels, 0.4), with_error(labels, 0.1)], [0.1, 0.4])
    return holdout.budget().spent - before
