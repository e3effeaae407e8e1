import json
import re

import numpy as np
import pandas as pd
import pytest

from tests.support.helpers import with_error


@pytest.fixture
def certify(cli, tmp_path):
    """Saves a frame, or columns, and certifies the file."""

    def run(holdout, columns, *options, file="predictions.csv", **more):
        frame, path = pd.DataFrame(columns), tmp_path / file
        frame.to_parquet(path) if file.endswith("parquet") else frame.to_csv(path, index=False)
        return cli("certify", holdout.name, path, *options, **more)

    return run


@pytest.fixture
def digest_of(certify):
    def run(*arguments, **more):
        result = certify(*arguments, "--format", "json", **more)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)["digest"]

    return run


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ((), 0, "95% interval"),
        (("--max-loss", 0.25), 0, "Passed"),
        (("--max-loss", 0.21), 1, "cannot prove"),
        (("--max-loss", 0.1), 1, "Failed"),
        (("--metric", "accuracy", "--min-score", 0.75), 0, "Passed"),
        (("--metric", "accuracy", "--min-score", 0.79), 1, "cannot prove"),
    ],
)
def test_the_exit_status_follows_the_interval(certify, seal, labels, options, status, words):
    holdout = seal(labels, vault=0)  # so that the rows certified have an error of exactly 0.2
    token = holdout.issue_token("ci")

    result = certify(holdout, {"guess": with_error(labels, 0.2)}, *options, token=token)

    assert (result.exit_code, words in result.output) == (status, True)


def test_a_repeated_job_is_free_but_another_metric_or_cap_is_not(certify, holdout, labels):
    def reused(*options):
        result = certify(holdout, {"p": 0.2 + 0.6 * labels}, "--format", "json", *options)
        return json.loads(result.stdout)["reused"]

    jobs = [("--metric", "log_loss", "--cap", 2), ("--metric", "log_loss"), ("--metric", "brier")]

    assert [reused(*job) for job in jobs * 2] == [False] * 3 + [True] * 3
    assert len(list(holdout.certificates())) == 3


@pytest.mark.parametrize("file", ["p.csv", "p.csv.gz", "p.parquet"])
@pytest.mark.parametrize("spelling", [int, "{:04}".format, str, "row {}".format])
def test_rows_are_matched_by_id(digest_of, seal, labels, spelling, file):
    ids = list(map(spelling, range(2000)))
    holdout, predictions = seal(labels, ids=ids), with_error(labels, 0.2)
    frame = pd.DataFrame({"key": ids, "prediction": predictions, "note": "x"})[::-1]

    assert digest_of(holdout, frame, "--id", "key", file=file) == holdout.digest(predictions)


@pytest.mark.parametrize("classes", [("NA", "EU"), ("01", "1"), (True, False), (5, -1)])
def test_classes_are_read_as_they_were_sealed(digest_of, seal, labels, classes):
    named = np.array(classes)[labels]
    holdout = seal(named)

    assert digest_of(holdout, {"id": range(2000), "y": named}) == holdout.digest(named)


def test_probability_columns_are_matched_by_class(digest_of, seal, rng):
    holdout, shares = seal(rng.choice(list("abc"), 500)), rng.dirichlet([1, 1, 1], 500)
    frame = pd.DataFrame(shares, columns=list("abc"))[["c", "a", "b"]]
    named = [part for each in "bca" for part in ("--column", f"{each}=p{each}")]

    by_name = digest_of(holdout, frame.assign(prediction="a"), "--metric", "log_loss")
    by_ending = digest_of(holdout, frame.add_prefix("proba_"), "--metric", "log_loss")
    by_option = digest_of(holdout, frame.add_prefix("p"), "--metric", "log_loss", *named)

    assert by_name == by_ending == by_option == holdout.digest(shares, "log_loss")


@pytest.mark.parametrize(
    ("column", "options"), [("0", ("--column", "0=0")), ("p", ("--column", "0=p"))]
)
def test_a_lone_column_may_belong_to_the_first_class(digest_of, holdout, labels, column, options):
    found = digest_of(holdout, {column: 0.75 - labels / 2}, "--metric", "brier", *options)

    assert found == holdout.digest(0.25 + labels / 2, "brier")


def test_numbers_are_read_exactly(digest_of, seal, rng):
    holdout, predictions = seal(rng.normal(size=300)), rng.normal(size=300)

    assert digest_of(holdout, {"y": predictions}) == holdout.digest(predictions)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda f: f, ("--min-score", 0.8), "Use --max-loss"),
        (lambda f: f, ("--metric", "f1", "--max-loss", 0.2), "Use --min-score"),
        (lambda f: f, ("--max-loss", 5), "between 0 and 1"),
        (lambda f: f, ("--max-loss", "nan"), "between 0 and 1"),
        (lambda f: f, ("--column", "z"), "no column 'z'"),
        (lambda f: f, ("--column", "y", "--column", "y"), "CLASS=COLUMN"),
        (lambda f: f, ("--metric", "brier", "--column", "7=y"), "one of the holdout's classes"),
        (lambda f: f.rename(columns={"y": "p_0"}), ("--metric", "brier"), "class 0 or for 1"),
        (lambda f: f[1:], (), "1,999 rows"),
        (lambda f: f.assign(z=1), (), "Pass --column"),
        (lambda f: f.rename(columns={"id": "key"}), ("--column", "y"), "with --id"),
        (lambda f: f.replace({"id": {4: 5}}), (), "data row 6 .* repeats"),
        (lambda f: f.assign(y=f["y"].mask(f["id"] == 2)), (), "data row 3 .* missing"),
        (lambda f: f.assign(y="0,5"), ("--metric", "brier"), "data row 1: .* not a plain number"),
    ],
)
def test_a_mistake_exits_with_2_and_costs_nothing(certify, seal, labels, spoil, options, message):
    holdout = seal(labels, ids=np.arange(2000))

    result = certify(holdout, spoil(pd.DataFrame({"id": range(2000), "y": labels})), *options)

    assert result.exit_code == 2
    assert re.search(message, result.output), result.output
    assert holdout.budget().spent == 0


def test_an_empty_budget_is_an_error_and_no_verdict(certify, seal, labels):
    assert certify(seal(labels, budget_bits=1), {"y": labels}, "--max-loss", 0.3).exit_code == 2


@pytest.fixture
def models(seal, labels, tmp_path):
    """A holdout, and a file with the errors 0.1 and 0.3 under shuffled ids."""
    holdout, path = seal(labels, ids=np.arange(2000)), tmp_path / "models.csv"
    columns = {"id": range(2000), "new": with_error(labels, 0.1), "old": with_error(labels, 0.3)}
    pd.DataFrame(columns)[::-1].to_csv(path, index=False)
    return holdout, path


def test_a_baseline_gives_the_gain_and_says_what_was_scored(cli, models):
    holdout, path = models
    pair = ("--column", "new", "--baseline", path, "--baseline-column", "old")

    text = cli("certify", holdout.name, path, *pair).output
    again = json.loads(cli("certify", holdout.name, path, *pair, "--format", "json").stdout)

    assert text.startswith("gain in error 0.")
    assert f"Baseline {path}: scored 'old' as predicted classes; rows matched by the ids" in text
    assert again["value"] == pytest.approx(0.2, abs=0.06)
    assert (again["reused"], again["cost_bits"], len(again["scored"])) == (True, 0, 2)


@pytest.mark.parametrize(
    ("column", "baseline", "limit", "status", "words"),
    [
        ("new", "old", None, 0, "gain in error above 0: passed"),
        ("old", "new", None, 1, "did not pass"),
        ("old", "new", -0.4, 0, ": passed"),
        ("new", "old", 0.3, 1, "did not pass"),
        ("new", None, 0.2, 0, "error below 0.2: passed"),
        ("old", None, 0.2, 1, "did not pass"),
        ("new", None, None, 2, "something to beat"),
        ("new", None, 20, 2, "limit"),
        ("new", "gone", None, 2, "no column 'gone'"),
    ],
)
def test_a_gate_exits_with_its_verdict(cli, models, column, baseline, limit, status, words):
    holdout, path = models
    options = ["--column", column, *["--limit", limit] * (limit is not None)]
    options += ["--baseline", path, "--baseline-column", baseline] if baseline else []

    first, again = (cli("gate", holdout.name, path, *options) for _ in range(2))

    assert (first.exit_code, again.exit_code) == (status, status)
    assert words in first.output
    assert [gate.passed for gate in holdout.gates()] == [status == 0] * (status != 2)
    assert ("was issued before" in again.output) == (status != 2)


def test_pos_label_names_the_class_of_a_lone_column(certify, seal, labels):
    holdout, options = seal(labels + 1), ("--metric", "average_precision")
    ones = {"p": 0.75 - labels / 2}

    assert certify(holdout, ones, *options).exit_code == 2
    output = certify(holdout, ones, *options, "--pos-label", 1).output
    assert "scored 'p' as scores of the class 1" in output
    assert next(holdout.certificates()).value > 0.9


def test_answers_in_free_text_are_certified(certify, seal, labels):
    answers = np.array([f"answer {number}" for number in range(2000)])
    holdout = seal(answers, task="text")

    result = certify(holdout, {"answer": np.where(labels, answers, "no idea")}, "--format", "json")

    assert json.loads(result.stdout)["value"] == pytest.approx(0.5, abs=0.08)


def test_promote_drives_ci_by_its_exit_status(cli, holdout, labels, tmp_path):
    for model, rate in {"v1": 0.3, "v2": 0.4, "v3": 0.2, "v4": 0.1}.items():
        pd.DataFrame({"guess": with_error(labels, rate)}).to_csv(
            tmp_path / f"{model}.csv", index=False
        )

    def promote(model, baseline=None, *options):
        options += ("--baseline", tmp_path / f"{baseline}.csv") if baseline else ()
        return cli("promote", holdout.name, tmp_path / f"{model}.csv", "--model", model, *options)

    assert cli("champion", holdout.name).exit_code == 1
    jobs = [("v1",), ("v2", "v1"), ("v3", "v1"), ("v3", "v1"), ("v4", "v1")]
    assert [promote(*job).exit_code for job in jobs] == [0, 1, 0, 0, 2]
    assert "v2 was not promoted over v3, judged by error. It gained" in promote("v2", "v3").output
    assert json.loads(promote("v1", None, "--force", "--format", "json").stdout)["promoted"]
    assert cli("champion", holdout.name).stdout == "v1\n"
    assert json.loads(cli("champion", holdout.name, "--format", "json").stdout)["metric"] == "error"


def test_a_certificate_takes_a_name_and_a_margin(certify, holdout, labels):
    columns = {"guess": with_error(labels, 0.2)}

    issued = json.loads(
        certify(holdout, columns, "--model", "v7", "--margin", 0.1, "--format", "json").stdout
    )

    assert issued["model"] == "v7"
    assert 0.12 < issued["high"] - issued["low"] < 0.22
    assert certify(holdout, columns, "--margin", 0.001).exit_code == 2


def test_promote_takes_segments_from_a_column_of_the_file(cli, holdout, labels, tmp_path):
    is_north = np.arange(len(labels)) >= 1900
    columns = {"new": labels ^ is_north, "old": with_error(labels, 0.3), "north": is_north}
    pd.DataFrame(columns).to_csv(file := tmp_path / "both.csv", index=False)
    words = ["promote", holdout.name, file, "--column", "new"]
    words += ["--baseline", file, "--baseline-column", "old"]

    assert [cli(*words, "--by", "north").exit_code, cli(*words).exit_code] == [1, 0]


@pytest.mark.parametrize(("offset", "status"), [(-0.3, 1), (0, 0), (0.3, 1)])
def test_a_limit_on_bias_holds_on_both_sides(certify, holdout, offset, status):
    guesses = {"p": [0.5 + offset] * holdout.rows}

    result = certify(holdout, guesses, "--metric", "bias", "--max-loss", 0.15)

    assert result.exit_code == status
