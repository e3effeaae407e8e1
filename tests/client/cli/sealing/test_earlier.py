"""A second split never writes a live holdout's label, and never holds out a training row."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

from holdoutguard.files.dialect import Dialect
from holdoutguard.files.reader import read_table
from holdoutguard.files.sealing import keys

OWN_WORKERS = 1


def assert_sides_kept(first, second, by="x"):
    assert set(first.held[by]) <= set(second.held[by])
    assert set(first.train[by]) <= set(second.train[by])


@pytest.fixture
def frame(frame, rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, len(frame)), "D")
    return frame.assign(day=days, code=[f"c{n}" for n in rng.permutation(10**6)[: len(frame)]])


@pytest.mark.parametrize("options", [(), ("--id", "code", "--fraction", 0.4), ("--group", "shop")])
def test_rows_keep_their_side_and_part_when_the_file_grows_and_changes(split, frame, rng, options):
    frame["shop"] = rng.integers(0, 400, len(frame))
    first = split(frame[:900].assign(row=range(900)), "--vault", 0.6, *options)
    searched = set(first.held.x[first.holdout.search_mask()])
    later = frame.assign(new=rng.normal(size=1200), y=frame.y ^ (frame.index < 20))
    later = later.sample(frac=1, random_state=0).iloc[:, ::-1].assign(row=range(1200))

    second, refreshed = split(later, again=True), split(later, refresh=first)

    assert_sides_kept(first, second)
    assert_sides_kept(first, refreshed)
    assert refreshed.holdout.description.edition == 2
    assert searched == set(refreshed.held.x[refreshed.holdout.search_mask()]) & set(first.held.x)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(day=frame.day.dt.strftime("%d/%m/%Y")),
        lambda frame: frame.rename(columns={"z": "w"}),
        lambda frame: frame.assign(z=frame.z.round(3)),
        lambda frame: frame.assign(code=frame.code.mask(frame.index % 50 == 0)),
    ],
    ids=["dates", "renamed", "rounded", "a few edited"],
)
def test_rows_that_cannot_be_matched_are_refused_until_the_user_starts_afresh(split, frame, change):
    first = split(frame[:1000])

    for how in ({"again": True}, {"refresh": first}):
        assert "cannot be matched one by one" in split(change(frame), refused=True, **how)
    first.holdout.retire()
    assert "--override earlier" in split(change(frame), again=True, refused=True)
    second = split(change(frame)[:1100], "--override", "earlier", again=True)
    assert "By an override" in second.holdout.note
    assert_sides_kept(second, split(change(frame), refresh=second))


def test_with_ids_every_feature_may_change(split, frame, rng):
    first = split(frame[:1000], "--id", "code")
    later = frame[["code", "y"]].assign(other=rng.normal(size=len(frame)))

    assert_sides_kept(first, split(later, refresh=first), "code")
    blank = later.assign(code=later.code.mask(later.index == 1100))
    assert "is empty" in split(blank, refresh=first, refused=True)


def test_a_column_of_numbered_ids_may_gain_one_in_words(split, frame, rng):
    frame = frame.assign(code=[*map(str, rng.permutation(10**6)[:1199]), "new"])
    first = split(frame[:1000], "--id", "code")

    assert_sides_kept(first, split(frame, refresh=first))


def test_ids_that_were_given_out_afresh_are_noticed(split, frame):
    split(frame.assign(id=range(1200)), "--id", "id")

    renumbered = frame[::-1].assign(id=range(1200))

    assert "one by one" in split(renumbered, "--id", "id", again=True, refused=True)


def test_unrelated_files_with_the_same_columns_and_counters_are_left_alone(split, rng):
    for fraction in (0.25, 0.4, 0.2):
        columns = {"id": range(900), "t": np.arange(900) + 0.5, "x": rng.normal(size=900).round(2)}
        frame = pd.DataFrame(columns).assign(y=rng.integers(0, 2, 900))

        done = split(frame, "--id", "id", "--fraction", fraction, again=True)

        assert "keeps the side" not in done.output


def test_a_few_rows_that_equal_sealed_ones_are_only_left_out(split, frame):
    first = split(frame[:600])
    shared = frame[frame.x.isin(first.held.x[:3])]

    second = split(pd.concat([frame[600:], shared]), "--fraction", 0.05, again=True)

    assert set(second.train.x).isdisjoint(shared.x)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--fraction", 0.1), "would write the labels"),
        (("--time", "day"), "would write the labels"),
        (("--group", "code"), "would write the labels"),
        (("--fraction", 0.5), "may have been trained on"),
    ],
)
def test_options_that_would_move_rows_are_refused(split, frame, options, cause):
    split(frame[:1000], "--independent")

    assert cause in split(frame, *options, again=True, refused=True)


def test_no_override_writes_a_live_holdouts_labels(split, frame):
    split(frame[:1000])

    options = ("--fraction", 0.1, "--override", "earlier")

    assert "would write the labels" in split(frame, *options, again=True, refused=True)


def test_sealed_columns_are_not_written_as_features(split, frame):
    split(frame[:1000], "--attribute", "day", "--id", "code")

    refusal = split(frame, "--label", "z", again=True, refused=True)

    assert refusal.endswith("add: --drop y --drop day\n")


def test_equal_rows_keep_their_side_if_they_keep_their_order(split, rng):
    frame = pd.DataFrame(rng.integers(0, 3, (3000, 3)), columns=list("abc"))
    frame["y"] = rng.permutation(len(frame))
    first = split(frame[:2000])

    for shuffled in (frame[:2000][::-1], frame[::-1]):
        assert "one by one" in split(shuffled, again=True, refused=True)
    second = split(frame, refresh=first)
    assert set(first.train.y) == set(second.train.y) & set(frame.y[:2000])


def test_new_copies_under_other_ids_move_no_row(split, frame):
    first = split(frame, "--id", "code")
    copied = frame[:300].assign(code=lambda rows: rows.code + "b")

    second = split(pd.concat([copied, frame]), refresh=first)

    assert set(first.train.x).isdisjoint(second.held.x)
    assert set(second.train.x).isdisjoint(second.held.x)


def test_time_moves_on_only_by_a_refresh(split, frame):
    frame = frame.assign(t=frame.index + 0.5, y=frame.z.cumsum())
    first = split(frame[:1000], "--time", "t", "--drop", "z", "--block-rows", 5, "--vault", 0.5)
    searched = set(first.held.t[first.holdout.search_mask()])

    assert f"--refresh {first.holdout.name}" in split(frame, again=True, refused=True)
    second = split(frame[100:1100], refresh=first)

    assert (second.held.t.min(), list(second.held)) == (850.5, list(first.held))
    assert list(second.holdout.description.period) == ["850.5", "1099.5"]
    stayed = second.held.t < 1000
    assert set(second.held.t[stayed & second.holdout.search_mask()]) == searched - set(
        second.train.t
    )
    assert split(frame, "--fraction", 0.6, refresh=first).held.t.min() == 850.5


def test_a_holdout_that_was_sealed_from_python_is_not_written(client, name, split, frame):
    client.seal(name, frame.y[:400], ids=frame.code[:400])

    assert "would write the labels" in split(frame, refused=True)


@pytest.mark.parametrize("by", ["features", "id"])
def test_a_split_that_left_no_recipe_is_followed(client, name, split, frame, rng, tmp_path, by):
    frame = frame if by == "id" else frame.drop(columns="code")
    frame[:900].to_csv(path := tmp_path / "old.csv", index=False)
    table = read_table(path, Dialect())
    known = (
        keys.id_keys(table, "code") if by == "id" else keys.content_keys(table, ["x", "z", "day"])
    )
    held = keys.draws(known) < 0.3
    client.seal(name, frame.y[:900][held], keys=known[held], features_digest="0" * 64)

    done = split(frame.assign(added=rng.normal(size=1200)))

    assert set(done.held.x) & set(frame.x[:900]) == set(frame.x[:900][held])


def test_a_split_by_time_that_left_no_keys_is_known_by_its_period(client, name, split, frame):
    frame = frame.assign(hour=frame.index + 0.25)
    old = {"recipe": {"time": "hour"}, "period": ("750.25", "999.25"), "features_digest": "0" * 64}
    client.seal(name, frame.y[750:1000].sample(frac=1, random_state=0).to_numpy(), **old)

    assert f"--refresh {name}" in split(frame, "--time", "hour", refused=True)


def test_the_recipe_is_the_same_whatever_the_labels_and_the_withheld_columns(split, frame, rng):
    options = ("--attribute", "day", "--drop", "z", "--seed", 1)
    other = frame.assign(**{name: rng.permutation(frame[name]) for name in ("y", "day", "z")})

    recipes = [split(each, *options).holdout.description.recipe for each in (frame, other)]

    recipes[1].pop("despite")
    assert recipes[0] == recipes[1]
    assert len(json.dumps(recipes[0])) < 4000


def test_seal_refreshes_with_the_options_that_it_was_given_before(
    cli, client, name, frame, tmp_path
):
    path, label = tmp_path / "a.csv", ("--label", "y")
    frame[:900].to_csv(path, index=False)
    cli("seal", name, path, *label, "--id", "code", "--attribute", "day")
    frame[200:].to_csv(path, index=False)

    result = cli("seal", name, path, *label, "--refresh")

    assert result.output.startswith(f"Sealed edition 2 of {name}: 1,000 rows")
    assert (client.holdout(name).columns, client.holdout(name).description.has_ids) == (
        ["day"],
        True,
    )


def test_the_commands_that_a_refresh_suggests_work(split, cli, rng, tmp_path, monkeypatch):
    frame = pd.DataFrame({"id": rng.permutation(4000), "x": rng.normal(size=4000)})
    frame["y"] = np.where(frame.x > rng.normal(size=4000), "stay", "churn")
    first = split(frame[:3000], "--id", "id")
    name = first.holdout.name
    first.holdout.promote(-first.held.set_index("id").x, "roc_auc", model="the first")
    monkeypatch.chdir(tmp_path)
    frame.to_csv("later.csv", index=False)
    first.held.to_csv("stale.csv", index=False)

    printed = cli("split", "later.csv", "--refresh", name, "--out", "later").output

    held = pd.read_csv("later/holdout.csv")
    held.rename(columns={"x": "prediction"}).to_csv("predictions.csv", index=False)
    held.assign(x=-held.x).to_csv("champion.csv", index=False)
    commands = [line for line in printed.splitlines() if line.startswith("  holdoutguard")]
    assert [cli(*shlex.split(each)[1:]).exit_code for each in commands] == [0, 0]
    assert first.holdout.champion().model == "edition-2"
    assert "If the holdout was refreshed" in cli("certify", name, "stale.csv").stderr


@pytest.mark.parametrize("options", [("--group", "owner"), ("--time", "day", "--block-rows", "20")])
def test_unrelated_files_with_the_same_customers_or_days_are_not_linked(split, rng, options):
    def unrelated():
        return pd.DataFrame({"x": rng.normal(size=6000), "y": rng.random(6000) < 0.03})

    owners = [f"C{number:04}" for number in np.arange(6000) // 6]
    shared = {"owner": owners} if "owner" in options else {"day": np.arange(6000)}
    first, second = (unrelated().assign(**shared) for _ in range(2))

    split(first, *options)

    assert split(second, *options, again=True).holdout.description.notices == []


@pytest.mark.parametrize("members", [[0, 1], [0, 1, None]])
def test_a_column_of_small_numbers_is_not_taken_for_an_unrelated_holdouts_groups(
    split, seal, frame, rng, members
):
    for _ in range(8):  # as release 0.2.0 split them, with no recipe
        seal(rng.integers(0, 2, 600), groups=np.arange(600) // 3, features_digest="5e")
        seal(rng.integers(0, 2, 600))

    done = split(frame.assign(member=pd.array(rng.choice(members, len(frame)), "Int64")))

    assert "keeps the side" not in done.output
    assert "x" in done.holdout.description.recipe["key"]
