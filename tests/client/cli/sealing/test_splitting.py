import hashlib

import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.ids import numbered_apart

AGAIN = ("--override", "duplicate")


def test_a_sorted_file_is_shuffled_sealed_and_copied_as_written(split, frame):
    done = split(frame.sort_values("x").assign(zip="00712", land="NA"))

    assert "2 classes (0, 1)" in done.output
    assert (list(done.train), list(done.held)) == (
        ["x", "z", "y", "zip", "land"],
        ["x", "z", "zip", "land"],
    )
    assert sorted([*done.train.x, *done.held.x]) == sorted(frame.x)
    assert len(done.held) == pytest.approx(300, abs=60)
    assert (done.out / "holdout.csv").read_text().count(",00712,NA\n") == len(done.held)
    assert done.holdout.certify((done.held.x > 0).to_numpy(int)).value < 0.02


def test_the_sides_are_the_same_in_every_version(split):
    """If this fails, a file that is split again puts training rows in its holdout."""
    rows = np.arange(40)
    frame = pd.DataFrame(
        {"x": rows / 7, "word": [f"w {row}" for row in rows], "y": np.sin(rows**3)}
    )
    options = ("--vault", 0, "--task", "regression", "--budget-bits", 500, *AGAIN)

    by_content = split(frame, *options).held
    by_id = split(frame.assign(id=rows), "--id", "id", "--fraction", 0.4, *options).held

    held = [6, 8, 10, 12, 14, 17, 21, 22, 25, 26, 28, 31, 34, 35, 37]
    assert sorted((by_content.x * 7).round().astype(int)) == held
    assert {5, 10, 11, 16, 23, 26, 33, 35} <= set(by_id.id)


def test_equal_rows_are_known_by_how_many_came_before():
    keys, before = np.array([5, 9, 5, 7, 9, 5]), np.array([0, 0, 1, 0, 1, 2])

    assert numbered_apart(keys).tolist() == (keys + scramble(before).view(np.int64)).tolist()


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


def test_attributes_and_dropped_columns_reach_neither_file_and_decide_no_side(split, frame):
    frame = frame.assign(zip=np.resize(["00712", "NA"], len(frame)))
    frame.loc[0, "y"] = 2

    done = split(frame, "--attribute", "ZIP", "--drop", "z", "--budget-bits", 99)

    assert (done.holdout.columns, done.holdout.classes) == (["zip"], [0, 1, 2])
    assert (list(done.train), list(done.held)) == (["x", "y"], ["x"])
    assert set(done.held.x) == set(split(frame[["x", "y"]]).held.x)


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


def test_rows_with_no_label_are_left_out(split, frame):
    salaries = frame.assign(y=frame.x.round(3).astype(str).mask(frame.index % 10 == 0, "NA"))

    done = split(salaries)

    assert (done.holdout.task, len(done.train) + len(done.held)) == ("regression", 1080)
    assert "Left out 120 rows with no label" in done.output
    assert "--na missing" in split(salaries.replace("NA", "?"), refused=True)
    assert set(split(salaries.replace("NA", "?"), "--na", "missing").held.x) == set(done.held.x)


@pytest.mark.parametrize(
    "column",
    [
        pd.period_range("2000-01", periods=1200, freq="M"),
        pd.date_range("2024", periods=1200, freq="h", tz="+05:30"),
    ],
    ids=["period", "time zone"],
)
def test_pandas_parquet_types_are_read_and_written_back(split, frame, tmp_path, column):
    frame = frame.assign(t=column, bins=pd.IntervalIndex.from_arrays(frame.x, frame.x + 1))
    frame.attrs = {"fill": float("nan")}
    frame.to_parquet(path := tmp_path / "a.parquet")

    assert sorted(split(path, "--time", "t").held.t) == list(column[900:])
    assert split(path).train.t.dtype == pd.read_parquet(path).t.dtype


def test_the_id_column_need_not_be_named_again(cli, split, frame, rng, tmp_path):
    done = split(frame.assign(customerID=rng.permutation(1200)), "--id", "customerID")
    guesses = done.held.assign(prediction=(done.held.x > 0) * 1)[["customerID", "prediction"]]
    guesses[::-1].to_csv(path := tmp_path / "p.csv", index=False)

    assert "with the columns customerID and prediction" in done.output
    assert cli("certify", done.holdout.name, path, "--max-loss", 0.1).exit_code == 0
    assert done.holdout.certify(guesses[::-1]).repeated


@pytest.mark.parametrize("layout", ["series", "shuffled", "panel"])
@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_a_column_of_earlier_labels_is_refused(split, frame, rng, layout, kind):
    shops = 40 if layout == "panel" else 1
    y = rng.normal(size=1200) if kind == "numbers" else rng.choice(["up", "down"], 1200)
    frame = frame.assign(t=frame.index // shops, shop=frame.index % shops, y=y)
    frame["before"] = frame.groupby("shop").y.shift(2)
    frame = frame if layout == "series" else frame.sample(frac=1, random_state=0)

    done = split.as_advised(frame, "--time", "t")

    assert "'before' holds the label of the row 2 away" in done.refusal
    assert "before" not in done.held
    assert (
        "'before' gives labels away"
        in split(frame, "--time", "t", "--override", "lag").holdout.note
    )


def test_the_label_under_another_name_is_refused_but_a_good_feature_is_not(split, frame, rng):
    sticky = np.cumsum(rng.random(1200) < 0.1) % 2
    frame = frame.assign(y=sticky, t=frame.index, guess=sticky ^ (rng.random(1200) < 0.05))

    done = split.as_advised(frame.assign(alive=frame.y.map({0: "no", 1: "yes"})), "--time", "t")

    assert list(done.held) == ["x", "z", "t", "guess"]


def test_lags_and_copies_are_judged_on_all_of_a_long_file(split, rng):
    frame = pd.DataFrame({"x": rng.normal(size=24_000), "t": range(24_000), "source": "web"})
    sales = frame.assign(y=rng.normal(size=24_000))
    shuffled = sales.assign(before=sales.y.shift()).sample(frac=1, random_state=0)

    assert "--drop 'before'" in split(shuffled, "--time", "t", refused=True)
    assert "source" in split(frame.drop(columns="t").assign(y=frame.t // 12_000)).held


def test_the_target_on_another_scale_is_refused_but_a_trait_of_its_group_is_not(split, frame, rng):
    farm = frame.index // 20
    prices, acres = rng.lognormal(size=(2, 60))[:, farm]
    frame = frame.assign(farm=rng.permutation(60)[farm], acres=acres, y=prices, log=np.log(prices))

    assert split.as_advised(frame, "--group", "farm").refusal.endswith("add: --drop log\n")


def test_both_sides_of_a_parquet_file_keep_its_categories_and_types(split, frame, rng, tmp_path):
    rows = len(frame)
    typed = frame.assign(
        size=pd.Categorical.from_codes(rng.integers(0, 3, rows), [*"SML", "XL"], ordered=True),
        colour=pd.Categorical(rng.choice(["red", "blue", "green", None], rows)),
        visits=pd.array(rng.choice([1, 2, None], rows), "Int64"),
        member=pd.array(rng.choice([True, False, None], rows), "boolean"),
    )
    typed.to_parquet(tmp_path / "typed.parquet", row_group_size=500)

    done = split(tmp_path / "typed.parquet")

    for side in (done.train, done.held):
        source = typed.set_index("x").loc[side.x].reset_index()[side.columns]
        pd.testing.assert_frame_equal(side, source)


def test_categories_that_polars_wrote_are_the_same_on_both_sides(split, frame, rng, tmp_path):
    words = rng.choice(["red", "blue", "green"], len(frame))
    kinds = {"plain": pl.Categorical, "listed": pl.Enum(["red", "green", "blue"])}
    pl.from_pandas(frame.assign(plain=words, listed=words)).cast(kinds).write_parquet(
        tmp_path / "polars.parquet"
    )

    done = split(tmp_path / "polars.parquet")

    for side in (done.train, done.held):
        assert list(side.plain.cat.categories) == ["blue", "green", "red"]
        assert list(side.listed.cat.categories) == ["red", "green", "blue"]
        assert list(side.plain) == list(side.listed)


@pytest.mark.parametrize("task", ["text", "regression"])
def test_a_parquet_files_categories_never_list_sealed_answers(split, frame, tmp_path, task):
    answers = pd.Categorical([f"{abs(x):.9f}" for x in frame.z * frame.x])
    frame.assign(y=answers).to_parquet(tmp_path / "answers.parquet")

    done = split(tmp_path / "answers.parquet", "--task", task)

    assert not isinstance(done.train.y.dtype, pd.CategoricalDtype)
