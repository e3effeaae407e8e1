"""Groups, copies and ids."""

import numpy as np
import pandas as pd
import pytest


def customers(rng, count=300, rows=5):
    owner = np.repeat(np.arange(count), rows)
    traits = rng.normal(size=count)
    frame = pd.DataFrame({"x": traits[owner] + rng.normal(0, 0.1, len(owner)), "owner": owner})
    return frame.assign(y=rng.integers(0, 2, count)[owner]).sample(frac=1, random_state=0)


def discrete(rng, rows=4000):
    return pd.DataFrame({name: rng.integers(0, 2 + n, rows) for n, name in enumerate("abcd")})


@pytest.mark.parametrize(
    ("column", "spelling"),
    [("customer_id", "{}"), ("PatientNo", "{}"), ("kunde", "K-{}"), ("kunde", "{}"), ("k", "{} b")],
)
def test_a_repeated_id_must_be_answered_for(split, rng, column, spelling):
    frame = customers(rng)
    frame[column] = frame.pop("owner").map(spelling.format)

    assert f"--group {column!r}" in split(frame, refused=True)
    done = split(frame, "--group", column)

    assert set(done.train[column]).isdisjoint(done.held[column])
    assert done.holdout.description.groups == len(done.held) / 5
    parts = done.held.assign(search=done.holdout.search_mask()).groupby(column).search
    assert parts.nunique().max() == 1
    assert not split(frame, "--independent").holdout.description.groups


@pytest.mark.parametrize(
    "options", [("--drop", "owner"), ("--attribute", "owner"), ("--group", "slide")]
)
def test_related_rows_are_noticed_whatever_becomes_of_their_id(split, rng, options):
    frame = customers(rng, rows=6).sort_values("owner").assign(slide=rng.permutation(900).repeat(2))

    done = split.as_advised(frame, *options)

    assert done.refusal.endswith("add: --group owner\n")
    assert done.holdout.description.groups == len(done.held) / 6


@pytest.mark.parametrize(("count", "advice"), [(25, "--group owner"), (12, "--independent")])
def test_a_few_large_groups_are_noticed_and_the_advice_works(split, rng, count, advice):
    done = split.as_advised(customers(rng, count, 100))

    assert f"add: {advice}" in done.refusal
    assert done.holdout.description.groups in ((0,) if count < 20 else range(10, 20))


def test_five_shops_are_a_category_and_cannot_be_groups(split, frame, rng):
    frame = frame.assign(StoreID=rng.integers(1, 6, len(frame)))

    assert "leave --group out and add: --ind" in split(frame, "--group", "StoreID", refused=True)
    assert "Rows are treated as independent" in split(frame).output


def test_a_row_with_no_group_stands_alone(split, rng):
    frame = customers(rng).assign(owner=lambda rows: rows.owner.mask(rows.index < 200))

    done = split(frame, "--group", "owner")

    assert (
        done.holdout.description.groups == done.held.owner.nunique() + done.held.owner.isna().sum()
    )
    assert 20 < done.held.owner.isna().sum() < 80


def test_counts_and_compact_dates_are_not_taken_for_ids(split, frame, rng):
    students = np.exp(rng.normal(5.7, 1.6, len(frame))).astype(int)
    days = pd.date_range("2014-05-01", periods=100).strftime("%Y%m%dT000000")
    large = np.log1p(students) + 0.7 * rng.normal(size=len(frame)) > 6.8

    done = split(frame.assign(students=students, date=rng.choice(days, len(frame)), y=large))

    assert (done.holdout.description.groups, done.holdout.classes) == (0, [False, True])


def test_copies_that_differ_in_letter_case_stay_together(split, rng):
    reviews = pd.Series([f"So good {n}" for n in range(600)])
    frame = pd.DataFrame(
        {"review": [*reviews, *reviews.str.upper()], "y": rng.integers(0, 2, 1200)}
    )

    done = split(frame)

    assert set(done.train.review.str.lower()).isdisjoint(done.held.review.str.lower())


def test_measurements_and_categories_are_not_taken_for_ids(split, frame):
    frame = frame.assign(grams=(frame.x * 40).round(), education_num=frame.index % 16)

    assert not split(
        frame.assign(paid=frame.index % 7, user_age=frame.index % 60)
    ).holdout.description.groups


def test_an_amount_that_most_rows_lack_is_no_id(split, frame, rng):
    """As with the census's capital losses, each of its few amounts tells the label."""
    amount = rng.integers(1, 40, len(frame)) * (rng.random(len(frame)) < 0.1)

    sealed = split(frame.assign(loss=100 * amount, y=np.where(amount, amount % 2, frame.y)))

    assert not sealed.holdout.description.groups


def test_seal_and_table_seal_take_groups_too(cli, client, name, tmp_path, rng):
    customers(rng).rename(columns={"owner": "user"}).to_csv(path := tmp_path / "a.csv", index=False)

    assert "pass it as --group" in cli("seal", name, path, "--label", "y", "--id", "user").stderr
    for command in (("seal", name, path, "--label", "y"), ("table", "seal", f"{name}t", path)):
        assert "--group 'user'" in cli(*command).stderr
        assert cli(*command, "--group", "user").stderr == ""

    assert client.holdout(name).description.groups == 300
    assert client.table(f"{name}t").columns == ["x", "y"]


@pytest.mark.parametrize(
    "features",
    [
        lambda rng: pd.DataFrame({"x": rng.normal(size=600)}),
        lambda rng: pd.DataFrame(rng.integers(0, 2, (600, 30))).add_prefix("b"),
        lambda rng: pd.DataFrame({"review": [f"so good {n}" for n in range(600)]}),
        lambda rng: discrete(rng, 600).assign(id=rng.permutation(600)),
    ],
    ids=["measurement", "binary", "text", "with their ids"],
)
def test_copies_are_one_case_whatever_their_labels(split, rng, features):
    once = features(rng)
    frame = pd.concat([once, once[:300], once[:100]])

    done = split(frame.assign(y=rng.integers(0, 2, len(frame))))

    assert "400 repeats" in done.output
    assert done.held.merge(done.train).empty
    assert done.holdout.description.groups == len(done.held.drop_duplicates())


def test_measurements_that_differ_only_in_late_digits_are_no_copies(split, frame):
    frame = pd.concat([frame, frame.assign(x=frame.x + 1e-11)])

    assert "repeat" not in split(frame).output


def test_copies_in_a_table_are_one_case(cli, client, frame, name, tmp_path):
    pd.concat([frame[:200]] * 3).to_csv(tmp_path / "a.csv", index=False)

    assert "400 repeats" in cli("table", "seal", name, tmp_path / "a.csv").stderr
    assert client.table(name).description.groups == 200


@pytest.mark.parametrize(("rows", "decimals"), [(5000, 2), (2000, 2), (20_000, 3)])
def test_chance_repeats_of_one_rounded_measurement_are_not_copies(split, rng, rows, decimals):
    amount = rng.gamma(2, 40, rows).round(decimals)
    frame = pd.DataFrame({"order": rng.permutation(rows), "amount": amount})

    done = split(frame.assign(y=rng.integers(0, 2, rows)), "--id", "order")

    assert frame.amount.duplicated().mean() > 0.04
    assert (len(done.train) + len(done.held), done.holdout.description.groups) == (rows, 0)


def test_copies_of_one_rounded_measurement_are_still_noticed(split, rng):
    frame = pd.DataFrame({"amount": rng.gamma(2, 40, 4000).round(3), "y": rng.integers(0, 2, 4000)})

    done = split(pd.concat([frame, frame[:1500]]))

    assert set(done.train.amount).isdisjoint(done.held.amount)


def test_a_few_copies_are_left_out_so_that_the_holdout_needs_no_groups(split, frame):
    copied = frame[frame.x.isin(split(frame).held.x[:2])]

    done = split(pd.concat([frame, copied]))

    assert "Left out 2 rows that would repeat" in done.output
    assert (len(done.train) + len(done.held), done.holdout.description.groups) == (len(frame), 0)


def test_copies_under_other_ids_or_in_other_groups_stay_together(split, frame, rng):
    twice = pd.concat([frame, frame[:200]])

    for done in (
        split(twice.assign(id=rng.permutation(len(twice))), "--id", "id"),
        split(twice.assign(owner=rng.permutation(len(twice)) // 2), "--group", "owner"),
    ):
        assert set(done.train.x).isdisjoint(done.held.x)
    assert set(done.train.owner).isdisjoint(done.held.owner)


@pytest.mark.parametrize(
    "spelt",
    [
        lambda frame: frame,
        lambda frame: pd.get_dummies(frame.astype(str)),
        lambda frame: (frame - frame.mean()) / frame.std(),
        lambda frame: frame.assign(e=frame.d * 3, f=frame.d + frame.c, g=frame.a.map("k{}".format)),
        lambda frame: frame[["d"]],
        lambda frame: frame.assign(age=np.random.default_rng(0).integers(18, 90, len(frame))),
    ],
    ids=["plain", "one-hot", "scaled", "derived", "one column", "sparse"],
)
def test_repeats_that_chance_explains_are_separate_cases(split, rng, spelt):
    frame = spelt(discrete(rng))

    done = split(frame.assign(y=rng.integers(0, 2, len(frame))))

    assert not done.holdout.description.groups
    assert len(done.held) == pytest.approx(1000, abs=120)
    assert not done.held.merge(done.train).empty


def test_where_the_file_cannot_tell_the_user_must(split, frame):
    frame.loc[:300, ["x", "z"]] = 0

    assert "--group-duplicates if" in split(frame, refused=True)
    assert not split(frame, "--ignore-duplicates").holdout.description.groups
    assert "300 repeats" in split(frame, "--group-duplicates").output


def test_a_discrete_file_that_was_written_twice_is_noticed(split, rng):
    frame = discrete(rng).assign(y=rng.integers(0, 2, 4000))

    assert "each row 2 times" in split(pd.concat([frame, frame]), refused=True)


def test_unnamed_row_numbers_are_left_out(split, frame):
    done = split(frame.sort_values("y", ignore_index=True), index=True)

    assert list(done.held) == ["x", "z"]
    assert "row numbers" in done.output


@pytest.mark.parametrize("pattern", [[0] * 600 + [1] * 600, [0, 1] * 600, [0, 0, 1, 1] * 300])
@pytest.mark.parametrize(("column", "spelling"), [("id", "{}"), ("n", "{}"), ("file", "im{}.png")])
def test_ids_that_give_labels_away_are_refused(split, frame, pattern, column, spelling):
    frame = frame.assign(y=pattern, **{column: frame.index.map(spelling.format)})
    frame = frame.sample(frac=1, random_state=0)

    assert f"--drop {column!r}" in split(frame, refused=True)
    assert "Leave --id out" in split(frame, "--id", column, refused=True)


def test_revealing_ids_are_found_despite_copies_gaps_or_repeats(split, frame):
    frame, numbers = frame.sort_values("y", ignore_index=True), pd.Series(range(len(frame)))
    numbered = frame.assign(n=numbers)

    assert "--drop 'n'" in split(pd.concat([numbered, numbered[::100]]), refused=True)
    assert "--drop 'id'" in split(frame.assign(id=numbers.where(numbers > 5)), refused=True)
    assert "--drop 'id'" in split(frame.assign(id=numbers // 3), "--independent", refused=True)


def test_revealing_ids_may_be_dropped_or_kept_on_the_record(split, frame):
    frame = frame.sort_values("y").assign(id=range(len(frame)), patient=np.arange(len(frame)) // 2)
    grouped = ("--group", "patient", "--drop", "id")

    assert list(split.as_advised(frame, *grouped).held) == ["x", "z"]
    assert (
        "'id' gives labels away"
        in split(frame, "--independent", "--override", "order").holdout.note
    )
