import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdoutguard import InvalidRequest


@pytest.fixture
def sealed(cli, client, name, tmp_path, rng):
    def run(cells, *options):
        lines = [f"{row},{cell}" for row, cell in enumerate(rng.choice(cells, 400))]
        (tmp_path / "a.csv").write_text("\n".join(["id,y", *lines]), "utf-8")
        result = cli("seal", name, tmp_path / "a.csv", "--label", "y", "--id", "id", *options)
        return result.stderr if result.exit_code else client.holdout(name).classes

    return run


@pytest.mark.parametrize(
    ("cells", "options", "classes"),
    [
        (["038", "38", "1.1", "1.10"], ["--task", "classification"], ["038", "1.1", "1.10", "38"]),
        (["1.1", "1.10"], ["--task", "classification"], ["1.1", "1.10"]),
        (["038", "38"], [], ["038", "38"]),
        (["0", "1", "1.0", " 0"], [], [0, 1]),
        (["True", "FALSE"], [], [0, 1]),
        (["hid", "hId"], ["--task", "classification"], ["hId", "hid"]),
        (["a", "b", "", "NA"], ["--na", "missing"], ["a", "b"]),
        (["None", " Mild"], [], ["Mild", "None"]),
        (["NA", "EU"], ["--na", "value"], ["EU", "NA"]),
        (["1", "2", "3+"], ["--task", "classification"], ["1", "2", "3+"]),
        (["1.1", "1.10", "2.5"], [], []),
        (['"1,5"', '"2,25"'], ["--decimal", ","], []),
        (["Paris", "paris", "NA", "038"], ["--task", "text"], []),
    ],
)
def test_classes_are_kept_as_written(sealed, cells, options, classes):
    assert sealed(cells, *options) == classes


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["038", "1.1"], "--task classification or --task regression"),
        (["NA", "EU"], "--na value"),
        (["yes", "yes", "no", "Yes"], "'Yes' in the column 'y' respells another value"),
        (["yes", "yes", "no", "yes."], "'yes.' in the column 'y' respells another value"),
        (["yes", "no", "\uff4eo"], "respells another value"),
        (['"1,5"', '"2,5"'], "--decimal ','"),
        (["1.5", "?", "2.5"], "'?' in the column 'y' may be a gap"),
        (["1.5", "tall", "2.5"], "'tall' in the column 'y' is not a plain number"),
        (["a", "b", "y"], "repeats the header"),
        (["a", "b", ""], "with no label. Pass --na missing"),
    ],
)
def test_labels_that_could_be_misread_are_refused(sealed, cells, cause):
    assert cause in sealed(cells)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x:y\n1:a\n2:b\n", "pass --separator"),
        ("Results of March\nx,y\n1,a\n2,b\n", "title"),
        ("x,y\n1,a\n\n2,\n3,b\n", "1 row with no label"),
        ("x,y\n1,1.5\n2,4\n3,2.5\nTotal,8\n", "data row 4: '8' in the column 'y' is the sum"),
        ("x,y\n1,1.5\n2,inf\n3,2.5\n", "data row 2: 'inf'"),
    ],
)
def test_seal_names_what_is_wrong_with_a_file(cli, name, tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)

    result = cli("seal", name, tmp_path / "a.csv", "--label", "y")

    assert result.exit_code == 2
    assert cause in result.stderr


@pytest.mark.parametrize(
    "spelling",
    [
        lambda n: 13 * 10**17 + 7 * n,
        lambda n: 10**23 + n,
        "{:06}".format,
        lambda n: f"{n // 20}.{n % 20}",
    ],
    ids=["19 digits", "24 digits", "padded", "dotted"],
)
def test_the_ids_that_were_sealed_match_a_file_of_predictions(
    cli, name, tmp_path, labels, spelling
):
    lines = [f"{spelling(row)},{label}" for row, label in enumerate(labels.astype(int).tolist())]
    (tmp_path / "a.csv").write_text("\n".join(["id,y", *lines]))
    (tmp_path / "p.csv").write_text("\n".join(["id,prediction", *lines[::-1]]))

    cli("seal", name, tmp_path / "a.csv", "--label", "y", "--id", "id")

    assert cli("certify", name, tmp_path / "p.csv", "--max-loss", 0.05).exit_code == 0


def test_strings_in_parquet_stay_strings(cli, client, name, tmp_path, rng):
    pl.DataFrame({"y": rng.choice(["0", "1", "NA"], 400)}).write_parquet(tmp_path / "a.parquet")

    cli("seal", name, tmp_path / "a.parquet", "--label", "y")

    assert client.holdout(name).classes == ["0", "1", "NA"]


def test_a_file_with_no_header_keeps_its_first_row(cli, client, name, tmp_path, rng):
    np.savetxt(path := tmp_path / "t.csv", rng.normal(size=(300, 3)), delimiter=",", fmt="%.3f")

    assert "--no-header" in cli("table", "seal", name, path).stderr
    cli("table", "seal", name, path, "--no-header")
    cli("seal", f"{name}h", path, "--no-header", "--label", "column3")

    assert client.table(name).rows == client.holdout(f"{name}h").rows == 300


def test_a_final_line_break_is_no_part_of_an_answer(seal, rng):
    answers = [f"answer {number}" for number in rng.permutation(10**6)[:500]]
    holdout = seal([*answers[:250], *(each + "\r\n" for each in answers[250:])], task="text")

    assert holdout.certify([each + "\n" for each in answers], "accuracy").value > 0.98


def test_a_files_classes_do_not_choose_the_positive_one(split, cli, frame):
    done = split(frame.assign(y=frame.y.map({0: "repaid", 1: "default"})))
    predictions = np.where(done.held.x > 0, "default", "repaid")

    with pytest.raises(InvalidRequest, match="pos_label='default' or pos_label='repaid'"):
        done.holdout.certify(predictions, "f1")

    assert done.holdout.budget().spent == 0
    assert done.holdout.certify(predictions, "f1", pos_label="default").high == 1


def test_a_new_holdout_needs_a_label(cli, frame, name, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False)

    assert "with --label" in cli("seal", name, tmp_path / "rows.csv").stderr


def test_a_segment_that_is_spelt_two_ways_is_refused_before_any_charge(split, cli, frame, tmp_path):
    def regions(rows):
        return ["SOUTH", *np.resize(["north", "south"], rows - 1)]

    messy = frame.assign(region=regions(len(frame)))
    assert "respells another value" in split(messy, "--attribute", "region", refused=True)
    done = split(frame)
    predictions = pd.DataFrame({"prediction": 1, "region": regions(len(done.held))})
    predictions.to_csv(tmp_path / "p.csv", index=False)
    predictions.to_parquet(tmp_path / "p.parquet")

    refusal = cli("report", done.holdout.name, tmp_path / "p.csv", "--by", "region").stderr

    assert ("save as Parquet" in refusal, done.holdout.budget().spent) == (True, 0)
    kept_apart = cli("report", done.holdout.name, tmp_path / "p.parquet", "--by", "region")
    assert "SOUTH" in kept_apart.stdout
