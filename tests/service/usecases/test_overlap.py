import numpy as np
import pandas as pd
import pytest

from holdoutguard_core.inputs import arrays
from holdoutguard_service.analyses import row_keys
from tests.support.overlaps import Memory, identity_of

ROWS = 2000

DRAWS = {
    "coins": lambda rng, rows: rng.integers(0, 2, rows),
    "rare": lambda rng, rows: rng.permutation(np.arange(rows) < 1 + rows // 30) * 1,
    "classes": lambda rng, rows: rng.integers(0, 40, rows),
    "targets": lambda rng, rows: rng.normal(size=rows),
    "prices": lambda rng, rows: rng.lognormal(7, 1, rows).round(),
    "claims": lambda rng, rows: (
        rng.exponential(size=rows) * (np.arange(rows) % 97 < 20)[rng.permutation(rows)]
    ),
}


def overlap(earlier, new):
    memory = Memory()
    memory.seal(earlier)
    return memory.seal(new).get("0")


def edits(values, rng):
    """The rows that each edit keeps, in their new order, and their new labels."""
    rows, corrected = np.arange(ROWS), values.copy()
    corrected[::50] = rng.permutation(values)[::50]
    yield rows, corrected
    yield rows, values * 100 if values.dtype.kind == "f" else values.max() - values
    for kept in (rows[1:], np.delete(rows, [700, 1400]), rows[ROWS // 2 :]):
        yield kept, values[kept]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_edited_labels_are_recognised_by_their_order(draw, rng):
    values = draw(rng, ROWS)
    grown = np.concatenate([draw(rng, ROWS), values, draw(rng, ROWS)])

    assert not overlap(identity_of(values), identity_of(grown)).is_matched
    for kept, labels in edits(values, rng):
        found = overlap(identity_of(values), identity_of(labels))
        assert found.is_matched == (len(kept) == ROWS)


@pytest.mark.parametrize("draw", ["coins", "classes", "targets"])
def test_an_array_that_lost_a_tenth_of_its_rows_is_recognised(draw, rng):
    values = DRAWS[draw](rng, 5000)

    assert not overlap(identity_of(values), identity_of(values[rng.random(5000) > 0.1])).is_matched


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_edited_and_shuffled_rows_are_matched_one_by_one_by_their_ids(draw, rng):
    values, ids = draw(rng, ROWS), rng.permutation(10**6)[: ROWS + 300]

    for kept, labels in edits(values, rng):
        order = rng.permutation(len(kept) + 300)
        new_ids = np.r_[ids[kept], ids[ROWS:]][order]
        again = identity_of(np.r_[labels, labels[:300]][order], new_ids)
        found = overlap(identity_of(values, ids[:ROWS]), again)
        assert found.is_complete
        assert (found.rows == (order < len(kept))).all()


@pytest.mark.parametrize(
    ("name", "shared"), [(lambda n: f"{n * 3**70 % 2**96:x}", 1), ("c{}".format, 18), (int, 35)]
)
def test_a_few_shared_rows_are_enough(name, shared, rng):
    values, ids = rng.integers(0, 2, 40_000), [name(n) for n in range(1, 40_001)]
    start = 20_000 - shared

    found = overlap(
        identity_of(values[:20_000], ids[:20_000]), identity_of(values[start:], ids[start:])
    )

    assert found.rows.sum() == shared


def test_groups_are_recognised_when_their_rows_are_shuffled(rng):
    groups = rng.integers(0, 300, ROWS)
    values = (rng.random(ROWS) < rng.choice([0.1, 0.9], 300)[groups]) * 1
    kept = rng.permutation(ROWS)[:1800]

    found = overlap(
        identity_of(values, None, groups), identity_of(1 - values[kept], None, groups[kept])
    )

    assert found.is_matched
    assert found.parts.any(0).all()


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_unrelated_holdouts_with_the_same_counters_do_not_overlap(draw, rng):
    memory = Memory()

    for rows in [*rng.integers(100, 3000, 40), 30_000]:
        assert not memory.seal(identity_of(draw(rng, rows), np.arange(rows), np.arange(rows) // 2))


def test_nor_do_those_whose_labels_follow_their_groups(rng):
    memory = Memory()

    for _ in range(15):
        first = rng.integers(0, 2, 3000)
        assert not memory.seal(
            identity_of(np.c_[first, 1 - first].ravel(), None, np.arange(6000) // 2)
        )
        assert not memory.seal(
            identity_of(first[:60].repeat(100), np.arange(6000), np.arange(6000) // 100)
        )


def test_nor_do_the_same_customers_with_another_target(rng):
    ids = [rng.bytes(16).hex() for _ in range(ROWS)]

    assert not overlap(*(identity_of(rng.integers(0, 2, ROWS), ids) for _ in range(2)))


def test_the_index_finds_what_a_plain_search_finds(rng):
    index, batches = row_keys.Index(), []
    for owner, size in enumerate(rng.integers(1, 400, 30)):
        batches.append(np.sort(row_keys.hash_keys("row", rng.permutation(900)[:size])))
        index.add(batches[-1], owner, 1)
    wanted = np.sort(row_keys.hash_keys("row", np.arange(500, 1200)))

    found = index.find(wanted)

    plain = {
        (owner, item)
        for owner, each in enumerate(batches)
        for item in np.flatnonzero(np.isin(wanted, each))
    }
    assert sorted(zip(found.owners, found.items, strict=True)) == sorted(plain)


@pytest.mark.parametrize("rows", [500, 5000, 100_000])
def test_marks_take_under_12_bytes_a_row(rows, rng):
    memory = Memory()
    memory.seal(identity_of(rng.normal(size=rows), np.arange(rows)))

    assert sum(len(memory.batch(name)) for name in memory.batches()) < 12 * rows + 400


def table(rng, rows=300):
    columns = {"id": np.arange(rows), "sex": rng.choice(["f", "m"], rows).tolist()}
    columns |= {"visits": rng.poisson(3, rows), "day": np.arange(rows) / 7}
    return columns | {name: rng.normal(size=rows) for name in "abc"}


def table_identity(columns, rng, rows=slice(None)):
    taken = {name: arrays.to_column(np.array(each)[rows], name) for name, each in columns.items()}
    return row_keys.of_table(taken, rng.bytes(8))


def test_edited_tables_are_recognised(rng):
    columns = table(rng)
    answers = {name: rng.integers(0, 2, 300) for name in "xyz"}

    for before, after, rows in [
        (columns, dict(reversed(columns.items())), slice(1, None)),
        (columns, columns, rng.permutation(300)[:150]),
        (columns, {"A": columns["a"], "new": rng.normal(size=300)}, slice(None)),
        (answers, dict(reversed(answers.items())), slice(1, None)),
        (answers, {"x": answers["x"], "y": answers["y"]}, slice(None)),
        (answers, answers | {"sum": answers["x"] + answers["y"]}, slice(1, None)),
    ]:
        assert overlap(table_identity(before, rng), table_identity(after, rng, rows))


def test_unrelated_surveys_of_the_same_days_do_not_overlap(rng):
    days, memory = pd.date_range("2025-01-01", periods=700), Memory()
    calendar = {"weekday": days.day_of_week, "day": days.day, "month": days.month}

    def survey():
        answers = {"agrees": rng.random(700) < 0.35, "score": rng.integers(0, 500, 700)}
        return {name: np.asarray(each, float) for name, each in (calendar | answers).items()}

    assert not any(memory.seal(table_identity(survey(), rng)) for _ in range(50))


def test_unrelated_tables_that_share_ids_and_dates_do_not_overlap(rng):
    memory = Memory()

    assert not any(memory.seal(table_identity(table(rng), rng)) for _ in range(50))
