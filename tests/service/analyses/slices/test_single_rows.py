"""An analyst who knows every other row's sealed value crafts a search that hinges on row 0."""

import numpy as np
import pytest

from holdoutguard_service.analyses.slices.significance import Losses
from tests.support.slices_data import random_columns, search_of

ROWS = 600
ROW = np.arange(ROWS)


def by_size(copies):
    """Row 0 completes a slice of just the least size."""
    columns = {f"mine{copy}": 1.0 * (ROW < 60) for copy in range(copies)}
    losses = 1.0 * (ROW < 60) * (ROW % 10 > 0)
    return columns, losses, {"min_size": 60}, lambda found: any(f.depth == 2 for f in found)


def by_order():
    """Row 0 makes its slice the larger of two."""
    columns = {"without": 1.0 * ((ROW > 0) & (ROW < 80)), "with": 1.0 * (ROW < 80)}
    losses = 1.0 * (ROW < 80)
    return (
        columns,
        losses,
        {"k": 1},
        lambda found: any("with" in (c.attribute for c in f.conditions) for f in found),
    )


def by_loss():
    """Row 0's error moves the loss of a sealed value's slice."""
    losses = 1.0 * (ROW < 150)
    return {}, losses, {}, lambda found: found[0].loss > 149.7 / 300


def seen(columns, losses, options, read, *, female, sealed, rng):
    sex = 1.0 * (ROW < 300)
    sex[0] = female
    # Rows that are in the analyst's slices and not in the sealed one hide those slices themselves.
    padded = {name: np.where(ROW >= 300, 1.0, values) for name, values in columns.items()}
    effect = {"min_effect": 1.5} if columns else {}
    search = search_of({**padded, "sex": sex}, sealed=sealed, **options, **effect)
    return [read(search.run(Losses(losses, rng=rng))) for _ in range(150 if sealed else 1)]


@pytest.mark.parametrize("attack", [by_size(1), by_size(12), by_order(), by_loss()])
def test_one_row_hardly_changes_what_a_search_finds(attack):
    rng = np.random.default_rng(0)

    def advantage(sealed):
        rates = [np.mean(seen(*attack, female=each, sealed=sealed, rng=rng)) for each in (1, 0)]
        return rates[0] - rates[1]

    assert advantage(()) == 1
    assert advantage(["sex"]) < 0.4


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_the_noise_raises_no_false_alarms(rate):
    rng = np.random.default_rng(1)
    search = search_of(random_columns(rng), sealed="abcdefxy", min_effect=0)

    runs = (search.run(Losses(1.0 * (rng.random(2_000) < rate), rng=rng)) for _ in range(100))

    assert sum(map(bool, runs)) <= 10
