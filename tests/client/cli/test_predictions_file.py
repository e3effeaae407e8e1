"""A file gives the predictions that its author meant, or a message that names the choice."""

import numpy as np
import pandas as pd
import pytest

from holdoutguard import InvalidRequest
from holdoutguard.files.dialect import Dialect
from holdoutguard.files.predictions import FileAligner
from holdoutguard.inputs.alignment import Aligner
from holdoutguard_core.inputs.ids import RowIds, to_keys
from holdoutguard_core.inputs.predictions import PredictionFormat

CHANCES = np.arange(1, 41) / 41
GUESS = (CHANCES > 0.5).astype(int)
BOTH = np.c_[1 - CHANCES, CHANCES]
IDS = np.arange(100, 140)


@pytest.fixture
def read(tmp_path):
    """Saves columns as CSV, or calls `content` with a path, and reads the file."""

    def run(
        content, takes="scores", classes=(0, 1), *, ids=None, file="p.csv", columns=(), **options
    ):
        path = tmp_path / file
        if callable(content):
            content(path)
        else:
            pd.DataFrame(content).to_csv(path, index=False)
        row_ids = None if ids is None else lambda: RowIds(to_keys(ids))
        aligner = Aligner(PredictionFormat(takes, 40, list(classes)), row_ids)
        files = FileAligner(aligner, **{"dialect": Dialect()} | options)
        (found,) = files.models(path, columns=columns)
        return aligner.one(found.predictions).tolist(), found.account.replace(f"{path}: ", "")

    return run


def test_pandas_default_header_never_inverts_the_scores(read):
    with pytest.raises(InvalidRequest, match=r"class 0 or for 1\. Pass --column CLASS=COLUMN"):
        read(CHANCES)
    assert read(CHANCES, columns=["1=0"])[0] == CHANCES.tolist()
    assert read(BOTH, classes=(1, 2)) == (
        CHANCES.tolist(),
        "scored '0', '1' as probabilities of the classes 1, 2; rows matched by position.",
    )


@pytest.mark.parametrize(
    "columns", [{"prediction": GUESS, "proba": CHANCES}, {"Label": GUESS, "Score": BOTH.max(1)}]
)
@pytest.mark.parametrize("takes", ["scores", "probabilities"])
def test_no_column_of_scores_is_guessed(read, columns, takes):
    with pytest.raises(InvalidRequest, match=r"not clear .* Pass --column"):
        read(columns, takes)


def test_the_account_names_the_column_its_class_and_the_ids(read):
    columns = {"Id": IDS[::-1], "prediction": GUESS[::-1], "proba": CHANCES[::-1]}

    assert read(columns, ids=IDS, columns=["proba"]) == (
        CHANCES.tolist(),
        "scored 'proba' as scores of the class 1; rows matched by the ids in 'Id'. "
        "Not used: 'prediction'.",
    )
    assert read(columns, "labels", ids=IDS)[0] == GUESS.tolist()


def test_a_class_may_hold_an_equals_sign(read):
    found, _ = read({"p": CHANCES}, classes=("<=50K", ">50K"), columns=["<=50K=p"])

    assert found == (-CHANCES).tolist()


@pytest.mark.parametrize("classes", [("038", "38", "1.1", "1.10"), ("NA", "null", "None", "nan")])
def test_codes_stay_as_they_are_written(read, classes):
    assert read({"y": classes * 10}, "labels", classes)[0] == [0, 1, 2, 3] * 10


def test_numbered_classes_may_be_written_in_other_ways(read):
    assert read({"y": ["0", "1.0", " TRUE", "false"] * 10}, "labels")[0] == [0, 1, 1, 0] * 10
    with pytest.raises(InvalidRequest, match=r"data row 2 .* 0.5 is not a class"):
        read({"y": [0, 0.5] * 20}, "labels")


def test_answers_in_free_text_may_be_empty_or_look_like_numbers(read):
    answers = ["007", "7", "", "NA", "a, b"] * 8

    assert read({"id": IDS, "answer": answers}, "texts", (), ids=IDS)[0] == list(to_keys(answers))


FRAME = pd.DataFrame({"id": IDS, "p": CHANCES})[::-1]
LISTS = pd.DataFrame({"id": IDS, "probability": list(BOTH)})[::-1]


@pytest.mark.parametrize(
    ("file", "save", "dialect"),
    [
        ("p.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True), {}),
        ("p.jsonl", lambda path: LISTS.to_json(path, orient="records", lines=True), {}),
        ("p.parquet", lambda path: LISTS.to_parquet(path, index=False), {}),
        ("p.npy", lambda path: np.save(path, CHANCES.astype(">f4")), {}),
        ("p.npy", lambda path: np.save(path, CHANCES[:, None]), {}),
        ("p.npy", lambda path: np.save(path, np.asfortranarray(BOTH)), {}),
        ("p.txt", lambda path: np.savetxt(path, CHANCES), {"header": False}),
        ("p.txt", lambda path: np.savetxt(path, BOTH, delimiter=","), {"header": False}),
        (
            "p.csv",
            lambda path: FRAME.to_csv(path, sep=";", decimal=",", encoding="utf-16", index=False),
            {"decimal": ",", "encoding": "utf-16"},
        ),
    ],
)
def test_every_format_gives_the_same_scores(read, file, save, dialect):
    found, _ = read(save, ids=IDS, file=file, dialect=Dialect(**dialect))

    assert found == pytest.approx(CHANCES)


@pytest.mark.parametrize("classes", [("a", "b"), (False, True), (3, 8)])
def test_an_array_may_hold_classes(read, classes):
    array = np.array(classes)[GUESS]

    assert read(lambda path: np.save(path, array), "labels", classes, file="p.npy")[0] == list(
        GUESS
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda path: np.save(path, CHANCES.astype(object)),
        lambda path: np.save(path, CHANCES[1:]),
        lambda path: np.save(path, np.float64(1)),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text("p\n0.5\n"),
        lambda path: (np.save(path, CHANCES), path.write_bytes(path.read_bytes()[:-9])),
    ],
)
def test_a_bad_array_is_refused(read, save):
    with pytest.raises(InvalidRequest, match="Save numbers or strings"):
        read(save, file="p.npy")


def test_ids_under_another_name_are_asked_for(read):
    columns = {"RowKey": IDS[::-1], "Outcome": GUESS[::-1]}

    for chosen in ((), ["Outcome"]):
        with pytest.raises(InvalidRequest, match="Name its ids with --id"):
            read(columns, "labels", ids=IDS, columns=chosen)
    assert read(columns, "labels", ids=IDS, id_="rowkey")[0] == GUESS.tolist()


@pytest.mark.parametrize("columns", [FRAME, pd.DataFrame({"": range(39, -1, -1), "p": FRAME["p"]})])
def test_ids_that_cannot_be_matched_need_a_choice(read, columns):
    with pytest.raises(InvalidRequest, match=r"sealed without ids.* --by-position"):
        read(columns)
    assert read(columns, by_position=True)[0] == CHANCES[::-1].tolist()


@pytest.mark.parametrize("classes", [(0, 1), (False, True)])
def test_true_and_false_name_the_classes_1_and_0(read, classes):
    assert read({"False": 1 - CHANCES}, "probabilities", classes)[0] == pytest.approx(CHANCES)
    assert read({"True": CHANCES, "False": 1 - CHANCES}, classes=classes)[0] == CHANCES.tolist()
    with pytest.raises(InvalidRequest, match="could be for the class"):
        read({"p_false": CHANCES}, classes=classes)


def test_row_numbers_are_not_scored_for_being_named_like_a_class(read):
    columns = {"No": IDS, "probability": CHANCES}

    with pytest.raises(InvalidRequest, match=r"not clear .* Pass --column"):
        read(columns, classes=("No", "Yes"))
    assert read(columns, classes=("No", "Yes"), columns=["probability"])[0] == CHANCES.tolist()


def test_a_baseline_and_segments_follow_the_ids_that_were_named_at_sealing(tmp_path):
    row_ids, model, bare = RowIds(IDS), tmp_path / "model.csv", tmp_path / "bare.csv"
    aligner = Aligner(PredictionFormat("scores", 40, [0, 1]), lambda: row_ids, id_name="Customer")
    frame = pd.DataFrame({"customer": IDS, "p": CHANCES, "age": IDS - 80})[::-1]
    frame.to_csv(model, index=False)
    frame[["p"]].to_csv(bare, index=False)
    files = FileAligner(aligner, Dialect())

    first, second = files.models(model, model, by="age")

    assert first.predictions.tolist() == second.predictions.tolist() == CHANCES.tolist()
    assert first.by.tolist() == list(IDS - 80)
    with pytest.raises(InvalidRequest, match="Give both files their ids"):
        files.models(model, bare, by="age")
