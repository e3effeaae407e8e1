import hashlib

import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdoutguard.files.sealing.keys import numbered_apart
from holdoutguard_core.hashing import scramble

AGAIN = ("--override", "duplicate")


def test_a_sorted_file_is_shuffled_sealed_and_copied_as_written(split, frame):
    done = split(frame.sort_values("x").assign(zip="00712", land="NA"))

    assert "2 classes (0, 1)" in done.said
    assert (list(done.train), list(done.held)) == (
        ["x", "z", "y", "zip", "land"],
        ["x", "z", "zip", "land"],
    )
    assert sorted([*done.train.x, *done.held.x]) == sorted(frame.x)
    assert len(done.held) == pytest.approx(300, abs=60)
    assert (done.out / "holdout.csv").read_text().count(",00712,NA\n") == len(done.held)
    assert done.holdout.certify((done.held.x > 0).to_numpy(int)).value < 0.02


@pytest.mark.parametrize("ids", [None, "found", "named"])
def test_rows_keep_their_side_and_part_when_the_file_grows_and_changes(split, frame, rng, ids):
    if ids:
        frame["id"] = rng.permutation(10**6)[: len(frame)]
    options = ["--vault", 0.6, *(["--id", "id"] if ids == "named" else [])]
    first = split(frame[:900], *options)
    later = frame.sample(frac=1, random_state=0).iloc[:, ::-1].assign(y=rng.permutation(frame.y))
    if ids:
        later["new_feature"] = rng.normal(size=len(frame))

    second = split(later, *options)

    assert set(first.held.x) < set(second.held.x)
    assert set(first.train.x) < set(second.train.x)
    searched = [set(each.held.x[each.holdout.search_mask()]) for each in (first, second)]
    assert searched[0] == searched[1] & set(first.held.x)


def test_rows_that_were_numbered_afresh_keep_their_side(split, frame):
    first = split(frame.assign(row=range(len(frame))))

    second = split(frame[::-1].assign(row=range(len(frame))), *AGAIN)

    assert set(first.held.x) == set(second.held.x)


def test_the_sides_are_the_same_in_every_version(split):
    """If this fails, a file that is split again puts training rows in its holdout."""
    rows = np.arange(40)
    frame = pd.DataFrame(
        {"x": rows / 7, "word": [f"w {row}" for row in rows], "y": np.sin(rows**3)}
    )
    options = ("--vault", 0, "--task", "regression", "--budget-bits", 500, *AGAIN)

    by_content = split(frame, *options).held
    by_id = split(frame.assign(id=rows), *options).held

    held = [6, 8, 10, 12, 14, 17, 21, 22, 25, 26, 28, 31, 34, 35, 37]
    assert sorted((by_content.x * 7).round().astype(int)) == held
    assert sorted(by_id.id) == [5, 10, 11, 16, 23, 26, 33, 35]


def test_equal_rows_are_known_by_how_many_came_before():
    keys, before = np.array([5, 9, 5, 7, 9, 5]), np.array([0, 0, 1, 0, 1, 2])

    assert numbered_apart(keys).tolist() == (keys + scramble(before).view(np.int64)).tolist()


def test_discrete_rows_keep_their_side_when_rows_are_added(split, rng):
    frame = pd.DataFrame(rng.integers(0, 3, (3000, 3)), columns=list("abc"))
    frame["y"] = rng.permutation(len(frame))

    first, second = split(frame[:2000]), split(frame)

    assert set(first.train.y) == set(second.train.y) & set(frame.y[:2000])


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_each_format_gives_the_same_sides_in_that_format(cli, split, frame, name, tmp_path, suffix):
    expected = split(frame).held
    source, out, cells = (
        tmp_path / f"a.{suffix}",
        tmp_path / "other",
        pl.DataFrame(frame.to_dict("list")),
    )
    options = ["--decimal", ",", "--encoding", "utf-16"] if suffix == "csv" else []
    if suffix == "csv":
        frame.to_csv(source, sep=";", decimal=",", encoding="utf-16", index=False)
    else:
        (cells.write_parquet if suffix == "parquet" else cells.write_ndjson)(source)

    cli("split", source, "--label", "Y", "--seal", name, "--out", out, *options, *AGAIN)

    read = {"parquet": pl.read_parquet, "jsonl": pl.read_ndjson, "csv": pl.read_csv}[suffix]
    assert sorted(read(out / f"holdout.{suffix}")["x"]) == pytest.approx(sorted(expected.x))


def test_lists_in_parquet_are_kept_and_their_copies_found(cli, frame, name, tmp_path):
    cells = pl.DataFrame(
        {"embedding": frame[["x", "z"]].to_numpy().tolist(), "y": frame.y.tolist()}
    )
    pl.concat([cells, cells]).write_parquet(tmp_path / "a.parquet")

    cli("split", tmp_path / "a.parquet", "--label", "y", "--seal", name, "--out", tmp_path)

    held = pl.read_parquet(tmp_path / "holdout.parquet")
    assert held.n_unique() * 2 == len(held)


def test_attributes_and_dropped_columns_reach_neither_file_and_move_no_row(split, frame):
    frame = frame.assign(zip=np.resize(["00712", "NA"], len(frame)))
    frame.loc[0, "y"] = 2

    done = split(frame, "--attribute", "ZIP", "--drop", "z", "--budget-bits", 99)

    assert (done.holdout.columns, done.holdout.classes) == (["zip"], [0, 1, 2])
    assert (list(done.train), list(done.held)) == (["x", "y"], ["x"])
    assert set(done.held.x) == set(split(frame, *AGAIN).held.x)


def test_a_lone_feature_keeps_the_rows_where_it_is_empty(split, frame):
    done = split(frame[["x", "y"]].assign(x=frame.x.where(frame.index >= 20)))

    assert len(done.held) == done.holdout.rows


def test_nothing_is_overwritten_or_left_behind(cli, split, frame, seal, labels):
    taken = seal(labels)

    assert "is taken" in split(frame, "--seal", taken.name, refused=True)
    out = split(frame).out
    assert "train.csv exists" in split(frame, "--out", out, refused=True)
    assert len(list(out.iterdir())) == 2


def test_a_job_can_check_its_copy_of_the_features(cli, split, frame):
    done = split(frame, "--note", "Is x positive?", "--features", "s3://b/h.csv", "--vault", 0.5)
    name, token = done.holdout.name, done.holdout.issue_token("job")
    digest = hashlib.sha256((done.out / "holdout.csv").read_bytes()).hexdigest()

    shown = cli("features", name, token=token).stdout
    wrong = cli("features", name, done.out / "train.csv", token=token)

    assert shown == f"Note: Is x positive?\nFeatures: s3://b/h.csv\nSHA-256: {digest}\n"
    assert cli("features", name, done.out / "holdout.csv", token=token).exit_code == 0
    assert (wrong.exit_code, "s3://b/h.csv" in wrong.stdout) == (1, True)
    assert done.holdout.description.vault == 0.5


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S+02:00", "%Y%m%d"]
)
def test_time_holds_out_the_latest_rows_in_blocks(split, frame, rng, spelling):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(len(frame)) // 4, "D")

    done = split(frame.assign(day=days.strftime(spelling)), "--time", "day")

    assert (len(done.held), done.train.day.is_monotonic_increasing) == (300, True)
    assert done.train.day.max() < done.held.day.min()
    assert done.holdout.description.groups == 19
    parts = done.held.assign(search=done.holdout.search_mask()).groupby("day").search
    assert parts.nunique().max() == 1
    assert "nothing of later times" in done.said
    assert str(done.held.day.min()) in done.holdout.note


def test_time_accepts_labels_that_drift_and_ids_that_follow_it(split, rng):
    walk = rng.normal(size=2000).cumsum()
    frame = pd.DataFrame({"t": np.arange(2000) / 2, "row_id": range(2000), "y": walk})

    assert split(frame, "--time", "t", "--block-rows", 20).holdout.description.groups == 25


def test_time_with_groups_holds_out_only_new_groups(split, frame, rng):
    rows = np.arange(len(frame))
    frame = frame.assign(t=rows + rng.integers(0, 40, len(rows)), customer=rows // 3)

    done = split(frame, "--time", "t", "--group", "customer")

    assert done.train.t.max() < done.held.t.min()
    assert set(done.train.customer).isdisjoint(done.held.customer)
    assert f"Left out {len(frame) - len(done.train) - len(done.held)} late rows" in done.said
    panel = frame.assign(customer=rows % 50)
    assert "Leave --group out" in split(panel, "--time", "t", "--group", "customer", refused=True)


@pytest.mark.parametrize(
    ("times", "cause"),
    [("01/02/2024", "the year first"), ("2024-01-02", "the same time"), (None, "not a time")],
)
def test_times_that_give_no_order_are_refused(split, frame, times, cause):
    assert cause in split(frame.assign(day=times), "--time", "day", refused=True)
