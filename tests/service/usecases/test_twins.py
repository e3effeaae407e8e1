import numpy as np
import pytest

from holdoutguard_core.inputs import arrays
from holdoutguard_core.inputs.groups import read_groups
from holdoutguard_service.analyses import traits

ROWS = 2000

DRAWS = {
    "coins": lambda rng, rows: rng.integers(0, 2, rows),
    "rare": lambda rng, rows: (rng.random(rows) < 0.02) * 1,
    "classes": lambda rng, rows: rng.integers(0, 40, rows),
    "targets": lambda rng, rows: rng.normal(size=rows),
    "prices": lambda rng, rows: rng.lognormal(7, 1, rows).round(),
    "claims": lambda rng, rows: rng.exponential(size=rows) * (rng.random(rows) < 0.2),
}


def traits_of(values, ids=None, groups=None):
    values = values if values.dtype.kind == "f" else values.astype(np.int16)
    groups = None if groups is None else read_groups(groups, len(values))
    return traits.of_holdout(values, ids, groups, np.zeros(len(values), np.uint16))


def recognised(new, *earlier):
    """For each of `earlier`, whether `new` finds it."""
    found = np.zeros(len(earlier), bool)
    for name, trait in new.items():
        having = [index for index, each in enumerate(earlier) if name in each]
        found[having] |= trait.compare([earlier[index][name].sample() for index in having])[0]
    return found.tolist()


def edits(values, rng):
    """The rows that each edit keeps, in their new order, and their new labels."""
    rows, corrected = np.arange(ROWS), values.copy()
    corrected[::50] = rng.permutation(values)[::50]
    renamed = values * 100 if values.dtype.kind == "f" else values.max() - values
    yield rows, corrected
    yield rows, renamed
    for kept in (rows[1:], np.delete(rows, [700, 1400]), rows[ROWS // 2 :]):
        yield kept, values[kept]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_edited_labels_are_recognised_without_ids(draw, rng):
    values = draw(rng, ROWS)
    grown = np.concatenate([draw(rng, ROWS), values, draw(rng, ROWS)])

    for edited in [grown, *(labels for _, labels in edits(values, rng))]:
        assert recognised(traits_of(edited), traits_of(values)) == [True]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_edited_and_shuffled_labels_are_recognised_by_their_ids(draw, rng):
    values, ids = draw(rng, ROWS), rng.permutation(10**6)[:ROWS]

    for kept, labels in edits(values, rng):
        order = rng.permutation(len(kept))
        again = traits_of(labels[order], ids[kept][order])
        assert recognised(again, traits_of(values, ids)) == [True]


def test_shuffled_groups_are_recognised(rng):
    groups = rng.integers(0, 300, ROWS)
    values = (rng.random(ROWS) < rng.choice([0.1, 0.9], 300)[groups]) * 1
    kept = rng.permutation(ROWS)[:1800]

    again = traits_of(1 - values[kept], groups=groups[kept])

    assert recognised(again, traits_of(values, groups=groups)) == [True]


def test_a_shuffled_share_of_targets_is_recognised_in_float32(rng):
    values = rng.normal(size=ROWS)
    again = rng.permutation(values)[:600].astype(np.float32).astype(np.float64)

    assert recognised(traits_of(again), traits_of(values)) == [True]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_unrelated_holdouts_that_share_their_ids_are_no_twins(draw, rng):
    def unrelated(rows):
        return traits_of(draw(rng, rows), np.arange(rows), np.arange(rows) // 2)

    earlier = [unrelated(rows) for rows in rng.integers(20, 3000, 60)]

    for rows in (50, 1000, 30_000):
        assert not any(recognised(unrelated(rows), *earlier))


def test_labels_that_drift_are_no_twin_of_all_short_holdouts(rng):
    drifting = traits_of(np.sort(rng.integers(0, 2, 20_000)))

    assert recognised(drifting, traits_of(rng.integers(0, 2, 500))) == [False]


def table(rng, rows=300, measured=True):
    columns = {"id": np.arange(rows), "sex": rng.choice(["f", "m"], rows).tolist()}
    columns |= {"visits": rng.poisson(3, rows), "day": np.arange(rows) / 7}
    return columns | ({name: rng.normal(size=rows) for name in "abc"} if measured else {})


def table_traits(columns, rows=slice(None)):
    return traits.of_table(
        {name: arrays.to_column(np.array(values)[rows], name) for name, values in columns.items()}
    )


def test_edited_tables_are_recognised(rng):
    columns = table(rng)
    answers = {name: rng.integers(0, 2, 300) for name in "xyz"}

    for before, after, rows in [
        (columns, dict(reversed(columns.items())), slice(1, None)),
        (columns, columns, rng.permutation(300)[:150]),
        (columns, {"A": columns["a"], "new": rng.normal(size=300)}, slice(None)),
        (answers, dict(reversed(answers.items())), slice(1, None)),
    ]:
        assert recognised(table_traits(after, rows), table_traits(before)) == [True]


def test_unrelated_tables_that_share_ids_and_dates_are_no_twins(rng):
    earlier = [table_traits(table(rng)) for _ in range(50)]

    assert not any(recognised(table_traits(table(rng)), *earlier))
